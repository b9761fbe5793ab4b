"""Clouds of points, coloured by an annotation, that stay legible at any count."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, is_color_like, to_rgba, to_rgba_array
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.lines import Line2D

from pcamethods_py.errors import listed, nearest
from pcamethods_py.pl.canvas import BLUE, by_name, plain

if TYPE_CHECKING:
    from pcamethods_py.result.pca import PcaRes

_UNKNOWN = "0.75"
_PALETTE = to_rgba_array([colormaps["tab20"](each) for each in (*range(0, 20, 2), *range(1, 20, 2))])
_PALETTE = np.delete(_PALETTE, [7, 17], axis=0)  # grey is for the unknown
_OUTERMOST = 100
_MOST_CODES = 10  # whole numbers with no more values than this are groups, not amounts


class Coloring(NamedTuple):
    """Each point's colour, and the key to them: groups, a scale, or neither."""

    colors: np.ndarray
    title: str = ""
    groups: tuple[tuple[str, Any], ...] = ()
    scale: ScalarMappable | None = None
    dated: bool = False

    def explain(self, ax: Axes, inside: bool = False) -> None:
        """Draw the key beside `ax`, or `inside` an empty one."""
        if self.scale is not None:
            bar = ax.inset_axes((0.4, 0.1, 0.08, 0.8)) if inside else None
            ticks = AutoDateLocator() if self.dated else None
            form = None if ticks is None else ConciseDateFormatter(ticks)
            ax.figure.colorbar(self.scale, bar, ax, label=self.title, shrink=0.8, ticks=ticks, format=form)
        elif self.groups:
            marks = [Line2D([], [], marker="o", linestyle="", color=color) for _, color in self.groups]
            style: dict[str, Any] = {
                "frameon": False,
                "fontsize": 8,
                "handletextpad": 0.1,
                "columnspacing": 0.6,
            }
            style |= (
                {"loc": "upper right", "ncols": 1 + (len(marks) > 10)} if inside else {"loc": "upper left"}
            )
            legend = ax.legend(marks, ["."] * len(marks), title=self.title, bbox_to_anchor=(1, 1), **style)
            legend.set_in_layout(not inside)
            for text, (name, _) in zip(legend.get_texts(), self.groups, strict=True):
                text.set_text(name)  # some versions of matplotlib drop a label that starts with "_"


def of_samples(res: "PcaRes", color: Any) -> Coloring:
    """`color` is a sample annotation's name, a value a sample, or one colour."""
    if isinstance(color, str):
        known = res.sample_annotations
        if color in known.columns:
            color = known.iloc[:, list(known.columns).index(color)]
        elif not is_color_like(color):
            names = [str(name) for name in known.columns]
            raise ValueError(
                f"color={color!r} is no annotation of the samples; they have {listed(names, 10) or 'none'}."
                f"{nearest(color, names)} You may also pass one value a sample."
            )
    return coloring(color, res.scores.index)


def coloring(color: Any, index: pd.Index) -> Coloring:
    """`color` is a value a point, or one colour."""
    if color is None or isinstance(color, str):
        return Coloring(np.tile(to_rgba(color or BLUE), (len(index), 1)))
    values = by_name(color, index)
    if len(values) != len(index):
        raise ValueError(f"color has {len(values)} values, but there are {len(index)} points.")
    title = "" if values.name is None else plain(values.name)
    if values.dtype.kind in "fiuM":
        dated = values.dtype.kind == "M"
        numbers = (
            date2num(values.to_numpy("datetime64[us]")) if dated else values.to_numpy(float, na_value=np.nan)
        )
        finite = numbers[np.isfinite(numbers)]
        if np.any(finite % 1) or len(np.unique(finite)) > _MOST_CODES:
            scale = ScalarMappable(Normalize(finite.min(), finite.max()), "viridis")
            colors = np.where(np.isfinite(numbers)[:, None], scale.to_rgba(numbers), to_rgba(_UNKNOWN))
            return Coloring(colors, title, scale=scale, dated=dated)
    return _by_group(values, title)


def _naturally(name: str) -> list[Any]:
    """A key that sorts "4 h" before "12 h"."""
    return [
        float(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", name))
    ]


def _by_group(values: pd.Series, title: str) -> Coloring:
    """The largest groups get a colour each; the others, and samples without a group, are grey."""
    codes, names = pd.factorize(values, sort=True)
    sizes = np.bincount(codes[codes >= 0], minlength=len(names))
    order = np.arange(len(names))
    if list(names) == sorted(map(str, names)):  # text, and not categories in an order of the user's own
        order = np.array(sorted(order, key=lambda each: _naturally(names[each])), dtype=int)
    shown = order[np.sort(np.argsort(-sizes[order], kind="stable")[: len(_PALETTE)])]
    colors = np.tile(to_rgba(_UNKNOWN), (len(names) + 1, 1))
    colors[shown] = _PALETTE[: len(shown)]
    groups = [
        (plain(f"{names[each]:.0f}" if values.dtype.kind == "f" else names[each]), colors[each])
        for each in shown
    ]
    rest = [f"{len(names) - len(shown):,} others"] if len(names) > len(shown) else []
    rest += ["unknown"] if codes.min() < 0 else []
    return Coloring(colors[codes], title, (*groups, *([(", ".join(rest), _UNKNOWN)] if rest else [])))


def extremity(points: np.ndarray) -> np.ndarray:
    """Each point's distance from the cloud's centre, in standard deviations."""
    known = points[np.isfinite(points).all(axis=1)]
    if not len(known):
        return np.zeros(len(points))
    spread = known.std(axis=0)
    return np.hypot(*((points - known.mean(axis=0)) / np.where(spread > 0, spread, 1)).T)


def scatter(ax: Axes, points: np.ndarray, colors: np.ndarray, shrink: float = 1.0) -> None:
    """The more points, the smaller and fainter, but for the outermost, which stand alone."""
    count, colors = len(points), colors.copy()
    size, alpha = np.clip(330 / count**0.5, 2, 45) * shrink, np.clip(6 / count**0.27, 0.3, 0.95)
    # By degrees, since a step would draw a ring that is not in the data.
    alone = np.exp(-np.argsort(np.argsort(-extremity(points))) / _OUTERMOST)
    sizes, colors[:, 3] = size + alone * max(8 * shrink - size, 0), alpha + alone * (0.95 - alpha)
    # Shuffled, so that no group is drawn over the others.
    order = np.random.default_rng(0).permutation(count) if count > 1000 else slice(None)
    ax.scatter(
        points[order, 0], points[order, 1], sizes[order], colors[order], linewidths=0, rasterized=count > 3000
    )
    ax.locator_params(nbins=6)
