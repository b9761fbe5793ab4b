"""Where the gaps are, and whether they have shaped the scores."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pcamethods_py.blocks import Block, Blocks, Output, PerRow, Step, storage
from pcamethods_py.pl import canvas, names, points

if TYPE_CHECKING:
    from pcamethods_py.result.pca import PcaRes

_MOST_BINS = 300  # a side; about the pixels of a panel, so that no lone gap is lost in drawing
_MOST_TICKS = 30
_SHADES = LinearSegmentedColormap.from_list("gaps", ["#e9eef3", "#12304f"])


def _gaps_of(block: Block) -> np.ndarray:
    values = storage.to_host(block.values)
    return values if values.dtype == bool else np.isnan(values)


def _count(block: Block) -> Output:
    gaps = _gaps_of(block)
    return Output((gaps.sum(axis=0),), (gaps.sum(axis=1),))


def _count_in_bins(block: Block, row_bin: Any, column_bin: Any, shape: tuple[int, int]) -> Output:
    rows, columns = np.nonzero(_gaps_of(block))
    cells = storage.to_host(row_bin)[rows] * shape[1] + storage.to_host(column_bin)[columns]
    return Output((np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape),))


def _cells_and_names(data: Any) -> tuple[Any, tuple[Any, Any]]:
    """A matrix with NaN or True in the gaps, and its labels."""
    if hasattr(data, "scores") and hasattr(data, "_data"):
        return data._data.observed(), data._data.table.names
    if hasattr(data, "was_na"):
        return data.was_na, data._table.names
    if isinstance(data, pd.DataFrame):
        if set(data.dtypes) != {np.dtype(bool)}:
            data = data.infer_objects().select_dtypes("number").isna()
        return data.to_numpy(), (data.index, data.columns)
    if hasattr(data, "obs_names"):
        if data.X is None:
            raise ValueError("The AnnData has no X. Pass one of its layers: adata.to_df(layer).")
        return data.X, (data.obs_names, data.var_names)
    if len(np.shape(data)) != 2:
        raise ValueError(
            f"The data must be samples x variables, but has shape {np.shape(data)}. Pass its PcaRes."
        )
    if hasattr(data, "dims"):
        return data.data, (data.get_index(data.dims[0]), data.get_index(data.dims[1]))
    data = np.array(data, dtype=float) if isinstance(data, list) else data
    return data, (range(data.shape[0]), range(data.shape[1]))


def gaps(data: Any, *, sort: bool = False, ax: Axes | None = None) -> Axes:
    """A map of the missing cells of a matrix, or of a result's data. `sort` puts the most complete first.

    Beyond 300 samples or variables, neighbours share a pixel, whose shade is their share of gaps.

    Examples
    --------
    >>> import pcamethods_py as pm
    >>> ax = pm.pl.gaps(pm.datasets.metabolite_data().T)
    """
    cells, sides = _cells_and_names(data)
    if 0 in cells.shape:
        raise ValueError("The data holds no numbers.")
    blocks = Blocks.of(cells)
    (by_variable,), (by_sample,) = blocks.margins(Step(_count))
    orders = [
        np.argsort(each, kind="stable") if sort else np.arange(len(each)) for each in (by_sample, by_variable)
    ]
    shape = (min(cells.shape[0], _MOST_BINS), min(cells.shape[1], _MOST_BINS))
    bins = [np.argsort(order) * count // len(order) for order, count in zip(orders, shape, strict=True)]
    counts = blocks.walk(Step(_count_in_bins, PerRow(bins[0]), bins[1], shape)).sums[0]
    shares = counts / np.outer(*map(np.bincount, bins))
    ax, extent = canvas.axes_of(ax, (7.0, 4.6)), (-0.5, cells.shape[1] - 0.5, cells.shape[0] - 0.5, -0.5)
    image = ax.imshow(shares, _SHADES, aspect="auto", interpolation="nearest", extent=extent)
    image.set_clim(0, shares.max() or 1)
    if shape == cells.shape:
        marks = [Patch(color=_SHADES(0.0), label="observed"), Patch(color=_SHADES(1.0), label="missing")]
        ax.legend(
            handles=marks, frameon=False, ncols=2, fontsize=8, loc="lower right", bbox_to_anchor=(1, 0.99)
        )
    else:
        ax.figure.colorbar(image, ax=ax, label="missing", format=PercentFormatter(1), shrink=0.8)
    for axis, side, labels, order in zip(
        (ax.yaxis, ax.xaxis), ("samples", "variables"), sides, orders, strict=True
    ):
        axis.set_label_text(f"{len(order):,} {side}" + ", by their gaps" * sort)
        if len(order) <= _MOST_TICKS:
            texts = names.brief(labels, order)
            upright = axis is ax.xaxis and len(order) * max(map(len, texts)) > 60
            axis.set_ticks(range(len(order)), texts, fontsize=7.5, rotation=90 * upright)
        else:
            axis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set_title(
        f"{by_sample.sum() / (len(by_sample) * len(by_variable)):.1%} missing", loc="left", fontsize=10
    )
    return ax


@canvas.of_a_fit
def scores_vs_gaps(
    res: PcaRes, pc: int = 1, *, color: Any = None, labels: Any = None, ax: Axes | None = None
) -> Axes:
    """One component's scores against each sample's share of gaps. `color` and `labels` are as in `scores`.

    A trend means that the component follows how much was measured, and a funnel that gaps shrink the scores.
    """
    (column,), coloring = canvas.columns_of(res, pc, count=1), points.of_samples(res, color)
    fitted = np.flatnonzero(~np.isnan(res.center))  # not the land of a map of the sea
    counts = Blocks.of(res._data.observed(), None, fitted).margins(Step(_count)).rows[0]
    plane = np.column_stack([counts / len(fitted), res.scores.iloc[:, column]])
    ax = canvas.axes_of(ax)
    canvas.cross(ax, vertical=False)
    points.scatter(ax, plane, coloring.colors)
    ax.set(xlabel="the sample's share of gaps", ylabel=canvas.axis_label(res, column))
    known = plane[np.isfinite(plane[:, 1])]
    if np.ptp(known, axis=0).all():
        ax.set_title(f"correlation {np.corrcoef(known.T)[0, 1]:z.2f}", loc="right", fontsize=8)
    elif not known[:, 0].any():
        ax.set_xlim(-0.05, 1)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    coloring.explain(ax)
    names.label_points(ax, plane, res.scores.index, labels, plane[:, 0])
    return ax
