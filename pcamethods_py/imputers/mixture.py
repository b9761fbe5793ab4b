"""Mixtures of multivariate t distributions, each component shrunk toward the single t, by a few rounds of EM.

They are meant to be averaged, and many rough ones do better than a few that have converged.
"""

from typing import NamedTuple

import numpy as np

from pcamethods_py.imputers import conditional
from pcamethods_py.imputers.conditional import Mixture, Rows, dots, invert, settle
from pcamethods_py.imputers.single import Single

_DEGREES = 12.0
_MEAN_PRIOR_ROWS, _NOISE_PRIOR_ROWS = 3.0, 20.0
_TOLERANCES = (0.4, 0.4, 0.1)  # of the fills, round by round
_OUT_OF_REACH = 4.5  # in log density, below a row's best component: there its gaps are not worked out
_TEMPERATURE = 1.2  # the components are estimates, so the memberships are less sure than they look


class Kind(NamedTuple):
    """How the components are shrunk."""

    prior: float  # rows a column that agree with the single t
    noise: float  # extra, in the columns that the single t predicts badly for a component's rows


class _Belief(NamedTuple):
    """What a mixture makes of the rows. The components run along the first axis."""

    memberships: np.ndarray
    weights: np.ndarray  # one over a row's squared scale
    members: list[np.ndarray]  # the rows within reach
    centred: list[np.ndarray]  # columns x members: those rows less the mean, with the component's own fills
    means: np.ndarray  # seen from the single t's
    widening: np.ndarray  # of each column's conditional variance, over the single t's


