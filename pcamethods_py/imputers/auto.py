"""The default imputer: several models of the rows, blended by how well they restore hidden cells."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from pcamethods_py.imputers import members, mixture, uncertainty
from pcamethods_py.imputers.base import Factors, Fill, batches, hide
from pcamethods_py.imputers.neighbours import by_neighbours
from pcamethods_py.linalg.gaps import solve_cost
from pcamethods_py.progress import track

MOST_COLUMNS, MOST_GAPS_A_ROW = 500, 120
# Longer data is dealt at random into groups that are fitted apart, which keeps time and memory linear.
GROUP_ROWS, GROUP_CELLS = 12_000, 1_500_000
HIDDEN_SHARE = 0.08
_UNTRIED_STAGE = 2


class _Trial(NamedTuple):
    """What one set of hidden cells showed."""

    stage: int
    errors: dict[str, np.ndarray]
    sd: np.ndarray
    columns: np.ndarray


@dataclass(frozen=True)
class Blend:
    """The members that can fill further rows without the training rows."""

    center: np.ndarray
    unit: float
    weights: np.ndarray
    models: tuple[mixture.Mixture, ...]

    @classmethod
    def of(
        cls,
        center: np.ndarray,
        unit: float,
        weights: dict[str, float],
        models: dict[str, list[mixture.Mixture]],
    ) -> "Blend":
        """A member that needs the training rows gives its weight to the one that it refines."""
        shares: dict[str, float] = {}
        for name, weight in weights.items():
            base = name.partition("+")[0] if name != "low_rank" else "student"
            shares[base] = shares.get(base, 0.0) + weight
        each = [
            (share / len(models[name]), model) for name, share in shares.items() for model in models[name]
        ]
        return cls(
            center,
            unit,
            np.array([share for share, _ in each]),
            tuple(model._replace(influence=None) for _, model in each),
        )

    def fill(self, values: np.ndarray) -> np.ndarray:
        """`values` with each row's gaps estimated from that row alone."""
        filled = (values - self.center) / self.unit
        for part in batches(len(values), 8 * values.shape[1]):
            rows = mixture.Rows(np.nan_to_num(filled[part]), np.isnan(filled[part]))
            filled[part] = rows.filled(
                self.weights @ [mixture.expect(rows, model).moments(rows)[0] for model in self.models]
            )
        return filled * self.unit + self.center


def last_column(values: np.ndarray) -> np.ndarray:
    """The last column's gaps, where all others are complete: the single t and its neighbours, which is quick."""
    center, unit = np.nanmean(values, axis=0), float(np.sqrt(np.nanvar(values, axis=0).mean())) or 1.0
    rows = members.rows_of((values - center) / unit)
    *_, student = islice(members.path(rows), _UNTRIED_STAGE + 2)
    shifts = by_neighbours(
        rows, rows.filled(student.fills) - student.model.means[0], student.model.scatters[0]
    )
    return (student.fills + shifts) * unit + center[-1]


def suits(n_columns: int, gaps_a_row: np.ndarray) -> bool:
    """Whether a full covariance of the columns is affordable; otherwise a low-rank model has to do."""
    return n_columns <= MOST_COLUMNS and bool(np.mean(solve_cost(gaps_a_row)) <= solve_cost(MOST_GAPS_A_ROW))


