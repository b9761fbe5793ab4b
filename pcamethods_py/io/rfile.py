"""R's .rds and .rda files, read without R."""

import gzip
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcamethods_py.errors import DataError, require
from pcamethods_py.io.cells import Notation, is_number_like
from pcamethods_py.io.grid import Fills, MemoryGrid
from pcamethods_py.io.packing import opener_of
from pcamethods_py.io.rtree import Node
from pcamethods_py.io.source import Options, Source, numbered, parsing, pick
from pcamethods_py.io.table import read_table

_REAL = b"\x0e"  # R's code for a vector of doubles


def read(path: Path, options: Options) -> Source:
    rdata = require("rdata", "files")
    notes: list[str] = []
    with parsing("an R data file"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="rdata")
        parsed = rdata.parser.parse_file(path)
        top = Node(parsed.object, parsed.extra.encoding or "utf-8")
        objects = top.members() if top.kind == "LIST" else [("", top)]
        found = {name: pair for title, each in objects for name, pair in _tables(title, each)}
        if not found:
            raise DataError(
                "The file holds no numeric matrix, data frame, ExpressionSet or SummarizedExperiment with a "
                "dense assay. In R, save as.matrix() of the data with saveRDS()."
            )
        holder, table = found[pick("layer", options.layer, list(found), notes)]
        source = _matrix(path, holder, table, options) if table.is_matrix else _frame(path, table, options)
    return replace(source, used=(*source.used, "layer"), notes=notes + source.notes)


def _tables(title: str, holder: Node) -> Iterator[tuple[str, tuple[Node, Node]]]:
    """Each table of numbers in one object, by the name that `layer=` takes."""
    if holder.is_matrix or "data.frame" in holder["class"].texts():
        yield title, (holder, holder)
    elif holder.kind == "S4":
        # Before Bioconductor 3.10 the assays sat in a reference class.
        assays = dict(holder["assays"][".xData"].members()).get(".->data") or holder["assays"]["data"]
        members = holder["assayData"].members() + assays["listData"].members()
        for name, assay in sorted(members, key=lambda pair: pair[0] != "exprs"):
            if assay.is_matrix:
                yield f"{title}/{name}".lstrip("/"), (holder, assay)


def _matrix(path: Path, holder: Node, matrix: Node, options: Options) -> Source:
    n_rows, n_columns = matrix["dim"].numbers().astype(int)
    values = matrix.numbers().reshape((n_rows, n_columns), order="F")
    row_names, column_names = [each.texts() for _, each in matrix["dimnames"].members()] or [[], []]
    ranges = holder["rowRanges"]
    row_names = (
        holder["NAMES"].texts()
        or ranges["partitioning"]["NAMES"].texts()
        or ranges["ranges"]["NAMES"].texts()
    ) or row_names
    column_names = holder["colData"]["rownames"].texts() or column_names
    about_rows = _first(holder["featureData"]["data"], ranges["elementMetadata"], holder["elementMetadata"])
    about_columns = _first(holder["phenoData"]["data"], holder["colData"])
    rows, columns = about_rows.labels(row_names, n_rows), about_columns.labels(column_names, n_columns)
    plain = holder is matrix
    turned = not plain or options.samples == "columns"

    def write(target: Path, fills: np.ndarray) -> None:
        _patch(path, target, [(matrix, (fills.T if turned else fills).ravel(order="F"))])

    name = "R matrix" if plain else f"R {holder['class'].texts()[0]}"
    if turned:
        values, rows, columns = values.T, columns, rows
    return Source(name, values, rows, columns, write, ("samples",) if plain else ())


def _first(*tables: Node) -> Node:
    return next((table for table in tables if table.columns()), tables[0])


class _FrameGrid(MemoryGrid):
    """A data frame as the sheet that R would write of it, so that the rules for plain tables apply."""

    name = "R data frame"

    def __init__(self, path: Path, frame: Node) -> None:
        self.path, (titles, self.vectors) = path, zip(*frame.columns(), strict=True)
        columns = [vector.cells() for vector in self.vectors]
        names = frame["row.names"].texts() or list(numbered(len(columns[0])))
        for title, cells in zip(titles, columns, strict=True):
            if len(cells) != len(names):
                raise DataError(f"Column {title!r} is a matrix or a list. In R, flatten it or leave it out.")
        super().__init__([["", *titles], *map(list, zip(names, *columns, strict=True))])

    def rewrite(self, path: Path, fills: Fills, notation: Notation) -> None:
        table = np.full((len(self.cells), len(self.vectors) + 1), np.nan)
        for row, (columns, values) in fills.items():
            table[row, columns] = values
        _patch(self.path, path, list(zip(self.vectors, table[1:, 1:].T, strict=True)))


def _frame(path: Path, frame: Node, options: Options) -> Source:
    coded = [
        title
        for title, column in frame.columns()
        if (levels := column["levels"].texts()) and all(map(is_number_like, levels))
    ]
    options = replace(options, header=1, annotations=(*options.annotations, *coded))
    return read_table(_FrameGrid(path, frame), options)


def _patch(path: Path, target: Path, vectors: list[tuple[Node, np.ndarray]]) -> None:
    """Copy the file with some numbers changed.

    `rdata` writes no S4 objects. But R's format holds no offsets, and stores a vector as a word that ends in
    its type, its length and its big-endian values, so each can be exchanged where it stands.
    """
    with opener_of(path)(path, "rb") as file:
        stream = file.read()
    pieces, done = [], 0
    for vector, fills in vectors:
        if np.isnan(fills).all():
            continue
        given = vector.parsed.value
        if vector.kind == "REAL":
            code, stored, values = _REAL, given.astype(">f8"), given.copy()
        else:
            code, stored, values = (
                b"\x0d",
                np.ma.filled(given, -(2**31)).astype(">i4") if vector.kind == "INT" else np.empty(0),
                vector.numbers(),
            )
        length = len(fills).to_bytes(4, "big")
        old = code + length + stored.tobytes()
        at = stream.find(old, done)
        if at < 0 or not vector.is_plain_numbers or (len(vectors) == 1 and stream.count(old) > 1):
            raise DataError(
                "This R file cannot be written back. Give the output a name that ends in .csv or .h5ad."
            )
        values[~np.isnan(fills)] = fills[~np.isnan(fills)]
        pieces += [stream[done:at], _REAL + length + values.astype(">f8").tobytes()]
        done = at + len(old)
    target.write_bytes(gzip.compress(b"".join([*pieces, stream[done:]]), compresslevel=6))
