"""Figures, axes and text."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pcamethods_py.errors import whole_number

if TYPE_CHECKING:
    from pcamethods_py.result.pca import PcaRes

Plot = TypeVar("Plot", bound=Callable[..., Any])

BLUE, ORANGE, RED, GREY = "#1f6fb2", "#e08214", "#c0392b", "#8c8c8c"
DARK_RED = "#7b1d13"
LONGEST_LABEL = 24


def figure_of(fig: Any, size: tuple[float, float]) -> Any:
    """The caller's figure, or a new one of pyplot's."""
    if fig is not None:
        return fig
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def axes_of(ax: Axes | None, size: tuple[float, float] = (6.0, 4.6)) -> Axes:
    """The caller's axes, or those of a new figure."""
    ax = figure_of(None, size).add_subplot() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def as_line(label: Any) -> str:
    return " ".join((", ".join(map(str, label)) if isinstance(label, tuple) else str(label)).split())


def plain(label: Any) -> str:
    """A user's label, short enough to draw, and such that matplotlib does not read it as mathematics."""
    text = as_line(label)
    if len(text) > LONGEST_LABEL:  # long names tend to differ at their ends
        text = f"{text[: LONGEST_LABEL // 2 - 1]}…{text[-LONGEST_LABEL // 2 :]}"
    return text.replace("$", r"\$")


def of_a_fit(plot: Plot) -> Plot:
    """Say what a plot takes, when it is given the data or an imputation."""

    @wraps(plot)
    def checked(res: Any, *arguments: Any, **options: Any) -> Any:
        if not hasattr(type(res), "r2_cum"):
            raise TypeError(f"pl.{plot.__name__} plots the result of pm.pca, not a {type(res).__name__}.")
        return plot(res, *arguments, **options)

    return cast(Plot, checked)


def by_name(values: Any, index: pd.Index) -> pd.Series:
    """One value a point. A Series or dict that names the points is matched by name, and all else by position."""
    series = pd.Series(values)
    if isinstance(values, pd.Series | dict) and not series.index.equals(index):
        known = index.isin(series.index)
        if known.all() or (known.any() and not isinstance(series.index, pd.RangeIndex)):
            return series[~series.index.duplicated()].reindex(index)
    return series


def columns_of(res: "PcaRes", pcs: Any, count: int | None = None) -> list[int]:
    """The positions of the components that are numbered `pcs`."""
    numbers = [whole_number("A component's number", each) for each in np.ravel(pcs).tolist()]
    if count is not None and len(numbers) != count:
        raise ValueError(f"This plot takes {count} component numbers, not {pcs!r}.")
    if max(numbers, default=0) > res.n_pcs:
        raise ValueError(
            f"There is no PC{max(numbers)}: the result has {res.n_pcs}. Fit with a larger n_pcs."
        )
    return [number - 1 for number in numbers]


def axis_label(res: "PcaRes", column: int) -> str:
    """A component, with the variance that it explains."""
    return f"PC{column + 1} ({res.r2[column]:.1%})"


def cross(ax: Axes, vertical: bool = True) -> None:
    """Faint lines through the origin."""
    for line in (ax.axhline, ax.axvline)[: 1 + vertical]:
        line(0, color="0.85", linewidth=0.8, zorder=0)
