"""The models that `auto` blends. Each estimates the gaps of a centred matrix of about unit size."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pcamethods_py.blocks import Blocks
from pcamethods_py.errors import quiet
from pcamethods_py.imputers import mixture
from pcamethods_py.imputers.mixture import Belief, Mixture, Rows
from pcamethods_py.imputers.neighbours import by_neighbours
from pcamethods_py.imputers.uncertainty import DEGREES_OF_FREEDOM
from pcamethods_py.linalg.gaps import solve_cost
from pcamethods_py.methods import vbpca
from pcamethods_py.methods.base import Request
from pcamethods_py.preprocess import learn_scaling, survey

_GAUSSIAN = 1e6  # degrees of freedom
_FLOOR = 1e-9  # of the data's variance; keeps the scatter of data without noise regular
_ROUNDS = 4
# Two kinds of mixture, as the prior rows and the extra noise of `mixture.refit_parts`.
_KINDS = {"mixtures": (1.0, 0.3), "noisy_mixtures": (1.5, 2.0)}
_SIZES = (
    ("noisy_mixtures", 0.5),
    ("mixtures", 1),
    ("mixtures", 0.25),
    ("noisy_mixtures", 1),
    ("mixtures", 0.5),
    ("noisy_mixtures", 0.25),
)
_LOW_RANK = 12
_FEW_ROWS = 20  # a column; with more, a full covariance is known well enough to need no low-rank member


class Stage(NamedTuple):
    """A single distribution fitted to all rows."""

    model: Mixture
    belief: Belief

    @property
    def fills(self) -> np.ndarray:
        """The conditional means."""
        return self.belief.fills[:, 0]


class Estimates(NamedTuple):
    """What the members make of the gaps."""

    fills: dict[str, np.ndarray]
    sd: np.ndarray
    models: dict[str, list[Mixture]]  # behind the members that have any


def rows_of(values: np.ndarray) -> Rows:
    """The first guess in a gap is its row's level, as far as the columns agree on one."""
    gaps = np.isnan(values)
    known, counts = np.where(gaps, 0.0, values), np.sum(~gaps, axis=1)
    totals = known.sum(axis=1)
    shared = max((totals @ totals - np.vdot(known, known)) / max(counts @ (counts - 1), 1), 0)
    levels = totals * shared / (counts * shared + max(np.vdot(known, known) / counts.sum() - shared, _FLOOR))
    return Rows(np.where(gaps, levels[:, None], values), gaps)


def _ridge(scatter: np.ndarray, n_rows: int) -> np.ndarray:
    """What the other columns leave of each one's variance, times the columns a row: the sampling error's size."""
    variances, ratio = scatter.diagonal() + _FLOOR, len(scatter) / n_rows
    values, vectors = np.linalg.eigh(scatter / np.sqrt(np.outer(variances, variances)))
    values = np.maximum(values, 0) + 0.3 * ratio * np.median(values[-max(n_rows - 1, 1) :].clip(0)) + _FLOOR
    return ratio * variances / (np.square(vectors) @ (1 / values))


def path(rows: Rows) -> Iterator[Stage]:
    """A Gaussian, and then Student t distributions whose scatter is shrunk less and less."""
    n_rows, mean = len(rows.guess), rows.guess.mean(axis=0, keepdims=True)
    scatter = (rows.guess - mean).T @ (rows.guess - mean) / n_rows
    ridge = 3 * _ridge(scatter, n_rows) + _FLOOR
    belief = mixture.expect(rows, Mixture(mean, (scatter + np.diag(ridge))[None], np.ones(1), _GAUSSIAN))
    stage = Stage(
        *mixture.improve(rows, belief, partial(mixture.refit_whole, ridge=ridge, degrees=_GAUSSIAN), 3)
    )
    yield stage
    ridge = 6 * _ridge(stage.model.scatters[0], n_rows)
    for step in range(16):
        refit = partial(mixture.refit_whole, ridge=ridge / 3**step + _FLOOR, degrees=DEGREES_OF_FREEDOM)
        stage = Stage(*mixture.improve(rows, stage.belief, refit, 2))
        yield stage


def best_stage(stages: Iterator[Stage], error: Callable[[np.ndarray], float]) -> tuple[int, Stage]:
    """The stage of least error and its number, looking one stage past the last clear gain."""
    best = (0, next(stages))
    least, patience = error(best[1].fills), 2
    for number, stage in enumerate(stages, 1):
        if (found := error(stage.fills)) < 0.998 * least:
            best, least, patience = (number, stage), found, 2
        elif (patience := patience - 1) == 0 or found > 1.02 * least:
            break
    return best


def mixture_sizes(gaps: np.ndarray) -> list[tuple[str, int]]:
    """The kind and the size of each mixture: as large as the rows support, and as many as the time allows."""
    n_rows, n_columns = gaps.shape
    cost = 3e3 + 6 * n_columns * (n_columns + 20) + np.mean(solve_cost(gaps.sum(axis=1)))
    affordable = min(1.2e6 + 9 * n_columns**3, 1.2e7) / cost
    largest = min(max(1.5 * (n_rows / n_columns) ** 0.65, 4), 64, affordable / 1.5, n_rows / 5)
    sizes = [(kind, max(round(share * largest), 2)) for kind, share in _SIZES]
    return (
        sizes[: np.searchsorted(np.cumsum([size for _, size in sizes]), affordable, "right")]
        if largest >= 2
        else []
    )


def estimate(
    values: np.ndarray,
    rows: Rows,
    gaussian: Stage,
    student: Stage,
    sizes: list[tuple[str, int]],
    rng: np.random.Generator,
) -> Estimates:
    """Each member's fills, and the standard deviation that the mixtures give each gap."""
    kinds: dict[str, list[np.ndarray]] = {}
    whole, variances = student.model, [student.belief.moments(rows)[1]]
    models = {"gaussian": [gaussian.model], "student": [whole]}
    for kind, size in sizes:
        refit = partial(mixture.refit_parts, whole=whole, prior=_KINDS[kind][0], noise=_KINDS[kind][1])
        start = mixture.split(rows, whole, student.belief, size, rng)
        model, belief = mixture.improve(rows, start, refit, _ROUNDS)
        fills, variance = belief.moments(rows)
        models.setdefault(kind, []).append(model._replace(influence=None))
        kinds.setdefault(kind, []).append(fills)
        variances.append(variance)
    members = {"gaussian": gaussian.fills, "student": student.fills}
    members |= {kind: np.mean(each, axis=0) for kind, each in kinds.items()}
    for name in ("student", *list(kinds)[:1]):
        centred = rows.filled(members[name]) - whole.means[0]
        members[f"{name}+neighbours"] = members[name] + by_neighbours(rows, centred, whole.scatters[0])
    if len(values) < _FEW_ROWS * values.shape[1]:
        members["low_rank"] = _low_rank(values.T).T.take(rows.cells)
    return Estimates(members, np.sqrt(np.mean(variances, axis=0)), models)


def _low_rank(values: np.ndarray) -> np.ndarray:
    """Every cell as `vbpca` has it."""
    found = survey(Blocks.of(values))
    scaling = learn_scaling(found, True, "none", None, found.count > 0)
    if not scaling.unit:
        return np.broadcast_to(found.mean, values.shape)
    request = Request(max(min(_LOW_RANK, min(values.shape) - 1), 1), int(found.count.sum()), True, 0)
    with quiet():
        fit = vbpca.fit(scaling.apply(Blocks.of(values)), request, max_steps=20)
    left, right = fit.projection.fill
    return (left @ right.T + fit.shift) * scaling.unit + scaling.center
