"""PCA by alternating least-absolute-deviation regressions (Hawkins, Liu and Young 2001)."""

from dataclasses import dataclass

import numpy as np

from pcamethods_py.blocks import Block, Blocks, Output, PerRow, Step
from pcamethods_py.linalg.arrays import LowRank
from pcamethods_py.methods.base import Components, Fit, Projection, Request, warn_unsettled
from pcamethods_py.methods.leading import spare_loadings
from pcamethods_py.methods.robust_slopes import Slopes, chunks_of
from pcamethods_py.progress import track

_SHRUNK = "Scores and loadings that rest on too few observed cells were shrunk toward zero."


def _trust(residual: np.ndarray, regressor: np.ndarray, unexplained: float) -> np.ndarray:
    """The factor for each row's slope: 1, unless one of its gaps outweighs all of its observed cells.

    Such a slope is an extrapolation that magnifies the noise, so it shrinks as far as there is noise.
    """
    weights, trust = np.abs(regressor), np.ones(len(residual))
    for rows in chunks_of(residual):
        gaps = np.isnan(residual[rows])
        seen, unseen = (~gaps @ weights) ** 2, (gaps * weights).max(axis=1) ** 2
        np.divide(
            seen, seen + unexplained * (unseen - seen), out=trust[rows], where=(seen > 0) & (seen < unseen)
        )
    return trust


def _unexplained(residual: np.ndarray, scores: np.ndarray, loading: np.ndarray) -> float:
    """The share of the absolute values that a component leaves."""
    before = after = 0.0
    for rows in chunks_of(residual):
        before += np.nansum(np.abs(residual[rows]))
        after += np.nansum(np.abs(residual[rows] - np.outer(scores[rows], loading)))
    return after / before


def _scores(residual: np.ndarray, has_gaps: bool, loading: np.ndarray, unexplained: float) -> np.ndarray:
    slopes = Slopes(residual, has_gaps).on(loading)
    return slopes * _trust(residual, loading, unexplained) if has_gaps else slopes


def _copy(block: Block, into: np.ndarray) -> Output:
    into.T[...] = block.values if block.gaps is None else np.where(block.gaps, np.nan, block.values)
    return Output((block.gaps is not None,))


def _with_nan(data: Blocks) -> tuple[np.ndarray, bool]:
    """A copy to deflate, with NaN in the gaps, and whether there are any."""
    values = np.empty(data.shape)
    return values, bool(data.walk(Step(_copy, PerRow(values.T))).sums[0])


def _deflate(residual: np.ndarray, scores: np.ndarray, loading: np.ndarray) -> float:
    """Subtract a component in place, and return the sum of squares that is left."""
    squares = 0.0
    for rows in chunks_of(residual):
        residual[rows] -= np.outer(scores[rows], loading)
        squares += np.nansum(residual[rows] ** 2)
    return squares


@dataclass(frozen=True)
class LeastAbsolute(Components):
    """Each score is the L1 regression of the row's residual so far on that component's loadings."""

    unexplained: np.ndarray  # by each component that found something to explain

    def project(self, data: Blocks) -> Projection:
        assert self.loadings is not None
        residual, has_gaps = _with_nan(data)
        scores = np.zeros((len(residual), self.loadings.shape[1]))
        for component, loading in enumerate(self.loadings.T[: len(self.unexplained)]):
            scores[:, component] = _scores(residual, has_gaps, loading, self.unexplained[component])
            _deflate(residual, scores[:, component], loading)
        return Projection(scores, self.expand(scores))


def _typical_sizes(residual: np.ndarray) -> np.ndarray:
    """Each row's median absolute value."""
    sizes = np.empty(len(residual))
    for rows in chunks_of(residual):
        ordered = np.sort(np.abs(residual[rows]), axis=1)
        count, each = np.count_nonzero(~np.isnan(ordered), axis=1), np.arange(len(ordered))
        sizes[rows] = (ordered[each, (count - 1) // 2] + ordered[each, count // 2]) / 2
    return sizes


def _heaviest_column(residual: np.ndarray) -> np.ndarray:
    sums = sum(np.nansum(np.abs(residual[rows]), axis=0) for rows in chunks_of(residual))
    return np.nan_to_num(residual[:, np.argmax(sums)])


def _alternate(
    residual: np.ndarray, has_gaps: bool, scores: np.ndarray, floor: float, max_steps: int, threshold: float
) -> tuple[np.ndarray, np.ndarray, int, bool] | None:
    """One component's scores, unit loadings, rounds and whether it settled; None if it falls below `floor`."""
    by_row, by_column = Slopes(residual, has_gaps), Slopes(residual.T, has_gaps)
    if (size := np.sqrt(scores @ scores)) <= floor:
        return None
    direction = scores / size
    for done in range(1, max_steps + 1):
        loading = by_column.on(direction)
        if (size := np.sqrt(loading @ loading)) <= floor:
            return None
        loading /= size
        scores = by_row.on(loading)
        if (size := np.sqrt(scores @ scores)) <= floor:
            return None
        before, direction = direction, scores / size
        if (direction - before) @ (direction - before) <= threshold:
            return scores, loading, done, True
    return scores, loading, max_steps, False


def fit(data: Blocks, request: Request, *, max_steps: int = 1000, threshold: float = 1e-10) -> Fit:
    """One component at a time, each until the squared change of its unit score vector is below `threshold`.

    The paper ends with a regression for the singular value. Every row's own regression already has its minimum
    at the length of the scores, so that length is the answer.
    """
    residual, has_gaps = _with_nan(data)
    scores, loadings = np.zeros((len(residual), request.n_pcs)), np.zeros((data.shape[1], request.n_pcs))
    left = np.full(request.n_pcs, total := float(request.n_observed))
    unexplained, n_iter, converged, shrunk = [], 0, True, False
    for component in track(range(request.n_pcs), "robust_pca", request.n_pcs):
        floor = 1e-12 * np.linalg.norm(scores[:, 0])  # what is smaller is the first component's rounding
        # The paper's start finds nothing in balanced designs and among many zeros. A column finds itself.
        starts = (start(residual) for start in (_typical_sizes, _heaviest_column))
        tries = (_alternate(residual, has_gaps, start, floor, max_steps, threshold) for start in starts)
        if (found := next(filter(None, tries), None)) is None:
            break
        score, loading, rounds, settled = found
        unexplained.append(_unexplained(residual, score, loading))
        if has_gaps:
            plain = score
            loading *= _trust(residual.T, score, unexplained[-1])
            loading /= np.linalg.norm(loading)
            score = _scores(residual, has_gaps, loading, unexplained[-1])
            shrunk |= not np.allclose(score, plain, rtol=1e-9, atol=floor)
        scores[:, component], loadings[:, component] = score, loading
        left[component:] = _deflate(residual, score, loading)
        n_iter, converged = n_iter + rounds, converged and settled
    if (n_live := len(unexplained)) < request.n_pcs:
        axes = np.linalg.qr(loadings[:, :n_live]).Q
        loadings[:, n_live:] = spare_loadings(data, axes, request.n_pcs - n_live)
    if not converged:
        warn_unsettled("robust_pca", max_steps)
    projection = Projection(scores, LowRank(scores, loadings))
    return Fit(
        LeastAbsolute(loadings, np.array(unexplained)),
        projection,
        n_iter,
        converged,
        1 - left / total,
        remarks=(_SHRUNK,) * shrunk,
    )
