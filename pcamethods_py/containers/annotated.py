"""AnnData."""

import copy
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pcamethods_py.blocks import assemble
from pcamethods_py.containers.arrays import Plain, numbers_of
from pcamethods_py.containers.table import Container, Table, chosen
from pcamethods_py.errors import DataError, nearest


@dataclass(frozen=True)
class Annotated(Container):
    """An AnnData without the matrix that was fitted."""

    matrix: Plain
    layer: str | None
    obs: pd.DataFrame
    var: pd.DataFrame
    rest: dict[
        str, Any
    ]  # further arguments of AnnData; its large arrays are shared until the data is completed

    def wrap(self, table: Table, values: Any) -> Any:
        from anndata import AnnData

        return AnnData(values, obs=self.obs.copy(), var=self.var.copy())

    def wrap_completed(self, table: Table, values: Any) -> Any:
        from anndata import AnnData

        values, parts = self.matrix.wrap_completed(table, values), copy.deepcopy(self.rest)
        if self.layer is None:
            parts["X"] = values
        else:
            parts["layers"][self.layer] = values
        return AnnData(obs=self.obs.copy(), var=self.var.copy(), **parts)

    def samples_table(self, table: Table) -> pd.DataFrame:
        return self.obs


def unwrap(data: Any, layer: str | None, subset: Any) -> Table:
    """The matrix is X, or `layer`."""
    if layer is not None and layer not in data.layers:
        known = [name for name in data.layers if name is not None]
        raise DataError(
            f"The AnnData has no layer {layer!r}; it has {known or 'none'}." + nearest(layer, known)
        )
    if subset is not None:
        data = data[:, chosen(subset, data.var_names)]
    stored = data.X if layer is None else data.layers[layer]
    if stored is None:
        raise DataError(f"The AnnData has no X. Name one of its layers with layer=: {list(data.layers)}.")
    values, matrix = numbers_of(_unviewed(stored))
    rest: dict[str, Any] = {
        slot: {key: _unviewed(each) for key, each in getattr(data, slot).items() if key is not None}
        for slot in ("layers", "obsm", "varm", "obsp", "varp")
    }
    rest["uns"] = dict(data.uns)
    if layer is not None:
        del rest["layers"][layer]
        rest["X"] = assemble.snapshot(data.X) if data.isbacked else _unviewed(data.X)
    if data.raw is not None and not data.isbacked:
        rest["raw"] = {"X": _unviewed(data.raw.X), "var": data.raw.var, "varm": dict(data.raw.varm)}
    obs, var = pd.DataFrame(data.obs).copy(), pd.DataFrame(data.var).copy()
    return Table(values, obs.index, var.index, Annotated(matrix, layer, obs, var, rest))


def _unviewed(element: Any) -> Any:
    """An element of a view, as the plain type that it stands for."""
    if not hasattr(element, "_view_args"):
        return element
    return element.toarray() if hasattr(element, "__array_interface__") else element.copy()
