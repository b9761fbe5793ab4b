"""The default imputer: several models of the rows, blended by how well they restore hidden cells."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from pcamethods_py.imputers import members, mixture, uncertainty
from pcamethods_py.imputers.base import Factors, Fill, batches, hide
from pcamethods_py.imputers.corrections import by_neighbours
from pcamethods_py.linalg.gaps import solve_cost
from pcamethods_py.progress import track

MOST_COLUMNS, MOST_GAPS_A_ROW = 500, 120
# Longer data is dealt at random into groups that are fitted apart, which keeps time and memory linear.
GROUP_ROWS, GROUP_CELLS = 12_000, 1_500_000
HIDDEN_SHARE, MOST_HIDDEN = 0.08, 10_000
_UNTRIED_STAGE = 2
_SAME_UNIT = (
    8.0  # columns whose spreads differ from the median by less than this factor keep their proportions
)


class _Trial(NamedTuple):
    """What one set of hidden cells showed."""

    stage: int
    errors: dict[str, np.ndarray]
    shifts: dict[str, np.ndarray]
    sd: np.ndarray
    columns: np.ndarray


class _Choice(NamedTuple):
    """What the trials decide."""

    stage: int  # of `members.path`
    weights: dict[str, float]
    widths: np.ndarray  # a factor for each column's sd
    expected_error: float | None


@dataclass(frozen=True)
class Blend:
    """The members that can fill further rows without the training rows."""

    center: np.ndarray
    units: np.ndarray
    weights: np.ndarray
    models: tuple[mixture.Mixture, ...]

    def fill(self, values: np.ndarray) -> np.ndarray:
        """`values` with each row's gaps estimated from that row alone."""
        filled = (values - self.center) / self.units
        for part in batches(len(values), 8 * values.shape[1]):
            rows = mixture.Rows(np.nan_to_num(filled[part]), np.isnan(filled[part]))
            fills = [mixture.expect(rows, model).moments(rows)[0] for model in self.models]
            filled[part] = rows.filled(self.weights @ fills)
        return filled * self.units + self.center


def suits(n_columns: int, gaps_a_row: np.ndarray) -> bool:
    """Whether a full covariance of the columns is affordable; otherwise a low-rank model has to do."""
    return n_columns <= MOST_COLUMNS and bool(np.mean(solve_cost(gaps_a_row)) <= solve_cost(MOST_GAPS_A_ROW))