class Mixer:
    """Fits mixtures to the rows, starting from what the single t `whole` makes of them."""

    def __init__(self, rows: Rows, whole: Single) -> None:
        self.rows, self.whole, self.dtype = rows, whole, whole.centred.dtype
        self.variances, self.unseen = conditional.leftover(rows, whole.precision)
        variances, axes = np.linalg.eigh(whole.scatter)
        # Half whitened: the leading axes do not decide alone, and neither does the noise. Nor does a row's size.
        points = whole.centred.T @ (axes * variances**-0.25).astype(self.dtype)
        sizes = np.linalg.norm(points, axis=1, keepdims=True)
        self.points = points / (sizes + 0.3 * np.median(sizes) + 1e-30)

    def fit(self, kind: Kind, count: int, rng: np.random.Generator) -> tuple[Mixture, np.ndarray, np.ndarray]:
        """A mixture of `count` components, and each gap's mean and variance under it."""
        belief = self._split(count, rng)
        for tolerance in _TOLERANCES:
            model, influence = self._refit(belief, kind)
            del belief  # the largest thing here
            belief = self._expect(model, influence, tolerance)
        return model._replace(means=model.means + self.whole.mean), *self._moments(belief)

    def _split(self, count: int, rng: np.random.Generator) -> _Belief:
        """The rows, shared out by two rounds of k-means."""
        whole, centres = self.whole, self.points[rng.choice(len(self.points), count, replace=False)]
        for _ in range(2):
            nearest = (self.points @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
            memberships = (np.arange(count)[:, None] == nearest).astype(self.dtype)
            centres = memberships @ self.points / np.maximum(memberships.sum(axis=1, keepdims=True), 1)
        members, zeros = [np.flatnonzero(each) for each in memberships], np.zeros_like(centres)
        centred = [whole.centred.take(each, axis=1) for each in members]
        return _Belief(memberships, whole.weights.astype(self.dtype), members, centred, zeros, zeros + 1)

    def _refit(self, belief: _Belief, kind: Kind) -> tuple[Mixture, np.ndarray]:
        """The M step, and each row's share in each scatter."""
        whole, weights, (count, n_columns) = (
            self.whole,
            belief.memberships * belief.weights,
            belief.means.shape,
        )
        sizes, mass = belief.memberships.sum(axis=1, dtype=float), weights.sum(axis=1, keepdims=True)
        means, squares = belief.means.astype(float), np.empty((count, n_columns, n_columns))
        for index, (members, centred) in enumerate(zip(belief.members, belief.centred, strict=True)):
            weight = weights[index].take(members)
            shift = (centred @ weight - _MEAN_PRIOR_ROWS * belief.means[index]) / (
                mass[index] + _MEAN_PRIOR_ROWS
            )
            centred -= shift[:, None]
            centred *= np.sqrt(weight)
            means[index] += shift
            squares[index] = centred @ centred.T
        widths, own = np.sqrt(belief.widening * sizes[:, None]), whole.precision.diagonal()
        squares += self.unseen * widths[:, None] * widths[:, :, None]
        # Where the single t errs more than usual for these rows, extra noise lets them lean on that column less.
        misfit = np.vecdot(whole.precision @ squares, whole.precision) / own
        misfit = (misfit - misfit.min(axis=1, keepdims=True)) / (mass + _NOISE_PRIOR_ROWS)
        prior = kind.prior * n_columns
        squares += prior * whole.scatter
        np.einsum("kii->ki", squares)[...] += prior * kind.noise * misfit / own
        squares /= mass[:, :, None] + prior
        return Mixture(means, squares, sizes, _DEGREES), weights / (mass + prior)

    def _expect(self, model: Mixture, influence: np.ndarray, tolerance: float) -> _Belief:
        """The E step."""
        rows, whole, means = self.rows, self.whole, model.means.astype(self.dtype)
        precisions, volumes = (
            np.array(each, self.dtype) for each in zip(*map(invert, model.scatters), strict=True)
        )
        own = np.einsum("kii->ki", precisions)
        # The determinant over a row's observed cells, as if its gaps were independent given those.
        volumes = np.log(own) @ rows.mask + (volumes - 2 * np.log(model.sizes + 1, dtype=self.dtype))[:, None]
        distances = np.empty_like(volumes)

        def judged() -> tuple[np.ndarray, np.ndarray]:
            rest = conditional.left_out(distances, influence)
            apart = np.maximum(distances, 0) / rest
            return conditional.log_densities(apart, volumes + np.log(rest), rows.n_observed, _DEGREES), apart

        for index, (mean, precision) in enumerate(zip(means, precisions, strict=True)):
            each = whole.centred - mean[:, None]
            distances[index] = dots(precision @ each, each)
        evidence = judged()[0]
        near = evidence >= evidence.max(axis=0) - _OUT_OF_REACH
        members = [np.flatnonzero(each) for each in near]
        centred = [whole.centred.take(each, axis=1) for each in members]
        for index, (within, each) in enumerate(zip(members, centred, strict=True)):
            each -= means[index, :, None]
            distances[index, within] = settle(
                each, rows.mask.take(within, axis=1), precisions[index], tolerance
            )
        evidence, apart = judged()
        memberships = conditional.normalized(evidence / _TEMPERATURE) * near
        weights = (_DEGREES + rows.n_observed) / (_DEGREES + apart)
        widening = (whole.precision.diagonal() / own).astype(self.dtype)
        return _Belief(memberships, weights, members, centred, means, widening)

    def _moments(self, belief: _Belief) -> tuple[np.ndarray, np.ndarray]:
        """Each gap's mean and variance."""
        rows, whole = self.rows, self.whole
        first, second = np.zeros((2, *rows.gaps.shape), self.dtype)
        for members, shifts, mean, shares in zip(
            belief.members, belief.centred, belief.means, belief.memberships, strict=True
        ):
            shifts += mean[:, None] - whole.centred.take(members, axis=1)
            weighted = shifts * shares.take(members)
            first[members] += weighted.T
            second[members] += (weighted * shifts).T
        shifts, widening = first[rows.gaps], (belief.memberships / belief.weights).T @ belief.widening
        between = np.maximum(second[rows.gaps] - shifts**2, 0)
        return whole.fills(rows) + shifts, self.variances * widening[rows.gaps] + between
