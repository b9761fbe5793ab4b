"""Tables written for people, who will open them in a spreadsheet."""

import os

import pandas as pd

from pcamethods_py.io.atomic import whole_file
from pcamethods_py.io.cells import inert


def _inert(cell: object) -> object:
    return inert(cell) if isinstance(cell, str) else cell


def write_table(table: pd.DataFrame, path: str | os.PathLike[str], *, index: bool = True) -> None:
    """Write CSV, or TSV by the name, in which a name such as =1+1 stays text."""
    safe = table.rename(index=_inert, columns=_inert).rename_axis(_inert(table.index.name))
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind not in "fiub":
            safe.isetitem(place, safe.iloc[:, place].astype(object).map(_inert))
    with whole_file(path) as draft:
        safe.to_csv(
            draft, sep="," if ".csv" in draft.name.lower() else "\t", index=index, lineterminator="\n"
        )
