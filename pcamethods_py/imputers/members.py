"""The models that `auto` blends. Each estimates the gaps of a centred matrix of about unit size."""

from collections.abc import Callable, Container, Iterator
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from pcamethods_py.blocks import Blocks
from pcamethods_py.errors import quiet
from pcamethods_py.imputers import mixture
from pcamethods_py.imputers.corrections import corrections
from pcamethods_py.imputers.mixture import Belief, Mixture, Rows
from pcamethods_py.imputers.uncertainty import DEGREES_OF_FREEDOM
from pcamethods_py.linalg.gaps import solve_cost
from pcamethods_py.methods import vbpca
from pcamethods_py.methods.base import Request
from pcamethods_py.preprocess import learn_scaling, survey

_GAUSSIAN = 1e6  # degrees of freedom
_FLOOR = 1e-9  # of the data's variance; keeps the scatter of data without noise regular
# Two kinds of mixture, as the prior rows and the extra noise of `mixture.refit_parts`.
_KINDS = {"noisy_mixtures": (1.3, 2.0), "mixtures": (0.7, 0.3)}
_SIZES = (0.5, 1.0, 1.0, 0.4, 0.75, 0.7)  # shares of the largest; the kinds take turns
_LOW_RANK = 12
# Rows a column. With more, a full covariance is well known: it needs little shrinking, and no low-rank member.
_FEW_ROWS = 100


class Stage(NamedTuple):
    """A single distribution fitted to all rows."""

    model: Mixture
    belief: Belief

    @property
    def fills(self) -> np.ndarray:
        """The conditional means."""
        return self.belief.fills[:, 0]


class Plan(NamedTuple):
    """Which members to fit beside the single distributions."""

    mixtures: list[tuple[str, int]]  # kinds and sizes
    rounds: int
    low_rank: bool

    def sketch(self) -> "Plan":
        """With one mixture of each kind, which is enough to weigh them."""
        return self._replace(mixtures=self.mixtures[: len(_KINDS)])

    def only(self, weights: Container[str]) -> "Plan":
        """Without the members that got no weight."""
        return Plan(
            [each for each in self.mixtures if each[0] in weights], self.rounds, "low_rank" in weights
        )


class Estimates(NamedTuple):
    """What the members make of the gaps."""

    fills: dict[str, np.ndarray]
    shifts: dict[str, np.ndarray]
    variances: dict[str, np.ndarray]
    models: dict[str, list[Mixture]]  # behind the members that have any

    def sd(self, weights: Container[str]) -> np.ndarray:
        """From the mean variance of the single t and of the mixtures that have a weight."""
        kept = [each for name, each in self.variances.items() if name == "student" or name in weights]
        return np.sqrt(np.mean(kept, axis=0))


def rows_of(values: np.ndarray) -> Rows:
    """The first guess in a gap is its row's level, as far as the columns agree on one."""
    gaps = np.isnan(values)
    known, counts = np.where(gaps, 0.0, values), np.sum(~gaps, axis=1)
    totals = known.sum(axis=1)
    shared = max((totals @ totals - np.vdot(known, known)) / max(counts @ (counts - 1), 1), 0)
    levels = totals * shared / (counts * shared + max(np.vdot(known, known) / counts.sum() - shared, _FLOOR))
    return Rows(np.where(gaps, levels[:, None], values), gaps)


def _ridge(scatter: np.ndarray, rows: Rows) -> np.ndarray:
    """About the scatter's sampling error: what the other columns leave of each one's variance, over its cells."""
    n_rows, n_columns = rows.gaps.shape
    variances, ratio = scatter.diagonal() + _FLOOR, n_columns / n_rows
    values, vectors = np.linalg.eigh(scatter / np.sqrt(np.outer(variances, variances)))
    values = np.maximum(values, 0) + 0.3 * ratio * np.median(values[-max(n_rows - 1, 1) :].clip(0)) + _FLOOR
    return n_columns / (n_rows + 1 - rows.gaps.sum(axis=0)) * variances / (np.square(vectors) @ (1 / values))


