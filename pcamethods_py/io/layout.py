"""Where the header of a plain table is, and which of its columns hold no measurements."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pcamethods_py.errors import DataError
from pcamethods_py.io.cells import NUMBER_LIKE, Notation, as_text, is_number_like
from pcamethods_py.io.grid import Row

_THINGS = (
    "samples?|subject|patient|animal|mouse|genes?|probe|protein|feature|metabolite|compound|row|entrez|"
    "batch|plate|well|run|injection|replicate|group|class|label|condition|cluster"
)
# Whole numbers under one of these titles name or group the rows.
_LABEL = re.compile(
    rf"(?i:(?:{_THINGS})[\W_]*(?:id|no\.?|nr\.?|number|name|code|order)?|(?:.*[\W_])?(?:id|idx)|"
    r"index|order|name|id_ref|#|unnamed: 0)|No\.?|Nr\.?|.*[a-z]I[Dd]"
)
# Any numbers under one of these say where a feature was found, not how much of it there was.
_POSITION = re.compile(
    r"(?i:(?:row |average )?(?:m[/._]?z|rt|retention[ ._]time)(?:med|min|max)?(?: ?[(\[]\w+[)\]])?)"
)
_LIMIT = re.compile(r"[<>≤≥]=? ?[\d.,]+")
_PADDED = re.compile(r"0\d+")
_LOOKED_AT = 1000  # cells of a row: enough to tell numbers from names


def is_label(title: str) -> bool:
    return _LABEL.fullmatch(title) is not None


def is_position(title: str) -> bool:
    return _POSITION.fullmatch(title) is not None


def is_padded(cell: object) -> bool:
    """Whether a cell is a code such as 007."""
    return isinstance(cell, str) and _PADDED.fullmatch(cell) is not None


def find_header(head: list[Row]) -> int | None:
    """The row of names, below any title. None where the numbers start at once."""
    head = [row[:_LOOKED_AT] for row in head]
    filled = [[cell for cell in row if cell != ""] for row in head]
    counts = [sum(map(is_number_like, row)) for row in filled]
    if not any(filled):
        raise DataError("The file is empty.")
    width = max(map(len, filled))
    wide = [i for i, row in enumerate(filled) if 2 * len(row) > width]
    if not any(counts):
        return wide[0]
    first = next(i for i, count in enumerate(counts) if 2 * count > max(counts))
    if above := [i for i in wide if i < first]:
        above += [first] if is_label(as_text(head[first][0])) else []
        # Names differ from each other, unlike the units or groups in a row beside them.
        return max(
            above, key=lambda i: len({cell for cell in filled[i] if i == first or not is_number_like(cell)})
        )
    return first if _numbers_are_names(head, first) else None


def _numbers_are_names(head: list[Row], first: int) -> bool:
    """Whether the first row of numbers is a header of times, masses or sample numbers."""
    row, below = head[first], [row for row in head[first + 1 : first + 21] if any(cell != "" for cell in row)]
    if not below:
        return False
    corner = next(j for j, cell in enumerate(below[0]) if cell != "")
    row_names = not is_number_like(below[0][corner])
    names, others = _values(row), [_values(each) for each in below]
    if names == list(range(len(names))) and len(names) > 1:
        return True
    if len(names) >= 8 and _ordered(names) and not any(map(_ordered, others)):
        return True
    title = as_text(row[corner]) if corner < len(row) else ""
    if not is_number_like(title) and not row_names:  # a word or a blank above numbered rows
        return title != "" or all(len(each) > corner and each[corner] != "" for each in below)
    if not row_names:
        return False
    whole = all(name % 1 == 0 for name in names) and any(value % 1 for each in others for value in each)
    if not title or is_number_like(title) or is_label(title) or whole:
        return True
    raise DataError(
        f"Row {first + 1} holds numbers, so it may be names or data. Pass header={first + 1} if it is the "
        "header, or header=0 if the table has none."
    )


def _values(row: Row) -> list[float]:
    readings = (Notation().number(cell.replace(",", ".") if isinstance(cell, str) else cell) for cell in row)
    return [value for value in readings if value is not None and math.isfinite(value)]


def _ordered(values: list[float]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def holds_measurements(cells: Sequence[object] | np.ndarray, gaps: frozenset[str]) -> bool:
    """Whether a column with words in it is a variable all the same, with typing errors or "n.d." in it."""
    distinct = {as_text(cell) for cell in set(cells)} - gaps
    words = {text for text in distinct if not NUMBER_LIKE.fullmatch(text)}
    numbers = len(distinct) - len(words)
    if not numbers:
        return not words
    return sum(not _LIMIT.fullmatch(word) for word in words) <= max(numbers, 2)


def is_whole(values: np.ndarray) -> bool:
    seen = values[np.isfinite(values)]
    return bool(len(seen)) and bool((seen == np.round(seen)).all())
