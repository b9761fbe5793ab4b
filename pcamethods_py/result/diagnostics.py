"""How far samples lie within a model's plane and off it. The data is read block by block."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pcamethods_py.blocks import Block, Blocks, Output, PerColumn, PerRow, Step, threads
from pcamethods_py.errors import share
from pcamethods_py.linalg.arrays import column_squares
from pcamethods_py.methods import steps
from pcamethods_py.model import Model, spread
from pcamethods_py.result.matching import Matched

_LEAST_RESIDUAL = 1e-10  # of the data's size; anything smaller is rounding


class Squares(NamedTuple):
    """Sums over the observed cells of each sample or of each variable, on the methods' own scale."""

    residual: np.ndarray
    total: np.ndarray
    observed: np.ndarray
    labels: pd.Index


def _squares(block: Block, left: Any, right: Any) -> Output:
    xp = block.xp
    residuals = (block.values - steps.surface(block, left, right)) * block.observed
    cells = residuals**2, block.values**2, block.observed
    return Output(*(tuple(xp.sum(each, axis=axis) for each in cells) for axis in (0, 1)))


def squares(model: Model, values: Any, scores: np.ndarray, names: tuple[Any, Any]) -> tuple[Squares, Squares]:
    """By variable and by sample, for rows with these first few `scores`."""
    left, right = model.components.expand(np.nan_to_num(scores) / model.score_units[: scores.shape[1]])
    step = Step(_squares, PerRow(left.T), PerColumn(spread(right, model.used, 0.0).T))
    with threads.borrowed():
        by_variable, by_sample = model.scaling.apply(Blocks.of(values)).margins(step)
    return Squares._make((*by_variable, names[1])), Squares._make((*by_sample, names[0]))


def of_new(model: Model, new: Matched) -> Squares:
    """The `squares` of each new sample."""
    values = new.values()
    return squares(model, values, model.project(values, new.names).scores, new.names)[1]


def _ratio(above: Any, below: Any) -> Any:
    return above / np.where(below > 0, below, np.nan)


def explained(found: Squares, pooled: bool) -> pd.Series | float:
    """R²; NaN where there is nothing to explain."""
    if pooled:
        return float(1 - found.residual.sum() / found.total.sum())
    return pd.Series(1 - _ratio(found.residual, found.total), found.labels, name="r2")


def _f_quantile(level: float, above: float, below: float) -> float:
    from scipy.special import fdtri

    return float(fdtri(above, below, share("level", level)))


def _with_limit(name: str, values: np.ndarray, samples: pd.Index, limit: float) -> pd.Series:
    series = pd.Series(values, samples, name=name)
    series.attrs["limit"] = float(limit)
    return series


def _whitening(model: Model, scores: np.ndarray) -> np.ndarray:
    """The map that makes the live components of `scores` orthonormal, and drops the others.

    A component has collapsed if it carries far less than a direction of the residuals does.
    """
    norms = column_squares(scores)
    carried = norms if model.loadings is None else norms * column_squares(model.loadings)
    noise = max(1 - model.r2_cum[-1], 1e-12) * carried.sum() / min(len(scores), model.used.sum())
    inverse = np.where(carried > 1e-4 * noise, 1 / np.sqrt(norms + np.finfo(float).tiny), 0)
    _, lengths, turn = np.linalg.svd(np.linalg.qr(scores * inverse, mode="r"), full_matrices=False)
    kept = lengths > 1e-7
    return inverse[:, None] * turn[kept].T / lengths[kept]


def _training_scores(model: Model) -> np.ndarray:
    return model.scores[~np.isnan(model.scores[:, 0])]


def leverage(model: Model, samples: pd.Index) -> pd.Series:
    """The diagonal of the scores' hat matrix, and three times its mean."""
    scores = _training_scores(model)
    whitening = _whitening(model, scores)
    values = column_squares((model.scores @ whitening).T)
    return _with_limit("leverage", values, samples, 3 * whitening.shape[1] / len(scores))


def hotelling_t2(model: Model, scores: pd.DataFrame, level: float) -> pd.Series:
    """The squared Mahalanobis distance of `scores` from the training samples' mean, and its limit."""
    training = _training_scores(model)
    mean = training.mean(axis=0)
    whitening = _whitening(model, training - mean)
    n_rows, n_live = len(training), whitening.shape[1]
    limit = (
        n_live * (n_rows**2 - 1) / (n_rows * (n_rows - n_live)) * _f_quantile(level, n_live, n_rows - n_live)
    )
    values = (n_rows - 1) * column_squares(((scores.to_numpy() - mean) @ whitening).T)
    return _with_limit("hotelling_t2", values, scores.index, limit)


def dmodx(model: Model, training: Squares, rows: Squares, absolute: bool, level: float) -> pd.Series:
    """The residual standard deviation of each of `rows`, which are new or are `training`, and its limit."""
    n_pcs, n_rows = model.spec.n_pcs, np.count_nonzero(training.observed)
    centered = bool(np.any(model.spec.center))
    # The fit has used up part of the training rows' freedom, so their residuals are smaller than new rows'.
    inflation = _ratio(n_rows, n_rows - n_pcs - centered)
    free = training.observed > n_pcs
    freedom = np.sum(training.observed[free] - n_pcs)
    pooled = np.maximum(np.sqrt(_ratio(training.residual[free].sum() * inflation, freedom)), _LEAST_RESIDUAL)
    distances = np.sqrt(_ratio(rows.residual * (inflation if rows is training else 1), rows.observed - n_pcs))
    limit = pooled * np.sqrt(_f_quantile(level, _ratio(freedom, free.sum()), freedom / inflation))
    unit = model.scaling.unit if absolute else 1 / pooled
    return _with_limit("dmodx", distances * unit, rows.labels, limit * unit)
