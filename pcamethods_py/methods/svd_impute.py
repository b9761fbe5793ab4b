"""SVDimpute (Troyanskaya et al. 2001, Bioinformatics 17:520)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pcamethods_py.blocks import Block, Blocks, Output, PerRow, Step
from pcamethods_py.linalg import packed
from pcamethods_py.linalg.arrays import LowRank, column_squares, sum_of_squares
from pcamethods_py.methods import steps
from pcamethods_py.methods.base import Fit, Projection, Request, run_em, warn_unsettled
from pcamethods_py.methods.gaussian import least_squares
from pcamethods_py.methods.leading import leading_axes, leading_svd
from pcamethods_py.methods.taming import Range, tamed

_FIRST_CHECK = 6
_ALLOWED_OVERSHOOT = 1.0


class _State(NamedTuple):
    fill: LowRank | None
    rounds: int = 0
    change: float = np.inf


def _least_norm(gram: np.ndarray, cross: np.ndarray, regular: np.ndarray) -> np.ndarray:
    """Least squares of least norm. Cholesky does the systems expected to be `regular`, if they prove so."""
    with np.errstate(all="ignore"):
        try:
            solutions = packed.solve(gram, cross)
        except np.linalg.LinAlgError:
            solutions = np.full(cross.shape, np.nan)
        singular = ~(regular & (column_squares(solutions) <= 1e12 * column_squares(cross)))
    if singular.any():
        matrices = packed.unpack(gram[:, singular], len(cross)).transpose(2, 0, 1)
        inverses = np.linalg.pinv(matrices, rcond=1e-13, hermitian=True)
        solutions[:, singular] = np.einsum("bij,jb->ib", inverses, cross[:, singular])
    return solutions


def _observed_per_row(block: Block) -> np.ndarray:
    return block.observed.sum(axis=1)


def _refill(block: Block, basis: np.ndarray, ridge: np.ndarray, *old: np.ndarray) -> Output:
    """Regress each row of the block, a variable, on the basis; and measure how far that moves its fills."""
    gram = steps.observed_gram(block, basis)
    gram[packed.diagonal(len(basis))] += ridge[:, None]
    regular = (block.derived(_observed_per_row) >= len(basis)) | ridge.all()
    coefficients = _least_norm(gram, basis @ block.values.T, regular)
    if not old:
        return Output(rows=(coefficients,))
    before, moved = steps.surface(block, *old), steps.surface(block, coefficients, basis)
    before *= block.missing
    moved *= block.missing
    moved -= before
    return Output((sum_of_squares(moved), sum_of_squares(before)), (coefficients,))


def _left_vectors(data: Blocks, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Squared singular values and orthonormal vectors, no more than the rank."""
    values, vectors = leading_axes(data.T if data.wide else data, count)
    values, vectors = values[live := values > 1e-13 * values[0]], vectors[:, live]
    return values, vectors if data.wide else steps.times(data, vectors) / np.sqrt(values)


class _Em:
    def __init__(self, data: Blocks, request: Request, strength: float) -> None:
        self.data, self.request = data, request
        values, self.basis = _left_vectors(data, request.n_pcs)
        # A Gaussian prior on the coefficients, with their mean square and the noise as the start has them.
        noise = max(1 - values.sum() / request.n_observed, 0)
        self.ridge = strength * noise * data.shape[1] / values

    def step(self, state: _State) -> Step:
        old = ()
        if state.fill:
            self.basis = _left_vectors(steps.filled(self.data, state.fill), len(self.ridge))[1]
            old = (PerRow(state.fill.right.T), state.fill.left.T) if state.rounds + 1 >= _FIRST_CHECK else ()
        size = self.basis.shape[1]
        return Step(_refill, self.basis.T, self.ridge[:size], *old, workspace=packed.packed_size(size))

    def update(self, state: _State, output: Output) -> _State:
        moved, before = output.sums or (np.inf, 0)
        change = np.sqrt(moved / (self.request.n_observed + before))
        return _State(LowRank(self.basis, output.rows[0].T), state.rounds + 1, change)


def _attempt(data: Blocks, request: Request, max_steps: int, threshold: float, strength: float) -> Fit:
    n_iter, converged = 0, True
    if request.n_observed < data.shape[0] * data.shape[1]:
        em = _Em(data, request, strength)
        state, n_iter, converged = run_em(
            "svd_impute",
            data.T,
            _State(None),
            em.step,
            em.update,
            lambda now: now.change <= threshold,
            max_steps,
        )
        assert state.fill is not None
        data = steps.filled(data, state.fill)
    factors = leading_svd(data, request.n_pcs)
    return Fit(least_squares(factors.right), Projection(factors.left, factors), n_iter, converged)


def fit(data: Blocks, request: Request, *, max_steps: int = 100, threshold: float = 0.01) -> Fit:
    """Refill each variable from the leading left singular vectors, until the matrix moves by `threshold`."""
    result = tamed(partial(_attempt, data, request, max_steps, threshold), Range(data), _ALLOWED_OVERSHOOT)
    if not result.converged:
        warn_unsettled("svd_impute", max_steps)
    return result
