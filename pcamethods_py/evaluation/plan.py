"""The settings of a comparison: a protocol's own, overridden by the caller's."""

import math
import numbers
from typing import Any, NamedTuple

from pcamethods_py.errors import choose, whole_number
from pcamethods_py.evaluation.hiding import checked_rate
from pcamethods_py.evaluation.matrix import PAPER_MIN_RANGE
from pcamethods_py.linalg.gaps import solve_cost

# What keeps the quick protocol within seconds: it runs fewer trials above the first, and never exceeds the second.
MANY_CELLS, MOST_CELLS = 30_000, 100_000
MANY_OPERATIONS, MOST_OPERATIONS = 6e7, 4e8  # of a round of bpca, which grow with the cube of a row's gaps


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


def plan_for(protocol: str, shape: tuple[int, int], missing: float, **given: Any) -> Protocol:
    """The checked settings for data of this shape and share `missing`. One `given` as None is the protocol's."""
    protocol = choose("protocol", protocol, PROTOCOLS)
    plan = PROTOCOLS[protocol]
    if protocol == "quick":
        plan = _quick(plan, shape, missing)
    plan = plan._replace(**{name: value for name, value in given.items() if value is not None})
    for name in ("max_samples", "max_variables"):
        if getattr(plan, name) != math.inf:
            whole_number(name, getattr(plan, name), 3)
    if not (rates := sorted({checked_rate(rate) for rate in _several(plan.rates)})):
        raise ValueError("rates is empty. Give at least one share of cells to hide, such as 0.05.")
    clusters = sorted({whole_number("A number of clusters", k, 2) for k in _several(plan.clusters)})
    return plan._replace(rates=rates, clusters=clusters, repeats=whole_number("repeats", plan.repeats))


def _quick(plan: Protocol, shape: tuple[int, int], missing: float) -> Protocol:
    """The plan, cut to what takes seconds."""
    width = min(shape[1], int(plan.max_variables))
    sides = [min(shape[0], int(plan.max_samples), MOST_CELLS // width), width]

    def operations() -> float:
        return max(sides) * float(solve_cost(round(min(sides) * (0.1 + 0.9 * missing))))

    while operations() > MOST_OPERATIONS:
        sides[sides[1] > sides[0]] = int(0.95 * max(sides))
    if sides[0] * sides[1] > MANY_CELLS or operations() > MANY_OPERATIONS:
        plan = plan._replace(rates=(0.1,), repeats=2)
    return plan._replace(max_samples=max(sides[0], 3), max_variables=max(sides[1], 3))


def _several(value: Any) -> list[Any]:
    return [value] if isinstance(value, numbers.Number | str) else list(value)
