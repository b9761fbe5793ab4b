"""A Gaussian's conditional mean and covariance in each row's gaps, without a loop over rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcamethods_py.linalg import packed


class _Batch(NamedTuple):
    """Rows with about the same number of gaps, padded to one size with dummy variables."""

    cells: np.ndarray  # (size, rows): each gap's place in the list of all gaps; padding points past its end
    columns: np.ndarray  # (size, rows): each gap's variable


class Conditionals(NamedTuple):
    """The gaps under each of several Gaussians, which run along the last axis."""

    shifts: np.ndarray  # gaps x Gaussians
    variances: np.ndarray  # gaps x Gaussians
    log_determinants: np.ndarray  # rows x Gaussians: of the precision's part in the row's gaps
    covariances: np.ndarray  # variables x variables x Gaussians: the rows' weighted sum


class GapLayout:
    """Where the gaps of a matrix lie, arranged for batched solves. Build it once and use it every round."""

    def __init__(self, gaps: np.ndarray, copies: int = 1) -> None:
        """`copies` is the number of Gaussians that each row will be solved for at once."""
        self.n_vars = gaps.shape[1]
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

    def condition(self, values: np.ndarray, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fill rows drawn from a centred Gaussian, given with zeros in their gaps.

        Returns the filled rows, and the sum of their conditional covariances, each added at its own cells.
        """
        # With P the precision, the gaps m have covariance inv(P_mm) and mean -inv(P_mm) (P z)_m.
        padded = np.eye(self.width)
        padded[: self.n_vars, : self.n_vars] = precision
        pull = np.append((values @ -precision).take(self.cells), 0)
        fills, lower = np.empty_like(pull), np.zeros(padded.size)
        for batch, pairs in zip(self.batches, self._pairs or self._find_pairs(), strict=True):
            fills[batch.cells], inverses = packed.solve_and_invert(padded.take(pairs), pull.take(batch.cells))
            lower += np.bincount(pairs.ravel(), inverses.ravel(), minlength=padded.size)
        filled = values.copy()
        filled.ravel()[self.cells] = fills[:-1]
        half = lower.reshape(padded.shape)[: self.n_vars, : self.n_vars]
        return filled, half + half.T - np.diag(half.diagonal())

    def condition_each(self, pulls: np.ndarray, precisions: np.ndarray, weights: np.ndarray) -> Conditionals:
        """As `condition`, for all the Gaussians of a mixture at once and from any start in the gaps.

        `pulls` is minus the precision times the centred row, at each gap; `weights` has a row for each row.
        """
        from scipy.sparse import csc_array

        count = len(precisions)
        padded = np.repeat(np.eye(self.width)[:, :, None], count, axis=2)
        padded[: self.n_vars, : self.n_vars] = precisions.transpose(1, 2, 0)
        padded = padded.reshape(-1, count)
        pulls = np.vstack([pulls, np.zeros(count)])
        shifts, variances, lower = np.empty_like(pulls), np.empty_like(pulls), np.zeros_like(padded)
        log_determinants = np.zeros_like(weights)
        for batch, pairs in zip(self.batches, self._pairs or self._find_pairs(), strict=True):
            size, rows = len(batch.cells), self.cells[batch.cells[0]] // self.n_vars
            solved, inverses, measured = packed.solve_invert_and_measure(
                padded.take(pairs, axis=0).reshape(len(pairs), -1),
                pulls.take(batch.cells, axis=0).reshape(size, -1),
            )
            inverses = inverses.reshape(*pairs.shape, count)
            shifts[batch.cells] = solved.reshape(size, -1, count)
            variances[batch.cells] = inverses[packed.diagonal(size)]
            log_determinants[rows] = measured.reshape(-1, count)
            inverses *= weights[rows]
            places = (np.ones(pairs.size), pairs.ravel(), np.arange(pairs.size + 1))
            lower += csc_array(places, shape=(len(lower), pairs.size)) @ inverses.reshape(-1, count)
        half = lower.reshape(self.width, self.width, count)[: self.n_vars, : self.n_vars]
        whole = half + half.transpose(1, 0, 2) * (1 - np.eye(self.n_vars)[:, :, None])
        return Conditionals(shifts[:-1], variances[:-1], log_determinants, whole)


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
