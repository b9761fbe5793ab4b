"""Weighted nearest neighbours (Troyanskaya et al. 2001). Rows are the observations."""

from functools import lru_cache

import numpy as np

from pcamethods_py.errors import whole_number
from pcamethods_py.imputers.base import Fill, batches, searches, smallest

# Distances come from sums of squares, so below this share of the data's variance they are rounding.
ROUNDING = 1e-13


def knn(values: np.ndarray, *, k: int = 10) -> Fill:
    """Average the `k` nearest rows that have the value, with weights 1 / distance."""
    return Fill(from_donors(values, values, k=k), {"k": k})


def from_donors(targets: np.ndarray, donors: np.ndarray, *, k: int = 10) -> np.ndarray:
    """`targets` filled from `donors`. A row is never its own donor, since it lacks the value."""
    k, middle = whole_number("k", k), np.nanmean(donors, axis=0)
    unit = np.sqrt(np.nanvar(donors, axis=0).mean()) or 1.0

    def parts(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        observed = ~np.isnan(rows)
        return observed.astype(np.float32), np.where(observed, (rows - middle) / unit, 0.0)

    @lru_cache(
        maxsize=2
    )  # large data is prepared anew for each batch, since its terms are three times its size
    def terms(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        present, centred = parts(donors[start:stop])
        return present.T, np.hstack([centred**2, present, centred]).T

    filled, incomplete = targets.copy(), np.flatnonzero(np.isnan(targets).any(axis=1))
    for part in searches("knn", len(incomplete), donors.shape):
        rows = incomplete[part]
        observed, own = parts(targets[rows])
        distances, factors = np.empty((len(rows), len(donors))), np.hstack([observed, own**2, -2 * own])
        for slab in batches(*donors.shape):
            present, summands = terms(slab.start, slab.stop)
            # The sum of (a - b)² over shared cells, as one product.
            np.matmul(factors, summands, out=distances[:, slab])
            with np.errstate(invalid="ignore"):
                distances[:, slab] /= observed @ present
        np.fmin(distances, np.inf, out=distances)  # no shared cell: NaN becomes infinitely far
        at, columns = np.nonzero(observed == 0)
        filled[rows[at], columns] = _estimates(donors, distances, at, columns, k)
    return filled


def _estimates(
    values: np.ndarray, distances: np.ndarray, at: np.ndarray, columns: np.ndarray, k: int
) -> np.ndarray:
    """One shortlist a row serves most of its gaps; it is widened for those with too few donors on it."""
    estimates, pending, width = np.empty(len(at)), np.arange(len(at)), 3 * k
    while len(pending):
        rows, place = np.unique(at[pending], return_inverse=True)
        shortlist = smallest(distances if len(rows) == len(distances) else distances[rows], width)
        settled = np.empty(len(pending), dtype=bool)
        for part in batches(len(pending), shortlist.shape[1]):
            cells, donors = pending[part], shortlist[place[part]]
            offered = values[donors, columns[cells, None]]
            rank = np.cumsum(~np.isnan(offered), axis=1)
            used = ~np.isnan(offered) & (rank <= k)
            estimates[cells] = _weighted(offered, np.where(used, distances[at[cells, None], donors], np.inf))
            settled[part] = (rank[:, -1] >= k) | (width >= len(values))
        pending, width = pending[~settled], 8 * width
    return estimates


def _weighted(offered: np.ndarray, squared_distances: np.ndarray) -> np.ndarray:
    """Means with weights 1 / distance. Twins, at distance zero, share all the weight."""
    twins = squared_distances <= ROUNDING
    weights = np.where(
        twins.any(axis=1, keepdims=True), twins, np.maximum(squared_distances, ROUNDING) ** -0.5
    )
    with np.errstate(invalid="ignore"):
        return np.where(weights > 0, weights * offered, 0.0).sum(axis=1) / weights.sum(axis=1)
