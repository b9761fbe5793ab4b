"""Where a walk's blocks come from, and who works on them."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from pcamethods_py.blocks import storage, threads
from pcamethods_py.blocks.step import Block, Merge, Output, Step, View, combine
from pcamethods_py.namespaces import is_foreign

CACHE_CELLS = 2**17  # a block this small stays in the processor's cache
BLOCK_CELLS = 2**22  # the most in a block, unless that is fewer than a few rows
SLAB_CELLS = 2**23  # the most that is read from disk at once
DEVICE_CELLS = 2**27
KEPT_CELLS = 2**21  # up to this size, blocks and what they derive are kept from round to round


def block_length(shape: tuple[int, int], step: Step) -> int:
    """Rows to a block: as many as `step` wants or as fit the cache, and a few blocks for threads to share."""
    n_rows, width = shape[0], shape[1] + step.workspace
    # A step with a workspace makes many calls. Long ones let threads overlap, where short ones queue for the GIL.
    longest = max(
        CACHE_CELLS * (4 if step.workspace else 1) // width, min(step.rows, BLOCK_CELLS // width), 8
    )
    count = max(round(n_rows / longest), 1, min(4, n_rows * width // 2**19))
    return -(-n_rows // count)


def spans(length: int, step: int) -> list[slice]:
    """Consecutive slices that cover `length`."""
    return [slice(first, min(first + step, length)) for first in range(0, length, step)]


def fold(blocks: Iterable[tuple[slice, Block]], steps: Sequence[Step], merge: Merge) -> Output:
    """Pass each block through `steps`, of which all but the last return a block."""
    sums, outputs = (), []
    for rows, block in blocks:
        result: Any = block
        for step in steps:
            result = step(result, rows)
        if block.xp is not np:
            result = Output(*(tuple(storage.to_host(array) for array in arrays) for arrays in result))
        sums = merge(sums, result.sums) if sums else result.sums
        outputs.append(Output(rows=result.rows))
    return Output(sums, combine(outputs, merge).rows)


def cut(slab: Any, first: int, length: int) -> Iterator[tuple[slice, Block]]:
    """The blocks of a slab whose first row is row `first`."""
    for rows in spans(slab.shape[0], length):
        yield slice(first + rows.start, first + rows.stop), Block(slab[rows, :])


def _in_threads(source: "Held | Sliced", parts: list[Any], steps: Sequence[Step], merge: Merge) -> Output:
    def work(run: list[Any]) -> Output:
        return fold(itertools.chain.from_iterable(map(source.blocks, run)), steps, merge)

    weight = source.shape[0] * (source.shape[1] + steps[-1].workspace)
    return combine(threads.share_out(work, parts, weight), merge)


class Held:
    """Preprocessed data in memory."""

    in_memory = True

    def __init__(self, whole: Block) -> None:
        self.whole = whole
        self.shape = whole.values.shape
        self._kept: dict[tuple[int, int], Block] = {}

    @functools.cached_property
    def T(self) -> "Held":
        """The same cells, with columns as rows."""
        return Held(View(self.whole, attrgetter("T")))

    def blocks(self, rows: slice) -> list[tuple[slice, Block]]:
        """The one block of `rows`."""
        whole = self.whole
        if whole.values.size > KEPT_CELLS:
            return [(rows, Block(whole.values[rows], None if whole.gaps is None else whole.gaps[rows]))]
        return [(rows, self._kept.setdefault((rows.start, rows.stop), View(whole, itemgetter(rows))))]

    def run(self, steps: Sequence[Step], merge: Merge) -> Output:
        """Apply `steps` to every block."""
        length = block_length(self.shape, steps[-1])
        if length == self.shape[0] and len(steps) == 1 and self.whole.values.size <= KEPT_CELLS:
            return steps[0](self.whole, slice(None))
        if self.whole.values.size <= KEPT_CELLS and len(self._kept) > 2 * self.shape[0] / length:
            self._kept.clear()  # they were cut for another step
        return _in_threads(self, spans(self.shape[0], length), steps, merge)


class Sliced:
    """Anything that gives pieces by slicing: NumPy, sparse, HDF5, Zarr, CuPy. Only some rows and columns count."""

    def __init__(
        self, values: Any, rows: np.ndarray | None, columns: np.ndarray | None, transposed: bool = False
    ) -> None:
        self.values, self.rows, self.columns, self.transposed = values, rows, columns, transposed
        n_rows, n_columns = self._stored_shape = values.shape[::-1] if transposed else values.shape
        self.shape = (n_rows if rows is None else len(rows), n_columns if columns is None else len(columns))
        small = self.shape[0] * self.shape[1] <= BLOCK_CELLS
        resident = storage.is_dense(values) or getattr(values, "in_memory", False)
        self.in_memory = resident or (small and not is_foreign(values))

    @functools.cached_property
    def T(self) -> "Sliced":
        """The same cells, with columns as rows."""
        return Sliced(self.values, self.columns, self.rows, not self.transposed)

    @functools.cached_property
    def _sliceable(self) -> Any:
        """Sparse data in the format that slices fast along this walk."""
        recoded = isinstance(self.values, storage.Recoded)
        stored = self.values.stored if recoded else self.values
        if storage.is_sparse(stored):
            stored = stored.tocsc() if self.transposed else stored.tocsr()
        return storage.Recoded(stored, self.values.markers) if recoded else stored

    def blocks(self, part: tuple[slice, int]) -> Iterator[tuple[slice, Block]]:
        """Read a slab of stored rows, and cut it into blocks of the given length."""
        span, length = part
        across = slice(0, self._stored_shape[1])
        index = (across, span) if self.transposed else (span, across)
        slab = storage.read(self._sliceable, *index)
        slab, first = slab.T if self.transposed else slab, span.start
        if self.rows is not None:
            first, stop = np.searchsorted(self.rows, [span.start, span.stop]).tolist()
            slab = storage.take(slab, self.rows[first:stop] - span.start, axis=0)
        return cut(slab if self.columns is None else storage.take(slab, self.columns, axis=1), first, length)

    def run(self, steps: Sequence[Step], merge: Merge) -> Output:
        """Apply `steps` to every block."""
        n_rows, width = self._stored_shape
        if is_foreign(self.values):
            length = max(DEVICE_CELLS // (width + 4 * steps[-1].workspace), 1)
            parts = ((span, length) for span in spans(n_rows, length))
            return fold(itertools.chain.from_iterable(map(self.blocks, parts)), steps, merge)
        slab = length = block_length((n_rows, width), steps[-1])
        if chunks := getattr(getattr(self.values, "stored", self.values), "chunks", None):
            # Whole chunks, so that none is decompressed twice in a walk.
            chunk = chunks[self.transposed]
            slab = min(-(-length // chunk) * chunk, max(4 * SLAB_CELLS // width, length))
        firsts = np.arange(0, n_rows, slab) if self.rows is None else np.unique(self.rows // slab) * slab
        self._sliceable  # noqa: B018 (converted here once, not by each thread)
        return _in_threads(
            self, [(slice(first, first + slab), length) for first in firsts.tolist()], steps, merge
        )
