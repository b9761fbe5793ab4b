"""How far estimates, clusters and their enriched terms are from the truth."""

from collections.abc import Collection, Hashable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pcamethods_py.errors import DataError, choose

TermSets: TypeAlias = (
    Mapping[Hashable, Collection[Hashable]] | Collection[Collection[Hashable]] | pd.DataFrame
)


def nrmse(truth: ArrayLike, estimate: ArrayLike, *, over: str = "rms") -> float:
    """The root mean squared error of the hidden cells, over the size of their true values.

    Parameters
    ----------
    truth, estimate
        The hidden cells' values, in the same order.
    over
        ``"rms"`` divides by the truth's root mean square, as Tuikkala et al. do: filling in zeros scores 1.
        ``"sd"`` divides by its standard deviation: filling in the overall mean scores 1. Use that for log
        intensities, whose distance from zero makes every ``"rms"`` error look tiny.

    Returns
    -------
    float
        NaN if the divisor is zero.

    Examples
    --------
    >>> nrmse([3.0, -4.0], [0.0, 0.0])
    1.0
    """
    true, estimated = np.asarray(truth, dtype=float), np.asarray(estimate, dtype=float)
    if true.shape != estimated.shape or not true.size:
        raise DataError(
            f"truth has shape {true.shape} and estimate {estimated.shape}. "
            "Give each one value for every hidden cell."
        )
    for name, values in (("truth", true), ("estimate", estimated)):
        if count := np.count_nonzero(~np.isfinite(values)):
            raise DataError(f"{name} has {count} missing or infinite values. Pass the hidden cells only.")
    size = np.linalg.norm(true - true.mean() if choose("over", over, ("rms", "sd")) == "sd" else true)
    return float(np.linalg.norm(true - estimated) / size) if size else np.nan


def adbp(labels_a: ArrayLike, labels_b: ArrayLike) -> float:
    """The average distance between two partitions: 0 if they are the same, towards 1 as they part.

    Two clusters are apart by the size of their symmetric difference over the sum of their sizes. Clusters
    are paired so that the sum of these is least, and one left without a partner counts as 1.

    Parameters
    ----------
    labels_a, labels_b
        One cluster label for each item. Two Series are matched by their index, anything else by position.

    Examples
    --------
    >>> adbp([0, 0, 1, 1], ["b", "b", "a", "a"])
    0.0
    """
    if np.ndim(labels_a) != 1 or np.shape(labels_a) != np.shape(labels_b) or not np.size(labels_a):
        raise DataError(
            f"The labels have shapes {np.shape(labels_a)} and {np.shape(labels_b)}. "
            "Give two flat lists with one label for each of the same items."
        )
    if isinstance(labels_a, pd.Series) and isinstance(labels_b, pd.Series):
        labels_b = labels_b.reindex(labels_a.index)
    (first, names_a), (second, names_b) = (pd.factorize(np.asarray(each)) for each in (labels_a, labels_b))
    if count := np.count_nonzero((first < 0) | (second < 0)):
        raise DataError(f"{count} items lack a label in one of the partitions. Leave them out of both.")
    shape = len(names_a), len(names_b)
    shared = np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)
    return _paired_distance(shared, shared.sum(axis=1), shared.sum(axis=0))


def term_adbp(terms_a: TermSets, terms_b: TermSets) -> float:
    """:func:`adbp` for the sets of terms that describe two clusterings.

    Parameters
    ----------
    terms_a, terms_b
        Results of :func:`enrich`, or one collection of terms for each cluster. Two clusters without terms
        count as equal.

    Examples
    --------
    >>> term_adbp([{"ribosome", "nucleus"}, set()], [set(), {"ribosome", "cytosol"}])
    0.25
    """
    first, second = _sets(terms_a), _sets(terms_b)
    if not first or not second:
        raise DataError("One of the clusterings has no clusters. Give a set of terms, even empty, for each.")
    shared = np.array([[len(a & b) for b in second] for a in first])
    return _paired_distance(shared, np.array([len(a) for a in first]), np.array([len(b) for b in second]))


def _sets(terms: TermSets) -> list[set[Hashable]]:
    if isinstance(terms, pd.DataFrame):
        # The column is categorical, so clusters without a row are counted too.
        return [set(group) for _, group in terms.groupby("cluster", observed=False)["term"]]
    return [set(each) for each in (terms.values() if isinstance(terms, Mapping) else terms)]


def _paired_distance(shared: np.ndarray, sizes_a: np.ndarray, sizes_b: np.ndarray) -> float:
    from scipy.optimize import linear_sum_assignment

    sizes = sizes_a[:, None] + sizes_b
    distance = (sizes - 2 * shared) / np.maximum(sizes, 1)
    unpaired = abs(len(sizes_a) - len(sizes_b))
    return float((distance[linear_sum_assignment(distance)].sum() + unpaired) / max(distance.shape))
