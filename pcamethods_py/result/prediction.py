"""New samples, as a fitted model sees them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pcamethods_py.blocks import assemble
from pcamethods_py.linalg.arrays import LowRank
from pcamethods_py.model import Model
from pcamethods_py.result import display
from pcamethods_py.result.completion import Completion
from pcamethods_py.result.matching import Matched


def component_names(n_pcs: int) -> list[str]:
    """PC1, PC2, ..."""
    return [f"PC{number + 1}" for number in range(n_pcs)]


def component_frame(values: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """A copy of `values` with a column a component."""
    return pd.DataFrame(values, index=index, columns=component_names(values.shape[1]), copy=True)


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """What `PcaRes.predict` returns. Its matrices have the new data's own type, labels and order."""

    scores: pd.DataFrame
    """Samples x components. A sample without any value has NaN."""
    _data: Completion
    _fitted: LowRank
    _extra: np.ndarray  # the variables that the model does not have

    @property
    def complete_obs(self) -> Any:
        """The new data with its gaps filled. Columns that the model does not have stay as they are."""
        return self._data.complete_obs

    @property
    def was_na(self) -> Any:
        """A boolean samples x variables array: where the new data had gaps."""
        return self._data.was_na

    @cached_property
    def fitted(self) -> Any:
        """The reconstruction from the scores, in the data's units.

        Variables that the model does not have are dropped from a DataFrame, and are NaN in other containers.
        """
        table = self._data.table
        fitted = table.wrap(assemble.reconstruct(table.values, self._fitted))
        return (
            fitted.loc[:, ~self._extra] if isinstance(fitted, pd.DataFrame) and self._extra.any() else fitted
        )

    def __repr__(self) -> str:
        return display.as_text("Prediction: scores, fitted, complete_obs, was_na", {}, (), self.scores)


def predict(model: Model, new: Matched, n_pcs: int) -> Prediction:
    """Infer the scores and the gaps of `new`. `n_pcs` limits the scores and the reconstruction."""
    scores, fill = model.project(new.values(), new.names)
    scores = scores[:, :n_pcs]
    return Prediction(
        component_frame(scores, new.table.samples),
        Completion(new.table, new.placed(fill), has_gaps=True),
        new.placed(model.reconstruct(scores)),
        ~np.isin(np.arange(len(new.table.variables)), new.positions),
    )
