"""A refinement of a Gaussian's fills by each row's look-alikes, such as the isotopes of one metabolite."""

import numpy as np

from pcamethods_py.imputers.base import batches, smallest
from pcamethods_py.imputers.mixture import Rows

NEIGHBOURS = 24
STRENGTH = 0.08


def by_neighbours(rows: Rows, centred: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """Shifts of the gaps of `centred` when a row's covariance also has a term for each of its look-alikes.

    That is a ridge regression on the neighbours, with `scatter` as the covariance of what they leave.
    """
    n_rows, n_columns = centred.shape
    count = min(NEIGHBOURS, n_rows - 1)
    variances, axes = np.linalg.eigh(scatter)
    whitening = axes / np.sqrt(variances)
    white = centred @ whitening
    # Likeness is judged nearly whitened, so in what the covariance does not already explain.
    units, directions = _unit(white), _unit(white * variances**0.1).astype(np.float32)
    shifts = np.zeros_like(centred)
    sizes = n_columns - rows.n_observed[:, 0]
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        for part in batches(len(alike), max(n_rows, (count + size) * n_columns)):
            own = alike[part]
            unlike = -directions[own] @ directions.T
            unlike[np.arange(len(own)), own] = np.inf
            nearest = smallest(unlike, count)
            odds = np.clip(-np.take_along_axis(unlike, nearest, axis=1), 0, 0.999).astype(float) ** 2
            odds /= 1 - odds
            # The last neighbour shows how alike rows are by chance.
            prior = STRENGTH * n_columns * (odds - odds[:, -1:])
            columns = np.nonzero(rows.gaps[own])[1].reshape(-1, size)
            # Each gap is one more regressor, without a penalty.
            design = np.concatenate([units[nearest] * np.sqrt(prior)[:, :, None], whitening[columns]], axis=1)
            gram = design @ design.mT
            np.einsum("nii->ni", gram)[:, :count] += 1
            shifts[own[:, None], columns] = -np.linalg.solve(gram, design @ white[own, :, None])[:, count:, 0]
    return shifts.take(rows.cells)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-100)
