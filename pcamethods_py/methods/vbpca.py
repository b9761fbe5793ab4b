"""Variational Bayesian PCA (Ilin and Raiko 2010, JMLR 11:1957).

A cell is a sample's factors times a variable's, plus noise. The variables' mean is one more factor, for which
every sample has the value 1. Both sides' posteriors have one form, so the rounds walk whichever side is
longer, and hold only the other.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcamethods_py.blocks import Block, Blocks, Output, Step
from pcamethods_py.linalg import packed
from pcamethods_py.linalg.arrays import Array, LowRank, column_squares, namespace, product
from pcamethods_py.methods import steps
from pcamethods_py.methods.base import Fit, Projection, Request, run_em, warn_unsettled
from pcamethods_py.methods.gaussian import LEAST_NOISE, FilledThenProjected
from pcamethods_py.methods.leading import leading_svd


class _Side(NamedTuple):
    """The posterior of the samples or of the variables."""

    means: Array  # factors x members
    moments: Array  # packed second moments


class _State(NamedTuple):
    held: _Side
    relevance: np.ndarray  # the prior variance of each factor's loadings
    noise: float
    change: float = np.inf  # mean square, of the reconstruction


def _posterior(gram: Array, cross: Array, penalty: Array, noise: float, size: int) -> _Side:
    """From sums over the observed cells of the other side's moments. Factors past `size` are fixed at 1."""
    xp, free = namespace(gram), packed.packed_size(size)
    pinned = cross.shape[0] > size
    target = cross[:size, :] - gram[free:-1, :] if pinned else cross
    gram[:free, :] += penalty[:, None]
    means, covariances = packed.solve_and_invert(gram[:free, :], target)
    covariances *= noise
    gram[:free, :] = covariances
    gram[free:, :] = 0.0 if pinned else gram[free:, :]
    if pinned:
        means = xp.concat([means, xp.ones_like(means[:1, :])])
    gram += packed.outer(means)
    return _Side(means, gram)


def _infer(block: Block, means: Array, moments: Array, penalty: Array, noise: float, size: int) -> _Side:
    return _posterior(
        product(moments, block.observed.T), product(means, block.values.T), penalty, noise, size
    )


def _infer_and_sum(block: Block, *arguments: Array) -> Output:
    means, moments = _infer(block, *arguments)
    return Output(
        (product(moments, block.observed), product(means, block.values), block.xp.sum(moments, axis=1))
    )


def _infer_and_keep(block: Block, *arguments: Array) -> Output:
    means, moments = _infer(block, *arguments)
    return Output(rows=_marginals(_Side(means, moments)))


def _marginals(side: _Side) -> tuple[Array, Array]:
    """Means and variances."""
    entries = packed.diagonal(side.means.shape[0]).tolist()
    return side.means, namespace(side.means).stack(
        [side.moments[entry, :] for entry in entries]
    ) - side.means**2


