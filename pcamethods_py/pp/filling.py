"""The gaps of an AnnData, filled into a layer."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pcamethods_py.api import impute as imputation
from pcamethods_py.api.axes import seed_of
from pcamethods_py.blocks import assemble, storage
from pcamethods_py.containers import Table, annotated, unwrap
from pcamethods_py.errors import DataError, listed
from pcamethods_py.pp.entries import column_of, refuse_our_names, target_of


def impute(
    adata: AnnData,
    method: str = "auto",
    *,
    layer: str | None = None,
    groupby: str | None = None,
    key_added: str = "imputed",
    missing_values: Any = None,
    random_state: Any = 0,
    copy: bool = False,
    **options: Any,
) -> AnnData | None:
    """Fill the gaps of X, or of `layer`, into a new layer. X stays as it is.

    Parameters
    ----------
    method, missing_values, **options
        As in `pcamethods_py.impute`, ``orient`` and ``log`` included.
    groupby
        A column of ``obs``. Each group is then filled from its own cells alone, and a variable that a group
        never has stays NaN there.
    key_added
        The name of the new layer.
    layer, random_state, copy
        As in `pca`.

    Returns
    -------
    None, or with `copy` the AnnData. It gains:

    ``layers["imputed"]``
        The completed data. Observed cells are bit for bit as given.
    ``layers["imputed_mask"]``
        True where the data had a gap.
    ``uns["imputed"]["params"]``
        The method, and the layer and the groups if any.

    Examples
    --------
    >>> import anndata
    >>> import pcamethods_py as pm
    >>> adata = anndata.AnnData(pm.datasets.metabolite_data().T)
    >>> pm.pp.impute(adata, "knn")
    >>> int(adata.layers["imputed_mask"].sum())
    419
    """
    refuse_our_names(options)
    key_added = key_added or "imputed"  # the layer None is X itself
    adata = target_of(adata, copy)
    table = unwrap(annotated.matrix_of(adata, layer), missing_values=missing_values)
    name = imputation.imputer_name(method)

    def completed(part: Table) -> tuple[Any, Any]:
        result = imputation.impute(part, name, seed=seed_of(random_state), **options)
        return result.complete_obs, result.was_na

    if groupby is None:
        filled, gaps = completed(table)
    else:
        values = assemble.in_memory(table.values)
        filled, gaps = np.empty(values.shape, storage.float_dtype(values.dtype)), np.isnan(values)
        for group, rows in _groups(adata.obs, groupby).items():
            part = unwrap(pd.DataFrame(values[rows], table.samples[rows], table.variables, copy=False))
            try:
                filled[rows] = completed(replace(part, private=True))[0]
            except DataError as error:
                raise DataError(f"In the group {group!r} of {groupby!r}: {error}") from error
    adata.layers[key_added] = filled
    adata.layers[f"{key_added}_mask"] = type(filled)(gaps) if storage.is_sparse(filled) else gaps
    params = {"method": name, "layer": layer, "groupby": groupby}
    adata.uns[key_added] = {"params": {key: value for key, value in params.items() if value is not None}}
    return adata if copy else None


def _groups(obs: pd.DataFrame, groupby: str) -> dict[Any, Any]:
    labels = column_of(obs, groupby, "obs")
    if len(unlabelled := obs.index[labels.isna()]):
        raise DataError(f"These cells have no {groupby!r}: {listed(list(unlabelled))}. Give them a group.")
    return labels.groupby(labels.to_numpy()).indices
