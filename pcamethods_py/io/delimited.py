"""CSV, TSV and other delimited text, plain or compressed."""

import codecs
import csv
import io
import lzma
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from pcamethods_py.errors import DataError
from pcamethods_py.io.cells import Notation, inert
from pcamethods_py.io.grid import HEAD_ROWS, Fills, Grid, Row
from pcamethods_py.io.packing import BY_SUFFIX, opener_of
from pcamethods_py.io.source import Options

_NAMES = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_BOM = "\ufeff"


class TextGrid(Grid):
    used = ("separator", "decimal", "encoding")
    separator: str

    def __init__(self, path: Path, options: Options) -> None:
        super().__init__()
        self.path, self.encoding = path, options.encoding or "utf-8"
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise ValueError(f"encoding={self.encoding!r} is unknown. Try 'cp1252' or 'utf-16'.") from None
        csv.field_size_limit(2**31 - 1)  # MaxQuant lists every spectrum of a protein in one cell
        with self._open() as file:
            lines = [*file.readlines(1 << 20), *islice(file, 3)][:HEAD_ROWS]
        self.separator = _asked_for(options.separator) if options.separator else _separator_of(lines)
        self.name = f"{_NAMES.get(self.separator, self.separator)}-separated text"

    @contextmanager
    def _open(self, newline: str | None = None) -> Iterator[IO[str]]:
        try:
            with opener_of(self.path)(self.path, "rt", encoding=self.encoding, newline=newline) as file:
                yield file
        except UnicodeError as error:
            raise DataError(
                f"The text is not in {self.encoding}. Save the file as 'CSV UTF-8', or pass "
                "encoding='cp1252' (Western Windows) or encoding='utf-16' (Excel's 'Unicode Text')."
            ) from error
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if getattr(error, "errno", None):  # the system's own, such as a full disk
                raise
            raise DataError(f"The compressed file is damaged or cut short ({error}).") from error

    def _records(self, file: Iterable[str]) -> Iterator[tuple[list[str], str]]:
        """Each row's cells, and its text, which spans lines where a quoted cell does."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for number, line in enumerate(file):
                taken.append(line)
                yield line if number else line.removeprefix(_BOM)

        for cells in csv.reader(lines(), delimiter=self.separator, skipinitialspace=True):
            yield cells, "".join(taken)
            taken.clear()

    def rows(self) -> Iterator[Row]:
        with self._open() as file:
            for cells, text in self._records(file):
                _refuse_binary(text)
                yield [cell.strip() for cell in cells]

    def body(self, start: int, width: int, text: Collection[int], notation: Notation) -> pd.DataFrame:
        with self._open() as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # a stray word, which is reported later
            warnings.simplefilter("error", pd.errors.ParserWarning)  # cells beyond `width` would be lost
            for _ in islice(self._records(file), start):
                pass
            counted = _Counted(file, self.separator)
            try:
                cells = pd.read_csv(
                    counted,
                    sep=self.separator,
                    header=None,
                    names=range(width),
                    index_col=False,
                    converters=dict.fromkeys(text, str),
                    decimal="." if notation.decimal == self.separator else notation.decimal,
                    na_values=dict.fromkeys(set(range(width)) - set(text), notation.gaps),
                    keep_default_na=False,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=width < 1000,  # in pieces, pandas pays for each column of each piece
                )
            except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError) as error:
                self._check_rows(start, width)
                raise DataError(
                    f"The table cannot be read ({str(error).strip()}). Check its quotes."
                ) from error
        if not self._even(cells, counted.separators):
            self._check_rows(start, width)
        return cells.set_axis(pd.RangeIndex(start, start + len(cells)))

    def _even(self, cells: pd.DataFrame, separators: int) -> bool:
        """Whether the count of separators shows that each row is full or blank, which spares a second reading."""
        full = cells.shape[1] - 1
        if separators == len(cells) * full:
            return True
        texts = cells.select_dtypes(exclude="number").to_numpy().ravel().tolist()
        joined = "".join(cell for cell in texts if isinstance(cell, str))
        unnamed = cells[cells[0].isin(["", np.nan])]
        blank = unnamed.isin(["", np.nan]).all(axis=1).sum()
        return "\n" not in joined and separators - joined.count(self.separator) == (len(cells) - blank) * full

    def _check_rows(self, start: int, width: int) -> None:
        """Find out why the rows are not all of one length."""
        lengths = {}
        with self._open() as file:
            for number, line in enumerate(file, 1):
                if number > start:
                    length = self._length(line, file, number, width)
                    if length > width:
                        raise DataError(
                            f"Row {number} has {length} cells, and the rows above it {width}. "
                            f"Put quotes around any cell that holds a {self.separator!r}."
                        )
                    if length > 1:
                        lengths[number] = length
        usual = max(Counter(lengths.values()).most_common(1), default=(0, 0))[0]
        if short := [number for number, length in lengths.items() if length < usual]:
            self.notes.append(
                f"Rows with fewer cells than the others: {len(short)}, first row {short[0]}. "
                "Their last cells were taken for gaps: check that none is missing in the middle."
            )

    def _length(self, line: str, rest: Iterator[str], number: int, width: int) -> int:
        if '"' not in line and self.separator != " ":
            return line.count(self.separator) + 1
        cells, _ = next(self._records(each for part in ([line], rest) for each in part))
        if any("\n" in cell and cell.count(self.separator) >= width - 1 for cell in cells):
            raise DataError(f'A quote (") opens in row {number} and runs into the next rows. Close it.')
        return len(cells)

    def rewrite(self, path: Path, fills: Fills, notation: Notation) -> None:
        mark = re.escape(self.separator)
        field = re.compile(rf"( *(?:{_QUOTED})?[^{mark}]*)(?:{mark}|$)")
        # Most rows hold no sign but those of negative numbers, and need no look at each cell.
        suspect = re.compile(rf"[=@+-](?<![eE][+-])(?!(?<=-)[0-9.]+(?:{mark}|$))")
        opener = BY_SUFFIX.get(path.suffix.lower(), open)
        with self._open(newline="") as file, opener(path, "wt", encoding=self.encoding, newline="") as out:
            for number, (cells, text) in enumerate(self._records(file)):
                line = text.removeprefix(_BOM).rstrip("\r\n")
                plain = '"' not in line and self.separator != " "
                written = line.split(self.separator) if plain else field.findall(line)[: len(cells)]
                if suspect.search(line):
                    written = [
                        each if (safe := inert(cell)) == cell else self._quoted(safe)
                        for each, cell in zip(written, cells, strict=True)
                    ]
                if number in fills:
                    columns, values = fills[number]
                    written += [""] * (columns.max() + 1 - len(written))
                    for column, value in zip(columns.tolist(), values.tolist(), strict=True):
                        written[column] = self._quoted(repr(value).replace(".", notation.decimal))
                bom = _BOM if text.startswith(_BOM) else ""
                out.write(bom + self.separator.join(written) + text[len(bom) + len(line) :])

    def _quoted(self, text: str) -> str:
        needed = self.separator in text or '"' in text or "\n" in text or "\r" in text
        return '"' + text.replace('"', '""') + '"' if needed else text


class _Counted(io.TextIOBase):
    """Counts separators on their way to pandas, which pads a short row without a word."""

    def __init__(self, file: IO[str], separator: str) -> None:
        self.file, self.separator, self.separators = file, separator, 0

    def read(self, size: int | None = -1, /) -> str:
        chunk = self.file.read(-1 if size is None else size)
        _refuse_binary(chunk)
        # Several times faster than str.count.
        self.separators += int(
            np.count_nonzero(np.frombuffer(chunk.encode(), np.uint8) == ord(self.separator))
        )
        return chunk


def _refuse_binary(text: str) -> None:
    if "\0" in text:
        raise DataError("This is not a text table: it holds zero bytes. For UTF-16, pass encoding='utf-16'.")


def _asked_for(separator: str) -> str:
    mark = {"\\t": "\t", **{name: mark for mark, name in _NAMES.items()}}.get(separator, separator)
    if len(mark) != 1 or mark.isalnum() or not mark.isascii() or mark in '"\r\n':
        raise ValueError(f"separator={separator!r} must be one mark, or one of {', '.join(_NAMES.values())}.")
    return mark


def _separator_of(lines: list[str]) -> str:
    """The mark that parts the most lines into the same number of cells."""
    lines = [re.sub(_QUOTED, "q", line) for line in lines if line.strip()]

    def evenness(mark: str) -> int:
        return max(Counter(filter(None, (line.count(mark) for line in lines))).values(), default=0)

    def share(mark: str) -> float:
        return sum(mark in line for line in lines) / max(len(lines), 1)

    if share("\t") > 0.5:
        return "\t"
    best = max("\t;,|", key=evenness)
    return best if share(best) > 0.25 or evenness(" ") <= evenness(best) else " "
