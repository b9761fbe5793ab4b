"""R's matrices, data frames and Bioconductor's containers as arrays, DataFrames and AnnData."""

from typing import Any

import numpy as np
import pandas as pd

from pcamethods_py import r_session
from pcamethods_py.errors import DataError, listed, warn

EXPERIMENTS = ("ExpressionSet", "SummarizedExperiment")

_KIND = """function(x) {
    known <- c("pcaRes", "nniRes", "ExpressionSet", "SummarizedExperiment", "data.frame", "DataFrame")
    c(known[inherits(x, known, which = TRUE) > 0], if (is.matrix(x)) "matrix", class(x))[1]
}"""

# Bare numbers travel as one matrix. For the others NA travels as a mask, since text has no NaN.
_COLUMNS = """function(x) {
    column <- function(v) {
        if (methods::is(v, "Rle")) v <- methods::as(v, if (is.factor(S4Vectors::runValue(v))) "factor" else "vector")
        if (!is.atomic(v) || !is.null(dim(v))) return(NULL)
        timed <- inherits(v, c("Date", "POSIXct"))
        kind <- if (is.ordered(v)) "ordered" else if (is.factor(v)) "factor" else if (timed) "time" else typeof(v)
        values <- if (timed) as.numeric(as.POSIXct(v)) else as.vector(unclass(v))
        list(kind = kind, values = values, gaps = is.na(v), levels = levels(v))
    }
    numbered <- is.data.frame(x) && .row_names_info(x) < 0
    columns <- as.list(x)
    bare <- vapply(columns, function(v) is.numeric(v) && is.null(attributes(v)), TRUE)
    numbers <- as.double(unlist(columns[bare], use.names = FALSE))
    dim(numbers) <- c(nrow(x), sum(bare))
    list(names = as.character(colnames(x)), rows = if (!numbered) rownames(x), numbers = numbers, bare = bare,
         whole = vapply(columns[bare], is.integer, TRUE),
         others = stats::setNames(lapply(columns[!bare], column), which(!bare) - 1L))
}"""

_MATRIX = """function(x, named) {
    if (methods::is(x, "dgCMatrix")) return(list(data = x@x, indices = x@i, indptr = x@p, shape = dim(x)))
    x <- as.matrix(x)
    if (!is.numeric(x) && !is.logical(x)) stop("the matrix holds ", typeof(x), " values, not numbers")
    list(values = x, rows = if (named) rownames(x), columns = if (named) colnames(x))
}"""

_ASSAYS = """function(x) {
    if (methods::is(x, "ExpressionSet")) return(union("exprs", Biobase::assayDataElementNames(x)))
    given <- SummarizedExperiment::assayNames(x)
    if (is.null(given)) sprintf("assay%d", seq_along(SummarizedExperiment::assays(x))) else given
}"""
_ASSAY = """function(x, name, position) {
    if (methods::is(x, "ExpressionSet")) Biobase::assayDataElement(x, name)
    else SummarizedExperiment::assay(x, position, withDimnames = FALSE)
}"""
_ANNOTATIONS = """function(x, of_samples) {
    if (methods::is(x, "ExpressionSet")) return(if (of_samples) Biobase::pData(x) else Biobase::fData(x))
    if (of_samples) return(SummarizedExperiment::colData(x))
    about <- SummarizedExperiment::rowData(x)
    if (methods::is(ranges <- SummarizedExperiment::rowRanges(x), "GRanges")) {
        places <- as.data.frame(GenomicRanges::granges(ranges), row.names = seq_along(ranges))
        for (name in setdiff(names(places), names(about))) about[[name]] <- places[[name]]
    }
    about
}"""
_METADATA = """function(x) {
    plain <- function(entries) {
        entries <- entries[nzchar(names(entries))]
        entries <- lapply(entries, function(v) if (is.list(v) && !is.object(v)) plain(v) else v)
        Filter(function(v) length(v) && !is.object(v) && (is.list(v) || is.numeric(v) || is.character(v)), entries)
    }
    about <- if (methods::is(x, "ExpressionSet")) list(annotation = Biobase::annotation(x)) else S4Vectors::metadata(x)
    if (length(kept <- plain(about))) kept
}"""


def kind_of(x: Any) -> str:
    """Which of the classes that we know `x` belongs to; otherwise its own."""
    return str(r_session.call(_KIND, x)[0])


