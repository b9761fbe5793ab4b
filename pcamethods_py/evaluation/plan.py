"""The settings of a comparison: a protocol's own, overridden by the caller's."""

import math
import numbers
from typing import Any, NamedTuple

from pcamethods_py.errors import choose, whole_number
from pcamethods_py.evaluation.hiding import checked_rate
from pcamethods_py.evaluation.matrix import PAPER_MIN_RANGE

# What keeps the quick protocol within seconds: it runs fewer trials above the first, and never exceeds the second.
MANY_CELLS = 30_000
MOST_CELLS = 100_000


class Protocol(NamedTuple):
    """The settings that `protocol=` stands for."""

    methods: Any
    rates: Any
    repeats: int
    clusters: Any
    min_range: float | None
    max_samples: float
    max_variables: float
    n_jobs: int


PROTOCOLS = {
    "quick": Protocol(
        methods=("none", "mean", "knn", "lls", "bpca", "auto"),
        rates=(0.05, 0.1, 0.2),
        repeats=3,
        clusters=(3, 5, 8),
        min_range=None,
        max_samples=3000,
        max_variables=1000,
        n_jobs=1,
    ),
    "paper": Protocol(
        methods=("none", "zero", "mean", "knn", "lls", "ills", "svr", "bpca", "auto"),
        rates=(0.005, 0.01, 0.05, 0.1, 0.15, 0.2),
        repeats=30,
        clusters=tuple(range(2, 11)),
        min_range=PAPER_MIN_RANGE,
        max_samples=math.inf,
        max_variables=math.inf,
        n_jobs=-1,
    ),
}


def plan_for(protocol: str, shape: tuple[int, int], **given: Any) -> Protocol:
    """The checked settings for data of this shape. A setting that is `given` as None is the protocol's."""
    protocol = choose("protocol", protocol, PROTOCOLS)
    plan = PROTOCOLS[protocol]
    if protocol == "quick":
        width = min(shape[1], int(plan.max_variables))
        plan = plan._replace(max_samples=min(plan.max_samples, MOST_CELLS // width))
        if min(shape[0], plan.max_samples) * width > MANY_CELLS:
            plan = plan._replace(rates=(0.1,), repeats=2)
    plan = plan._replace(**{name: value for name, value in given.items() if value is not None})
    for name in ("max_samples", "max_variables"):
        if getattr(plan, name) != math.inf:
            whole_number(name, getattr(plan, name), 3)
    if not (rates := sorted({checked_rate(rate) for rate in _several(plan.rates)})):
        raise ValueError("rates is empty. Give at least one share of cells to hide, such as 0.05.")
    clusters = sorted({whole_number("A number of clusters", k, 2) for k in _several(plan.clusters)})
    return plan._replace(rates=rates, clusters=clusters, repeats=whole_number("repeats", plan.repeats))


def _several(value: Any) -> list[Any]:
    return [value] if isinstance(value, numbers.Number | str) else list(value)
