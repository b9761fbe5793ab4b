"""The result of a comparison: tidy tables, a ranking and a figure."""

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pcamethods_py.errors import choose

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ERRORS = {"nrmse": "NRMSE", "rmse_over_sd": "RMSE / standard deviation"}
DISTANCES = {"gene_adbp": "ADBP of the clusters", "term_adbp": "ADBP of their terms"}
MARKERS = "osD^vP<>Xph"


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What :func:`compare` measured. Smaller is better throughout.

    Attributes
    ----------
    table
        A row for each ``method``, ``rate`` and ``repeat``: ``nrmse``, ``rmse_over_sd``, ``gene_adbp`` and
        ``term_adbp`` (means over the clusterings, NaN where not measured), the imputation's ``seconds`` and
        ``cpu_seconds``, the ``scoring_cpu_seconds`` of all that followed it, and the text of its ``failure``
        and first ``warning``, if any.
    by_k
        Both ADBP for each ``k`` and ``start`` of each row of `table`. The KKZ start is numbered 0.
    notes
        What was compared, what could not be measured, and what failed.
    usual_error
        The error that :meth:`plot` draws: ``"rmse_over_sd"`` for data far from zero, else ``"nrmse"``.
    """

    table: pd.DataFrame
    by_k: pd.DataFrame
    notes: tuple[str, ...] = ()
    usual_error: str = "nrmse"

    def summary(self, by_rate: bool = False) -> pd.DataFrame:
        """The methods, best first by NRMSE, with each measure, its standard error, times and failures.

        An error's ``_se`` is over the repeats. An ADBP's is over the clusterings (k and starts), as in the
        paper, or over the repeats if there is only one clustering. ``seconds`` is the median of one
        imputation. A method that failed on every repeat of a rate gets no mean over the rates and no rank.

        Parameters
        ----------
        by_rate
            Rank within each rate, instead of by the mean over the rates.
        """
        if by_rate:
            return pd.concat(
                {
                    rate: _ranking(rows, self.by_k[self.by_k["rate"] == rate], self._measures)
                    for rate, rows in self.table.groupby("rate")
                },
                names=["rate"],
            )
        return _ranking(self.table, self.by_k, self._measures)

    @property
    def _measures(self) -> list[str]:
        return [*ERRORS, *(name for name in DISTANCES if self.table[name].notna().any())]

    def plot(self, error: str | None = None) -> "Figure":
        """Draw the error and each measured ADBP against the rate, with standard errors.

        Parameters
        ----------
        error
            ``"nrmse"`` or ``"rmse_over_sd"``; by default `usual_error`.
        """
        import matplotlib.pyplot as plt

        panels = [choose("error", error or self.usual_error, ERRORS), *self._measures[len(ERRORS) :]]
        summary = self.summary(by_rate=True)
        figure, axes = plt.subplots(
            1, len(panels), figsize=(3.6 * len(panels) + 1.2, 3.6), layout="constrained", squeeze=False
        )
        methods, lines = list(self.table["method"].unique()), []
        for place, method in enumerate(methods):
            rows = summary.xs(method, level="method")
            style = {"color": f"C{place}", "marker": MARKERS[place % len(MARKERS)], "markersize": 4}
            for ax, measure in zip(axes[0], panels, strict=True):
                line = ax.errorbar(100 * rows.index, rows[measure], rows[f"{measure}_se"], lw=1.2, **style)
            lines.append(line)
        for ax, measure in zip(axes[0], panels, strict=True):
            ax.set(xlabel="Hidden cells (%)", ylabel=(ERRORS | DISTANCES)[measure], xlim=(0, None))
            ax.set_ylim(0, None)
            ax.spines[["top", "right"]].set_visible(False)
        legend = figure.legend(lines, methods, loc="outside right upper", frameon=False)
        plt.setp(legend.get_texts(), parse_math=False)
        return figure

    def __repr__(self) -> str:
        return "\n".join([self.summary().round(3).to_string(), "", *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        return f"{self.summary().round(3).to_html()}<ul>{notes}</ul>"


def _ranking(table: pd.DataFrame, by_k: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    methods = table.groupby("method", sort=False)
    columns = {}
    for measure in measures:
        at_rate = table.groupby(["method", "rate"])[measure]
        # Every rate weighs the same, so that failing at the hard ones does not flatter a method.
        columns[measure] = at_rate.mean().unstack().mean(axis=1, skipna=False)
        errors = at_rate.sem().unstack()
        columns[f"{measure}_se"] = np.sqrt((errors**2).sum(axis=1, skipna=False)) / errors.shape[1]
        if measure in DISTANCES and len(by_k[["k", "start"]].drop_duplicates()) > 1:
            at_k = by_k.groupby(["method", "k", "start"])[measure].mean()
            columns[f"{measure}_se"] = at_k.groupby("method").sem()
    columns |= {"seconds": methods["seconds"].median(), "failures": methods["failure"].count()}
    ranking = pd.DataFrame(columns).reindex(columns["seconds"].index).sort_values("nrmse", kind="stable")
    ranking.insert(0, "rank", ranking["nrmse"].rank(method="min").astype("Int64"))
    return ranking
