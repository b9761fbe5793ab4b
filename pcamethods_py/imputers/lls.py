"""Local least squares (Kim, Golub and Park 2005), R's `llsImpute`. Rows are the observations."""

from typing import NamedTuple

import numpy as np

from pcamethods_py.errors import choose, flag, whole_number
from pcamethods_py.imputers.base import Fill, batches, searches, smallest, trial_rows
from pcamethods_py.imputers.correlation import CORRELATIONS, closeness
from pcamethods_py.imputers.regression import plausible, refill, regress

THRESHOLD = 1e-3
CANDIDATE_KS = (1, 2, 3, 5, 7, 10, 15, 25, 50, 100, 200, 400)


class _Trial(NamedTuple):
    """Rows with hidden cells, their neighbours, and the squared error of the last regression on those."""

    targets: np.ndarray
    truth: np.ndarray
    neighbours: np.ndarray
    error: float = np.inf

    def on(self, donors: np.ndarray, limits: tuple[float, float]) -> "_Trial":
        estimates, _ = regress(self.targets, donors, self.neighbours, limits)
        return self._replace(error=float(np.nansum(np.square(estimates - self.truth))))


def lls(
    values: np.ndarray,
    *,
    seed: int = 0,
    k: int | str = "auto",
    correlation: str = "pearson",
    all_variables: bool = False,
    center: bool = False,
    max_steps: int = 100,
) -> Fill:
    """Regress each row with gaps on the `k` rows most correlated with it."""
    correlation = choose("correlation", correlation, CORRELATIONS)
    max_steps = whole_number("max_steps", max_steps)
    center, all_variables = flag("center", center), flag("all_variables", all_variables)
    offset = np.nanmean(values, axis=1, keepdims=True) if center else 0.0
    values = values - offset if center else values
    limits = plausible(values)
    gaps = np.isnan(values)
    incomplete = np.flatnonzero(gaps.any(axis=1))
    n_complete = 0 if all_variables else len(values) - len(incomplete)
    filled, trial = np.where(gaps, np.nanmean(values, axis=0), values), None
    if k == "auto":
        trial = _best_k(values, filled, n_complete, correlation, limits, np.random.default_rng(seed))
        k = trial.neighbours.shape[1]
    k = min(whole_number("k", k), len(values) - 1)
    all_variables = n_complete < k

    neighbours = _neighbours(values, incomplete, filled, k, correlation, all_variables)
    n_iter, n_guarded, converged = 0, 0, False
    while not converged and n_iter < max_steps:
        size = np.linalg.norm(filled)
        parts = ((incomplete[part], neighbours[part]) for part in batches(len(incomplete), values.shape[1]))
        change, n_guarded = refill(values, filled, parts, limits)
        converged = not all_variables or bool(change <= THRESHOLD * size)
        n_iter += 1
        if trial is not None and not converged:
            # Fills that feed on fills drift, so a k of our choosing gets only the rounds that help.
            before, trial = trial.error, trial.on(filled, limits)
            converged = trial.error > 0.98 * before
    settings = {"k": k, "correlation": correlation, "all_variables": all_variables, "center": center}
    filled += offset
    return Fill(filled, settings | {"n_iter": n_iter, "converged": converged, "n_guarded": n_guarded})


def _neighbours(
    values: np.ndarray,
    rows: np.ndarray,
    start: np.ndarray,
    k: int,
    correlation: str,
    all_variables: bool,
    hidden: np.ndarray | None = None,
) -> np.ndarray:
    """The `k` other rows closest to each of `rows` without its `hidden` cells, the closest first."""
    complete = ~np.isnan(values).any(axis=1)
    pool = np.argsort(complete, kind="stable") if all_variables else np.flatnonzero(complete)
    place, means = np.full(len(values), -1), start.mean(axis=0)
    place[pool] = np.arange(len(pool))
    # Rank correlations often tie. The earlier in the pool then wins, as in R.
    earlier = np.arange(len(pool)) * 2.0**-50 - 1
    chosen = np.empty((len(rows), k), dtype=np.int32)
    for part in searches("lls", len(rows), (len(pool), values.shape[1])):
        targets = (start if all_variables else values)[rows[part]]
        if hidden is not None:
            targets = np.where(hidden[part], means if all_variables else np.nan, targets)
        scores = np.empty((len(targets), len(pool)))
        for slab in batches(len(pool), values.shape[1]):
            found = closeness(targets, start.take(pool[slab], axis=0), correlation)
            np.multiply(found, earlier[slab], out=scores[:, slab])
        itself = place[rows[part]]
        scores[itself >= 0, itself[itself >= 0]] = np.inf
        chosen[part] = pool[smallest(scores, k)]
    return chosen


def _best_k(
    values: np.ndarray,
    donors: np.ndarray,
    n_complete: int,
    correlation: str,
    limits: tuple[float, float],
    rng: np.random.Generator,
) -> _Trial:
    """The trial of the k that best restores cells hidden in a sample of the rows."""
    rows, hidden = trial_rows(values, rng)
    targets, trials = np.where(hidden, np.nan, values[rows]), []
    # Error spikes, and the solves are slow, where neighbours and observed cells are about equally many.
    usual = np.sum(~np.isnan(targets)) / max(len(rows), 1)
    candidates = [k for k in CANDIDATE_KS if k == 1 or not 0.75 * usual < k < 1.3 * usual]
    for all_variables, ks in (
        (False, [k for k in candidates if k < n_complete]),
        (True, [k for k in candidates if n_complete < k < len(values)]),
    ):
        if ks:
            neighbours = _neighbours(values, rows, donors, ks[-1], correlation, all_variables, hidden)
            trials += [_Trial(targets, values[rows], neighbours[:, :k]).on(donors, limits) for k in ks]
    return min(
        trials, key=lambda trial: trial.error, default=_Trial(targets, targets, np.zeros((len(rows), 1), int))
    )
