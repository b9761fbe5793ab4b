"""Many small least-squares fits at once: each row with gaps on its own neighbours."""

from collections.abc import Iterable

import numpy as np

from pcamethods_py.imputers.base import batches

# Normal equations keep 7 digits up to this condition number; the rest go through the SVD.
WELL_CONDITIONED = 3e7
SINGULAR = float(np.sqrt(np.finfo(float).eps))
FAR = 0.5  # of the data's span, beyond its range
GUARD_RIDGE = 0.1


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
    filled, n_guarded = np.empty_like(targets), 0
    for part in batches(len(targets), 8 * neighbours.shape[1] * targets.shape[1]):
        own, design = targets[part], donors[neighbours[part]]
        design[neighbours[part] < 0] = 0
        estimates = _predict(own, design, ridge)
        wild = np.isnan(own) & ~((estimates >= limits[0]) & (estimates <= limits[1]))
        if (redo := wild.any(axis=1)).any():
            estimates[wild] = np.clip(_predict(own[redo], design[redo], GUARD_RIDGE), *limits)[wild[redo]]
            n_guarded += int(wild.sum())
        filled[part] = np.where(np.isnan(own), estimates, own)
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
    known, seen = np.where(observed, targets, 0.0)[:, :, None], design * observed[:, None, :]
    weights, doubtful = np.empty((*design.shape[:2], 1)), np.empty(len(targets), dtype=bool)
    in_cells = observed.sum(axis=1) <= design.shape[1]
    if not in_cells.all():
        rows = ~in_cells if in_cells.any() else slice(None)
        own = seen[rows]
        weights[rows], doubtful[rows] = _solve(own @ own.mT, own @ known[rows], ridge)
    if in_cells.any():
        rows = slice(None) if in_cells.all() else in_cells
        own, right = seen[rows], known[rows]
        if 2 * (most := observed[rows].sum(axis=1).max()) < targets.shape[1]:
            cells = np.argsort(~observed[rows], axis=1, kind="stable")[:, None, :most]
            own, right = np.take_along_axis(own, cells, axis=2), np.take_along_axis(right, cells.mT, axis=1)
        dual, doubtful[rows] = _solve(own.mT @ own, right, ridge)
        weights[rows] = own @ dual
    if not ridge and doubtful.any():
        weights[doubtful] = np.linalg.pinv(seen[doubtful].mT, rtol=SINGULAR) @ known[doubtful]
    return (design.mT @ weights)[:, :, 0]


def _solve(gram: np.ndarray, right: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """Solutions, and which of them rounding may have spoilt. Unknowns with an empty equation come out 0."""
    diagonal = np.einsum("nii->ni", gram)
    size = diagonal.sum(axis=1, keepdims=True) / np.maximum((diagonal > 0).sum(axis=1, keepdims=True), 1)
    size[size == 0] = 1.0
    diagonal += np.where(diagonal > 0, ridge * size + 4e-15 * diagonal, size)
    # A fixed probe, solved alongside, grows by about the inverse of the smallest eigenvalue.
    probe = np.broadcast_to(np.sin(np.arange(1.0, gram.shape[1] + 1) ** 2)[:, None], right.shape)
    try:
        solved = np.linalg.solve(gram, np.concatenate([right, probe], axis=2))
    except np.linalg.LinAlgError:  # one exact zero among the pivots stops the whole batch
        return np.zeros_like(right), np.ones(len(gram), dtype=bool)
    return solved[:, :, :1], ~(np.abs(solved[:, :, 1] * size).max(axis=1) * gram.shape[1] < WELL_CONDITIONED)
