"""How far off a fill may be: a model gives the pattern, and hidden cells set the size."""

from collections.abc import Iterable, Iterator

import numpy as np

from pcamethods_py.imputers.base import Factors, batches

DEGREES_OF_FREEDOM = 5.0
LEVEL, NORMAL_QUANTILE = 0.9, 1.6448536269514722
ENOUGH_HIDDEN = 2000  # cells that fix the coverage to within about a point
SHARE, MOST_TRIALS = 0.03, 16  # hidden in one trial: few, so that the trial is like the real fit
_PRIOR_CELLS = 20  # a column's own errors count against this many ordinary ones


def _posteriors(gaps: np.ndarray, factors: Factors) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of the incomplete rows, with the inverse of each one's normal equations."""
    basis, incomplete = factors.basis, np.flatnonzero(gaps.any(axis=1))
    for part in batches(len(incomplete), basis.size):
        rows = incomplete[part]
        gram = (basis.T * ~gaps[rows, None, :]) @ basis
        yield rows, np.linalg.inv(gram + factors.noise * np.eye(basis.shape[1]))


def _variances(inverses: np.ndarray, factors: Factors) -> np.ndarray:
    return factors.noise * (1 + np.einsum("njk,jk->nj", factors.basis @ inverses, factors.basis))


def model_sd(values: np.ndarray, factors: Factors) -> np.ndarray:
    """Each gap's conditional standard deviation in centred `values`, rows differing in scale as a t's do."""
    gaps, parts = np.isnan(values), []
    for rows, inverses in _posteriors(gaps, factors):
        known = np.nan_to_num(values[rows])
        scores = (inverses @ (known @ factors.basis)[:, :, None])[:, :, 0]
        residuals = (known - scores @ factors.basis.T) * ~gaps[rows]
        distance = np.square(residuals).sum(axis=1) / factors.noise + np.square(scores).sum(axis=1)
        scale = (DEGREES_OF_FREEDOM + distance) / (DEGREES_OF_FREEDOM + (~gaps[rows]).sum(axis=1))
        parts.append(np.sqrt(_variances(inverses, factors) * scale[:, None])[gaps[rows]])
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
    basis, parts = factors.basis, []
    for rows, inverses in _posteriors(gaps, factors):
        roots = np.linalg.cholesky((inverses + inverses.mT) / 2)
        sd, noise = np.sqrt(_variances(inverses, factors)[gaps[rows]] / factors.noise), []
        for _ in range(count):
            scores = (roots @ rng.standard_normal((len(rows), basis.shape[1], 1)))[:, :, 0]
            noise.append(((scores @ basis.T)[gaps[rows]] + rng.standard_normal(len(sd))) / sd)
        parts.append(noise)
    return np.concatenate(parts, axis=1)
