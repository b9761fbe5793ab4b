"""Plots, with matplotlib.

A plot of one panel takes ``ax=`` and returns the Axes; one of several takes ``fig=`` and returns the Figure. With
those given pyplot is not used, so a server thread may draw. Components are numbered from 1, as in PC1.
"""

from pcamethods_py.pl.components import biplot, loadings, pairs, scores, slplot
from pcamethods_py.pl.missing import gaps, scores_vs_gaps
from pcamethods_py.pl.quality import k_estimate, outliers, r2

__all__ = [
    "biplot",
    "gaps",
    "k_estimate",
    "loadings",
    "outliers",
    "pairs",
    "r2",
    "scores",
    "scores_vs_gaps",
    "slplot",
]
