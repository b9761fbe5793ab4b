"""Weighted nearest neighbours (Troyanskaya et al. 2001). Rows are the observations."""

from functools import lru_cache

import numpy as np

from pcamethods_py.errors import whole_number
from pcamethods_py.imputers.base import Fill, batches, picked, searches, smallest
from pcamethods_py.linalg.arrays import zeroed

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

    # Large data is prepared anew for each batch, since its terms are three times its size.
    @lru_cache(maxsize=2)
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
    estimates, pending = np.empty(len(at)), np.arange(len(at))
    width = int((k + 5) / max(1 - 1.2 * len(at) / (len(distances) * values.shape[1]), 0.1) * 1.1)
    while len(pending):
        rows, place = np.unique(at[pending], return_inverse=True)
        own = distances if len(rows) == len(distances) else distances[rows]
        shortlist = smallest(own, width)
        squares = picked(own, shortlist).T.copy()
        # Twins, at distance zero, share all the weight.
        closeness = np.where(squares <= ROUNDING, 1e50, np.maximum(squares, ROUNDING) ** -0.5)
        starts, settled = shortlist.T.copy() * values.shape[1], np.empty(len(pending), dtype=bool)
        for part in batches(len(pending), 16 * len(starts)):
            offered = values.take(starts.take(place[part], axis=1) + columns[pending[part]])
            used = ~np.isnan(offered)
            rank = np.cumsum(used, axis=0, dtype=np.int32)
            used &= rank <= k
            weights = closeness.take(place[part], axis=1) * used
            with np.errstate(invalid="ignore"):
                means = np.einsum("ij,ij->j", weights, zeroed(offered, ~used)) / weights.sum(axis=0)
            estimates[pending[part]], settled[part] = means, (rank[-1] >= k) | (width >= len(values))
        pending, width = pending[~settled], 4 * width
    return estimates
