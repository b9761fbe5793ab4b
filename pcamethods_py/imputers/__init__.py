"""The imputers that are not PCA methods. A new one is a file here and a line in `IMPUTERS`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pcamethods_py.imputers import auto, baselines, ills, knn, lls, svr
from pcamethods_py.imputers.base import Fill
from pcamethods_py.methods.base import keywords


class Imputer(NamedTuple):
    """An imputer, and what it needs."""

    fill: Callable[..., Fill]  # (values, *, options), of float64 without an empty row or column
    summary: str
    borrows: bool = True  # from other rows, the observations; otherwise it is given samples as rows
    takes_logs: bool = True  # otherwise its rule is about the values as they are
    # (targets, donors, *, options): many new rows at once
    from_donors: Callable[..., np.ndarray] | None = None

    @property
    def options(self) -> dict[str, Any]:
        """Its options and their defaults."""
        return {name: default for name, default in keywords(self.fill).items() if name != "seed"}

    def run(self, values: np.ndarray, seed: int, options: Mapping[str, Any]) -> Fill:
        """Fill `values`, whose rows are the observations."""
        return self.fill(values, **self.arguments(seed, options))

    def arguments(self, seed: int, options: Mapping[str, Any]) -> dict[str, Any]:
        """All of its keyword arguments."""
        return {name: seed if name == "seed" else each for name, each in keywords(self.fill).items()} | dict(
            options
        )


IMPUTERS = {
    "auto": Imputer(auto.auto, "a blend of models, weighted on hidden cells; the default"),
    "knn": Imputer(knn.knn, "weighted nearest neighbours (Troyanskaya)", from_donors=knn.from_donors),
    "lls": Imputer(lls.lls, "local least squares (Kim); R's llsImpute"),
    "ills": Imputer(ills.ills, "iterated local least squares (Cai)"),
    "svr": Imputer(svr.svr, "support vector regression (Wang); slow", from_donors=svr.from_donors),
    "zero": Imputer(baselines.zero, "zero, for log ratios", borrows=False, takes_logs=False),
    "mean": Imputer(baselines.mean, "the variable's mean", borrows=False),
    "min": Imputer(baselines.minimum, "the variable's minimum", borrows=False, takes_logs=False),
    "half_min": Imputer(
        baselines.half_min, "half the minimum, on a raw scale", borrows=False, takes_logs=False
    ),
    "min_prob": Imputer(baselines.min_prob, "draws near the minimum, on a log scale", borrows=False),
}
