"""Walks over Dask arrays. Dask schedules the blocks; the steps see plain arrays."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import dask
import numpy as np

from pcamethods_py.blocks import storage
from pcamethods_py.blocks.sources import SLAB_CELLS, block_length, cut, fold, spans
from pcamethods_py.blocks.step import Merge, Output, Step, combine

FAN_IN = 4  # outputs that one task merges


class Scheduled:
    """A Dask array, rechunked into slabs of whole rows."""

    in_memory = False

    def __init__(self, values: Any, rows: np.ndarray | None, columns: np.ndarray | None) -> None:
        self.values, self.rows, self.columns = values, rows, columns
        self.shape = tuple(
            length if kept is None else len(kept)
            for length, kept in zip(values.shape, (rows, columns), strict=True)
        )

    @functools.cached_property
    def T(self) -> "Scheduled":
        """The same cells, with columns as rows."""
        return Scheduled(self.values.T, self.columns, self.rows)

    @functools.cached_property
    def _slabs(self) -> list[tuple[slice, np.ndarray | None, Any]]:
        """For each slab: its rows in the walk, which of its stored rows those are, and its task."""
        values, (n_rows, width) = self.values, self.values.shape
        length = values.chunksize[0]
        if length * width < SLAB_CELLS // 16:  # a task costs a millisecond: join tiny chunks
            length *= max(min(SLAB_CELLS // 16 // width, n_rows // 4) // length, 1)
        elif length * width > 4 * SLAB_CELLS:
            length = max(SLAB_CELLS // width, 1)
        tasks = values.rechunk((length, -1)).to_delayed()[:, 0]
        slabs: list[tuple[slice, np.ndarray | None, Any]] = []
        for span, task in zip(spans(n_rows, length), tasks, strict=True):
            if self.rows is None:
                slabs.append((span, None, task))
            elif (kept := slice(*np.searchsorted(self.rows, [span.start, span.stop]))).stop > kept.start:
                slabs.append((kept, self.rows[kept] - span.start, task))
        return slabs

    def run(self, steps: Sequence[Step], merge: Merge) -> Output:
        """Apply `steps` to every block. They are pure, so a lost worker's blocks are simply done again."""
        per_row: list[np.ndarray] = []
        bare = [step.with_rows(per_row.append) for step in steps]
        shared = dask.delayed(_Shared(bare, merge, self.columns), traverse=False)  # sent once to a worker
        tasks = [
            dask.delayed(_fold_slab)(task, shared, kept, *(array[..., rows] for array in per_row))
            for rows, kept, task in self._slabs
        ]
        while len(tasks) > 1:
            tasks = [dask.delayed(combine)(tasks[group], merge) for group in spans(len(tasks), FAN_IN)]
        # The rows' factors travel in the graph on purpose: scattered ones would be lost with their worker.
        # Set before distributed is loaded, the key would take all of its defaults with it when it is undone.
        quiet = (
            {"distributed.admin.large-graph-warning-threshold": "1 TB"}
            if "distributed" in sys.modules
            else {}
        )
        with dask.config.set(quiet):
            return tasks[0].compute()


class _Shared:
    def __init__(self, steps: list[Step], merge: Merge, columns: np.ndarray | None) -> None:
        self.steps, self.merge, self.columns = steps, merge, columns


def _fold_slab(chunk: Any, shared: _Shared, rows: np.ndarray | None, *per_row: np.ndarray) -> Output:
    slab = storage.dense(chunk)
    slab = slab if rows is None else slab[rows]
    slab = slab if shared.columns is None else slab[:, shared.columns]
    arrays = iter(per_row)
    steps = [step.with_rows(lambda _: next(arrays)) for step in shared.steps]
    return fold(cut(slab, 0, block_length(slab.shape, steps[-1])), steps, shared.merge)
