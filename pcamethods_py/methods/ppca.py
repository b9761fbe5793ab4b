"""Probabilistic PCA by EM with one posterior covariance for all rows (Roweis 1998; Tipping and Bishop 1999)."""

from typing import NamedTuple

import numpy as np

from pcamethods_py.blocks import Block, Blocks, Output, PerRow, Step
from pcamethods_py.linalg.anderson import Anderson
from pcamethods_py.linalg.arrays import Array, LowRank, column_squares
from pcamethods_py.methods import steps
from pcamethods_py.methods.base import Fit, Projection, Request, run_em, warn_unsettled
from pcamethods_py.methods.gaussian import LEAST_NOISE, Regressed
from pcamethods_py.methods.leading import leading_svd


class _State(NamedTuple):
    point: np.ndarray  # scores, loadings and the noise in one vector, for the accelerator
    scores: np.ndarray  # components x rows
    loadings: np.ndarray  # components x variables
    noise: float
    inverse: np.ndarray  # of a complete row's normal equations
    log_determinant: float
    change: float = np.inf  # root mean square, of the reconstruction


def _refill_and_score(block: Block, scores: Array, loadings: Array, projector: Array) -> Output:
    filled = steps.fill(block, scores, loadings).values
    scores = projector @ filled.T
    return Output((scores @ filled, scores @ scores.T, block.xp.sum(column_squares(filled))), (scores,))


class _Em:
    """The accelerated rounds. A proposal that raises the objective is dropped for the plain round before it."""

    def __init__(self, start: LowRank, n_observed: int, ridge: float) -> None:
        (self.n_rows, self.n_pcs), self.n_vars = start.left.shape, len(start.right)
        self.n_observed, self.ridge = n_observed, ridge
        self.identity = np.eye(self.n_pcs)
        variances = column_squares(start.left) / self.n_rows
        noise = max(1 - variances.sum() * self.n_rows / n_observed, 1e-3)
        # Weighted so that a change of the point has about the norm of the change in the reconstruction.
        self.weights = np.sqrt(variances + noise)[:, None]
        self.anderson = Anderson(self.n_pcs * (self.n_rows + self.n_vars) + 1)
        self.objective, self.plain = np.inf, None
        inflation = self.n_rows * self.n_vars / n_observed
        self.start = self._state(
            self._point(start.left.T / self.weights, start.right.T * self.weights * inflation, noise)
        )

    def _point(self, scores: np.ndarray, loadings: np.ndarray, noise: float) -> np.ndarray:
        parts = (scores * self.weights, loadings * self.n_rows**0.5, [(noise * self.n_observed) ** 0.5])
        return np.concatenate(parts, axis=None)

    def _state(self, point: np.ndarray, change: float = np.inf) -> _State:
        split = self.n_pcs * self.n_rows
        scores = point[:split].reshape(self.n_pcs, -1) / self.weights
        loadings = point[split:-1].reshape(self.n_pcs, -1) / self.n_rows**0.5
        noise = max(point[-1] ** 2 / self.n_observed, LEAST_NOISE)
        values, vectors = np.linalg.eigh(loadings @ loadings.T)
        values = np.maximum(values, 0) + noise
        return _State(
            point, scores, loadings, noise, vectors / values @ vectors.T, np.log(values / noise).sum(), change
        )

    def step(self, state: _State) -> Step:
        return Step(_refill_and_score, PerRow(state.scores), state.loadings, state.inverse @ state.loadings)

    def update(self, state: _State, output: Output) -> _State:
        (cross, gram, squares), (scores,) = output
        noise, n_rows = state.noise, self.n_rows
        misfit = (
            squares - np.vdot(cross, state.loadings) + self.ridge * np.vdot(state.loadings, state.loadings)
        )
        objective = n_rows * state.log_determinant + self.n_observed * np.log(noise) + misfit / noise
        if self.plain is not None and objective > self.objective + 1e-13 * squares / noise:
            plain, self.plain = self.plain, None
            self.anderson.forget()
            return self._state(plain)
        second = gram + n_rows * noise * state.inverse
        values, vectors = np.linalg.eigh(second)
        loadings = vectors / (values + self.ridge) @ vectors.T @ cross
        noise = max((squares - np.vdot(cross, loadings)) / self.n_observed, LEAST_NOISE)
        # Parameter expansion: give the scores unit second moment now, which plain EM reaches only slowly.
        root = np.sqrt(values / n_rows)
        if not self.ridge:
            scores, loadings = vectors / root @ vectors.T @ scores, vectors * root @ vectors.T @ loadings
        image = self._point(scores, loadings, noise)
        residual = image - state.point
        self.objective, self.plain = objective, image
        change = np.sqrt(residual @ residual / (n_rows * self.n_vars))
        return self._state(self.anderson.propose(image, residual), change)


def _principal_axes(data: Blocks, state: _State, centered: bool) -> tuple[Regressed, Projection]:
    """Orthonormal loadings along the principal axes of the filled data, whose projections are the scores."""
    basis, identity = state.loadings.T, np.eye(len(state.loadings))
    axes, lengths, turn = np.linalg.svd(basis, full_matrices=False)
    # A filled row times the basis is its factors times (noise + basis' basis), so no pass over the data is needed.
    live = lengths > 1e-7 * lengths[0]
    mixing = turn.T * np.divide(state.noise + lengths**2, lengths, out=np.zeros(len(lengths)), where=live)
    scores = steps.regress(data, basis, state.noise * identity) @ mixing
    spread = scores - scores.mean(axis=0) if centered else scores
    rotation = np.linalg.eigh(spread.T @ spread)[1][:, ::-1]
    components = Regressed(axes @ rotation, basis, state.noise * identity, mixing @ rotation, state.noise)
    scores = scores @ rotation
    return components, Projection(scores, components.expand(scores))


def fit(data: Blocks, request: Request, *, max_steps: int = 1000, threshold: float = 1e-5) -> Fit:
    """EM until a round moves the reconstruction by `threshold` of the data's size, in root mean square."""
    data = data.held()
    start = leading_svd(data, request.n_pcs, rough=True)
    em = _Em(start, request.n_observed, 0.0)
    state, n_iter, converged = run_em(
        "ppca", data, em.start, em.step, em.update, lambda s: s.change < threshold, max_steps
    )
    if not converged:
        warn_unsettled("ppca", max_steps)
    return Fit(*_principal_axes(data, state, request.centered), n_iter, converged)
