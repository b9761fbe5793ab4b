"""The result of `k_estimate`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pcamethods_py.result import display


@dataclass(frozen=True, eq=False, repr=False)
class KEstimate:
    """How well each number of components, or of neighbours, restores hidden cells."""

    method: str
    measure: str
    """``"q2"``, where higher is better and 0 is the mean's; or ``"nrmsep"``, lower and 1."""
    eval_pcs: np.ndarray
    """The candidates, rising."""
    error: np.ndarray
    """The measure for each of `eval_pcs`."""
    standard_error: np.ndarray
    """Of each `error`, from the sampling of the tested cells."""
    variable_wise_error: pd.DataFrame
    """Tested variables x candidates."""
    best_n_pcs: int
    """The smallest candidate that is as good as the best, within chance."""

    def summary(self) -> pd.DataFrame:
        """The measure and its standard error: a row a candidate."""
        columns = {self.measure: self.error, "standard_error": self.standard_error}
        return pd.DataFrame(columns, self.variable_wise_error.columns)

    def _description(self) -> tuple[str, dict[str, str], tuple[str, ...], pd.DataFrame]:
        facts = {"best_n_pcs": str(self.best_n_pcs), "variables": f"{len(self.variable_wise_error):,} tested"}
        return f"KEstimate: {self.method}", facts, (), self.summary()

    def __repr__(self) -> str:
        return display.as_text(*self._description())

    def _repr_html_(self) -> str:
        return display.as_html(*self._description())
