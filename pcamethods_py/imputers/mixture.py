"""Mixtures of multivariate t distributions over rows with gaps, by EM. One component is the plain t."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcamethods_py.linalg.gaps import GapLayout

PART_DEGREES = 12.0
_MEAN_PRIOR_ROWS, _NOISE_PRIOR_ROWS = 5.0, 20.0


class Rows:
    """Rows with gaps, and a first guess in the gaps, from which every estimate is a small shift."""

    def __init__(self, guess: np.ndarray, gaps: np.ndarray) -> None:
        self.guess, self.gaps = guess, gaps
        self.cells = np.flatnonzero(gaps)
        self.row_of, self.column_of = np.divmod(self.cells, gaps.shape[1])
        self.n_observed = gaps.shape[1] - gaps.sum(axis=1, keepdims=True)
        self._incomplete, self._firsts = np.unique(self.row_of, return_index=True)
        self._layouts: dict[int, GapLayout] = {}

    def layout(self, copies: int) -> GapLayout:
        """The gaps, batched for solving `copies` Gaussians at once."""
        if copies not in self._layouts:
            self._layouts = {copies: GapLayout(self.gaps, copies)}
        return self._layouts[copies]

    def filled(self, fills: np.ndarray) -> np.ndarray:
        """The matrix with `fills` in its gaps."""
        matrix = self.guess.copy()
        matrix.ravel()[self.cells] = fills
        return matrix

    def sums(self, of_gaps: np.ndarray) -> np.ndarray:
        """Add up each row's gaps."""
        totals = np.zeros((len(self.gaps), of_gaps.shape[1]))
        totals[self._incomplete] = np.add.reduceat(of_gaps, self._firsts)
        return totals


class Mixture(NamedTuple):
    """The components run along the first axis."""

    means: np.ndarray
    scatters: np.ndarray
    sizes: np.ndarray
    degrees: float  # of freedom
    influence: np.ndarray | None = None  # rows x components: each row's share in the scatter that it trained


