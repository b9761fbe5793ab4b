"""Labels come off on the way in and go back on the way out. Storage is not known here."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from pcamethods_py.blocks import storage
from pcamethods_py.containers import annotated, arrays, frames, gridded, r_objects
from pcamethods_py.containers.table import Container, Table
from pcamethods_py.errors import DataError

__all__ = ["Container", "Table", "unwrap"]


def _is(data: Any, module: str, name: str) -> bool:
    """Without importing `module`: if it is not loaded, `data` is none of its."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def unwrap(
    data: Any,
    *,
    layer: str | None = None,
    dim: Any = None,
    weights: Any = None,
    subset: Any = None,
    missing_values: Any = None,
) -> Table:
    """The numbers and the labels of any supported container. The numbers may still be the caller's own."""
    table = _taken_apart(data, layer, dim, weights, subset)
    if 0 in table.values.shape:
        raise DataError(
            f"The data is empty: {len(table.samples)} samples x {len(table.variables)} variables."
        )
    if weights is not None and table.weights is None:
        table = replace(table, weights=table.per_variable("weights", weights))
    if missing_values is not None:
        markers = np.ravel(missing_values)
        if markers.dtype.kind not in "fiu":
            raise TypeError(f"missing_values must be a number or a list of numbers, not {missing_values!r}.")
        values = storage.recode(table.values, tuple(markers.tolist()))
        table = replace(table, values=values, private=storage.is_dense(values))
    return table


def _taken_apart(data: Any, layer: str | None, dim: Any, weights: Any, subset: Any) -> Table:
    if _is(data, "xarray", "Dataset"):
        raise TypeError(
            f"Pass one variable of the Dataset, as in data[name]. It has: {list(data.data_vars)}."
        )
    if _is(data, "rpy2.rinterface", "Sexp"):
        counterpart, original, assay = r_objects.counterpart(data, layer, subset)
        table = _taken_apart(counterpart, None, dim, weights, None)
        return replace(table, container=r_objects.RObject(original, assay, table.container), private=True)
    is_annotated, is_gridded = _is(data, "anndata", "AnnData"), _is(data, "xarray", "DataArray")
    if layer is not None and not is_annotated:
        raise TypeError(f"layer= is for AnnData, but the data is a {type(data).__name__}.")
    if dim is not None and not is_gridded:
        raise TypeError(f"dim= is for an xarray DataArray, but the data is a {type(data).__name__}.")
    if isinstance(data, Table):  # from a front end that has taken its container apart itself
        return data
    if is_annotated:
        return annotated.unwrap(data, layer, subset)
    if is_gridded:
        return gridded.unwrap(data, dim, subset, weights)
    if _is(data, "pandas", "DataFrame"):
        return frames.unwrap(data, subset)
    return arrays.unwrap(data, subset)
