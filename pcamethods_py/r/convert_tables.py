"""Arrays, DataFrames and AnnData as R's matrices, data frames and Bioconductor's containers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pcamethods_py import r_session
from pcamethods_py.blocks import assemble, storage
from pcamethods_py.containers.annotated import matrix_of
from pcamethods_py.containers.r_tables import EXPERIMENTS
from pcamethods_py.errors import DataError, choose, listed

_MATRIX = "function(x, rows, columns) { if (length(c(rows, columns))) dimnames(x) <- list(rows, columns); x }"
_SPARSE = """function(data, indices, indptr, shape)
    Matrix::sparseMatrix(i = indices, p = indptr, x = data, dims = shape, index1 = FALSE)"""
_COLUMN = """function(kind, values, gaps, levels) {
    values <- switch(kind,
        factor = , ordered = factor(levels[replace(values, gaps, NA)], levels, ordered = kind == "ordered"),
        time = as.POSIXct(values, origin = "1970-01-01", tz = "UTC"),
        as.vector(values, kind))
    values[gaps] <- NA
    values
}"""
_FRAME = """function(numbers, whole, others, places, names, rows) {
    bare <- lapply(seq_along(whole), function(j) if (whole[j]) as.integer(numbers[, j]) else numbers[, j])
    structure(c(bare, others)[order(places)], names = as.character(names), class = "data.frame",
              row.names = if (is.null(rows)) .set_row_names(nrow(numbers)) else rows)
}"""
_EXPERIMENTS = {
    "ExpressionSet": """function(assays, obs, var, uns) {
        assays <- lapply(assays, function(x) structure(as.matrix(x), dimnames = list(rownames(var), rownames(obs))))
        Biobase::ExpressionSet(
            do.call(Biobase::assayDataNew, assays), Biobase::AnnotatedDataFrame(obs), Biobase::AnnotatedDataFrame(var),
            annotation = as.character(uns[["annotation"]]))
    }""",
    "SummarizedExperiment": """function(assays, obs, var, uns) SummarizedExperiment::SummarizedExperiment(
        lapply(assays, `dimnames<-`, list(rownames(var), rownames(obs))), metadata = as.list(uns),
        rowData = S4Vectors::DataFrame(var, check.names = FALSE),
        colData = S4Vectors::DataFrame(obs, check.names = FALSE))""",
}
_EPOCH = pd.Timestamp(0, tz="UTC")
_LARGEST_INTEGER = 2**31 - 1  # of R's


def names_of(labels: pd.Index) -> np.ndarray | None:
    """Labels as R's names; None for mere positions."""
    if labels.equals(pd.RangeIndex(len(labels))):
        return None
    return np.array([str(each) for each in labels], dtype=object)


def matrix(values: Any, rows: pd.Index | None = None, columns: pd.Index | None = None) -> Any:
    """A matrix in any storage as R's. A sparse one stays sparse."""
    if storage.is_sparse(values):
        packed = values.tocsc()
        values = r_session.call(_SPARSE, packed.data, packed.indices, packed.indptr, packed.shape, raw=True)
    else:
        values = assemble.in_memory(values)
    names = (None if labels is None else names_of(labels) for labels in (rows, columns))
    return r_session.call(_MATRIX, values, *names, raw=True)


def frame(data: pd.DataFrame) -> Any:
    """A data.frame, with factors for categories and NA for every kind of gap."""
    if not data.index.is_unique:
        repeated = list(data.index[data.index.duplicated()].unique())
        raise DataError(
            f"R's row names must be unique, but these repeat: {listed(repeated)}. Make them unique."
        )
    # Numbers travel as one matrix: a call for each column would take seconds for a wide table.
    kinds = np.array([dtype.kind for dtype in data.dtypes], dtype=str)
    bare, others = (np.flatnonzero(np.isin(kinds, list("iuf"), invert=each)) for each in (False, True))
    numbers = data.iloc[:, bare].to_numpy(float, na_value=np.nan)
    whole = kinds[bare] != "f"
    whole[whole] = ~(np.abs(numbers[:, whole]) > _LARGEST_INTEGER).any(axis=0)
    columns = {str(place): _column(data.iloc[:, place]) for place in others}
    names = np.array([str(each) for each in data.columns], dtype=object)
    return r_session.call(
        _FRAME, numbers, whole, columns or None, np.r_[bare, others], names, names_of(data.index), raw=True
    )


def _column(column: pd.Series) -> Any:
    gaps, levels = column.isna().to_numpy(), None
    column = column.convert_dtypes() if column.dtype == object else column
    if isinstance(column.dtype, pd.CategoricalDtype):
        kind, values = "ordered" if column.dtype.ordered else "factor", column.cat.codes.to_numpy(int) + 1
        levels = column.cat.categories.astype(str).to_numpy(object)
    elif column.dtype.kind == "M":
        kind, values = "time", (pd.to_datetime(column, utc=True) - _EPOCH).dt.total_seconds()
    elif column.dtype.kind in "biuf":
        kind, values = (
            "logical" if column.dtype.kind == "b" else "double",
            column.to_numpy(float, na_value=np.nan),
        )
    else:
        kind, values = "character", column.to_numpy(object)
    return r_session.call(_COLUMN, kind, values, gaps, levels, raw=True)


def experiment(adata: Any, kind: str | None) -> Any:
    """X and the layers as assays, with the variables as rows. `kind` defaults to the class that it came from."""
    origin = adata.uns.get("r", {})
    kind = choose("kind", kind or origin.get("class", "SummarizedExperiment"), EXPERIMENTS)
    main = "exprs" if kind == "ExpressionSet" else origin.get("assay", "X")
    layers = {name: name for name in adata.layers if name is not None}
    if adata.X is not None:
        if main in layers:
            raise DataError(f"X becomes the assay {main!r}, but a layer has that name too. Rename the layer.")
        layers = {main: None} | layers
    assays = {name: matrix(_turned(matrix_of(adata, layer).values)) for name, layer in layers.items()}
    uns = _plain({key: each for key, each in adata.uns.items() if key != "r"})
    return r_session.call(
        _EXPERIMENTS[kind], assays, frame(adata.obs), frame(adata.var), uns or None, raw=True
    )


def _turned(values: Any) -> Any:
    return (values if storage.is_sparse(values) else assemble.in_memory(values)).T


def _plain(entries: Mapping[str, Any]) -> dict[str, Any]:
    """The numbers and texts of `uns`, however deeply nested."""
    nested = {key: _plain(each) for key, each in entries.items() if isinstance(each, Mapping)}
    flat = {
        key: each
        for key, each in entries.items()
        if isinstance(each, str | int | float | np.generic | np.ndarray)
        and np.asarray(each).dtype.kind in "biufUO"
    }
    return flat | {key: each for key, each in nested.items() if each}