class Belief(NamedTuple):
    """What a mixture makes of the rows. The components run along the last axis."""

    memberships: np.ndarray  # rows x components
    weights: np.ndarray  # rows x components: one over the row's squared scale
    fills: np.ndarray  # gaps x components
    variances: np.ndarray  # gaps x components, at scale 1
    gap_scatter: np.ndarray  # components x columns x columns: a member's mean conditional covariance

    def moments(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each gap's mean and variance."""
        shares = self.memberships[rows.row_of]
        mean = np.vecdot(shares, self.fills)
        return mean, np.vecdot(
            shares, self.variances / self.weights[rows.row_of] + (self.fills - mean[:, None]) ** 2
        )


def expect(rows: Rows, mixture: Mixture, before: Belief | None = None) -> Belief:
    """The E step. `before` is the belief that `mixture` was fitted to, if any."""
    n_rows, count = len(rows.guess), len(mixture.means)
    precisions = np.linalg.inv(mixture.scatters)
    distances, pulls = np.empty((count, n_rows)), np.empty((count, len(rows.cells)))
    for index, (mean, precision) in enumerate(zip(mixture.means, precisions, strict=True)):
        centred = rows.guess - mean
        pulled = centred @ precision
        np.einsum("ij,ij->i", pulled, centred, out=distances[index])
        pulled.take(rows.cells, out=pulls[index])
    pulls = np.negative(pulls.T, order="C")
    members = np.ones((n_rows, count)) if before is None else before.memberships
    found = rows.layout(count).condition_each(pulls, precisions, members)
    distances = np.maximum(distances.T - rows.sums(pulls * found.shifts), 0, order="C")
    fills = found.shifts + rows.guess.take(rows.cells)[:, None]
    volumes = found.log_determinants + np.linalg.slogdet(mixture.scatters)[1]
    if mixture.influence is not None:
        # Sherman-Morrison takes the row out of its own component, which would otherwise never let it go.
        rest = np.maximum(1 - mixture.influence * (1 + distances), 0.05)
        distances /= rest
        volumes += np.log(rest)
    distances += mixture.degrees
    totals = mixture.degrees + rows.n_observed
    evidence = np.log(mixture.sizes + 1) - (volumes + totals * np.log(distances)) / 2
    evidence -= evidence.max(axis=1, keepdims=True)
    memberships = np.exp(np.maximum(evidence, -50))
    memberships /= memberships.sum(axis=1, keepdims=True)
    gap_scatter = (found.covariances / (members.sum(axis=0) + 1e-9)).transpose(2, 0, 1)
    return Belief(memberships, totals / distances, fills, found.variances, gap_scatter)


def _moments(rows: Rows, belief: Belief, center: np.ndarray, pull: float) -> tuple[np.ndarray, ...]:
    """Each component's mean, drawn to `center` by `pull` rows, its sum of squares, and its rows' weights."""
    weights = np.ascontiguousarray((belief.memberships * belief.weights).T)
    sizes = belief.memberships.sum(axis=0)
    means, squares = np.empty((len(weights), len(center))), belief.gap_scatter * sizes[:, None, None]
    filled = rows.guess.copy()
    for index, fills in enumerate(belief.fills.T):
        filled.ravel()[rows.cells] = fills
        members = np.flatnonzero(belief.memberships[:, index] > 1e-3)
        own, weight = filled[members], weights[index, members]
        means[index] = (weight @ own + pull * center) / (weight.sum() + pull)
        own -= means[index]
        own *= np.sqrt(weight)[:, None]
        squares[index] += own.T @ own
    return means, squares, sizes, weights.T


def refit_whole(rows: Rows, belief: Belief, ridge: np.ndarray, degrees: float) -> Mixture:
    """The M step of a single t, with `ridge` added to the diagonal of its scatter."""
    means, squares, sizes, weights = _moments(rows, belief, np.zeros(len(ridge)), 0.0)
    # Dividing by the weights rather than the count has the same fixed point, and gets there sooner.
    return Mixture(means, squares / weights.sum() + np.diag(ridge), sizes, degrees, weights / weights.sum())


def refit_parts(rows: Rows, belief: Belief, whole: Mixture, prior: float, noise: float) -> Mixture:
    """The M step of a mixture. Each scatter is shrunk by `prior` rows a column toward the `whole`'s.

    That target gets extra `noise` in the columns that the whole predicts badly for this component's rows, so
    that those rows lean on such columns less.
    """
    means, squares, sizes, weights = _moments(rows, belief, whole.means[0], _MEAN_PRIOR_ROWS)
    precision, n_columns, mass = np.linalg.inv(whole.scatters[0]), means.shape[1], weights.sum(axis=0)
    misfit = np.vecdot(precision @ squares, precision) / precision.diagonal()
    misfit = (misfit + _NOISE_PRIOR_ROWS) / (mass[:, None] + _NOISE_PRIOR_ROWS)
    extra = noise * (misfit - misfit.min(axis=1, keepdims=True)) / precision.diagonal()
    squares += prior * n_columns * (whole.scatters + extra[:, :, None] * np.eye(n_columns))
    totals = mass + prior * n_columns
    return Mixture(means, squares / totals[:, None, None], sizes, PART_DEGREES, weights / totals)


def split(rows: Rows, whole: Mixture, belief: Belief, count: int, rng: np.random.Generator) -> Belief:
    """The single t's belief, shared out among `count` components by a few rounds of k-means."""
    variances, axes = np.linalg.eigh(whole.scatters[0])
    # Half whitened: the leading axes do not decide alone, and neither does the noise.
    points = (rows.filled(belief.fills[:, 0]) - whole.means[0]) @ (axes * variances ** (-0.25))
    centres = points[rng.choice(len(points), count, replace=False)]
    for _ in range(3):
        members = np.eye(count)[(np.square(centres).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)]
        centres = members.T @ points / np.maximum(members.sum(axis=0), 1)[:, None]
    weights, fills, variances = (np.broadcast_to(each, (len(each), count)) for each in belief[1:4])
    return Belief(members, weights, fills, variances, belief.gap_scatter)


def improve(
    rows: Rows, belief: Belief, refit: Callable[[Rows, Belief], Mixture], rounds: int
) -> tuple[Mixture, Belief]:
    """Rounds of EM."""
    for _ in range(rounds):
        mixture = refit(rows, belief)
        belief = expect(rows, mixture, belief)
    return mixture, belief
