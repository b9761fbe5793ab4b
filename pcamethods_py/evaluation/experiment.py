"""One trial: hide cells, impute them, and compare values, clusters and terms with the truth's."""

import time
import warnings
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from pcamethods_py.evaluation.agreement import adbp, nrmse, term_adbp
from pcamethods_py.evaluation.clustering import Profiles
from pcamethods_py.evaluation.contenders import Imputer, completed_by
from pcamethods_py.evaluation.enrichment import TermTest
from pcamethods_py.evaluation.hiding import Mechanism


class Clustering(NamedTuple):
    k: int
    start: int
    labels: np.ndarray
    terms: list[set[Hashable]] | None


class Agreement(NamedTuple):
    k: int
    start: int
    gene_adbp: float
    term_adbp: float


@dataclass
class Outcome:
    """A row of the result's table."""

    nrmse: float = np.nan
    rmse_over_sd: float = np.nan
    gene_adbp: float = np.nan
    term_adbp: float = np.nan
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    scoring_cpu_seconds: float = 0.0
    failure: str | None = None
    warning: str | None = None


@dataclass(frozen=True)
class Experiment:
    """All that the trials share."""

    truth: np.ndarray
    mechanism: Mechanism
    clustered: np.ndarray  # which variables; all of them are complete in `truth`
    clusters: Sequence[int]
    starts: Sequence[int | None]
    term_test: TermTest | None
    seed: int

    def hidden(self, rate: float, repeat: int) -> np.ndarray:
        """The same cells for every method, whichever other rates and methods are run, and where."""
        return self.mechanism.draw(rate, np.random.default_rng([self.seed, round(rate * 1e9), repeat]))

    def _clusterings(self, values: np.ndarray) -> Iterator[Clustering]:
        profiles = Profiles.of(values[:, self.clustered])
        for start in self.starts:
            centres = profiles.first_centres(max(self.clusters), start, self.seed)
            for k in self.clusters:
                labels = profiles.lloyd(centres[:k])[0]
                terms = self.term_test.term_sets(labels, k) if self.term_test else None
                yield Clustering(k, start or 0, labels, terms)

    @cached_property
    def reference(self) -> list[Clustering]:
        """The clusterings of the true values."""
        with one_thread():
            return list(self._clusterings(self.truth)) if self.clusters else []

    def _agreements(self, values: np.ndarray) -> Iterator[Agreement]:
        for true, found in zip(self.reference, self._clusterings(values), strict=False):
            of_terms = term_adbp(true.terms, found.terms) if true.terms and found.terms else np.nan
            yield Agreement(true.k, true.start, adbp(true.labels, found.labels), of_terms)

    def trial(self, imputer: Imputer | None, rate: float, repeat: int) -> tuple[Outcome, list[Agreement]]:
        """Judge `imputer`, or no imputation for None, on one mask."""
        hidden, outcome = self.hidden(rate, repeat), Outcome()
        gappy = np.where(hidden, np.nan, self.truth)
        with one_thread():
            values = gappy if imputer is None else _timed(imputer, gappy, outcome)
            if values is None:
                return outcome, []
            began = time.process_time()
            if imputer is not None:
                outcome.nrmse = nrmse(self.truth[hidden], values[hidden])
                outcome.rmse_over_sd = nrmse(self.truth[hidden], values[hidden], over="sd")
            if agreements := list(self._agreements(values)):
                outcome.gene_adbp, outcome.term_adbp = np.mean(agreements, axis=0)[2:]
            outcome.scoring_cpu_seconds = time.process_time() - began
        return outcome, agreements


def one_thread() -> threadpool_limits:
    """Threads add up in an order that depends on their number, which workers would change."""
    import sklearn.cluster  # noqa: F401 (only a library that is loaded can be limited)

    return threadpool_limits(1)


def _timed(imputer: Imputer, gappy: np.ndarray, outcome: Outcome) -> np.ndarray | None:
    """The completed data, or None after a failure. What happened goes into `outcome`."""
    completed, wall, cpu = None, time.perf_counter(), time.process_time()
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            completed = completed_by(imputer, gappy)
        except Exception as error:  # whatever a method raises, the others go on
            outcome.failure = f"{type(error).__name__}: {error}"
    outcome.seconds, outcome.cpu_seconds = time.perf_counter() - wall, time.process_time() - cpu
    outcome.warning = str(caught[0].message) if caught else None
    return completed
