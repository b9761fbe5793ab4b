"""`compare`: the whole protocol in one call."""

from collections.abc import Iterable
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pcamethods_py.errors import choose, warn, whole_number
from pcamethods_py.evaluation.annotations import AnnotationSource, read_annotations
from pcamethods_py.evaluation.clustering import numbered_starts
from pcamethods_py.evaluation.comparison import Comparison
from pcamethods_py.evaluation.contenders import Imputer, Methods, contenders
from pcamethods_py.evaluation.enrichment import TermTest
from pcamethods_py.evaluation.experiment import Agreement, Experiment
from pcamethods_py.evaluation.hiding import MECHANISMS, Mechanism, Plexes, plex_numbers
from pcamethods_py.evaluation.matrix import as_frame
from pcamethods_py.evaluation.plan import plan_for
from pcamethods_py.evaluation.truth import choose_truth
from pcamethods_py.progress import track

# With fewer variables than this in an average cluster, one variable that moves decides the ADBP.
LEAST_CLUSTER_SIZE = 3


def compare(
    data: Any,
    methods: Methods | None = None,
    *,
    protocol: str = "quick",
    rates: float | Iterable[float] | None = None,
    repeats: int | None = None,
    mechanism: str = "sample_rates",
    plexes: Plexes = None,
    clusters: int | Iterable[int] | None = None,
    starts: str | int = "kkz",
    annotations: AnnotationSource | None = None,
    alpha: float = 0.05,
    max_terms: int = 20,
    truth: str = "auto",
    min_range: float | None = None,
    max_samples: float | None = None,
    max_variables: float | None = None,
    n_jobs: int | None = None,
    seed: int = 0,
    layer: str | None = None,
    dim: Any = None,
) -> Comparison:
    """Hide known cells, impute them by each method, and see how far values, clusters and terms move.

    Parameters
    ----------
    data, layer, dim
        Samples in rows, as for :func:`pcamethods_py.pca`. The variables are what is clustered.
    methods
        A list, or a dict by label. Each is a method of :func:`pcamethods_py.impute`; a pair such as
        ``("knn", {"k": 5})``; ``"none"``, which clusters the data with its gaps; a scikit-learn imputer; or
        a function that takes an array with NaN in the gaps and returns it completed.
    protocol
        ``"quick"`` or ``"paper"``. It supplies each argument that is left at None; see ``PROTOCOLS``.
        On more than 30,000 cells, or fewer with many gaps, the quick one hides 10% only, twice.
    rates, repeats
        The shares of the observed cells to hide, and how often. All methods see the same cells.
    mechanism, plexes
        How cells are chosen; see :func:`hide`.
    clusters
        The values of k for k-means. ``()`` skips the clustering.
    starts
        ``"kkz"``, or a number of random starts. Each is used for the true and the imputed data alike.
    annotations, alpha, max_terms
        As for :func:`enrich`, against the clustered variables. Without annotations there is no term ADBP.
    truth
        ``"complete"`` uses the complete variables only. ``"observed"`` hides cells of the incomplete matrix,
        and clusters just its complete variables. ``"auto"`` is the first if at least half are complete.
    min_range
        Use only variables whose range exceeds this.
    max_samples, max_variables
        Use a random subset if there are more; ``math.inf`` takes all.
    n_jobs
        Worker processes, or -1 for one a core. Only the times depend on it.

    Examples
    --------
    >>> import pcamethods_py as pm
    >>> data = pm.datasets.metabolite_data_complete().T
    >>> pm.evaluation.compare(data, ["mean", "bpca"], rates=0.1).summary().index.tolist()
    ['bpca', 'mean']
    """
    frame = as_frame(data, layer, dim)
    plan = plan_for(
        protocol,
        frame.shape,
        float(np.isnan(frame.to_numpy()).mean()),
        methods=methods,
        rates=rates,
        repeats=repeats,
        clusters=clusters,
        min_range=min_range,
        max_samples=max_samples,
        max_variables=max_variables,
        n_jobs=n_jobs,
    )
    seed, mechanism = whole_number("seed", seed, 0), choose("mechanism", mechanism, MECHANISMS)
    imputers = contenders(plan.methods, seed)
    rates, repeats = plan.rates, plan.repeats
    known = choose_truth(frame, truth, plan, seed)
    values, notes = np.ascontiguousarray(known.frame), known.notes
    complete = ~np.isnan(values).any(axis=0)
    clusters = _feasible(plan.clusters, complete, notes)
    if not clusters:
        imputers = {label: imputer for label, imputer in imputers.items() if imputer is not None}
        if not imputers:
            raise ValueError("Without clusters there is nothing to measure for 'none'. Name an imputer.")
    term_test = None
    if annotations is not None and clusters:
        term_test = TermTest.of(
            read_annotations(annotations), known.frame.columns[complete], alpha, max_terms
        )
        notes.append(f"{len(set(term_test.members.indices))} of the clustered variables have terms.")
    units = plex_numbers(mechanism, plexes, known.samples)
    hiding = Mechanism.of(values, mechanism, known.sample_gaps, units)
    experiment = Experiment(values, hiding, complete, clusters, numbered_starts(starts), term_test, seed)
    experiment.hidden(rates[-1], 0)  # refuses a rate that is too high, before any work
    if term_test and not any(any(each.terms or ()) for each in experiment.reference):
        _tell(notes, "No term is enriched in any cluster of the true values, so term ADBP says little.")

    table, by_k = _run(experiment, imputers, rates, repeats, plan.n_jobs)
    for column, verb, say in (("failure", "failed", _tell), ("warning", "warned", list.append)):
        for label, texts in table.dropna(subset=column).groupby("method", sort=False)[column]:
            say(notes, f"{label} {verb} in {len(texts)} of {len(rates) * repeats} trials. {texts.iloc[0]}")
    heading = "{} samples x {} variables".format(*values.shape)
    heading += (
        f"; {', '.join(f'{100 * rate:g}%' for rate in rates)} hidden ({mechanism}), {repeats} times each."
    )
    far_from_zero = abs(np.nanmean(values)) > np.nanstd(values)
    return Comparison(table, by_k, (heading, *notes), "rmse_over_sd" if far_from_zero else "nrmse")


