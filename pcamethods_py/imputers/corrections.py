"""What a single covariance misses in a row, each as a shift of its gaps, for `auto` to weigh."""

import numpy as np

from pcamethods_py.imputers.base import batches, smallest
from pcamethods_py.imputers.mixture import Mixture, Rows, expect

NEIGHBOURS = 24
STRENGTH = 0.08


def corrections(rows: Rows, model: Mixture, fills: np.ndarray, sd: np.ndarray) -> dict[str, np.ndarray]:
    """The shifts of `fills`, which a single t gave with `sd`."""
    centred, precision = rows.filled(fills) - model.means[0], np.linalg.inv(model.scatters[0])
    own = precision.diagonal()
    # Each observed cell's error when the rest of its row predicts it; 0 in the gaps.
    surprises = centred @ precision / own
    usual = np.sqrt(np.square(surprises) @ own[:, None] / rows.n_observed / own)
    tamed = Rows(rows.guess - (surprises - np.clip(surprises, -usual, usual)), rows.gaps)
    # A gap among the cells that predict this one hints at a low value.
    absent = (rows.gaps - rows.gaps.mean(axis=0)) @ (
        np.eye(len(own)) - precision / own * np.sqrt(own / own[:, None])
    )
    return {
        "neighbours": by_neighbours(rows, centred, model.scatters[0]),
        "outliers": expect(tamed, model._replace(influence=None)).fills[:, 0] - fills,
        "similar_columns": expect(
            rows, model._replace(scatters=_kernel(model.scatters[0])[None], influence=None)
        ).fills[:, 0]
        - fills,
        "other_gaps": absent.take(rows.cells) * sd,
    }


def _kernel(scatter: np.ndarray) -> np.ndarray:
    """A covariance that falls with the distance between columns, for kriging along them, as along a time course."""
    squares = np.maximum(scatter.diagonal() + scatter.diagonal()[:, None] - 2 * scatter, 0)
    # The constant leaves each row its own level.
    return np.exp(-squares / (3 * np.median(squares) or 1.0)) + 100 + 1e-6 * np.eye(len(scatter))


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
