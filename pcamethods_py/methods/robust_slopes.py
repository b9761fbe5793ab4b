"""Least-absolute-deviation slopes of many rows at once."""

import numpy as np

from pcamethods_py.blocks import threads

_ROUNDING = 1e-12  # relative; what is smaller counts as zero, and two weights this close as tied
_CHUNK_CELLS = 2**16


def chunks_of(matrix: np.ndarray) -> list[slice]:
    """Runs of rows that stay in the processor's cache."""
    length = max(_CHUNK_CELLS // matrix.shape[1], 8)
    return [slice(start, start + length) for start in range(0, len(matrix), length)]


def _sorted_medians(
    ratios: np.ndarray, weights: np.ndarray, half: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weighted median and the column that holds it. Gaps sort last, so their weight is never reached."""
    rows, order = np.arange(len(ratios)), np.argsort(ratios, axis=1)
    reached = weights.take(order).cumsum(axis=1)
    low = order[rows, (reached >= half[:, None] * (1 - _ROUNDING)).argmax(axis=1)]
    high = order[rows, (reached > half[:, None] * (1 + _ROUNDING)).argmax(axis=1)]
    return (ratios[rows, low] + ratios[rows, high]) / 2, low


class Slopes:
    """L1 regressions through the origin of every row of a matrix that has NaN in its gaps.

    Each slope is a weighted median of ratios. From round to round it mostly stays in the same cell, and checking
    that takes no sort.
    """

    def __init__(self, matrix: np.ndarray, has_gaps: bool) -> None:
        self.matrix, self.has_gaps = matrix, has_gaps
        self.pivots = np.zeros(len(matrix), dtype=np.intp)

    def on(self, regressor: np.ndarray) -> np.ndarray:
        """Each row's slope; 0 for a row without a value where the regressor has one."""
        weights, slopes = np.abs(regressor), np.zeros(len(self.matrix))
        counts = weights > _ROUNDING * weights.max()
        weights *= counts
        inverse = 1 / np.where(counts, regressor, np.inf)

        def work(run: list[slice]) -> None:
            for rows in run:
                ratios = np.multiply(self.matrix[rows], inverse, order="C")
                slopes[rows] = self._medians(ratios, weights, self.pivots[rows])

        threads.share_out(work, chunks_of(self.matrix))
        return slopes

    def _medians(self, ratios: np.ndarray, weights: np.ndarray, pivots: np.ndarray) -> np.ndarray:
        medians = ratios[np.arange(len(ratios)), pivots]
        half = ~np.isnan(ratios) @ weights / 2 if self.has_gaps else np.full(len(ratios), weights.sum() / 2)
        short = half - (ratios < medians[:, None]) @ weights
        kept = (short > _ROUNDING * half) & (weights[pivots] - short > _ROUNDING * half) & ~np.isnan(medians)
        if len(moved := np.flatnonzero(~kept)):
            ratios = ratios[moved]
            if self.has_gaps:  # NaN would send the sort down a path that takes five times as long
                np.fmin(ratios, np.inf, out=ratios)
            medians[moved], pivots[moved] = _sorted_medians(ratios, weights, half[moved])
        return np.where(half > 0, medians, 0.0)
