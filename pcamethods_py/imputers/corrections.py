"""What a single covariance misses in a row, each as a shift of its gaps, for `auto` to weigh."""

import numpy as np

from pcamethods_py.imputers.base import batches, picked, smallest
from pcamethods_py.imputers.conditional import Rows, invert, settle
from pcamethods_py.imputers.single import FINE, FLOOR, Single

NEIGHBOURS = 24
STRENGTH = 0.06


def _implied(rows: Rows, start: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """How far the gaps of `start` are from their conditional means."""
    settled = start.copy()
    settle(settled, rows.mask, precision, FINE)
    return settled.take(rows.cells) - start.take(rows.cells)


def _taming(rows: Rows, single: Single, limit: float) -> np.ndarray:
    """What draws each observed cell to within `limit` usual errors of where the rest of its row puts it."""
    own = single.precision.diagonal()[:, None].astype(single.centred.dtype)
    surprises = single.precision.astype(own.dtype) @ single.centred / own  # 0 in the gaps
    most = limit * np.sqrt(own.T @ np.square(surprises) / rows.n_observed / own)
    return np.clip(surprises, -most, most) - surprises


def _tamed(rows: Rows, single: Single) -> np.ndarray:
    return single.centred + _taming(rows, single, 1.5)


def outliers(rows: Rows, single: Single) -> np.ndarray:
    """The shifts when each row's surprising cells are drawn in."""
    return _implied(rows, _taming(rows, single, 1.0), single.precision)


def tamed_covariance(rows: Rows, single: Single, unseen: np.ndarray) -> np.ndarray:
    """The shifts under the scatter of such rows. `unseen` is the gaps' own mean covariance."""
    tamed = _tamed(rows, single) * np.sqrt(single.weights)
    scatter = (tamed @ tamed.T + unseen * len(rows.gaps)) / single.weights.sum()
    return _implied(rows, single.centred, invert(scatter + np.diag(single.ridge + FLOOR))[0])


def similar_columns(rows: Rows, single: Single) -> np.ndarray:
    """The shifts under a covariance that falls with the distance between columns: kriging, as along a time course."""
    variances = single.scatter.diagonal()
    squares = np.maximum(variances + variances[:, None] - 2 * single.scatter, 0)
    # The constant leaves each row its own level.
    kernel = np.exp(-squares / (3 * np.median(squares) or 1.0)) + 100 + 1e-6 * np.eye(len(squares))
    return _implied(rows, single.centred, invert(kernel)[0])


def other_gaps(rows: Rows, single: Single) -> np.ndarray:
    """In standard deviations: a gap among the cells that predict this one hints at a low value."""
    own = np.sqrt(single.precision.diagonal())
    links = np.eye(len(own)) - single.precision / np.outer(own, own)
    return (links.astype(np.float32) @ (rows.mask - rows.mask.mean(axis=1, keepdims=True))).take(rows.cells)


def neighbours(rows: Rows, single: Single, wanted: np.ndarray) -> np.ndarray:
    """The shifts in the `wanted` rows when a row's covariance also has a term for each of its look-alikes.

    That is a ridge regression on the neighbours, with the scatter as the covariance of what they leave.
    """
    n_rows, n_columns = rows.gaps.shape
    count = min(NEIGHBOURS, n_rows - 1)
    variances, axes = np.linalg.eigh(single.scatter)
    white = _tamed(rows, single).T @ (axes / np.sqrt(variances))
    # Likeness is judged nearly whitened, so in what the covariance does not already explain.
    units, directions = _unit(white), _unit(white * variances**0.1)
    white, explained = white.astype(np.float32), np.zeros((n_rows, n_columns), np.float32)
    for part in batches(len(wanted), max(n_rows, 2 * count * n_columns)):
        own = wanted[part]
        unlike = -directions[own] @ directions.T
        unlike[np.arange(len(own)), own] = np.inf
        nearest = smallest(unlike, count)
        odds = np.clip(picked(unlike, nearest), -0.999, 0) ** 2
        odds /= 1 - odds
        # The last neighbour shows how alike rows are by chance.
        prior = STRENGTH * n_columns * (odds - odds[:, -1:])
        design = units[nearest]
        gram = design @ design.mT
        gram *= (prior * rows.n_observed[own, None] / n_columns)[
            :, :, None
        ]  # the part that observed cells hold
        np.einsum("nii->ni", gram)[...] += 1
        weights = np.linalg.solve(gram, prior[:, :, None] * (design @ white[own, :, None]))
        explained[own] = (weights.mT @ design)[:, 0]
    # The part of the neighbours' sum, in the row's gaps, that their other cells do not imply.
    return -_implied(
        rows, (axes * np.sqrt(variances)).astype(single.centred.dtype) @ explained.T, single.precision
    )


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-100)).astype(np.float32)
