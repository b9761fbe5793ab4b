"""Probabilistic PCA by EM, with one posterior covariance for all rows (Roweis 1998)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pcamethods_py.blocks import Block, Blocks, Output, PerRow, Step
from pcamethods_py.linalg.anderson import Anderson
from pcamethods_py.linalg.arrays import Array, LowRank, column_squares, sum_of_squares
from pcamethods_py.methods import steps
from pcamethods_py.methods.base import Fit, Projection, Request, run_em, warn_unsettled
from pcamethods_py.methods.gaussian import LEAST_NOISE, Regressed
from pcamethods_py.methods.leading import leading_svd
from pcamethods_py.methods.taming import Range, tamed

_ALLOWED_OVERSHOOT = 0.5
_CHECK_EVERY = 25  # rounds between looks at whether the fills have run away


class _State(NamedTuple):
    point: np.ndarray  # scores, loadings and the noise in one vector, for the accelerator
    scores: np.ndarray  # components x rows
    loadings: np.ndarray  # components x variables
    noise: float
    inverse: np.ndarray  # of a complete row's normal equations
    log_determinant: float
    change: float  # root mean square, of the reconstruction


def _refill_and_score(block: Block, scores: Array, loadings: Array, projector: Array) -> Output:
    filled = steps.fill(block, scores, loadings).values
    scores = projector @ filled.T
    return Output((scores @ filled, scores @ scores.T, sum_of_squares(filled)), (scores,))


class _Em:
    """The accelerated rounds. A proposal that raises the objective is dropped for the plain round before it."""

    def __init__(self, svd: LowRank, n_observed: int, slowness: np.ndarray, strength: float) -> None:
        self.slowness = slowness
        (n_rows, self.n_pcs), n_vars = svd.left.shape, len(svd.right)
        self.n_rows, self.n_cells, self.n_observed = n_rows, n_rows * n_vars, n_observed
        # Each row's posterior covariance shrinks the loadings; the penalty counts more rows than there are.
        self.weight = n_rows + strength * max(n_rows, n_vars)
        variances = column_squares(svd.left) / self.weight
        noise = max(1 - variances.sum() * self.weight / n_observed, 1e-3)
        # Scaled so that a change of the point has about the norm of the change in the reconstruction.
        self.lengths = np.sqrt(variances + noise * n_rows / self.weight)[:, None]
        self.anderson = Anderson(self.n_pcs * (n_rows + n_vars) + 1)
        self.rounds, self.objective = 0, np.inf
        self.plain: np.ndarray | None = None
        loadings = svd.right.T * self.lengths * (self.n_cells / n_observed)
        self.start = self._state(self._point(svd.left.T / self.lengths, loadings, noise))

    def _point(self, scores: np.ndarray, loadings: np.ndarray, noise: float) -> np.ndarray:
        parts = (scores * self.lengths, loadings * self.weight**0.5, [(noise * self.n_observed) ** 0.5])
        return np.concatenate(parts, axis=None)

    def _state(self, point: np.ndarray, change: float = np.inf) -> _State:
        split = self.n_pcs * self.n_rows
        scores = point[:split].reshape(self.n_pcs, -1) * (1 / self.lengths)
        loadings = point[split:-1].reshape(self.n_pcs, -1) * self.weight**-0.5
        noise = max(point[-1] ** 2 / self.n_observed, LEAST_NOISE)
        values, vectors = np.linalg.eigh(loadings @ loadings.T)
        values = np.maximum(values, 0) + noise
        inverse = vectors / values @ vectors.T
        return _State(point, scores, loadings, noise, inverse, np.log(values / noise).sum(), change)

    def step(self, state: _State) -> Step:
        return Step(_refill_and_score, PerRow(state.scores), state.loadings, state.inverse @ state.loadings)

    def update(self, state: _State, output: Output) -> _State:
        (cross, gram, squares), (scores,) = output
        self.rounds += 1
        misfit = (squares - np.vdot(cross, state.loadings)) / state.noise
        objective = self.weight * state.log_determinant + self.n_observed * np.log(state.noise) + misfit
        if self.plain is not None and objective > self.objective + 1e-13 * squares / state.noise:
            plain, self.plain = self.plain, None
            self.anderson.forget()
            return self._state(plain)
        # Parameter expansion: give the scores unit second moment now, which plain EM reaches only slowly.
        values, vectors = np.linalg.eigh(gram / self.weight + state.noise * state.inverse)
        whitening = vectors / np.sqrt(values) @ vectors.T
        loadings = (whitening / self.weight) @ cross
        noise = max((squares - self.weight * np.vdot(loadings, loadings)) / self.n_observed, LEAST_NOISE)
        image = self._point(whitening @ scores, loadings, noise)
        residual = image - state.point
        self.objective, self.plain = objective, image
        # Where EM crawls, its own step says little of the way left; the accelerator's jump says more.
        proposal = self.anderson.propose(image, residual)
        change = np.linalg.norm(residual * self.slowness) + np.linalg.norm(proposal - image)
        return self._state(proposal, change / np.sqrt(self.n_cells))


def _count_observed(block: Block) -> Output:
    xp, mask = block.xp, block.observed
    return Output((xp.ones_like(mask[:, 0]) @ mask,), (mask @ xp.ones_like(mask[0, :]),))


def _slowness(data: Blocks, n_pcs: int) -> np.ndarray:
    """For each entry of the point, how much longer its way is than a round's step.

    A row or a column with few observed cells moves by little a round, being mostly fitted to its own fills.
    """
    (by_column,), (by_row,) = data.walk(Step(_count_observed))
    sides = (len(by_column) / by_row, len(by_row) / by_column)
    return np.concatenate([*(np.tile(side**2 / np.median(side) ** 2, n_pcs) for side in sides), [1.0]])


def _principal_axes(data: Blocks, state: _State, centered: bool) -> tuple[Regressed, Projection]:
    """Orthonormal loadings along the principal axes of the filled data, whose projections are the scores."""
    basis, penalty = state.loadings.T, state.noise * np.eye(len(state.loadings))
    axes, lengths, turn = np.linalg.svd(basis, full_matrices=False)
    # A filled row times the basis is its factors times (noise + basis' basis): no pass over the data is needed.
    live = lengths > 1e-7 * lengths[0]
    mixing = turn.T * np.divide(state.noise + lengths**2, lengths, out=np.zeros(len(lengths)), where=live)
    scores = steps.regress(data, basis, penalty) @ mixing
    spread = scores - scores.mean(axis=0) if centered else scores
    rotation = np.linalg.eigh(spread.T @ spread)[1][:, ::-1]
    components = Regressed(axes @ rotation, basis, penalty, mixing @ rotation, state.noise)
    scores = scores @ rotation
    return components, Projection(scores, components.expand(scores))


def fit(data: Blocks, request: Request, *, max_steps: int = 1000, threshold: float = 1e-5) -> Fit:
    """EM until a round moves the reconstruction by `threshold` of the data's size, in root mean square."""
    svd, observed = leading_svd(data, request.n_pcs, rough=True), Range(data)
    slowness = _slowness(data, request.n_pcs)

    def ended(em: _Em, may_run_away: bool, state: _State) -> bool:
        due, fill = may_run_away and em.rounds % _CHECK_EVERY == 0, LowRank(state.scores.T, state.loadings.T)
        return state.change < threshold or (due and observed.overshoot(fill) > 1.5 * _ALLOWED_OVERSHOOT)

    def attempt(strength: float) -> Fit:
        em = _Em(svd, request.n_observed, slowness, strength)
        settled = partial(ended, em, not strength)
        state, n_iter, _ = run_em("ppca", data, em.start, em.step, em.update, settled, max_steps)
        return Fit(*_principal_axes(data, state, request.centered), n_iter, bool(state.change < threshold))

    result = tamed(attempt, observed, _ALLOWED_OVERSHOOT)
    if not result.converged:
        warn_unsettled("ppca", max_steps)
    return result
