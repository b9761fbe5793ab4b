"""xarray DataArrays of any number of dimensions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pcamethods_py.containers.arrays import numbers_of
from pcamethods_py.containers.table import Container, Table, chosen
from pcamethods_py.errors import DataError


@dataclass(frozen=True)
class Gridded(Container):
    """A DataArray whose dimensions beside the samples' are laid end to end as variables."""

    dim: Any
    sizes: dict[Any, int]  # in the caller's order
    coords: Any  # a Dataset of the coordinates alone
    name: Any
    attrs: dict[Any, Any]

    @property
    def variable_sizes(self) -> dict[Any, int]:
        """The dimensions that make up the variables."""
        return {dim: size for dim, size in self.sizes.items() if dim != self.dim}

    def wrap(self, table: Table, values: Any) -> Any:
        from xarray import DataArray

        cube = values.reshape(self.sizes[self.dim], *self.variable_sizes.values())
        dims = (self.dim, *self.variable_sizes)
        return DataArray(cube, self.coords.coords, dims, self.name, dict(self.attrs)).transpose(*self.sizes)

    def samples_table(self, table: Table) -> pd.DataFrame:
        along = {
            name: each.to_numpy() for name, each in self.coords.coords.items() if each.dims == (self.dim,)
        }
        return pd.DataFrame(along, index=table.samples)

    def empty_variables_are_expected(self) -> bool:
        return len(self.sizes) > 2


def unwrap(data: Any, dim: Any, subset: Any, weights: Any) -> Table:
    """`dim` holds the samples; it is the first dimension of a matrix unless named."""
    if data.ndim < 2:
        raise DataError(f"The DataArray needs dimensions for samples and for variables, but has {data.dims}.")
    if dim is None and data.ndim == 2:
        dim = data.dims[0]
    if dim not in data.dims:
        raise DataError(f"dim={dim!r} must name the dimension that holds the samples, one of {data.dims}.")
    others = [each for each in data.dims if each != dim]
    if subset is not None:
        if len(others) > 1:
            raise ValueError(
                "subset= needs one dimension of variables. Select with data.sel or data.where instead."
            )
        data = data.isel({others[0]: chosen(subset, data.get_index(others[0]))})
    indexes = [data.get_index(each) for each in others]
    variables = (
        indexes[0]
        if len(others) == 1
        else pd.MultiIndex.from_product([each.to_flat_index() for each in indexes], names=others)
    )
    cube = data.transpose(dim, *others).data
    values, _ = numbers_of(cube.reshape(cube.shape[0], math.prod(cube.shape[1:])))
    container = Gridded(
        dim, dict(data.sizes), data.coords.to_dataset().copy(deep=True), data.name, dict(data.attrs)
    )
    named = any(each in data.indexes for each in others)
    private = isinstance(cube, np.ndarray) and not np.may_share_memory(values, cube)
    flat = None if weights is None else _flat_weights(weights, data.isel({dim: 0}, drop=True))
    return Table(values, data.get_index(dim), variables, container, named, flat, private)


def _flat_weights(weights: Any, sample: Any) -> np.ndarray | None:
    """A DataArray is matched by its dimensions and coordinates; an array must have one sample's shape."""
    if not isinstance(weights, type(sample)):
        return np.ravel(weights) if np.shape(weights) == sample.shape and sample.ndim > 1 else None
    if extra := set(weights.dims) - set(sample.dims):
        raise ValueError(
            f"weights may vary along {sample.dims} only, but also vary along {sorted(map(str, extra))}."
        )
    return weights.reindex_like(sample).broadcast_like(sample).transpose(*sample.dims).to_numpy().ravel()
