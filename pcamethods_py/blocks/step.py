"""What a method writes: a pure function of one block, and what it takes and returns."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pcamethods_py.namespaces import cast, namespace, product

Derived = TypeVar("Derived")


class Block:
    """Some rows of a matrix. Once preprocessed, `values` has zeros where `gaps` is true."""

    def __init__(self, values: Any, gaps: Any = None) -> None:
        self.values = values
        self.gaps = gaps  # None: there is none
        self.xp = namespace(values)
        self._derived: dict[Callable[..., Any], Any] = {}

    def derived(self, derive: Callable[["Block"], Derived]) -> Derived:
        """``derive(self)``, computed once for as long as the block lives."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return self._derived[derive]

    def gram(self) -> Any:
        """``values.T @ values``, in float64."""
        return cast(self.values.T @ self.values, self.xp.float64)

    def times(self, vectors: Any) -> Any:
        """``vectors @ values.T``, computed in the block's precision and returned in float64."""
        return product(vectors, self.values.T)

    @property
    def T(self) -> "Block":
        """The same cells, with columns as rows."""
        return self.derived(_transposed)

    @property
    def observed(self) -> Any:
        """1 where a cell is observed and 0 where it is not, in the dtype of the values."""
        return self.derived(_observed)

    @property
    def missing(self) -> Any:
        """The complement of `observed`."""
        return self.derived(_missing)


class View(Block):
    """Part of a block, or its transpose, that shares the block's masks."""

    def __init__(self, whole: Block, pick: Callable[[Any], Any]) -> None:
        super().__init__(pick(whole.values), None if whole.gaps is None else pick(whole.gaps))
        self.whole, self.pick = whole, pick

    @property
    def observed(self) -> Any:
        return self.pick(self.whole.observed)

    @property
    def missing(self) -> Any:
        return self.pick(self.whole.missing)


def _transposed(block: Block) -> Block:
    return Block(block.values.T, None if block.gaps is None else block.gaps.T)


def _observed(block: Block) -> Any:
    xp = block.xp
    return xp.ones_like(block.values) if block.gaps is None else xp.astype(~block.gaps, block.values.dtype)


def _missing(block: Block) -> Any:
    xp = block.xp
    return xp.zeros_like(block.values) if block.gaps is None else xp.astype(block.gaps, block.values.dtype)


class PerRow(NamedTuple):
    """An argument whose last axis runs along the rows; a block gets its own part."""

    array: Any


class PerColumn(NamedTuple):
    """An argument whose last axis runs along the columns."""

    array: Any


class Output(NamedTuple):
    """What a step returns: arrays to add up over blocks, and arrays whose last axis runs along its rows."""

    sums: tuple[Any, ...] = ()
    rows: tuple[Any, ...] = ()


Merge = Callable[[tuple[Any, ...], tuple[Any, ...]], tuple[Any, ...]]


def add(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """The usual way to merge two blocks' sums."""
    return tuple(a + b for a, b in zip(first, second, strict=True))


def combine(outputs: Sequence[Output], merge: Merge) -> Output:
    """The output of consecutive runs of rows, taken together."""
    if len(outputs) == 1:
        return outputs[0]
    sums = outputs[0].sums
    for output in outputs[1:]:
        sums = merge(sums, output.sums) if sums and output.sums else sums or output.sums
    rows = zip(*(output.rows for output in outputs), strict=True)
    return Output(sums, tuple(np.concatenate(parts, axis=-1) for parts in rows))


class Step:
    """A function of a block, bound to its other arguments. NumPy arrays among them move to the block's device."""

    def __init__(
        self, function: Callable[..., Any], *arguments: Any, workspace: int = 0, rows: int = 512
    ) -> None:
        self.function = function
        self.arguments = arguments
        self.workspace = workspace  # numbers that it holds for each row, beyond the row itself
        self.rows = rows  # how many a block should have, for its sums to cost little beside its products

    def like(self, function: Callable[..., Any], *arguments: Any) -> "Step":
        """Another step that wants the same blocks."""
        return Step(function, *arguments, workspace=self.workspace, rows=self.rows)

    def swapped(self, function: Callable[..., Any]) -> "Step":
        """A step for the transposed matrix, with the same arguments."""
        swap = {PerRow: PerColumn, PerColumn: PerRow}
        arguments = (swap[type(each)](each.array) if type(each) in swap else each for each in self.arguments)
        return self.like(function, *arguments)

    def with_rows(self, change: Callable[[Any], Any]) -> "Step":
        """The step with `change` applied to each `PerRow` array."""
        arguments = (PerRow(change(each.array)) if type(each) is PerRow else each for each in self.arguments)
        return self.like(self.function, *arguments)

    def __call__(self, block: Block, rows: slice) -> Any:
        arguments = [
            each.array[..., rows] if type(each) is PerRow else each.array if type(each) is PerColumn else each
            for each in self.arguments
        ]
        if block.xp is not np:
            arguments = [_beside(block, each) for each in arguments]
        return self.function(block, *arguments)


def _beside(block: Block, argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return block.xp.asarray(argument, device=block.values.device)
    return argument.item() if isinstance(argument, np.generic) else argument
