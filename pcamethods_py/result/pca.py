"""The result of a PCA."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pcamethods_py.blocks import assemble
from pcamethods_py.errors import whole_number
from pcamethods_py.model import Model
from pcamethods_py.result import display
from pcamethods_py.result.completion import Completion


def component_frame(values: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """A copy of `values` with the columns PC1, PC2, ..."""
    columns = [f"PC{number + 1}" for number in range(values.shape[1])]
    return pd.DataFrame(values, index=index, columns=columns, copy=True)


@dataclass(frozen=True, eq=False, repr=False)
class PcaRes:
    """A fitted PCA, as `pcamethods_py.pca` returns it. Samples are rows and variables are columns."""

    _model: Model
    _data: Completion
    q2: np.ndarray | None = None
    """Cross-validated R² of the first 1, 2, ... components; None unless asked for with ``cv="q2"``."""

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Samples x components. A sample without any value has NaN."""
        return component_frame(self._model.scores, self._data.table.samples)

    @cached_property
    def loadings(self) -> pd.DataFrame | None:
        """Variables x components, each component's largest being positive. None for ``nlpca``."""
        loadings = self._model.loadings
        return None if loadings is None else component_frame(loadings, self._data.table.variables)

    @property
    def r2_cum(self) -> np.ndarray:
        """The share of the observed cells' sum of squares that the first 1, 2, ... components explain."""
        return self._model.r2_cum.copy()

    @property
    def r2(self) -> np.ndarray:
        """What each component adds to `r2_cum`."""
        return np.diff(self._model.r2_cum, prepend=0)

    @property
    def sdev(self) -> np.ndarray:
        """The standard deviation of each component's scores."""
        return np.nanstd(self._model.scores, axis=0, ddof=1)

    @property
    def complete_obs(self) -> Any:
        """The data in its own type, labels and dtype, with the gaps filled. Observed cells are as given."""
        return self._data.complete_obs

    @property
    def was_na(self) -> Any:
        """A boolean samples x variables array: where the data had gaps."""
        return self._data.was_na

    @property
    def center(self) -> np.ndarray:
        """What was subtracted from each variable; NaN for one that was left out."""
        return self._model.scaling.center.copy()

    @property
    def scale(self) -> np.ndarray:
        """What each variable was divided by."""
        return self._model.scaling.scale.copy()

    @property
    def method(self) -> str:
        """The name of the method."""
        return str(self._model.spec.method)

    @property
    def n_obs(self) -> int:
        """The number of samples."""
        return len(self._model.scores)

    @property
    def n_vars(self) -> int:
        """The number of variables."""
        return len(self._model.used)

    @property
    def n_pcs(self) -> int:
        """The number of components."""
        return self._model.spec.n_pcs

    @property
    def n_missing(self) -> int:
        """The number of gaps."""
        return self._model.n_missing

    @property
    def n_iter(self) -> int:
        """The rounds that the fit took; 0 for a method without rounds."""
        return self._model.n_iter

    @property
    def converged(self) -> bool:
        """Whether the fit met its stopping rule before its last allowed round."""
        return self._model.converged

    @property
    def remarks(self) -> tuple[str, ...]:
        """What was special about this fit, such as a penalty that it needed."""
        return self._model.remarks

    def fitted(self, n_pcs: int | None = None) -> Any:
        """The reconstruction from the first `n_pcs` components (default: all), in the data's units and type."""
        table = self._data.table
        return table.wrap(assemble.reconstruct(table.values, self._reconstruction(n_pcs)))

    def residuals(self, n_pcs: int | None = None) -> Any:
        """The data minus `fitted`, with NaN in the gaps."""
        return self._data.table.wrap(assemble.subtract(self._data.observed(), self._reconstruction(n_pcs)))

    def _reconstruction(self, n_pcs: int | None) -> Any:
        if n_pcs is not None and whole_number("n_pcs", n_pcs) > self.n_pcs:
            raise ValueError(f"n_pcs={n_pcs} is more than the {self.n_pcs} components that were fitted.")
        return self._model.reconstruct(self._model.scores[:, :n_pcs])

    def orthogonalized(self) -> "PcaRes":
        """The same reconstruction and fills, as sorted components with orthonormal loadings."""
        return PcaRes(self._model.orthogonalized(self._data.observed()), self._data)

    def summary(self) -> pd.DataFrame:
        """R², cumulative R², Q² where it was asked for, and the scores' standard deviation: a row a component."""
        columns = {"r2": self.r2, "r2_cum": self.r2_cum, "q2": self.q2, "sdev": self.sdev}
        return pd.DataFrame(
            {name: each for name, each in columns.items() if each is not None}, self.scores.columns
        )

    def to_xarray(self) -> Any:
        """A Dataset of ``scores (sample, mode)``, ``loadings (mode, ...)`` on the data's own grid, and R²."""
        from pcamethods_py.result.dataset import to_dataset

        return to_dataset(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to an HDF5 file, whole or not at all. `pcamethods_py.load` reads it."""
        from pcamethods_py.result.saving import save

        save(self, path)

    def _description(self) -> tuple[str, dict[str, str], tuple[str, ...], pd.DataFrame]:
        spec = self._model.spec
        centring = (
            "centred" if spec.center is True else "not centred" if spec.center is False else "given centre"
        )
        scaling = f"scale {spec.scale or 'none'}" if np.ndim(spec.scale) == 0 else "given scale"
        rounds = f" after {self.n_iter} round{'s' * (self.n_iter > 1)}" if self.n_iter else ""
        facts = display.describe_data((self.n_obs, self.n_vars), self.n_missing) | {
            "prepared": f"{centring}, {scaling}",
            "converged": ("yes" if self.converged else "no, stopped") + rounds,
        }
        title = f"PcaRes: {self.method}, {self.n_pcs} component{'s' * (self.n_pcs > 1)}"
        return title, facts, self.remarks, self.summary()

    def __repr__(self) -> str:
        return display.as_text(*self._description())

    def _repr_html_(self) -> str:
        return display.as_html(*self._description())
