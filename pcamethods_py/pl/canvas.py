"""Figures, axes and text."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from pcamethods_py.errors import whole_number

if TYPE_CHECKING:
    from pcamethods_py.result.pca import PcaRes

BLUE, ORANGE, RED, GREY = "#1f6fb2", "#e08214", "#c0392b", "#8c8c8c"
DARK_RED = "#7b1d13"
LONGEST_LABEL = 24
_MOST_NAMED = 30
_LABEL_SIZE = 7.5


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


def plain(label: Any) -> str:
    """A user's label, short enough to draw, and such that matplotlib does not read it as mathematics."""
    text = " ".join((", ".join(map(str, label)) if isinstance(label, tuple) else str(label)).split())
    if len(text) > LONGEST_LABEL:  # long names tend to differ at their ends
        text = f"{text[: LONGEST_LABEL // 2 - 1]}…{text[-LONGEST_LABEL // 2 :]}"
    return text.replace("$", r"\$")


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


def name_points(ax: Axes, points: np.ndarray, names: Any, order: np.ndarray, tips: bool = False) -> None:
    """Write the names of the points in `order`, each where it covers no earlier one, or else not at all.

    The `tips` of arrows from the origin are named on their far side only, and over a light ground.
    """
    ax.autoscale_view()
    size = np.array([ax.bbox.width, ax.bbox.height]) * 72 / ax.figure.dpi  # in points, as are the offsets
    places = (ax.transData + ax.transAxes.inverted()).transform(points[order]) * size
    taken = np.empty((0, 4))
    for index, (x, y) in zip(order, places, strict=True):
        text = plain(names[index])
        width, height = 0.57 * _LABEL_SIZE * len(text) + 4, 1.25 * _LABEL_SIZE
        outward, up = np.where(points[index] >= 0 if tips else (x > size[0] / 2, True), 1, -1)
        for side, rise in [(outward, up), (outward, -up), (-outward, up), (-outward, -up)][
            : 2 if tips else 4
        ]:
            box = np.ravel([sorted((x, x + side * width)), sorted((y, y + rise * height))])
            covers = (taken[:, ::2] < box[1::2]).all(axis=1) & (taken[:, 1::2] > box[::2]).all(axis=1)
            if not covers.any() and (tips or (box[0] > 0 and box[1] < size[0])):
                taken = np.vstack([taken, box])
                ax.annotate(
                    text,
                    tuple(points[index]),
                    (3 * side, rise),
                    textcoords="offset points",
                    ha="left" if side > 0 else "right",
                    va="bottom" if rise > 0 else "top",
                    fontsize=_LABEL_SIZE,
                    color=DARK_RED if tips else "0.2",
                    bbox={"facecolor": "white", "alpha": 0.65, "linewidth": 0, "pad": 0.5} if tips else None,
                    parse_math=True,  # so that the escapes of `plain` are read, whatever the style says
                ).set_in_layout(False)
                break


def label_points(ax: Axes, points: np.ndarray, index: Any, labels: Any, extremity: np.ndarray) -> None:
    """Name the points as `labels` asks: by default all of a few, and the most extreme of many."""
    if labels is False:
        return
    if labels is not None and labels is not True and (np.ndim(labels) != 1 or len(labels) != len(points)):
        raise ValueError(f"labels must be True, False, or one name for each of the {len(points)} points.")
    known = np.flatnonzero(np.isfinite(points).all(axis=1))
    order = known[np.argsort(-extremity[known], kind="stable")]
    most = 2000 if labels is not None else _MOST_NAMED if len(known) <= _MOST_NAMED else 6
    name_points(ax, points, index if labels is None or labels is True else list(labels), order[:most])
