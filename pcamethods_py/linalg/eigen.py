"""Leading eigenvectors of positive semi-definite matrices and operators."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, eigh, lapack

_LEAST_FOR_LANCZOS = 500


def of_matrix(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest eigenvalues, falling, and their vectors."""
    size = len(matrix)
    if size >= max(_LEAST_FOR_LANCZOS, 25 * count) and (found := _by_lanczos(matrix, count)):
        return found
    if 8 * count <= size:
        values, vectors = eigh(matrix, subset_by_index=(size - count, size - 1), check_finite=False)
        if len(values) == count:  # LAPACK's bisection can lose eigenvalues that tie
            return values[::-1], vectors[:, ::-1]
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _by_lanczos(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """None if it stalls, or may have missed one of several equal eigenvalues."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    columns = np.asfortranarray(matrix.T)
    operator = LinearOperator(matrix.shape, lambda vector: blas.dsymv(1, columns, vector), dtype=float)
    start = np.random.default_rng(0).standard_normal(len(matrix))
    try:
        values, vectors = eigsh(
            operator, count, which="LA", v0=start, ncv=max(3 * count, 40), maxiter=30, tol=1e-13
        )
    except ArpackError:
        return None
    values, vectors = values[::-1], vectors[:, ::-1]
    if count == 1:
        return values, vectors
    # All that is left lies below the last eigenvalue found exactly if this has a Cholesky factor.
    rest = blas.dsyrk(1, vectors * np.sqrt(np.abs(values)), -1, columns)
    rest[np.diag_indices(len(rest))] += values[-1]
    return None if lapack.dpotrf(rest, clean=False, overwrite_a=True)[1] else (values, vectors)


def extend(basis: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Orthonormal columns for what `directions` add to the orthonormal `basis`."""
    for _ in range(2):  # the second pass removes what rounding left of the basis
        directions = np.linalg.qr(directions - basis @ (basis.T @ directions)).Q
    return directions


def of_operator(
    multiply: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    count: int,
    eps: float,
    max_passes: int,
    give_up: bool = False,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """As `of_matrix`, by restarted block Lanczos, and whether it converged.

    `eps` is the products' precision. With `give_up`, it stops as soon as its pace shows that `max_passes` won't do.
    """
    size, width = start.shape
    basis = np.linalg.qr(start).Q
    images, digits_left = multiply(basis), []
    for done in range(1, max_passes + 1):
        values, mixes = np.linalg.eigh(basis.T @ images)
        values, mixes = values[::-1], mixes[:, ::-1]
        vectors = basis @ mixes[:, :width]
        residuals = images @ mixes[:, :width] - vectors * values[:width]
        excess = np.linalg.norm(residuals, axis=0) / (
            1e-11 * abs(values[:width]) + 30 * eps * values[0] + 1e-300
        )
        # The images are one step of power iteration further, which shrinks each error by the next eigenvalue's share.
        shrinkage = np.clip(
            2 * abs(values[min(count, len(values) - 1)]) / (abs(values[:count]) + 1e-300), 1e-3, 1
        )
        if done > 2 and (excess[:count] * shrinkage).max() <= 1 < excess[:count].max():
            vectors = extend(vectors[:, :0], images @ mixes[:, :count])
            return values[:count], vectors, True
        unsettled, converged = excess > 1, bool(excess[:count].max() <= 1)
        digits_left.append(np.log10(excess[:count].max() + 1e-300))
        hopeless = done >= 3 and digits_left[-1] > 2 * (digits_left[-2] - digits_left[-1]) * (
            max_passes - done
        )
        if converged or done == max_passes or (give_up and hopeless):
            break
        if basis.shape[1] + width > min(max(10 * width, 60), size):
            kept = mixes[:, : max(width, basis.shape[1] // 3)]
            basis, images = basis @ kept, images @ kept
        directions = extend(basis, residuals[:, unsettled])
        basis, images = np.hstack([basis, directions]), np.hstack([images, multiply(directions)])
    return values[:count], vectors[:, :count], converged
