"""Which AnnData is written to, under which names, and Scanpy's names of arguments."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pcamethods_py.errors import DataError, nearest


def refuse_our_names(options: dict[str, Any], **scanpys: str) -> None:
    for ours, theirs in (scanpys | {"seed": "random_state"}).items():
        if ours in options:
            raise TypeError(f"{ours}= is called {theirs}= here, as in Scanpy.")


def target_of(adata: Any, copy: bool) -> AnnData:
    """The AnnData to write to."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"This needs an AnnData, not a {type(adata).__name__}.")
    if copy:
        return adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    if adata.isbacked and adata.is_view:
        raise ValueError("A view of a backed AnnData cannot take new entries. Pass copy=True.")
    return adata


def float_type(dtype: Any) -> np.dtype:
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"The scores need a dtype of floats, not {dtype!r}.")
    return np.dtype(dtype)


def keys_of(key_added: str | None) -> tuple[str, str, str]:
    return ("X_pca", "PCs", "pca") if key_added is None else (key_added,) * 3


def column_of(frame: pd.DataFrame, name: str, side: str) -> pd.Series:
    if not isinstance(name, str) or name not in frame:
        raise DataError(f"adata.{side} has no column {name!r}." + nearest(str(name), map(str, frame.columns)))
    return frame[name]