def _tell(notes: list[str], message: str) -> None:
    """For a part of the request that was not met: a note alone could go unread."""
    notes.append(message)
    warn(message)


def _feasible(clusters: list[int], complete: np.ndarray, notes: list[str]) -> list[int]:
    kept = [k for k in clusters if LEAST_CLUSTER_SIZE * k <= complete.sum()]
    if kept != clusters:
        _tell(
            notes,
            f"ADBP could not be measured for k = {', '.join(map(str, clusters[len(kept) :]))}: true clusters "
            f"need {LEAST_CLUSTER_SIZE} complete variables each, and there are {complete.sum()}. "
            "clusters=() compares the errors only.",
        )
    if kept and not complete.all():
        notes.append(
            f"ADBP covers {complete.sum()} complete variables; the others' true clusters are unknown."
        )
    return kept


def _run(
    experiment: Experiment, imputers: dict[str, Imputer | None], rates: list[float], repeats: int, n_jobs: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    from joblib import Parallel, delayed

    experiment.reference  # noqa: B018 (computed here once, it travels to the workers)
    trials = list(product(range(repeats), rates, imputers))  # mixed, so that the bar's estimate holds
    results = Parallel(n_jobs, return_as="generator")(
        delayed(experiment.trial)(imputers[label], rate, repeat) for repeat, rate, label in trials
    )
    rows, details = [], []
    for (outcome, agreements), (repeat, rate, label) in zip(
        track(results, "Comparing", len(trials)), trials, strict=True
    ):
        rows.append({"method": label, "rate": rate, "repeat": repeat, **asdict(outcome)})
        details += [(label, rate, repeat, *agreement) for agreement in agreements]
    by_k = pd.DataFrame(details, columns=["method", "rate", "repeat", *Agreement._fields])
    return pd.DataFrame(rows), by_k