def frame_of(x: Any) -> pd.DataFrame:
    """A data.frame or a DataFrame. Columns that are themselves tables or lists are named in a warning."""
    parts = r_session.call(_COLUMNS, x)
    others = {int(place): each for place, each in parts["others"].items()}
    if nested := [str(parts["names"][place]) for place, each in others.items() if each is None]:
        warn(f"Columns that hold lists or tables are not converted: {listed(nested)}.")
    numbers, places, whole = parts["numbers"], np.flatnonzero(parts["bare"]), parts["whole"] > 0
    typed = {place: _column(**each) for place, each in others.items() if each is not None}
    typed |= {places[j]: _integers(numbers[:, j]) for j in np.flatnonzero(whole)}
    frame = pd.DataFrame(numbers[:, ~whole] if whole.any() else numbers, columns=places[~whole], copy=False)
    if typed:
        frame = pd.concat([frame, pd.DataFrame(typed, frame.index)], axis=1).sort_index(axis=1)
    frame.columns = pd.Index(parts["names"][frame.columns].tolist(), dtype=object)
    if parts["rows"] is not None:
        frame.index = pd.Index(parts["rows"].tolist(), dtype=object)
    return frame


def _integers(values: np.ndarray) -> Any:
    gaps = np.isnan(values)
    whole = np.nan_to_num(values).astype(np.int64)
    return pd.arrays.IntegerArray(whole, gaps) if gaps.any() else whole


def _column(kind: np.ndarray, values: np.ndarray, gaps: np.ndarray, levels: np.ndarray | None) -> Any:
    gaps = gaps.astype(bool)
    match str(kind[0]):
        case "factor" | "ordered":
            codes = np.where(gaps, 0, values).astype(int) - 1
            return pd.Categorical.from_codes(
                codes, [] if levels is None else levels.tolist(), kind[0] == "ordered"
            )
        case "character":
            return np.where(gaps, np.nan, values.astype(object))
        case "time":
            # Given NaN, pandas rounds memory that it has not set, which now and then overflows.
            known = np.isfinite(values)
            return pd.to_datetime(np.where(known, values, 0), unit="s").round("us").where(known).to_numpy()
        case "integer":
            return _integers(values)
        case "logical":
            return pd.array(values, "boolean") if gaps.any() else values.astype(bool)
    return np.where(gaps, np.nan, values)


def matrix_of(x: Any, named: bool = True) -> Any:
    """A matrix with any names as a DataFrame, one without as an array, and a dgCMatrix as a sparse one."""
    parts = r_session.call(_MATRIX, x, named)
    if "indptr" in parts:
        from scipy.sparse import csc_matrix

        indices, indptr, shape = (parts[name].astype(np.int32) for name in ("indices", "indptr", "shape"))
        return csc_matrix((parts["data"], indices, indptr), tuple(shape))
    rows, columns = (
        None if parts[side] is None else parts[side].astype(object) for side in ("rows", "columns")
    )
    values = parts["values"]
    return values if rows is None and columns is None else pd.DataFrame(values, rows, columns, copy=False)


def assay_names(x: Any) -> list[str]:
    """The names of an experiment's matrices, the main one first."""
    if not (names := r_session.call(_ASSAYS, x).tolist()):
        raise DataError("The SummarizedExperiment has no assay.")
    return names


def anndata_of(x: Any, only: str | None = None) -> Any:
    """An experiment with its samples as rows. X is the main assay and the others are layers; or X is `only`."""
    from anndata import AnnData

    names = assay_names(x)

    def assay(name: str) -> Any:
        return matrix_of(r_session.call(_ASSAY, x, name, names.index(name) + 1, raw=True), named=False).T

    obs, var = (frame_of(r_session.call(_ANNOTATIONS, x, side, raw=True)) for side in (True, False))
    uns = _unboxed(r_session.call(_METADATA, x) or {}) | {
        "r": {"class": kind_of(x), "assay": only or names[0]}
    }
    return AnnData(
        assay(only or names[0]),
        obs.set_axis(obs.index.astype(str)),
        var.set_axis(var.index.astype(str)),
        uns,
        layers={} if only else {name: assay(name) for name in names[1:]},
    )


def _unboxed(entries: dict[str, Any]) -> dict[str, Any]:
    """R has no single numbers or texts, only vectors of length one."""
    return {
        name: _unboxed(each) if isinstance(each, dict) else each.item() if each.shape == (1,) else each
        for name, each in entries.items()
    }
