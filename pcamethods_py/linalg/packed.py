"""Batches of small symmetric matrices, packed.

A batch of n matrices of size k is an array of shape (k(k+1)/2, n): the lower triangles, row after row, with
the batch on the last axis. A sum over observed cells is then one matrix product with the mask, and an
inverse is a few dozen long vector operations instead of n calls to LAPACK.
"""

import functools

import numpy as np

from pcamethods_py.linalg.arrays import Array, namespace

_CACHE_CELLS = 2**17  # a batch is worked on in pieces whose unpacked form stays in the processor's cache
_LEAST_PIECE = 256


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
    """Cut a batch into pieces of about equal length that suit the cache."""
    longest = max(_CACHE_CELLS // size**2, min(_LEAST_PIECE, 16 * _CACHE_CELLS // size**2), 1)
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


def solve(packed: Array, vectors: Array) -> Array:
    """Solve each positive definite matrix against its own column of `vectors`."""
    return _solve(packed, vectors, None)


def solve_and_invert(packed: Array, vectors: Array) -> tuple[Array, Array]:
    """As `solve`, and the packed inverses too, which overwrite `packed`."""
    return _solve(packed, vectors, packed), packed


def solve_invert_and_measure(
    packed: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `solve_and_invert`, and the logarithm of each matrix's determinant."""
    measures = np.empty(vectors.shape[1])
    return _solve(packed, vectors, packed, measures), packed, measures


def _solve(packed: Array, vectors: Array, inverses: Array | None, measures: Array | None = None) -> Array:
    xp = namespace(packed)
    size, count = vectors.shape
    solutions = xp.empty(vectors.shape, dtype=vectors.dtype, device=vectors.device)
    for piece in pieces(size, count) if xp is np else [slice(0, count)]:
        vectorised = xp is np and size <= 48 and piece.stop - piece.start >= 100 - size
        solver = _by_bordering if vectorised else _by_lapack
        out = None if inverses is None else inverses[:, piece]
        solutions[:, piece] = solver(
            packed[:, piece], vectors[:, piece], out, None if measures is None else measures[piece]
        )
    return solutions


def _by_lapack(packed: Array, vectors: Array, inverses: Array | None, measures: Array | None) -> Array:
    xp = namespace(packed)
    matrices = xp.permute_dims(unpack(packed, vectors.shape[0]), (2, 0, 1))
    columns = vectors.T[:, :, None]
    if measures is not None:
        measures[...] = xp.linalg.slogdet(matrices)[1]
    if inverses is None:
        return xp.linalg.solve(matrices, columns)[:, :, 0].T
    inverted = xp.linalg.inv(matrices)
    inverses[...] = pack(xp.permute_dims(inverted, (1, 2, 0)))
    return (inverted @ columns)[:, :, 0].T


def _by_bordering(
    packed: np.ndarray, vectors: np.ndarray, inverses: np.ndarray | None, measures: np.ndarray | None
) -> np.ndarray:
    """Grow the inverse of the Cholesky factor row by row, for the whole batch at once."""
    size, count = vectors.shape
    factor = np.zeros((size, size, count))
    factor[0, 0] = 1 / np.sqrt(packed[0])
    for row in range(1, size):
        start, known = packed_size(row), factor[:row, :row]
        border = np.einsum("ijb,jb->ib", known, packed[start : start + row])
        pivot = packed[start + row] - np.einsum("ib,ib->b", border, border)
        border *= -np.divide(1, np.sqrt(pivot), out=factor[row, row])
        np.einsum("ib,ijb->jb", border, known, out=factor[row, :row])
    if measures is not None:
        measures[...] = -2 * np.log(np.einsum("iib->ib", factor)).sum(axis=0)
    if inverses is not None:
        for row in range(size):
            out = inverses[packed_size(row) : packed_size(row + 1)]
            np.einsum("lb,lib->ib", factor[row:, row], factor[row:, : row + 1], out=out)
    return np.einsum("lib,lb->ib", factor, np.einsum("ljb,jb->lb", factor, vectors))