def auto(values: np.ndarray, *, seed: int = 0) -> Fill:
    """Try the members on hidden cells, fit them again to all cells, and blend them with the weights that did best."""
    rng, gaps = np.random.default_rng(seed), np.isnan(values)
    center, units = _scaling(values)
    n_groups = -(-len(values) // min(GROUP_ROWS, GROUP_CELLS // values.shape[1]))
    order = rng.permutation(len(values))
    groups = [np.sort(order[start::n_groups]) for start in range(n_groups)]
    plan = members.plan(gaps[groups[0]])
    choice = _choose((values[groups[0]] - center) / units, units, plan, rng)
    plan = plan._replace(low_rank="low_rank" in choice.weights)

    filled, spread = values.copy(), np.empty(values.shape, dtype=np.float32)
    groups = [each for each in groups if gaps[each].any()] or groups[:1]
    for group in track(groups, "auto", len(groups)):
        part = (values[group] - center) / units
        rows = members.rows_of(part)
        gaussian, *_, student = islice(members.path(rows), choice.stage + 2)
        fills, shifts, sd, models = members.estimate(part, rows, gaussian, student, plan, rng)
        cells, columns = (group[rows.row_of], rows.column_of), rows.column_of
        filled[cells] = _blend(fills | shifts, choice.weights) * units[columns] + center[columns]
        spread[cells] = sd * choice.widths[columns]
    shown = {name: round(weight, 2) for name, weight in choice.weights.items() if abs(weight) >= 0.005}
    return Fill(
        filled,
        {"weights": shown, "expected_error": choice.expected_error},
        _factors(student.model.scatters[0]),
        spread[gaps] * np.broadcast_to(units, gaps.shape)[gaps],
        Blend(center, units, *_portable(choice.weights, models)),
    )


def last_column(values: np.ndarray) -> np.ndarray:
    """The last column's gaps, where all others are complete: the single t and its neighbours, which is quick."""
    center, units = _scaling(values)
    rows = members.rows_of((values - center) / units)
    *_, (model, belief) = islice(members.path(rows), _UNTRIED_STAGE + 2)
    fills = belief.fills[:, 0]
    shifts = by_neighbours(rows, rows.filled(fills) - model.means[0], model.scatters[0])
    return (fills + shifts) * units[-1] + center[-1]


def _scaling(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's centre and unit. They share one unit, but for those that are clearly measured in another."""
    center, spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    usual = np.median(spreads[varies]) if varies.any() else 1.0
    return center, np.where(varies, np.clip(usual, spreads / _SAME_UNIT, spreads * _SAME_UNIT), usual)


def _choose(values: np.ndarray, units: np.ndarray, plan: members.Plan, rng: np.random.Generator) -> _Choice:
    """Small data is tried more than once, to have enough hidden cells."""
    repeats = round(uncertainty.ENOUGH_HIDDEN / (2 * HIDDEN_SHARE * np.sum(~np.isnan(values))))
    trials = [found for _ in range(min(max(repeats, 1), 3)) if (found := _attempt(values, plan, rng))]
    if not trials:
        return _Choice(_UNTRIED_STAGE, {"student": 1.0}, np.ones(len(units)), None)
    stages, errors, shifts, sd, columns = zip(*trials, strict=True)
    terms = {
        name: np.concatenate([each[name] for each in kind]) for kind in (errors, shifts) for name in kind[0]
    }
    weights, tested = _weights(terms, len(errors[0]), np.concatenate(sd)), np.concatenate(columns)
    blended = _blend(terms, weights)
    widths = uncertainty.calibration(blended / np.concatenate(sd), tested, len(units))
    return _Choice(
        round(np.mean(stages)), weights, widths, float(np.sqrt(np.mean((blended * units[tested]) ** 2)))
    )


def _attempt(values: np.ndarray, plan: members.Plan, rng: np.random.Generator) -> _Trial | None:
    observed = ~np.isnan(values)
    hidden = hide(observed, min(HIDDEN_SHARE, MOST_HIDDEN / observed.sum()), rng)
    if not hidden.any():
        return None
    shown, truth = np.where(hidden, np.nan, values), values[hidden]
    rows = members.rows_of(shown)
    tested, stages = hidden.take(rows.cells), members.path(rows)
    gaussian = next(stages)
    number, student = members.best_stage(stages, lambda fills: float(np.linalg.norm(fills[tested] - truth)))
    fills, shifts, sd, _ = members.estimate(shown, rows, gaussian, student, plan, rng)
    errors = {name: each[tested] - truth for name, each in fills.items()}
    shifts = {name: each[tested] for name, each in shifts.items()}
    return _Trial(number, errors, shifts, sd[tested], rows.column_of[tested])


def _weights(terms: dict[str, np.ndarray], n_members: int, sd: np.ndarray) -> dict[str, float]:
    """Least squares on the hidden cells: the members' weights are at least 0 and sum to 1, the shifts' are free."""
    matrix, member = (
        np.column_stack(list(terms.values())) / np.sqrt(sd)[:, None],
        np.arange(len(terms)) < n_members,
    )
    sizes = np.abs(np.median(matrix[:, member], axis=1))
    matrix /= np.sqrt(np.maximum(sizes / (3 * sizes.mean() + 1e-100), 1))[
        :, None
    ]  # so that no wild cell decides
    gram = matrix.T @ matrix
    # Normal priors, which matter where few cells are hidden: even weights, and no shifts.
    noise = gram.diagonal()[member].min() / len(matrix) + 1e-12 * gram.trace() + 1e-100
    gram += np.diag(noise * np.where(member, 2.0, 5.0))
    live = np.ones(len(gram), dtype=bool)
    while ((solved := np.linalg.solve(gram[np.ix_(live, live)], member[live])) * member[live]).min() < 0:
        live[np.flatnonzero(live)[(solved * member[live]).argmin()]] = False
    return dict(
        zip(np.array(list(terms))[live].tolist(), (solved / (solved @ member[live])).tolist(), strict=True)
    )


def _blend(terms: dict[str, np.ndarray], weights: dict[str, float]) -> np.ndarray:
    return np.sum([weight * terms[name] for name, weight in weights.items()], axis=0)


def _portable(
    weights: dict[str, float], models: dict[str, list[mixture.Mixture]]
) -> tuple[np.ndarray, tuple[mixture.Mixture, ...]]:
    """Each model and its weight. The low-rank member needs the training rows, so its weight goes to the single t."""
    shares = weights | {"student": weights.get("student", 0.0) + weights.get("low_rank", 0.0)}
    kept = [
        (shares[name] / len(each), model)
        for name, each in models.items()
        if shares.get(name)
        for model in each
    ]
    return np.array([share for share, _ in kept]), tuple(model._replace(influence=None) for _, model in kept)


def _factors(scatter: np.ndarray) -> Factors:
    variances, axes = np.linalg.eigh(scatter)
    return Factors(axes * np.sqrt(variances - variances[0] / 2), float(variances[0]) / 2)
