"""One Gaussian or Student t for all rows, by EM, along a path of ever less shrinkage."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from pcamethods_py.imputers.conditional import (
    Mixture,
    Rows,
    enough_digits,
    invert,
    left_out,
    leftover,
    settle,
)
from pcamethods_py.imputers.uncertainty import DEGREES_OF_FREEDOM

_GAUSSIAN = 1e6  # degrees of freedom
FLOOR = 1e-9  # of the data's variance; keeps the scatter of data without noise regular
_STAGES = 16
_ROUGH, FINE = 0.03, 0.01  # tolerances for the fills: within EM, and for an answer
# Rows a column. With more, a full covariance is well known: it needs little shrinking, and no low-rank member.
FEW_ROWS = 100
_TALL = 10  # rows a column
_MOST_UNSEEN = 0.8


class Single(NamedTuple):
    """A distribution, and what it makes of the rows."""

    mean: np.ndarray
    scatter: np.ndarray
    precision: np.ndarray
    ridge: np.ndarray  # the part of the scatter's diagonal that is shrinkage
    degrees: float
    centred: np.ndarray  # columns x rows, with the conditional means in the gaps
    weights: np.ndarray  # one over each row's squared scale

    def fills(self, rows: Rows) -> np.ndarray:
        """In the data's C order."""
        return self.centred.take(rows.cells) + self.mean[rows.column_of]

    @property
    def model(self) -> Mixture:
        """Without the rows."""
        return Mixture(self.mean[None], self.scatter[None], np.ones(1), self.degrees)


def first_guess(values: np.ndarray) -> np.ndarray:
    """Columns x rows. A gap gets its row's level, as far as the columns agree on one."""
    gaps = np.isnan(values)
    known, counts = np.where(gaps, 0.0, values), np.sum(~gaps, axis=1)
    totals = known.sum(axis=1)
    shared = max((totals @ totals - np.vdot(known, known)) / max(counts @ (counts - 1), 1), 0)
    levels = totals * shared / (counts * shared + max(np.vdot(known, known) / counts.sum() - shared, FLOOR))
    return np.ascontiguousarray(np.where(gaps, levels[:, None], values).T)


def _ridge(scatter: np.ndarray, rows: Rows) -> np.ndarray:
    """About the scatter's sampling error: what the other columns leave of each one's variance, over its cells."""
    n_rows, n_columns = rows.gaps.shape
    variances, ratio = scatter.diagonal() + FLOOR, n_columns / n_rows
    values, vectors = np.linalg.eigh(scatter / np.sqrt(np.outer(variances, variances)))
    values = np.maximum(values, 0) + 0.3 * ratio * np.median(values[-max(n_rows - 1, 1) :].clip(0)) + FLOOR
    return n_columns / (n_rows + 1 - rows.gaps.sum(axis=0)) * variances / (np.square(vectors) @ (1 / values))


def _expect(rows: Rows, single: Single, tolerance: float, influence: np.ndarray | float = 0.0) -> Single:
    """The E step, from the fills that `single` has. `influence` is each row's share in the scatter."""
    centred = single.centred.astype(enough_digits(single.scatter, single.precision))
    distances = settle(centred, rows.mask, single.precision, tolerance).astype(float)
    distances /= left_out(distances, influence)
    weights = (single.degrees + rows.n_observed) / (single.degrees + distances)
    return single._replace(centred=centred, weights=weights)


def improve(rows: Rows, single: Single, ridge: np.ndarray, degrees: float, rounds: int) -> Single:
    """Rounds of EM."""
    n_rows, tall = len(rows.gaps), _is_tall(rows)
    for done in range(rounds):
        if tall or done % 2 == 0:
            unseen = leftover(rows, single.precision)[1] * n_rows
        # Dividing by the weights rather than the count has the same fixed point, and gets there sooner.
        total = single.weights.sum()
        shares = single.weights / total
        shift = single.centred @ shares
        centred = single.centred - shift[:, None]
        weighted = centred * np.sqrt(shares)
        scatter = weighted @ weighted.T + unseen / total + np.diag(ridge + FLOOR)
        if tall:
            scatter = _hastened(single.scatter, scatter, unseen / total)
        single = Single(single.mean + shift, scatter, invert(scatter)[0], ridge, degrees, centred, shares)
        single = _expect(rows, single, _ROUGH, shares)
    return single


def _hastened(before: np.ndarray, after: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """A longer step of the scatter, to the same fixed point.

    Along each axis, EM copies the share of the variance that is `unseen` from the round before. This scales up
    the rest instead.
    """
    shares, axes = eigh(unseen, before, check_finite=False)
    shares, duals = np.clip(shares, 0, _MOST_UNSEEN), before @ axes
    stretched = duals / np.sqrt(1 - shares)
    return stretched @ (axes.T @ after @ axes - np.diag(shares)) @ stretched.T


def _is_tall(rows: Rows) -> bool:
    """Whether algebra on the columns costs less than a pass over the rows, so that every round can afford it."""
    return len(rows.gaps) >= _TALL * rows.gaps.shape[1]


def _rounds(rows: Rows) -> int:
    """EM slows with the share of gaps, and the more so where it is not hastened."""
    return 2 + int((6 if _is_tall(rows) else 15) * (len(rows.cells) / rows.gaps.size) ** 2)


def gaussian(rows: Rows, guess: np.ndarray) -> Single:
    """A Gaussian, from the first `guess`."""
    mean = guess.mean(axis=1)
    centred = guess - mean[:, None]
    scatter = centred @ centred.T / len(rows.gaps)
    ridge = 3 * _ridge(scatter, rows)
    scatter += np.diag(ridge + FLOOR)
    start = Single(mean, scatter, invert(scatter)[0], ridge, _GAUSSIAN, centred, np.ones(len(rows.gaps)))
    return improve(rows, _expect(rows, start, _ROUGH), ridge, _GAUSSIAN, _rounds(rows) + 1)


def path(rows: Rows, single: Single) -> Iterator[Single]:
    """From the Gaussian, t distributions whose scatter is shrunk less and less."""
    ridge = 6 * _ridge(single.scatter, rows)
    for stage in range(_STAGES):
        single = improve(rows, single, ridge / 3**stage, DEGREES_OF_FREEDOM, _rounds(rows))
        yield single


def at_stage(rows: Rows, gaussian: Single, stage: int) -> Single:
    """The t at that stage of the path."""
    return next(islice(path(rows, gaussian), stage, None))


def best_stage(rows: Rows, gaussian: Single, error: Callable[[Single], float]) -> tuple[int, Single]:
    """The stage of least error and its number, looking a little past the last clear gain."""
    # With many rows the early stages tie with the later, which have converged further and suit the mixtures better.
    first = 0 if len(rows.gaps) < FEW_ROWS * rows.gaps.shape[1] else 4
    stages = islice(path(rows, gaussian), first, None)
    best = (first, next(stages))
    least, patience = error(best[1]), 2
    for number, stage in enumerate(stages, first + 1):
        if (found := error(stage)) < 0.998 * least:
            best, least, patience = (number, stage), found, 2
        elif (patience := patience - 1) == 0 or found > 1.02 * least:
            break
    return best


def moved(rows: Rows, guess: np.ndarray, single: Single) -> Single:
    """A distribution fitted to other cells, carried on with these."""
    start = _expect(rows, single._replace(centred=guess - single.mean[:, None]), FINE)
    return improve(rows, start, single.ridge, single.degrees, 2 * _rounds(rows) - 1)


def finished(rows: Rows, single: Single) -> Single:
    """With its fills settled."""
    return _expect(rows, single, FINE)._replace(weights=single.weights)
