"""How far off a fill may be: a model gives the pattern, and hidden cells set the size."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from pcamethods_py.imputers.base import Factors, batches
from pcamethods_py.imputers.conditional import Rows, exact_leftover, invert, settle

DEGREES_OF_FREEDOM = 5.0
LEVEL, NORMAL_QUANTILE = 0.9, 1.6448536269514722
ENOUGH_HIDDEN = 2000  # cells that fix the coverage to within about a point
SHARE, MOST_TRIALS = 0.03, 16  # hidden in one trial: few, so that the trial is like the real fit
_TOLERANCE = 0.01  # of conjugate gradients
_PRIOR_CELLS = 20  # a column's own errors count against this many ordinary ones


class _InFactors:
    """Rows with gaps, by a solve in each one's factors."""

    def __init__(self, gaps: np.ndarray, factors: Factors) -> None:
        self.gaps, self.basis, self.noise = gaps, factors.basis, factors.noise
        gram = (self.basis.T * ~gaps[:, None, :]) @ self.basis
        self.inverses = np.linalg.inv(gram + self.noise * np.eye(self.basis.shape[1]))
        self.variances = self.noise * (1 + np.vecdot(self.basis @ self.inverses, self.basis)[gaps])

    def distances(self, known: np.ndarray) -> np.ndarray:
        scores = (self.inverses @ (known @ self.basis)[:, :, None])[:, :, 0]
        residuals = (known - scores @ self.basis.T) * ~self.gaps
        return np.square(residuals).sum(axis=1) / self.noise + np.square(scores).sum(axis=1)

    @cached_property
    def _roots(self) -> np.ndarray:
        return np.linalg.cholesky((self.inverses + self.inverses.mT) / 2)

    def errors(self, rng: np.random.Generator) -> np.ndarray:
        scores = (self._roots @ rng.standard_normal((*self._roots.shape[:2], 1)))[:, :, 0]
        shared = (scores @ self.basis.T)[self.gaps]
        return np.sqrt(self.noise) * (shared + rng.standard_normal(len(shared)))


class _InGaps:
    """The same in each row's gaps, for factors that are about as many as the columns."""

    def __init__(self, gaps: np.ndarray, root: np.ndarray, precision: np.ndarray) -> None:
        self.rows, self.root, self.precision = Rows(gaps), root, precision
        self.variances = exact_leftover(self.rows, precision)[0]

    def distances(self, known: np.ndarray) -> np.ndarray:
        return settle(known.T.copy(), self.rows.mask, self.precision, _TOLERANCE)

    def errors(self, rng: np.random.Generator) -> np.ndarray:
        """What the conditional means miss of made-up rows."""
        made_up = self.root @ rng.standard_normal(self.rows.mask.shape)
        truth = made_up.take(self.rows.cells)
        settle(made_up, self.rows.mask, self.precision, _TOLERANCE)
        return truth - made_up.take(self.rows.cells)


def _posteriors(gaps: np.ndarray, factors: Factors) -> Iterator[tuple[np.ndarray, _InFactors | _InGaps]]:
    """Batches of the incomplete rows, and what is known of their gaps."""
    (n_columns, n_factors), incomplete = factors.basis.shape, np.flatnonzero(gaps.any(axis=1))
    if 2 * n_factors <= n_columns:
        for part in batches(len(incomplete), factors.basis.size):
            yield incomplete[part], _InFactors(gaps[incomplete[part]], factors)
        return
    scatter = factors.basis @ factors.basis.T + factors.noise * np.eye(n_columns)
    root, precision = np.linalg.cholesky(scatter), invert(scatter)[0]
    for part in batches(len(incomplete), n_columns):
        yield incomplete[part], _InGaps(gaps[incomplete[part]], root, precision)


def model_sd(values: np.ndarray, factors: Factors) -> np.ndarray:
    """Each gap's conditional standard deviation in centred `values`, rows differing in scale as a t's do."""
    gaps, parts = np.isnan(values), []
    for rows, posterior in _posteriors(gaps, factors):
        counts, distances = gaps[rows].sum(axis=1), posterior.distances(np.nan_to_num(values[rows]))
        scales = (DEGREES_OF_FREEDOM + distances) / (DEGREES_OF_FREEDOM + gaps.shape[1] - counts)
        parts.append(np.sqrt(posterior.variances * np.repeat(scales, counts)))
    return np.concatenate(parts)


def calibration(trials: Iterable[tuple[np.ndarray, np.ndarray]], n_columns: int) -> np.ndarray:
    """A factor for each column's sd that makes 90% intervals hold.

    A trial gives its hidden cells' errors over their sd, and their columns. Only as many are taken as needed.
    """
    sizes, columns = np.empty(0), np.empty(0, dtype=int)
    for ratios, places in trials:
        sizes, columns = np.append(sizes, np.abs(ratios)), np.append(columns, places)
        if len(sizes) >= ENOUGH_HIDDEN:
            break
    if len(sizes) < 10 or not (typical := np.quantile(sizes, LEVEL)) > 0:
        return np.ones(n_columns)
    capped = np.minimum(sizes, 2 * typical)
    total = np.bincount(columns, capped, n_columns) + _PRIOR_CELLS * capped.mean()
    count = np.bincount(columns, minlength=n_columns) + _PRIOR_CELLS
    # Each cell is judged by its column's other cells, as a real gap will be.
    left_out = (total[columns] - capped) / (count[columns] - 1)
    return total / count * np.quantile(sizes / left_out, LEVEL, method="weibull") / NORMAL_QUANTILE


def correlated_noise(gaps: np.ndarray, factors: Factors, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` x gaps standard normals, correlated within a row as the model's errors are."""
    parts = [
        [posterior.errors(rng) / np.sqrt(posterior.variances) for _ in range(count)]
        for _, posterior in _posteriors(gaps, factors)
    ]
    return np.concatenate(parts, axis=1)
