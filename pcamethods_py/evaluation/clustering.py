"""k-means of variables, from the KKZ start or random ones, with or without gaps."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pcamethods_py.errors import DataError, choose, listed, whole_number
from pcamethods_py.evaluation.matrix import as_frame, standardize

MAX_ROUNDS = 300


@dataclass(frozen=True)
class Profiles:
    """Variables as points to be clustered, one in each row."""

    points: np.ndarray
    largest: int  # where the KKZ start begins

    @classmethod
    def of(cls, values: np.ndarray, scaled: bool = True) -> "Profiles":
        # Standardised profiles all have one norm, so rounding would choose among them.
        largest = int(np.nanmean(values**2, axis=0).argmax())
        return cls(np.ascontiguousarray((standardize(values) if scaled else values).T), largest)

    @cached_property
    def _observed(self) -> np.ndarray:
        return 1.0 - np.isnan(self.points)

    @cached_property
    def _filled(self) -> np.ndarray:
        return np.nan_to_num(self.points)

    def distances(self, centres: np.ndarray) -> np.ndarray:
        """Squared average Euclidean distances: the mean over shared cells, infinite where there is none."""
        known, filled = 1.0 - np.isnan(centres.T), np.nan_to_num(centres.T)
        sums = self._filled**2 @ known - 2 * self._filled @ filled + self._observed @ filled**2
        shared = self._observed @ known
        return np.divide(sums, shared, out=np.full_like(sums, np.inf), where=shared > 0)

    def first_centres(self, k: int, start: int | None, seed: int) -> np.ndarray:
        """The rows that begin the `start`-th random run, or the KKZ run for None. Smaller k take a prefix."""
        if start is not None:
            return np.random.default_rng([seed, start]).permutation(len(self.points))[:k]
        chosen, nearest = [self.largest], np.full(len(self.points), np.inf)
        while len(chosen) < k:
            nearest = np.minimum(nearest, self.distances(self.points[chosen[-1:]])[:, 0])
            nearest[chosen[-1]] = -np.inf
            chosen.append(int(nearest.argmax()))
        return np.array(chosen)

    def lloyd(self, first_centres: np.ndarray) -> tuple[np.ndarray, float]:
        """Each point's cluster once none moves any more, and the sum of squared distances to the centres."""
        centres = self.points[first_centres]
        return _lloyd_complete(self.points, centres) if self._observed.all() else self._lloyd_gaps(centres)

    def _lloyd_gaps(self, centres: np.ndarray) -> tuple[np.ndarray, float]:
        labels = np.full(len(self.points), -1)
        for _ in range(MAX_ROUNDS):
            distances = self.distances(centres)
            labels, before = distances.argmin(axis=1), labels
            if np.array_equal(labels, before):
                break
            members = np.eye(len(centres))[labels].T
            counts = members @ self._observed
            means = np.divide(members @ self._filled, counts, out=centres * np.nan, where=counts > 0)
            centres = np.where(members.any(axis=1, keepdims=True), means, centres)
        return labels, float(distances.min(axis=1).sum())


def _lloyd_complete(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
    from sklearn import config_context
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    # The checks would take a third of the time. Duplicate profiles just give fewer clusters.
    with (
        config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        fit = KMeans(len(centres), init=centres, n_init=1, tol=0, max_iter=MAX_ROUNDS).fit(points)
    return fit.labels_.astype(int), float(fit.inertia_)


def numbered_starts(starts: str | int) -> list[int | None]:
    """None for the KKZ start, or the numbers of the random ones."""
    if isinstance(starts, str):
        choose("starts", starts, ["kkz"])
        return [None]
    return list(range(whole_number("starts", starts)))


def kmeans(
    data: Any, k: int, *, starts: str | int = "kkz", standardize: bool = True, seed: int = 0
) -> pd.Series:
    """Cluster the variables (the columns) by Lloyd's k-means.

    Complete data goes to scikit-learn. With gaps, distances are average Euclidean ones: the root of the mean
    squared difference over shared cells.

    Parameters
    ----------
    data
        Samples in rows. To cluster the samples, pass the transpose.
    k
        The number of clusters.
    starts
        ``"kkz"`` starts from the variable of largest norm before standardising, and adds each time the one
        farthest from its nearest centre (Katsavounidis, Kuo and Zhang 1994). A number keeps the best of that
        many random starts.
    standardize
        Whether to bring each variable to mean 0 and standard deviation 1 first.

    Returns
    -------
    Series
        Each variable's cluster, from 0.

    Examples
    --------
    >>> kmeans([[1, 2, 9, 7], [2, 4, 5, 6], [3, 7, 1, 2]], 2).tolist()
    [1, 1, 0, 0]
    """
    frame, k = as_frame(data), whole_number("k", k)
    if k > frame.shape[1]:
        raise DataError(
            f"k={k} is more than the {frame.shape[1]} variables (columns). Choose fewer clusters."
        )
    if empty := list(frame.columns[frame.isna().all()]):
        raise DataError(f"Variables without any value cannot be clustered: {listed(empty)}. Drop them.")
    profiles = Profiles.of(frame.to_numpy(), standardize)
    runs = [profiles.lloyd(profiles.first_centres(k, start, seed)) for start in numbered_starts(starts)]
    return pd.Series(min(runs, key=lambda run: run[1])[0], index=frame.columns, name="cluster")