def auto(values: np.ndarray, *, seed: int = 0) -> Fill:
    """Try the members on hidden cells, fit them again to all cells, and blend them with the weights that did best."""
    rng, gaps = np.random.default_rng(seed), np.isnan(values)
    center = np.nanmean(values, axis=0)
    unit = float(np.sqrt(np.nanvar(values, axis=0).mean())) or 1.0
    n_groups = -(-len(values) // min(GROUP_ROWS, GROUP_CELLS // values.shape[1]))
    # Dealt in the order of their gaps, so that each group gets its share of the few cells of a sparse column.
    order = rng.permutation(len(values))
    groups = [np.sort(order[start::n_groups]) for start in range(n_groups)]

    first = (values[groups[0]] - center) / unit
    sizes = members.mixture_sizes(np.isnan(first))
    trials = [found for _ in range(_repeats(first)) if (found := _attempt(first, sizes, rng)) is not None]
    stage, weights, widths, settings = _UNTRIED_STAGE, {"student": 1.0}, np.ones(len(center)), {}
    if trials:
        errors = {name: np.concatenate([each.errors[name] for each in trials]) for name in trials[0].errors}
        sd, columns = (np.concatenate(parts) for parts in zip(*(each[2:] for each in trials), strict=True))
        stage, weights = round(np.mean([each.stage for each in trials])), _weights(errors, sd)
        blended = _blend(errors, weights)
        widths = uncertainty.calibration(blended / sd, columns, len(center))
        settings["expected_error"] = unit * float(np.sqrt(np.mean(blended**2)))

    filled, spread = values.copy(), np.empty(values.shape, dtype=np.float32)
    for group in track([each for each in groups if gaps[each].any()] or groups[:1], "auto"):
        part = (values[group] - center) / unit
        rows = members.rows_of(part)
        gaussian, *_, student = islice(members.path(rows), stage + 2)
        fills, sd, models = members.estimate(part, rows, gaussian, student, sizes, rng)
        cells = group[rows.row_of], rows.column_of
        filled[cells] = _blend(fills, weights) * unit + center[rows.column_of]
        spread[cells] = sd * widths[rows.column_of]
    shares = {name: round(weight, 2) for name, weight in weights.items() if weight >= 0.005}
    return Fill(
        filled,
        {"weights": shares, **settings},
        _factors(student.model.scatters[0]),
        spread[gaps].astype(float) * unit,
        Blend.of(center, unit, weights, models),
    )


def _repeats(values: np.ndarray) -> int:
    """Small data is tried more than once, to have enough hidden cells."""
    return int(
        np.clip(round(uncertainty.ENOUGH_HIDDEN / (2 * HIDDEN_SHARE * np.sum(~np.isnan(values)))), 1, 4)
    )


def _attempt(values: np.ndarray, sizes: list[tuple[str, int]], rng: np.random.Generator) -> _Trial | None:
    hidden = hide(~np.isnan(values), HIDDEN_SHARE, rng)
    if not hidden.any():
        return None
    shown, truth = np.where(hidden, np.nan, values), values[hidden]
    rows = members.rows_of(shown)
    tested, stages = hidden.take(rows.cells), members.path(rows)
    gaussian = next(stages)
    number, student = members.best_stage(stages, lambda fills: float(np.linalg.norm(fills[tested] - truth)))
    fills, sd, _ = members.estimate(shown, rows, gaussian, student, sizes, rng)
    errors = {name: each[tested] - truth for name, each in fills.items()}
    return _Trial(number, errors, sd[tested], rows.column_of[tested])


W = {"p": 0.5, "r": 1.0, "h": 3.0}


def _weights(errors: dict[str, np.ndarray], sd: np.ndarray) -> dict[str, float]:
    """Weights of at least 0 that sum to 1, by least squares in which a few wild cells cannot decide."""
    matrix = np.column_stack(list(errors.values())) / sd[:, None] ** W["p"]
    sizes = np.abs(np.median(matrix, axis=1))
    matrix /= np.sqrt(np.maximum(sizes / (W["h"] * sizes.mean() + 1e-100), 1))[:, None]
    gram = matrix.T @ matrix
    # A prior of even weights, worth the noise of a few cells.
    gram += np.eye(len(gram)) * (W["r"] * gram.diagonal().min() / len(matrix) + 1e-12 * gram.trace() + 1e-100)
    live = np.ones(len(gram), dtype=bool)
    while (solved := np.linalg.solve(gram[np.ix_(live, live)], np.ones(live.sum()))).min() < 0:
        live[np.flatnonzero(live)[solved.argmin()]] = False
    return dict(zip(np.array(list(errors))[live].tolist(), (solved / solved.sum()).tolist(), strict=True))


def _blend(estimates: dict[str, np.ndarray], weights: dict[str, float]) -> np.ndarray:
    return np.sum([weight * estimates[name] for name, weight in weights.items()], axis=0)


def _factors(scatter: np.ndarray) -> Factors:
    variances, axes = np.linalg.eigh(scatter)
    return Factors(axes * np.sqrt(variances - variances[0] / 2), float(variances[0]) / 2)
