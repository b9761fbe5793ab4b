"""The PCA methods. A new one is a file here and a line in `METHODS`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pcamethods_py.methods import bpca, nipals, nlpca, ppca, robust, svd, svd_impute, vbpca
from pcamethods_py.methods.base import Fit, keywords


class Method(NamedTuple):
    """A method, and what it can do."""

    fit: Callable[..., Fit]  # (blocks, request, *, options)
    summary: str
    takes_gaps: bool = True
    streams: bool = False  # works block by block on any storage; otherwise it is given NumPy blocks in memory
    single: bool = False  # may work in float32
    linear: bool = True
    median: bool = False  # centres by medians

    @property
    def options(self) -> dict[str, Any]:
        """Its options and their defaults."""
        return keywords(self.fit)


METHODS = {
    "svd": Method(svd.fit, "ordinary PCA of complete data", takes_gaps=False, streams=True, single=True),
    "vbpca": Method(vbpca.fit, "variational Bayesian PCA; the default with gaps", streams=True, single=True),
    "nipals": Method(nipals.fit, "one component at a time; for few gaps", streams=True, single=True),
    "ppca": Method(ppca.fit, "probabilistic PCA by maximum likelihood", streams=True),
    "bpca": Method(bpca.fit, "Bayesian PCA (Oba); loadings are not orthonormal", streams=True),
    "svd_impute": Method(svd_impute.fit, "iterated SVD and regression (Troyanskaya)"),
    "robust_pca": Method(robust.fit, "L1 regressions, which resist outliers (Hawkins)", median=True),
    "nlpca": Method(nlpca.fit, "curved components by a neural network (Scholz)", linear=False),
}
