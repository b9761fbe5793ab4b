"""Iterated local least squares (Cai, Heydari and Lin 2006). Rows are the observations."""

import numbers
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcamethods_py.errors import whole_number
from pcamethods_py.imputers.base import Fill, batches, picked, searches, smallest, trial_rows
from pcamethods_py.imputers.regression import plausible, refill, regress

CANDIDATE_RATIOS = (0.3, 0.45, 0.6, 0.75, 0.9, 1.1, 1.5)
# Neighbourhoods of every size pass through the singular case, where neighbours and cells are equally many.
RIDGE = 1e-3
SETTLED = 0.15  # of the error on hidden cells: a round that moves the fills less is the last


def ills(
    values: np.ndarray,
    *,
    seed: int = 0,
    ratio: float | str = "auto",
    max_steps: int = 5,
    max_neighbours: int = 400,
) -> Fill:
    """Regress each row with gaps on the rows within `ratio` of its mean distance to all, and repeat."""
    max_steps = whole_number("max_steps", max_steps)
    most = min(whole_number("max_neighbours", max_neighbours), len(values) - 1)
    limits, gaps = plausible(values), np.isnan(values)
    filled = np.where(gaps, np.nanmean(values, axis=1, keepdims=True), values)
    error = 0.0
    if ratio == "auto":
        ratio, error = _best_ratio(values, filled, most, limits, np.random.default_rng(seed))
    if not isinstance(ratio, numbers.Real) or not float(ratio) > 0:
        raise ValueError(f"ratio must be 'auto' or a positive number, not {ratio!r}.")
    incomplete = np.flatnonzero(gaps.any(axis=1))

    def neighbourhoods(within: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        donors = _Donors.of(filled)
        for part in searches("ills", len(incomplete), filled.shape):
            rows = incomplete[part]
            yield rows, _within(*_nearest(filled[rows], rows, donors, most), within)

    n_iter, change = 0, np.inf
    while n_iter < max_steps and change > SETTLED * error * np.sqrt(gaps.sum()):
        change, n_guarded = refill(values, filled, neighbourhoods(float(ratio)), limits, RIDGE)
        n_iter += 1
    return Fill(filled, {"ratio": ratio, "n_iter": n_iter, "n_guarded": n_guarded})


class _Donors(NamedTuple):
    """Rows, and their squared distances from their mean."""

    rows: np.ndarray
    middle: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "_Donors":
        middle = rows.mean(axis=0)
        return cls(
            rows,
            middle,
            np.concatenate([np.square(rows[part] - middle).sum(axis=1) for part in batches(*rows.shape)]),
        )


def _nearest(
    targets: np.ndarray, own: np.ndarray, donors: _Donors, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each target's nearest donors, and their distances as a share of its mean distance to all."""
    targets = targets - donors.middle
    distances = -2 * targets @ donors.rows.T
    distances += donors.squares
    distances += np.vecdot(targets, targets + 2 * donors.middle)[:, None]
    np.sqrt(np.abs(distances, out=distances), out=distances)
    distances[np.arange(len(own)), own] = 0.0
    typical = distances.sum(axis=1, keepdims=True) / (len(donors.rows) - 1)
    distances[np.arange(len(own)), own] = np.inf
    nearest = smallest(distances, most)
    return nearest, picked(distances, nearest) / np.where(typical > 0, typical, 1.0)


def _within(nearest: np.ndarray, relative: np.ndarray, ratio: float) -> np.ndarray:
    inside = relative <= ratio
    inside[:, 0] = True  # an outlying row still gets its nearest
    return np.where(inside, nearest, -1)[:, : inside.sum(axis=1).max()]


def _best_ratio(
    values: np.ndarray, donors: np.ndarray, most: int, limits: tuple[float, float], rng: np.random.Generator
) -> tuple[float, float]:
    """The ratio that best restores cells hidden in a sample of the rows, and its root mean square error."""
    rows, hidden = trial_rows(values, rng)
    errors, measured = np.zeros(len(CANDIDATE_RATIOS)), _Donors.of(donors)
    for part in batches(len(rows), len(values)):
        truth = values[rows[part]]
        targets = np.where(hidden[part], np.nan, truth)
        start = np.where(np.isnan(targets), np.nanmean(targets, axis=1, keepdims=True), targets)
        nearest, relative = _nearest(start, rows[part], measured, most)
        for index, ratio in enumerate(CANDIDATE_RATIOS):
            estimates, _ = regress(targets, donors, _within(nearest, relative, ratio), limits, ridge=RIDGE)
            errors[index] += np.square(estimates - truth)[hidden[part]].sum()
    return CANDIDATE_RATIOS[int(errors.argmin())], float(np.sqrt(errors.min() / max(hidden.sum(), 1)))
