"""SVDimpute (Troyanskaya et al. 2001, Bioinformatics 17:520)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pcamethods_py.blocks import Block, Blocks, Output, PerRow, Step
from pcamethods_py.linalg import packed
from pcamethods_py.linalg.arrays import LowRank, column_squares
from pcamethods_py.methods import steps
from pcamethods_py.methods.base import Fit, Projection, Request, run_em, warn_unsettled
from pcamethods_py.methods.gaussian import least_squares
from pcamethods_py.methods.leading import leading_axes, leading_svd

_FIRST_CHECK = 6


class _State(NamedTuple):
    fill: LowRank | None
    rounds: int
    change: float


def _least_norm(gram: np.ndarray, cross: np.ndarray, regular: np.ndarray) -> np.ndarray:
    """Least squares of least norm. Cholesky does the systems expected to be `regular`, if they prove so."""
    size = len(cross)
    safe = gram.copy() if not regular.all() else gram
    safe[:, ~regular] = packed.pack(np.eye(size))[:, None]
    safe[packed.diagonal(size)] += 1e-15
    with np.errstate(invalid="ignore", divide="ignore"):
        solutions = packed.solve(safe, cross)
    singular = ~(regular & (column_squares(solutions) <= 1e12 * column_squares(cross)))
    if singular.any():
        matrices = packed.unpack(gram[:, singular], size).transpose(2, 0, 1)
        inverses = np.linalg.pinv(matrices, rcond=1e-13, hermitian=True)
        solutions[:, singular] = np.einsum("bij,jb->ib", inverses, cross[:, singular])
    return solutions


def _observed_per_row(block: Block) -> np.ndarray:
    return block.observed.sum(axis=1)


def _refill(block: Block, basis: np.ndarray, old: np.ndarray | None, old_basis: np.ndarray | None) -> Output:
    """Regress each row of the block, a variable, on the basis; and measure how far that moves its fills."""
    regular = block.derived(_observed_per_row) >= len(basis)
    coefficients = _least_norm(steps.observed_gram(block, basis), basis @ block.values.T, regular)
    if old is None or old_basis is None:
        return Output(rows=(coefficients,))
    before, moved = steps.surface(block, old, old_basis), steps.surface(block, coefficients, basis)
    before *= block.missing
    moved *= block.missing
    moved -= before
    return Output((column_squares(moved).sum(), column_squares(before).sum()), (coefficients,))


def _left_vectors(data: Blocks, count: int) -> np.ndarray:
    """Orthonormal, and no more than the rank."""
    if data.wide:
        values, vectors = leading_axes(data.T, count)
    else:
        values, axes = leading_axes(data, count)
        vectors = steps.times(data, axes) / np.sqrt(np.maximum(values, 1e-300))
    return vectors[:, values > 1e-13 * values[0]]


def fit(data: Blocks, request: Request, *, max_steps: int = 100, threshold: float = 0.01) -> Fit:
    """Refill each variable from the leading left singular vectors, until the matrix moves by `threshold`."""
    data, n_pcs = data.held(), request.n_pcs
    basis = np.empty(0)

    def step(state: _State) -> Step:
        nonlocal basis
        basis = _left_vectors(steps.filled(data, state.fill).held() if state.fill else data, n_pcs)
        compared = state.fill if state.rounds + 1 >= _FIRST_CHECK else None
        old = (PerRow(compared.right.T), compared.left.T) if compared else (None, None)
        return Step(_refill, basis.T, *old, workspace=packed.packed_size(n_pcs))

    def update(state: _State, output: Output) -> _State:
        moved, before = output.sums or (np.inf, 0)
        return _State(
            LowRank(basis, output.rows[0].T), state.rounds + 1, np.sqrt(moved / (request.n_observed + before))
        )

    n_iter, converged = 0, True
    if request.n_observed < data.shape[0] * data.shape[1]:
        start = _State(None, 0, np.inf)
        state, n_iter, converged = run_em(
            "svd_impute", data.T, start, step, update, partial(_settled, threshold), max_steps
        )
        assert state.fill is not None
        data = steps.filled(data, state.fill).held()
    if not converged:
        warn_unsettled("svd_impute", max_steps)
    factors = leading_svd(data, n_pcs)
    return Fit(least_squares(factors.right), Projection(factors.left, factors), n_iter, converged)


def _settled(threshold: float, state: _State) -> bool:
    return state.change <= threshold
