"""The names of points, each where it covers no other."""

import re
from os.path import commonprefix
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from pcamethods_py.pl.canvas import DARK_RED, as_line, by_name, plain

_MOST_NAMED, _NAMED_OF_MANY, _MOST_ASKED_FOR = 30, 6, 2000
_MOST_SPARED = 300  # in a larger crowd a name covers some points wherever it goes
_SHORT = 12  # letters
_SIZE = 7.5


def brief(names: Any, shown: np.ndarray) -> list[str]:
    """The names at `shown`. Long ones lose the words that all start or end with, as those of a study's runs do."""
    others = range(0, len(names), 1 + len(names) // _MOST_SPARED)
    texts = [as_line(names[each]) for each in (*shown, *others)]
    if len(set(texts)) > 1 and max(map(len, texts)) > _SHORT:
        for step in (1, -1):
            turned = [text[::step] for text in texts]
            # Up to the end of a word, and never all of a name.
            common = commonprefix([text[:-1] for text in turned])  # noqa: RUF071 (these are no paths)
            if shared := re.match(r".{3,}[\s_/\\-]", common):
                texts = [f"…{text[shared.end() :]}"[::step] for text in turned]
    return list(map(plain, texts[: len(shown)]))


class _Arranger(Artist):
    """Arranges the names at each drawing: only then has the layout fixed the size of the axes."""

    zorder = 0  # before the names are drawn

    def __init__(self, names: list[Annotation], spared: np.ndarray, outward: bool) -> None:
        super().__init__()
        self.names, self.spared, self.outward = names, spared, outward
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        size = ax.bbox.size * 72 / ax.figure.dpi  # in points, as are the offsets
        places = np.reshape([name.xy for name in self.names], (-1, 2))
        places, spared = (
            (ax.transData - ax.transAxes).transform(each) * size for each in (places, self.spared)
        )
        taken = np.empty((0, 2, 2))
        for name, place in zip(self.names, places, strict=True):
            first = np.where(
                np.greater_equal(name.xy, 0) if self.outward else (place[0] > size[0] / 2, True), 1, -1
            )
            ways = first * [(1, 1), (1, -1), (-1, 1), (-1, -1)]
            extent = 0.6 * _SIZE * len(name.get_text()) + 4, 1.25 * _SIZE
            low, high = np.sort([place + ways, place + ways * extent], axis=0)[:, :, None]
            covers = ((taken[:, 0] < high) & (taken[:, 1] > low)).all(axis=2).any(axis=1)
            free = ~covers & (low[:, 0, 0] > 0) & (high[:, 0, 0] < size[0])
            hidden = ((spared > low) & (spared < high)).all(axis=2).sum(axis=1)
            best = np.argmin(np.where(free, hidden, np.inf))
            name.set_visible(bool(free[best]))
            if free[best]:
                side, rise = ways[best]
                name.xyann = (3 * side, rise)
                name.set(ha="left" if side > 0 else "right", va="bottom" if rise > 0 else "top")
                taken = np.concatenate([taken, [[low[best, 0], high[best, 0]]]])


def name_points(
    ax: Axes, points: np.ndarray, texts: list[str], crowd: np.ndarray, tips: bool = False
) -> None:
    """Write `texts` beside `points`, each where it covers no earlier one, or else not at all.

    They spare the points of `crowd` if they can. The `tips` of arrows are named outward, over a light ground.
    """
    style: dict[str, Any] = {
        "textcoords": "offset points",
        "fontsize": _SIZE,
        "color": DARK_RED if tips else "0.2",
        "bbox": {"facecolor": "white", "alpha": 0.65, "linewidth": 0, "pad": 0.5} if tips else None,
        "parse_math": True,  # so that the escapes of `plain` are read, whatever the style says
        "in_layout": False,
    }
    names = [
        ax.annotate(text, tuple(point), (3, 1), **style) for text, point in zip(texts, points, strict=True)
    ]
    ax.add_artist(_Arranger(names, crowd if len(crowd) <= _MOST_SPARED else crowd[:0], tips))


def label_points(ax: Axes, points: np.ndarray, index: Any, labels: Any, extremity: np.ndarray) -> None:
    """Name the points as `labels` asks: by default all of a few, and the most extreme of many."""
    if labels is False:
        return
    given = None if labels is None or labels is True else by_name(labels, index).to_numpy(object, na_value="")
    if given is not None and len(given) != len(points):
        raise ValueError(f"labels must be True, False, or one name for each of the {len(points)} points.")
    known = np.flatnonzero(np.isfinite(points).all(axis=1))
    most = (
        _MOST_ASKED_FOR
        if labels is not None
        else _MOST_NAMED
        if len(known) <= _MOST_NAMED
        else _NAMED_OF_MANY
    )
    order = known[np.argsort(-extremity[known], kind="stable")][:most]
    texts = brief(index, order) if given is None else list(map(plain, given[order]))
    name_points(ax, points[order], texts, points[known])