def path(rows: Rows) -> Iterator[Stage]:
    """A Gaussian, and then Student t distributions whose scatter is shrunk less and less."""
    n_rows, mean = len(rows.guess), rows.guess.mean(axis=0, keepdims=True)
    scatter = (rows.guess - mean).T @ (rows.guess - mean) / n_rows
    rounds = 2 + int(5 * rows.gaps.mean())  # EM slows with the share of gaps
    ridge = 3 * _ridge(scatter, rows) + _FLOOR
    belief = mixture.expect(rows, Mixture(mean, (scatter + np.diag(ridge))[None], np.ones(1), _GAUSSIAN))
    refit = partial(mixture.refit_whole, ridge=ridge, degrees=_GAUSSIAN)
    stage = Stage(*mixture.improve(rows, belief, refit, rounds + 1))
    yield stage
    ridge = 6 * _ridge(stage.model.scatters[0], rows)
    for step in range(16):
        refit = partial(mixture.refit_whole, ridge=ridge / 3**step + _FLOOR, degrees=DEGREES_OF_FREEDOM)
        stage = Stage(*mixture.improve(rows, stage.belief, refit, rounds))
        yield stage


def best_stage(
    rows: Rows, stages: Iterator[Stage], error: Callable[[np.ndarray], float]
) -> tuple[int, Stage]:
    """The stage of least error and its number, looking a little past the last clear gain."""
    # With many rows the early stages tie with the later, which have converged further and suit the mixtures better.
    first = 0 if len(rows.gaps) < _FEW_ROWS * rows.gaps.shape[1] else 4
    best = (first, next(islice(stages, first, None)))
    least, patience = error(best[1].fills), 2
    for number, stage in enumerate(stages, first + 1):
        if (found := error(stage.fills)) < 0.998 * least:
            best, least, patience = (number, stage), found, 2
        elif (patience := patience - 1) == 0 or found > 1.02 * least:
            break
    return best


def plan(gaps: np.ndarray) -> Plan:
    """Mixtures as large as the rows support. Where gaps make rounds dear: fewer rounds, then fewer mixtures."""
    n_rows, n_columns = gaps.shape
    # In floating-point operations a row. The allowance grows as the cost of one solve in all columns does.
    cost = 3e3 + 6 * n_columns * (n_columns + 20) + np.mean(solve_cost(gaps.sum(axis=1)))
    affordable = min(9e6 + 25 * n_columns**3, 4.5e7) / cost  # rounds times components
    largest = min(max(1.8 * (n_rows / n_columns) ** 0.65, 4), 64, affordable / 4.5, n_rows / 5)
    sizes = [
        (kind, max(round(share * largest), 2)) for kind, share in zip(cycle(_KINDS), _SIZES) if largest >= 2
    ]
    totals = np.cumsum([size for _, size in sizes])
    rounds = int(np.clip(affordable / totals.max(initial=1), 2, 4 if largest < 16 else 5))
    return Plan(
        sizes[: np.searchsorted(totals * rounds, affordable, "right")], rounds, n_rows < _FEW_ROWS * n_columns
    )


def estimate(
    values: np.ndarray, rows: Rows, gaussian: Stage, student: Stage, plan: Plan, rng: np.random.Generator
) -> Estimates:
    """Fit the planned members."""
    whole, moments = student.model, {"student": [student.belief.moments(rows)]}
    models = {
        "gaussian": [gaussian.model._replace(influence=None)],
        "student": [whole._replace(influence=None)],
    }
    for kind, size in plan.mixtures:
        refit = partial(mixture.refit_parts, whole=whole, prior=_KINDS[kind][0], noise=_KINDS[kind][1])
        start = mixture.split(rows, whole, student.belief, size, rng)
        model, belief = mixture.improve(rows, start, refit, plan.rounds)
        models.setdefault(kind, []).append(model._replace(influence=None))
        moments.setdefault(kind, []).append(belief.moments(rows))
    fills, variances = {"gaussian": gaussian.fills}, {}
    for name, each in moments.items():
        fills[name], variances[name] = np.mean(each, axis=0)
    if plan.low_rank:
        fills["low_rank"] = _low_rank(values.T).T.take(rows.cells)
    return Estimates(
        fills, corrections(rows, whole, student.fills, np.sqrt(variances["student"])), variances, models
    )


def _low_rank(values: np.ndarray) -> np.ndarray:
    """Every cell as `vbpca` has it."""
    found = survey(Blocks.of(values))
    scaling = learn_scaling(found, True, "none", None, found.count > 0)
    if not scaling.unit:
        return np.broadcast_to(found.mean, values.shape)
    request = Request(max(min(_LOW_RANK, min(values.shape) - 1), 1), int(found.count.sum()), True, 0)
    with quiet():
        fit = vbpca.fit(scaling.apply(Blocks.of(values)), request, max_steps=10)
    left, right = fit.projection.fill
    return (left @ right.T + fit.shift) * scaling.unit + scaling.center
