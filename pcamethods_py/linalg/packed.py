"""Batches of small symmetric matrices, packed.

A batch of n matrices of size k is an array of shape (k(k+1)/2, n): the lower triangles, row after row, with
the batch on the last axis. A sum over observed cells is then one matrix product with the mask, and an
inverse is a few dozen long vector operations instead of n calls to LAPACK.
"""

import functools
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from pcamethods_py.linalg.arrays import Array
from pcamethods_py.namespaces import namespace

_PIECE_CELLS = 2**20  # a batch is worked on in pieces of this size, unpacked


def packed_size(size: int) -> int:
    """The entries of one packed matrix."""
    return size * (size + 1) // 2


@functools.lru_cache(maxsize=256)
def triangle(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each packed entry."""
    rows, columns = np.tril_indices(size)
    return rows, columns


@functools.lru_cache(maxsize=256)
def _positions(size: int) -> np.ndarray:
    rows, columns = triangle(size)
    positions = np.empty((size, size), dtype=np.intp)
    positions[rows, columns] = positions[columns, rows] = np.arange(len(rows))
    return positions


def diagonal(size: int) -> np.ndarray:
    """Where the diagonal lies among the packed entries."""
    return _positions(size).diagonal()


def multiplicity(size: int) -> np.ndarray:
    """How often each packed entry stands in its matrix."""
    rows, columns = triangle(size)
    return 2.0 - (rows == columns)


def _take(array: Array, positions: np.ndarray) -> Array:
    if isinstance(array, np.ndarray):
        return array.take(positions, axis=0)
    xp = namespace(array)
    return xp.take(array, xp.asarray(positions, device=array.device), axis=0)


def pack(matrices: Array) -> Array:
    """From (k, k, ...) to packed."""
    size = matrices.shape[0]
    rows, columns = triangle(size)
    flat = namespace(matrices).reshape(matrices, (size * size, *matrices.shape[2:]))
    return _take(flat, rows * size + columns)


def unpack(packed: Array, size: int) -> Array:
    """From packed to (k, k, ...)."""
    if isinstance(packed, np.ndarray):
        return packed.take(_positions(size), axis=0)
    return namespace(packed).reshape(_take(packed, _positions(size).ravel()), (size, size, *packed.shape[1:]))


def outer(vectors: Array) -> Array:
    """The packed outer product of each column of `vectors` with itself."""
    xp = namespace(vectors)
    size, count = vectors.shape
    if size * count < 4096 or xp is not np:
        rows, columns = triangle(size)
        return _take(vectors, rows) * _take(vectors, columns)
    vectors = np.ascontiguousarray(vectors)
    products = np.empty((packed_size(size), count), dtype=vectors.dtype)
    for row in range(size):
        np.multiply(vectors[: row + 1], vectors[row], out=products[packed_size(row) : packed_size(row + 1)])
    return products


@functools.lru_cache(maxsize=256)
def pieces(size: int, count: int) -> list[slice]:
    """Cut a batch into pieces of about equal length."""
    longest = min(max(_PIECE_CELLS // size**2, 1), 8192)
    length = -(-count // -(-count // longest)) if count else 1
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def apply(packed: Array, vectors: Array) -> Array:
    """Each matrix times its own column of `vectors`."""
    xp = namespace(packed)
    size, count = vectors.shape
    if xp is not np:
        return xp.sum(unpack(packed, size) * vectors, axis=1)
    products = np.empty((size, count))
    for piece in pieces(size, count):
        np.einsum("ijb,jb->ib", unpack(packed[:, piece], size), vectors[:, piece], out=products[:, piece])
    return products


def transform(packed: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """``matrix @ each @ matrix.T`` for each matrix of the batch."""
    new_size, size = matrix.shape
    result = np.empty((packed_size(new_size), packed.shape[1]))
    for piece in pieces(size, packed.shape[1]):
        half = matrix @ unpack(packed[:, piece], size).reshape(size, -1)
        result[:, piece] = pack(matrix @ half.reshape(new_size, size, -1))
    return result


def penalize(packed: Array, penalty: Array) -> Array:
    """Add one packed matrix to each of the batch, in place."""
    packed += namespace(packed).asarray(penalty, device=packed.device)[:, None]
    return packed


def solve(packed: Array, vectors: Array, measures: np.ndarray | None = None) -> Array:
    """Solve each positive definite matrix against its own column of `vectors`.

    `measures` receives the logarithms of the determinants.
    """
    return _solve(packed, vectors, None, None, measures)


def solve_and_invert(packed: Array, vectors: Array) -> tuple[Array, Array]:
    """As `solve`, and the packed inverses too, which overwrite `packed`."""
    return _solve(packed, vectors, packed, None, None), packed


def posterior(packed: Array, vectors: Array, noise: float) -> tuple[Array, Array]:
    """The means and the second moments of Gaussians with these normal equations. Overwrites `packed`."""
    return _solve(packed, vectors, packed, noise, None), packed


def _solve(
    packed: Array, vectors: Array, out: Array | None, noise: float | None, measures: Array | None
) -> Array:
    """`out` receives the inverses; given `noise`, those times the noise, plus each solution's outer product."""
    xp = namespace(packed)
    size, count = vectors.shape
    solutions = xp.empty(vectors.shape, dtype=vectors.dtype, device=vectors.device)
    for piece in pieces(size, count) if xp is np else [slice(0, count)]:
        solutions[:, piece] = (_solver(size, piece.stop - piece.start) if xp is np else _by_library)(
            packed[:, piece],
            vectors[:, piece],
            None if out is None else out[:, piece],
            noise,
            None if measures is None else measures[piece],
        )
    return solutions


def _solver(size: int, count: int) -> Callable[..., np.ndarray]:
    """The fastest for a batch in NumPy."""
    if count >= 70 and size < 56:
        return _by_elimination
    return _by_cholesky if size >= 24 else _by_library


def _by_cholesky(
    packed: np.ndarray,
    vectors: np.ndarray,
    out: np.ndarray | None,
    noise: float | None,
    measures: np.ndarray | None,
) -> np.ndarray:
    """LAPACK on one matrix after the other. Our packed rows are its packed columns."""
    matrices, solutions = packed.T.copy(), vectors.T.copy()
    for number, matrix in enumerate(matrices):
        square = lapack.dtpttr(len(vectors), matrix)[0]
        root, solutions[number], failed = lapack.dposv(square, solutions[number], overwrite_a=True)
        if failed:  # singular to rounding
            return _by_library(packed, vectors, out, noise, measures)
        if measures is not None:
            measures[number] = 2 * np.log(root.diagonal()).sum()
        if out is not None:
            matrix[:] = lapack.dtrttp(lapack.dpotri(root, overwrite_c=True)[0])[0]
    if out is not None:
        out[...] = matrices.T if noise is None else noise * matrices.T + outer(solutions.T)
    return solutions.T


def _by_library(
    packed: Array, vectors: Array, out: Array | None, noise: float | None, measures: Array | None
) -> Array:
    xp = namespace(packed)
    matrices = xp.permute_dims(unpack(packed, vectors.shape[0]), (2, 0, 1))
    columns = vectors.T[:, :, None]
    if measures is not None:
        measures[...] = xp.linalg.slogdet(matrices)[1]
    if out is None:
        return xp.linalg.solve(matrices, columns)[:, :, 0].T
    inverted = xp.linalg.inv(matrices)
    solutions, inverses = (inverted @ columns)[:, :, 0].T, pack(xp.permute_dims(inverted, (1, 2, 0)))
    out[...] = inverses if noise is None else noise * inverses + outer(solutions)
    return solutions


def _by_elimination(
    packed: np.ndarray,
    vectors: np.ndarray,
    out: np.ndarray | None,
    noise: float | None,
    measures: np.ndarray | None,
) -> np.ndarray:
    """An LDL factorisation of the whole batch at once, from the last unknown down, and Takahashi's recurrence back.

    The right-hand side stands first in each row, as one more unknown that is pinned at -1.
    """
    size, count = vectors.shape
    rows, gains = np.empty((size, size + 1, count)), np.empty((size, count))  # a gain is -1 over the pivot
    starts = [packed_size(unknown) for unknown in range(size + 1)]
    rows[-1, 0], rows[-1, 1:] = vectors[-1], packed[starts[-2] :]
    np.divide(-1, packed[-1], out=gains[-1])
    for at in range(size - 2, -1, -1):
        row, later = rows[at, : at + 2], rows[at + 1 :, : at + 2]
        np.einsum("lb,lib->ib", later[:, -1] * gains[at + 1 :], later, out=row)
        row[0] += vectors[at]
        row[1:] += packed[starts[at] : starts[at + 1]]
        np.divide(-1, row[-1], out=gains[at])
    if measures is not None:
        measures[...] = -np.log(-gains).sum(axis=0)
    if out is None:
        known = np.full((size + 1, count), -1.0)
        for at in range(size):
            np.multiply(
                np.einsum("lb,lb->b", rows[at, : at + 1], known[: at + 1]), gains[at], out=known[at + 1]
            )
        return known[1:]
    moments = np.empty((size + 1, size + 1, count))
    moments[0, 0], moments[0, 1:] = 1, 0
    # What the pinned unknown passes on is the outer product of the solution; the inverse alone leaves it out.
    first, variances = (1, gains) if noise is None else (0, gains * noise)
    for at in range(1, size + 1):
        weights, row = rows[at - 1, :at] * gains[at - 1], moments[at, : at + 1]
        np.einsum("lb,lib->ib", weights, moments[:at, :at], out=row[:at])
        np.subtract(np.einsum("lb,lb->b", weights[first:], row[first:at]), variances[at - 1], out=row[at])
        moments[first:at, at] = row[first:at]
        out[starts[at - 1] : starts[at]] = row[1:]
    return -moments[1:, 0]
