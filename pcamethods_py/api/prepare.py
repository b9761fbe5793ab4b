"""`prep` and `check_data`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pcamethods_py.blocks import Blocks, assemble, storage
from pcamethods_py.containers import unwrap
from pcamethods_py.errors import DataError, listed
from pcamethods_py.preprocess import learn_scaling, per_variable, survey


class Prepared(NamedTuple):
    """Preprocessed data, with what `prep` needs to reverse it."""

    data: Any
    center: np.ndarray
    scale: np.ndarray


def prep(
    data: Any,
    scale: Any = "none",
    center: Any = True,
    *,
    simple: bool = True,
    reverse: bool = False,
    layer: str | None = None,
    dim: Any = None,
) -> Any:
    """Centre and scale each variable by its observed cells, or undo that. Gaps stay gaps.

    Parameters
    ----------
    data, scale, center, layer, dim
        As in `pca`. A variable without spread gets the scale 1.
    simple
        If false, return a named tuple of ``data``, ``center`` and ``scale``.
    reverse
        Multiply by `scale` and add `center`, which must then be the arrays that were used.

    Examples
    --------
    >>> import pcamethods_py as pm
    >>> scaled, center, scale = pm.prep([[1.0, 10], [2, 30], [3, 50]], "uv", simple=False)
    >>> pm.prep(scaled, scale, center, reverse=True)[2]
    array([ 3., 50.])
    """
    table = unwrap(data, layer=layer, dim=dim)
    scale, center = table.per_variable("scale", scale), table.per_variable("center", center)
    if reverse:
        if center is True or (isinstance(scale, str) and scale != "none"):
            raise ValueError(
                "reverse=True needs the center and scale that were used, as arrays (or False and 'none'). "
                "prep(data, simple=False) returns them, and a PcaRes has them."
            )
        anywhere = np.zeros(len(table.variables), dtype=bool)
        center = anywhere * 0.0 if center is False else per_variable("center", center, anywhere)
        scale = anywhere + 1.0 if isinstance(scale, str) else per_variable("scale", scale, anywhere)
    else:
        found = survey(Blocks.of(table.values), table.names)
        scaling = learn_scaling(found, center, scale, None, found.count > 0)
        center, scale = scaling.center, scaling.scale
    values = assemble.rescale(table.values, center, scale, reverse)
    prepared = table.wrap(values) if storage.is_sparse(table.values) else table.wrap_completed(values)
    return prepared if simple else Prepared(prepared, center, scale)


@dataclass(frozen=True)
class DataCheck:
    """True if a PCA can use all of the data; otherwise `problems` says why not."""

    problems: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether there is no problem."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


def check_data(data: Any, *, layer: str | None = None, dim: Any = None) -> DataCheck:
    """Check that `data` is a numeric matrix without infinite values, empty rows or empty columns.

    Examples
    --------
    >>> import pcamethods_py as pm
    >>> pm.check_data([[1.0, None], [2.0, None]]).problems
    ('Variables without any value (1): 1.',)
    """
    try:
        table = unwrap(data, layer=layer, dim=dim)
        found = survey(Blocks.of(table.values), table.names)
    except DataError as error:
        return DataCheck((str(error),))
    empty = {"Samples": table.samples[found.row_count == 0], "Variables": table.variables[found.count == 0]}
    problems = [
        f"{side} without any value ({len(names)}): {listed(list(names))}."
        for side, names in empty.items()
        if len(names)
    ]
    if not found.squares.any():
        problems.append("No variable varies: there is one sample only, or all are alike.")
    return DataCheck(tuple(problems))
