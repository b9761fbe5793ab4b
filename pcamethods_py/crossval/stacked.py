"""NIPALS of many small matrices at once, where fits one by one would spend their time on the calls."""

import numpy as np

MOST_CELLS = 2**19  # of a stack
MOST_SHORTER = 100  # past this, squaring a Gram matrix costs more than LAPACK's eigensolver
_MOST_SQUARINGS = 40  # reached only where the leading eigenvalues tie


def _leading_vectors(grams: np.ndarray) -> np.ndarray:
    """The leading unit eigenvector of each Gram matrix, by squaring it until it is nearly of rank one."""
    tiny = np.finfo(float).tiny
    for _ in range(_MOST_SQUARINGS):
        grams *= 1 / (grams.trace(axis1=1, axis2=2) + tiny)[:, None, None]
        grams = grams @ grams
        purity = grams.trace(axis1=1, axis2=2)  # 1 for rank one, and 0 for no data
        if np.all((purity > 0.8) | (purity == 0)):
            break
    # The other eigenvalues are now below a sixtieth of the first, so each product gains nearly two digits.
    vectors = grams[np.arange(len(grams)), grams.diagonal(axis1=1, axis2=2).argmax(axis=1)][:, :, None]
    for _ in range(6):
        vectors = grams @ vectors
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + tiny)


def nipals(stack: np.ndarray, observed: np.ndarray, n_pcs: int) -> tuple[np.ndarray, np.ndarray]:
    """Scores and loadings as components x matrices x members. `stack` has zeros in its gaps, and is overwritten."""
    tall = stack.shape[1] >= stack.shape[2]
    scores, loadings = (np.empty((n_pcs, len(stack), length)) for length in stack.shape[1:])
    floor, part = 1e-24 * np.einsum("fij,fij->f", stack, stack), np.empty_like(stack)
    for component in range(n_pcs):
        if tall:
            loading = _leading_vectors(stack.mT @ stack)
        else:
            loading = stack.mT @ _leading_vectors(stack @ stack.mT)
            loading /= np.linalg.norm(loading, axis=1, keepdims=True) + np.finfo(float).tiny
        score = stack @ loading
        score *= np.sum(score**2, axis=1, keepdims=True) > floor[:, None, None]  # past the rank
        scores[component], loadings[component] = score[:, :, 0], loading[:, :, 0]
        if component + 1 < n_pcs:
            np.einsum("fi,fj->fij", scores[component], loadings[component], out=part)
            stack -= np.multiply(part, observed, out=part)
    return scores, loadings