class _Em:
    def __init__(self, data: Blocks, request: Request, n_factors: int) -> None:
        self.walks_samples = not data.wide
        self.shape, self.n_observed, self.n_factors = data.shape, request.n_observed, n_factors
        self.size = n_factors + request.centered
        self.least_noise = LEAST_NOISE if not data.single else 1e-4

    def start(self, svd: LowRank) -> _State:
        n_rows, n_vars = self.shape
        variances = column_squares(svd.left) / n_rows
        inflation = n_rows * n_vars / self.n_observed
        noise = max(1 - variances.sum() * n_rows / self.n_observed, 1e-3) * TUNE["noise0"]
        spread = np.sqrt(variances + 1e-12)
        means = (svd.right * spread * inflation if self.walks_samples else svd.left / spread).T
        relevance = variances * inflation**2 / n_vars + LEAST_NOISE
        if self.size > self.n_factors:
            means = np.vstack([means, np.full(means.shape[1], float(not self.walks_samples))])
        return _State(_Side(means, packed.outer(means)), relevance, noise)

    def _prior(self, state: _State, of_samples: bool) -> tuple[np.ndarray, float, int]:
        variances = np.ones(self.n_factors) if of_samples else np.append(state.relevance, np.inf)[: self.size]
        return packed.pack(np.diag(state.noise / variances)), state.noise, len(variances)

    def step(self, state: _State, function: Array = _infer_and_sum) -> Step:
        prior = self._prior(state, self.walks_samples)
        return Step(function, *state.held, *prior, workspace=packed.packed_size(self.size))

    def update(self, state: _State, output: Output) -> _State:
        gram, cross, total = output.sums
        held = _posterior(gram.copy(), cross, *self._prior(state, not self.walks_samples))
        fitted_squares = np.vecdot(gram, held.moments) @ packed.multiplicity(self.size)
        noise = max(1 + (fitted_squares - 2 * np.vdot(cross, held.means)) / self.n_observed, self.least_noise)
        of_walked = packed.unpack(total, self.size) / max(self.shape)
        of_held = packed.unpack(held.moments.mean(axis=1), self.size)
        moved = held.means - state.held.means
        change = np.vdot(moved, of_walked @ moved) / min(self.shape)
        of_samples, of_variables = (of_walked, of_held) if self.walks_samples else (of_held, of_walked)
        for_samples = self._standardizing(of_samples, of_variables)
        for_variables = np.linalg.inv(for_samples).T
        relevance = np.maximum(
            np.vecdot(for_variables @ of_variables, for_variables)[: self.n_factors],
            1e-3 * noise / self.shape[0],
        )
        turn = for_variables if self.walks_samples else for_samples
        return _State(
            _Side(turn @ held.means, packed.transform(held.moments, turn)), relevance, noise, change
        )

    def _standardizing(self, of_samples: np.ndarray, of_variables: np.ndarray) -> np.ndarray:
        """The map after which the samples' factors are standard and the variables' are uncorrelated.

        It leaves the fit as it is, and raises the bound by what plain rounds would take hundreds for.
        """
        free = slice(self.n_factors)
        mean = of_samples[free, self.n_factors :]
        root = np.linalg.cholesky(of_samples[free, free] - mean @ mean.T)
        rotation = np.linalg.eigh(root.T @ of_variables[free, free] @ root)[1][:, ::-1]
        matrix = np.eye(self.size)
        matrix[free, free] = np.linalg.solve(root.T, rotation).T
        matrix[free, self.n_factors :] = -matrix[free, free] @ mean
        return matrix


TUNE = {"noise0": 1.0, "spare": lambda k: 0}


def fit(data: Blocks, request: Request, *, max_steps: int = 500, threshold: float = 3e-3) -> Fit:
    """Fit the model, fill the gaps, and report the truncated SVD of the completed matrix.

    It stops when a round moves the reconstruction by `threshold` of the noise, in root mean square.
    """
    data, (n_rows, n_vars) = data.held(), data.shape
    n_factors = min(request.n_pcs + TUNE["spare"](request.n_pcs), n_rows, n_vars)
    em, walked = _Em(data, request, n_factors), data.T if data.wide else data
    state, n_iter, converged = run_em(
        "vbpca",
        walked,
        em.start(leading_svd(data, n_factors, rough=True)),
        em.step,
        em.update,
        lambda state: state.change < threshold**2 * state.noise,
        max_steps,
    )
    if not converged:
        warn_unsettled("vbpca", max_steps)
    means, variances = (
        walked.walk(em.step(state, _infer_and_keep)).rows if data.wide else _marginals(state.held)
    )
    offset = means[n_factors] if request.centered else np.zeros(n_vars)
    model = FilledThenProjected(
        None, means[:n_factors].T, np.maximum(variances[:n_factors].T, 0), offset, state.noise
    )
    fill = model.estimate(data)
    completed, ones, shift = steps.filled(data, fill), np.ones((n_rows, 1)), np.zeros(n_vars)
    if request.centered:
        shift = steps.times(completed.T, ones)[:, 0] / n_rows
        completed = steps.deflated(completed, LowRank(ones, shift[:, None]))
    guess = LowRank(*(np.linalg.qr(factor[:, : request.n_pcs]).Q for factor in fill))
    scores, loadings = leading_svd(completed.held(), request.n_pcs, guess)
    fill.right[:, -1] -= shift
    components = replace(model, loadings=loadings, offset=offset - shift)
    return Fit(components, Projection(scores, fill), n_iter, converged, shift=shift)
