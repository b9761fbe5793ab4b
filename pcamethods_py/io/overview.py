"""What a user should see of a table before analysing it: its size, its names, and the signs of common mistakes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pcamethods_py.blocks.assemble import in_memory
from pcamethods_py.blocks.storage import is_sparse
from pcamethods_py.errors import listed

_GAP_CODES = (-99, -999, -9999, -99999, -999.9, -999.99, 9999, 99999, 999999)


def shortened(name: str, most: int) -> str:
    """Both ends of a long name, since those of one file often differ only at one of them."""
    return name if len(name) <= most else f"{name[: most // 2]}...{name[3 - most // 2 :]}"


def size(values: Any) -> str:
    n_obs, n_vars = values.shape
    gaps = np.count_nonzero(np.isnan(values.data if is_sparse(values) else values)) / (n_obs * n_vars)
    return (
        f"{n_obs:,} sample{'s' * (n_obs > 1)} x {n_vars:,} variable{'s' * (n_vars > 1)}, {gaps:.1%} missing"
    )


def side(title: str, labels: pd.DataFrame) -> str:
    """The first names of the samples or the variables, and their annotations."""
    parts = [listed([shortened(name, 36) for name in labels.index[:3]]) + ", ..." * (len(labels) > 3)]
    if not labels.index.is_unique:
        parts.append(f"repeated names: {listed(list(labels.index[labels.index.duplicated()].unique()), 3)}")
    if len(labels.columns):
        parts.append(f"annotations: {listed(list(labels.columns), 8)}")
    return f"{title}: {'; '.join(parts)}"


def doubts(values: Any, logged: bool) -> Iterator[str]:
    """What may not be meant as it was read. Only the user can tell."""
    sample = in_memory(values[:: 1 + values.shape[0] // 300, :: 1 + values.shape[1] // 1000]).ravel()
    known = sample[np.isfinite(sample)]
    for code in _GAP_CODES:
        coded = known == known.dtype.type(code)
        if coded.any() and (known[~coded] / code < 0.3).all():
            yield f"{code} lies far from all other values. If it marks a gap, pass missing={code}."
    positive = known[known > 0]
    if not len(positive) or (known < 0).any():
        return
    # Counts and sparse matrices are full of true zeros, and a table with gaps has its own mark for them.
    if len(positive) < len(known) == len(sample) and (positive % 1).any() and not is_sparse(values):
        yield "The table has zeros but no gaps. If 0 marks a gap, pass missing=0."
    if not logged and len(positive) >= 100 and np.quantile(positive, 0.99) > 20 * np.median(positive):
        yield "The values look like raw intensities, which are usually analysed as logs: see log2=."
