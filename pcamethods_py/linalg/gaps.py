"""A Gaussian's conditional mean and covariance in each row's gaps, without a loop over rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcamethods_py.linalg import packed


class _Batch(NamedTuple):
    """Rows with about the same number of gaps, padded to one size with dummy variables."""

    cells: np.ndarray  # (size, rows): each gap's place in the list of all gaps; padding points past its end
    columns: np.ndarray  # (size, rows): each gap's variable


class Conditional(NamedTuple):
    """The gaps, in C order, given their rows' other cells."""

    shifts: np.ndarray
    variances: np.ndarray
    covariance: np.ndarray  # variables x variables: the sum of the rows', each at its own cells


class GapLayout:
    """Where the gaps of a matrix lie, arranged for batched solves. Build it once and use it every round."""

    def __init__(self, gaps: np.ndarray, copies: int = 1) -> None:
        """`copies` is the number of Gaussians that each row will be solved for at once."""
        self.n_rows, self.n_vars = gaps.shape
        self.cells = np.flatnonzero(gaps)  # in C order
        counts = np.bincount(self.cells // self.n_vars, minlength=len(gaps))
        self.width = self.n_vars + int(counts.max())
        firsts = np.cumsum(counts) - counts
        columns = np.append(self.cells % self.n_vars, 0)
        self.batches = []
        for rows in _similar_rows(counts, copies):
            slots = np.arange(counts[rows[0]])[:, None]
            real = slots < counts[rows]
            cells = np.where(real, firsts[rows] + slots, len(self.cells))
            self.batches.append(_Batch(cells, np.where(real, columns[cells], self.n_vars + slots)))
        n_pairs = sum(packed.packed_size(len(batch.cells)) * batch.cells.shape[1] for batch in self.batches)
        self._pairs = list(self._find_pairs()) if n_pairs <= 4 * gaps.size else None

    def _find_pairs(self) -> Iterator[np.ndarray]:
        """For each batch, where its packed matrices' entries lie in the flat, padded precision matrix."""
        for batch in self.batches:
            first, second = packed.triangle(len(batch.columns))
            yield (batch.columns * self.width)[first] + batch.columns[second]

    def _systems(self, pulls: np.ndarray, precisions: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Each batch's cells and pairs, and its equations. Several Gaussians run along the last axis."""
        padded = np.multiply.outer(np.eye(self.width), np.ones(pulls.shape[1:]))
        padded[: self.n_vars, : self.n_vars] = precisions
        padded, pulls = (
            padded.reshape(-1, *pulls.shape[1:]),
            np.concatenate([pulls, np.zeros((1, *pulls.shape[1:]))]),
        )
        for batch, pairs in zip(self.batches, self._pairs or self._find_pairs(), strict=True):
            matrices = padded.take(pairs, axis=0).reshape(len(pairs), -1)
            yield batch.cells, pairs, matrices, pulls.take(batch.cells, axis=0).reshape(len(batch.cells), -1)

    def condition(self, pulls: np.ndarray, precision: np.ndarray) -> Conditional:
        """The gaps under one Gaussian. `pulls` is minus the precision times the centred row, at each gap."""
        # With P the precision, the gaps m have covariance inv(P_mm), and their mean lies inv(P_mm) pulls away.
        (shifts, variances), lower = np.empty((2, len(pulls) + 1)), np.zeros(self.width**2)
        for cells, pairs, matrices, sides in self._systems(pulls, precision):
            shifts[cells], inverses = packed.solve_and_invert(matrices, sides)
            variances[cells] = inverses[packed.diagonal(len(cells))]
            lower += np.bincount(pairs.ravel(), inverses.ravel(), minlength=len(lower))
        half = lower.reshape(self.width, -1)[: self.n_vars, : self.n_vars]
        return Conditional(shifts[:-1], variances[:-1], half + half.T - np.diag(half.diagonal()))

    def shift_each(self, pulls: np.ndarray, precisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of several Gaussians: the shifts, and each row's log determinant of the precision in its gaps."""
        count = len(precisions)
        shifts, log_determinants = np.empty((len(pulls) + 1, count)), np.zeros((self.n_rows, count))
        for cells, _, matrices, sides in self._systems(pulls, precisions.transpose(1, 2, 0)):
            measures = np.empty(sides.shape[1])
            shifts[cells] = packed.solve(matrices, sides, measures).reshape(len(cells), -1, count)
            log_determinants[self.cells[cells[0]] // self.n_vars] = measures.reshape(-1, count)
        return shifts[:-1], log_determinants


def solve_cost(size: np.ndarray | int) -> np.ndarray | float:
    """About the time of one row's solve, in floating-point operations of a matrix product."""
    return (11.0 * size + 120) * size * size


def _similar_rows(counts: np.ndarray, copies: int) -> Iterator[np.ndarray]:
    """Groups of rows, most gaps first. A size joins the one above if padding costs less than a batch does."""
    order = np.argsort(-counts, kind="stable")
    tally = np.bincount(counts)
    groups: list[list[int]] = []
    for size in np.flatnonzero(tally[1:])[::-1] + 1:
        if (
            groups
            and tally[size] * (solve_cost(groups[-1][0]) - solve_cost(size)) < 5e5 * (size + 2) / copies
        ):
            groups[-1][1] += tally[size]
        else:
            groups.append([size, tally[size]])
    start = 0
    for size, length in groups:
        for piece in packed.pieces(size, length * copies):
            if len(rows := order[start:][piece.start // copies : piece.stop // copies]):
                yield rows
        start += length
