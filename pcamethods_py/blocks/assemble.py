"""Whole matrices made from data and low-rank factors, in the data's own kind of storage."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pcamethods_py.blocks import storage, threads
from pcamethods_py.blocks.memory import require_memory
from pcamethods_py.blocks.sources import BLOCK_CELLS, CACHE_CELLS, SLAB_CELLS, spans
from pcamethods_py.errors import require
from pcamethods_py.namespaces import is_foreign, namespace

Factors = tuple[np.ndarray, np.ndarray]


def _stays_lazy(values: Any) -> bool:
    return storage.is_dask(values) or (storage.is_lazy(values) and np.prod(values.shape) > BLOCK_CELLS)


def snapshot(values: Any) -> Any:
    """A copy that later changes to `values` cannot reach. Large lazy data is referred to, not copied."""
    if _stays_lazy(values):
        return values
    if isinstance(values, storage.Recoded):
        return storage.Recoded(snapshot(values.stored), values.markers)
    if storage.is_sparse(values):
        return values.copy()
    if storage.is_lazy(values):
        return storage.read(values)
    if storage.is_dense(values):
        return values.copy(order="K")
    return namespace(values).asarray(values, copy=True)


def in_memory(values: Any) -> np.ndarray:
    """All of `values` as a NumPy array, if there is room. It may be `values` itself: never write to it."""
    if not storage.is_dense(values):
        work = f"A dense copy of {values.shape[0]:,} x {values.shape[1]:,} values"
        require_memory(
            16.0 * values.shape[0] * values.shape[1], work, "Work on a part of the rows at a time."
        )
    return storage.to_host(storage.read(values, slice(0, values.shape[0]), slice(0, values.shape[1])))


def complete(values: Any, fill: Factors) -> Any:
    """`values` with its gaps taken from ``left @ right.T``; observed cells stay bit for bit."""
    if storage.is_sparse(values):
        return _complete_sparse(values, *fill)
    return _blockwise(_completed, values, fill)


def reconstruct(values: Any, factors: Factors) -> Any:
    """``left @ right.T``, stored as `values` is, but dense."""
    return _blockwise(_reconstructed, values, factors)


def subtract(values: Any, factors: Factors) -> Any:
    """`values` minus ``left @ right.T``."""
    return _blockwise(_subtracted, values, factors)


def rescale(values: Any, center: np.ndarray, scale: np.ndarray, reverse: bool) -> Any:
    """``(values - center) / scale``, or the reverse of that."""
    by_column = (np.empty((values.shape[0], 2)), np.column_stack([center, scale]))
    return _blockwise(partial(_rescaled, reverse), values, by_column)


def find_gaps(values: Any) -> Any:
    """Where `values` has gaps."""
    none = (np.empty((values.shape[0], 0)), np.empty((values.shape[1], 0)))
    return _blockwise(_gaps, values, none, np.dtype(bool))


def as_dask(values: Any) -> Any:
    """Stored data as a Dask array of slabs along its longer side."""
    if storage.is_dask(values):
        return values
    length = max(SLAB_CELLS // min(values.shape), 1)
    chunks = (length, -1) if values.shape[0] >= values.shape[1] else (-1, length)
    return require("dask.array", "dask").from_array(
        _Reader(values), chunks=chunks, name=False, meta=np.empty((0, 0), values.dtype)
    )


class _Reader:
    """Keeps Dask from copying a memory map whole, as it does anything that has `copy`."""

    def __init__(self, values: Any) -> None:
        self.values, self.shape, self.dtype, self.ndim = values, values.shape, values.dtype, 2

    def __getitem__(self, index: tuple[Any, Any]) -> np.ndarray:
        return storage.read(self.values, *index)


def _blockwise(
    function: Callable[..., Any], values: Any, factors: Factors, dtype: np.dtype | None = None
) -> Any:
    if is_foreign(values):
        xp = namespace(values)
        return function(values, *(xp.asarray(factor, device=values.device) for factor in factors))
    dtype = dtype or storage.float_dtype(values.dtype)
    if not _stays_lazy(values):
        require_memory(
            float(dtype.itemsize) * values.shape[0] * values.shape[1],
            f"A new matrix of {values.shape[0]:,} x {values.shape[1]:,} values",
            "Pass an HDF5, Zarr, Dask or memory-mapped array, whose results stay lazy.",
        )
        return function(in_memory(values), *factors)
    values, dask_array = as_dask(values), require("dask.array", "dask")
    left, right = (
        dask_array.from_array(factor, chunks=(chunks, -1), name=False)
        for factor, chunks in zip(factors, values.chunks, strict=True)
    )
    meta = np.empty((0, 0), dtype)
    return dask_array.blockwise(
        partial(_on_chunk, function), "ij", values, "ij", left, "ik", right, "jk", concatenate=True, meta=meta
    )


def _on_chunk(function: Callable[..., Any], chunk: Any, left: np.ndarray, right: np.ndarray) -> Any:
    chunk = storage.dense(chunk)
    xp = namespace(chunk)
    return function(chunk, xp.asarray(left), xp.asarray(right))


def _gaps(values: Any, left: Any, right: Any) -> Any:
    return values != values


def _as_floats_of(values: Any, result: Any) -> Any:
    xp = namespace(values)
    return (
        xp.astype(result, values.dtype, copy=False) if xp.isdtype(values.dtype, "real floating") else result
    )


def _rescaled(reverse: bool, values: Any, left: Any, right: Any) -> Any:
    center, scale = right[:, 0], right[:, 1]
    return _as_floats_of(values, values * scale + center if reverse else (values - center) / scale)


def _reconstructed(values: Any, left: Any, right: Any) -> Any:
    return _as_floats_of(values, left @ right.T)


def _subtracted(values: Any, left: Any, right: Any) -> Any:
    residuals = _reconstructed(values, -left, right)
    residuals += namespace(values).astype(values, residuals.dtype, copy=False)
    return residuals


def _completed(values: Any, left: Any, right: Any) -> Any:
    xp = namespace(values)
    if xp is np:
        return _filled_copy(values, left, right)
    return xp.where(xp.isnan(values), _reconstructed(values, left, right), values)


def _filled_copy(values: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if values.strides[0] < values.strides[1]:
        return _filled_copy(values.T, right, left).T
    completed = np.empty(values.shape, storage.float_dtype(values.dtype))

    def work(parts: list[slice]) -> None:
        for rows in parts:
            completed[rows] = values[rows]
            if len(gaps := np.flatnonzero(np.isnan(completed[rows]))):
                completed[rows].put(gaps, (left[rows] @ right.T).take(gaps))

    threads.share_out(work, spans(len(values), max(CACHE_CELLS // values.shape[1], 8)), values.size)
    return completed


def _complete_sparse(values: Any, left: np.ndarray, right: np.ndarray) -> Any:
    cells = values.tocoo(copy=True)
    gaps = np.flatnonzero(np.isnan(cells.data))
    for span in spans(len(gaps), CACHE_CELLS):
        some = gaps[span]
        cells.data[some] = np.einsum("ik,ik->i", left[cells.row[some]], right[cells.col[some]])
    return cells.asformat(values.format)
