"""Which imputation suits a matrix, and whether it changes the clusters.

The protocol is that of Tuikkala, Elo, Nevalainen and Aittokallio 2008, BMC Bioinformatics 9:202.
:func:`compare` runs all of it, and each step works alone too.
"""

from pcamethods_py.evaluation.agreement import adbp, nrmse, term_adbp
from pcamethods_py.evaluation.annotations import Annotations, read_annotations
from pcamethods_py.evaluation.clustering import kmeans
from pcamethods_py.evaluation.comparison import Comparison
from pcamethods_py.evaluation.enrichment import enrich
from pcamethods_py.evaluation.hiding import MECHANISMS, hide
from pcamethods_py.evaluation.matrix import describe, range_filter, standardize
from pcamethods_py.evaluation.plan import PROTOCOLS
from pcamethods_py.evaluation.protocol import compare

__all__ = [
    "MECHANISMS",
    "PROTOCOLS",
    "Annotations",
    "Comparison",
    "adbp",
    "compare",
    "describe",
    "enrich",
    "hide",
    "kmeans",
    "nrmse",
    "range_filter",
    "read_annotations",
    "standardize",
    "term_adbp",
]
