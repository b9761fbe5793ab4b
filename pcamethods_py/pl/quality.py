"""How good a fit is, how many components it should have, and which samples it does not suit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pcamethods_py.pl import canvas, names, points

if TYPE_CHECKING:
    from pcamethods_py.result.estimate import KEstimate
    from pcamethods_py.result.pca import PcaRes


def _count_along(ax: Axes, label: str) -> None:
    ax.set_xlabel(label)
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))


def _legend_above(ax: Axes) -> None:
    ax.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1), fontsize=9, borderaxespad=0.2)


@canvas.of_a_fit
def r2(res: PcaRes, *, q2: Any = None, ax: Axes | None = None) -> Axes:
    """Bars of the cumulative R², beside Q² if the result has it or `q2` gives it.

    Examples
    --------
    >>> import pcamethods_py as pm
    >>> ax = pm.pl.r2(pm.pca(pm.datasets.metabolite_data(), n_pcs=5, cv="q2"))
    """
    q2, numbers = res.q2 if q2 is None else q2, np.arange(1, res.n_pcs + 1)
    if q2 is not None and np.shape(q2) != numbers.shape:
        raise ValueError(f"q2 has shape {np.shape(q2)}, but the result has {res.n_pcs} components.")
    ax = canvas.axes_of(ax, (6.0, 4.0))
    if q2 is None:
        ax.bar(numbers, res.r2_cum, 0.7, color=canvas.BLUE, label="cumulative R²")
    else:
        ax.bar(numbers - 0.2, res.r2_cum, 0.4, color=canvas.BLUE, label="cumulative R²")
        ax.bar(numbers + 0.2, q2, 0.4, color=canvas.ORANGE, label="Q² (cross-validated)")
    ax.axhline(0, color="0.2", linewidth=0.8)
    ax.set(ylabel="share of the variance", xlim=(0.3, res.n_pcs + 0.7), ylim=(max(ax.get_ylim()[0], -1), 1))
    _count_along(ax, "components")
    _legend_above(ax)
    return ax


def k_estimate(estimate: KEstimate | PcaRes, *, ax: Axes | None = None) -> Axes:
    """The error on hidden cells by number of components, from `pcamethods_py.k_estimate` or ``n_pcs="auto"``.

    Bars are standard errors. Beyond the dashed line, a variable's mean is the better estimate.
    """
    given: Any = estimate
    if hasattr(given, "best_n_pcs"):
        curve, spread, best = given.summary()[given.measure], given.standard_error, given.best_n_pcs
    elif getattr(given, "cv_curve", None) is not None:
        curve, spread, best = given.cv_curve, None, given.n_pcs
    else:
        raise ValueError(
            "This result has no curve. Fit it with n_pcs='auto', or plot the result of k_estimate."
        )
    ax, is_q2 = canvas.axes_of(ax, (6.0, 4.0)), curve.name == "q2"
    ax.errorbar(curve.index, curve.to_numpy(), spread, marker="o", markersize=4, capsize=2, color=canvas.BLUE)
    ring: dict[str, Any] = {"markersize": 12, "fillstyle": "none", "color": canvas.RED}
    ax.plot(best, curve[best], "o", label=f"chosen: {best}", **ring)
    ax.axhline(
        0 if is_q2 else 1, color=canvas.GREY, linestyle="--", linewidth=1, label="no better than the mean"
    )
    ax.set_ylabel("Q² on hidden cells" if is_q2 else "NRMSEP")
    _count_along(ax, "neighbours" if curve.index.name == "k" else "components")
    _legend_above(ax)
    return ax


@canvas.of_a_fit
def outliers(
    res: PcaRes,
    new: Any = None,
    *,
    color: Any = None,
    labels: Any = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """DModX against Hotelling's T², each with its limit at `level`, for the training samples or for `new` ones.

    Samples to the right are extreme within the model, and samples above do not follow it. `color` and `labels` are
    as in `scores`; with `new`, `color` is one value a sample.
    """
    within, off = res.hotelling_t2(new, level=level), res.dmodx(new, level=level)
    coloring = points.of_samples(res, color) if new is None else points.coloring(color, within.index)
    plane, limits = np.column_stack([within, off]), np.array([within.attrs["limit"], off.attrs["limit"]])
    ax = canvas.axes_of(ax)
    points.scatter(ax, plane, coloring.colors)
    style: dict[str, Any] = {"color": canvas.RED, "linestyle": "--", "linewidth": 0.9}
    ax.axvline(limits[0], **style)
    ax.axhline(limits[1], **style)
    note = f"{100 * level:g}% limits: T² {limits[0]:.3g}, DModX {limits[1]:.3g}"
    ax.set_title(note, loc="right", fontsize=8, color=canvas.RED)
    if absent := int(np.isnan(plane[:, 1]).sum()):
        lack = f"Not shown: {absent:,} of {len(plane):,} samples, which have too few values for a DModX"
        ax.text(0.02, 0.02, lack, fontsize=8, color="0.35", transform=ax.transAxes, in_layout=False)
    # With few samples the limit of T² lies far out, and showing it would squeeze them all into a corner.
    reach = np.fmax.reduce(plane, initial=0.1)
    right, top = 1.07 * np.where(limits < 4 * reach, np.fmax(reach, limits), reach)
    ax.set(xlabel="Hotelling's T²", ylabel="DModX, normalised", xlim=(0, right), ylim=(0, top))
    coloring.explain(ax)
    names.label_points(
        ax, plane, within.index, labels, (plane ** [1, 2] / np.power(limits, [1, 2])).max(axis=1)
    )
    return ax
