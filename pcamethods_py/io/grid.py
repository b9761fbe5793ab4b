"""A sheet of cells, whatever file holds it. Rows and columns count from 0; messages add 1."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pcamethods_py.io.cells import Notation

Row = list[Any]
Fills = Mapping[int, tuple[np.ndarray, np.ndarray]]  # by row: the columns to fill, and their values

HEAD_ROWS = 200
HEAD_CELLS = 20_000
HEAD_LEAST_ROWS = 4


def first_rows(rows: Iterator[Row]) -> list[Row]:
    """Enough rows to tell the layout from. Of a very wide table that is only a few."""
    head: list[Row] = []
    for row in rows:
        head.append(row)
        if (
            len(head) >= HEAD_ROWS
            or sum(len(each) > HEAD_CELLS / len(head) for each in head) >= HEAD_LEAST_ROWS
        ):
            break
    return head


class Grid(ABC):
    name: str
    used: tuple[str, ...] = ()
    separator: str | None = None

    def __init__(self) -> None:
        self.notes: list[str] = []

    @cached_property
    def head(self) -> list[Row]:
        return first_rows(self.rows())

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Each row's cells, with text stripped and "" for an empty cell."""

    @abstractmethod
    def body(self, start: int, width: int, text: Collection[int], notation: Notation) -> pd.DataFrame:
        """The rows from `start` on, labelled by position. The `text` columns stay as they were typed."""

    @abstractmethod
    def rewrite(self, path: Path, fills: Fills, notation: Notation) -> None:
        """Write a copy of the file that differs in the filled cells."""


class MemoryGrid(Grid):
    """Cells that a library has already turned into numbers and text."""

    def __init__(self, cells: list[Row]) -> None:
        super().__init__()
        self.cells = cells

    def rows(self) -> Iterator[Row]:
        return iter(self.cells)

    def body(self, start: int, width: int, text: Collection[int], notation: Notation) -> pd.DataFrame:
        rows = self.cells[start:]
        cells = np.full((len(rows), max([width, *map(len, rows)])), "", dtype=object)
        for target, row in zip(cells, rows, strict=True):
            target[: len(row)] = row
        cells[(cells == "") & ~np.isin(np.arange(cells.shape[1]), list(text))] = np.nan
        columns = {j: pd.Series(column, dtype=object) for j, column in enumerate(cells.T)}
        frame = pd.DataFrame({j: each if j in text else each.infer_objects() for j, each in columns.items()})
        return frame.set_axis(pd.RangeIndex(start, start + len(rows)))
