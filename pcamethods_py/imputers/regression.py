"""Many small least-squares fits at once: each row with gaps on its own neighbours."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from scipy.linalg import lapack

from pcamethods_py.imputers.base import batches, picked

# Normal equations keep 7 digits up to this condition number; the rest go through the SVD.
WELL_CONDITIONED = 3e7
SINGULAR = float(np.sqrt(np.finfo(float).eps))
FAR = 0.5  # of the data's span, beyond its range
GUARD_RIDGE = 0.1
_BY_CHOLESKY = 30  # unknowns from which a call of LAPACK for each system beats NumPy's batched LU


def plausible(values: np.ndarray) -> tuple[float, float]:
    """The limits beyond which an estimate is an accident of a near-singular regression."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return low - FAR * (high - low), high + FAR * (high - low)


def regress(
    targets: np.ndarray,
    donors: np.ndarray,
    neighbours: np.ndarray,
    limits: tuple[float, float],
    *,
    ridge: float = 0.0,
) -> tuple[np.ndarray, int]:
    """Fill each target from `donors[neighbours]`, and count the cells that had to be redone with a ridge.

    A neighbour of -1 stands for none.
    """
    filled, n_guarded = targets.copy(), 0
    counts = np.sum(~np.isnan(targets), axis=1)
    order = np.argsort(counts, kind="stable")  # rows that are alike in this share a batch and its padding
    for part in batches(len(targets), 3 * neighbours.shape[1] * targets.shape[1]):
        rows = order[part]
        own, chosen = targets[rows], neighbours[rows]
        design = donors.take(chosen, axis=0)
        design[chosen < 0] = 0
        estimates = _predict(own, design, ridge)
        wild = np.isnan(own) & ~((estimates >= limits[0]) & (estimates <= limits[1]))
        if (redo := wild.any(axis=1)).any():
            estimates[wild] = np.clip(_predict(own[redo], design[redo], GUARD_RIDGE), *limits)[wild[redo]]
            n_guarded += int(wild.sum())
        filled[rows] = np.where(np.isnan(own), estimates, own)
    return filled, n_guarded


def refill(
    values: np.ndarray,
    filled: np.ndarray,
    parts: Iterable[tuple[np.ndarray, np.ndarray]],
    limits: tuple[float, float],
    ridge: float = 0.0,
) -> tuple[float, int]:
    """One round over rows and their neighbours, written to `filled` at its end. Returns the change and the count."""
    found, change, n_guarded = [], 0.0, 0
    for rows, neighbours in parts:
        estimates, guarded = regress(values[rows], filled, neighbours, limits, ridge=ridge)
        change, n_guarded = change + np.square(estimates - filled[rows]).sum(), n_guarded + guarded
        found.append(estimates[np.isnan(values[rows])])
    if found:
        filled[np.isnan(values)] = np.concatenate(found)
    return float(np.sqrt(change)), n_guarded


def _predict(targets: np.ndarray, design: np.ndarray, ridge: float) -> np.ndarray:
    """Minimum-norm least squares, solved in the neighbours or in the observed cells, whichever are fewer."""
    observed = ~np.isnan(targets)
    known, in_cells = np.where(observed, targets, 0.0)[:, :, None], observed.sum(axis=1) <= design.shape[1]
    weights, doubtful = np.empty((*design.shape[:2], 1)), np.empty(len(targets), dtype=bool)
    for solver, wanted in ((_in_cells, in_cells), (_in_neighbours, ~in_cells)):
        if wanted.any():
            rows = slice(None) if wanted.all() else wanted
            weights[rows], doubtful[rows] = solver(design[rows], known[rows], observed[rows], ridge)
    if not ridge and doubtful.any():
        seen = design[doubtful] * observed[doubtful, None, :]
        weights[doubtful] = np.linalg.pinv(seen.mT, rtol=SINGULAR) @ known[doubtful]
    return (weights.mT @ design)[:, 0]


def _in_neighbours(
    design: np.ndarray, known: np.ndarray, observed: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    seen = design * observed[:, None, :].astype(float)
    return _solve(seen @ seen.mT, seen @ known, ridge)


def _in_cells(
    design: np.ndarray, known: np.ndarray, observed: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    if (most := observed.sum(axis=1).max()) < 0.85 * observed.shape[1] - 16:
        cells = np.argsort(~observed, axis=1, kind="stable")[:, :most]
        design = np.stack([each.take(own, axis=1) for each, own in zip(design, cells, strict=True)])
        known, observed = picked(known[:, :, 0], cells)[:, :, None], picked(observed, cells)
    gram = design.mT @ design
    gram[~observed] = gram.mT[~observed] = 0
    dual, doubtful = _solve(gram, known, ridge)
    return design @ dual, doubtful


def _solve(gram: np.ndarray, right: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """Solutions, and which of them rounding may have spoilt. Unknowns with an empty equation come out 0."""
    diagonal = np.einsum("nii->ni", gram)
    size = diagonal.sum(axis=1, keepdims=True) / np.maximum((diagonal > 0).sum(axis=1, keepdims=True), 1)
    size[size == 0] = 1.0
    diagonal += np.where(diagonal > 0, ridge * size + 4e-15 * diagonal, size)
    # A fixed probe, solved alongside, grows by about the inverse of the smallest eigenvalue.
    sides = np.concatenate([right, right], axis=2)
    sides[:, :, 1] = size * np.sin(np.arange(1.0, gram.shape[1] + 1) ** 2)
    solved = _solutions(gram, sides)
    return solved[:, :, :1], ~(np.abs(solved[:, :, 1]).max(axis=1) * gram.shape[1] < WELL_CONDITIONED)


def _solutions(grams: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """NaN for a singular system."""
    if grams.shape[1] < _BY_CHOLESKY:
        with suppress(np.linalg.LinAlgError):  # one exact zero among the pivots stops the whole batch
            return np.linalg.solve(grams, sides)
    for gram, side in zip(grams, sides, strict=True):
        _, solved, failed = lapack.dposv(gram.T, side, lower=True, overwrite_a=True)
        side[...] = np.nan if failed else solved
    return sides
