"""Every feature on tiny, tall, wide and square data, and a fit through every interface: to find slow corners."""

import argparse
import io
import itertools
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray
from threadpoolctl import threadpool_limits

import pcamethods_py as pm
from benchmarks.harness import hide, low_rank, print_row
from pcamethods_py import cli
from pcamethods_py.imputers import IMPUTERS

SHAPES = {"tiny": (14, 9), "tall": (7000, 35), "wide": (24, 10_000), "square": (480, 510)}
SHARES = (0.01, 0.2, 0.6)
Calls = dict[str, Callable[[], Any]]


def drawn(plot: Callable[..., Any], result: pm.PcaRes) -> None:
    """A plot, rendered."""
    plot(result)
    plt.gcf().canvas.draw()
    plt.close("all")


def by_components(values: np.ndarray, k: int, folder: Path) -> Calls:
    """What depends on the number of components."""
    fit = pm.pca(values, n_pcs=k)
    calls: Calls = {
        f"pca {name}": lambda name=name: (
            pm.pca(np.nan_to_num(values) if name == "svd" else values, name, k).complete_obs
        )
        for name in pm.list_methods()
    }
    return calls | {
        "predict": lambda: fit.predict(values).complete_obs,
        "q2": partial(pm.q2, fit),
        "k_estimate": partial(pm.k_estimate, values, eval_pcs=range(1, k + 1), n_runs=1),
        "diagnostics": lambda: (fit.leverage(), fit.dmodx(), fit.hotelling_t2(), fit.r2vx()),
        "save and load": lambda: (fit.save(folder / "fit.h5"), pm.load(folder / "fit.h5")),
    }


def by_data(values: np.ndarray) -> Calls:
    """What does not."""
    fit = pm.pca(values, n_pcs=3)
    calls: Calls = {
        f"impute {name}": lambda name=name: pm.impute(values, name).complete_obs for name in IMPUTERS
    }
    plots = ("r2", "slplot", "pairs", "biplot", "outliers", "gaps", "scores_vs_gaps")
    calls |= {f"plot {name}": partial(drawn, getattr(pm.pl, name), fit) for name in plots}
    return calls | {"compare": partial(pm.evaluation.compare, values)}


def by_interface(values: np.ndarray, folder: Path) -> Calls:
    """The default fit of five components, from each side."""
    frame = pd.DataFrame(values).add_prefix("v").rename(index="s{}".format)
    frame.to_csv(folder / "data.csv")
    holders = {
        "array": values,
        "DataFrame": frame,
        "AnnData": anndata.AnnData(frame),
        "xarray": xarray.DataArray(frame),
    }

    def command() -> None:
        with mock.patch("sys.stdout", io.StringIO()), mock.patch("sys.stderr", io.StringIO()) as errors:
            if cli.main(["pca", str(folder / "data.csv"), "-o", str(folder / "out"), "--n-pcs", "5"]):
                raise RuntimeError(errors.getvalue())

    calls: Calls = {
        f"pca of {name}": lambda data=data: pm.pca(data, n_pcs=5).complete_obs
        for name, data in holders.items()
    }
    return calls | {
        "pp.pca": partial(pm.pp.pca, holders["AnnData"], 5),
        "estimators.PCA": partial(pm.estimators.PCA(5).fit_transform, values),
        "read CSV": partial(pm.read, folder / "data.csv", quiet=True),
        "bare pandas.read_csv": partial(pd.read_csv, folder / "data.csv", index_col=0),
        "pcamethods pca": command,
    }


def main(skip: list[str], only: list[str]) -> None:
    """Print, for each shape, the least and the most milliseconds over the shares missing and the components."""
    times: dict[str, dict[str, list[float]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for round_, (label, shape) in enumerate([("warm-up", SHAPES["tiny"]), *SHAPES.items()]):
            for share in SHARES if round_ else SHARES[1:2]:
                values = hide(low_rank(*shape, rank=min(7, min(shape) // 3), noise=0.7, seed=11), share)
                groups = [by_components(values, k, Path(scratch)) for k in (2, min(min(shape) // 2, 15))]
                groups += [by_data(values), by_interface(values, Path(scratch))]
                for name, call in itertools.chain.from_iterable(group.items() for group in groups):
                    if any(word in name for word in skip) or not any(word in name for word in only):
                        continue
                    start = time.process_time()
                    call()
                    times.setdefault(name, {}).setdefault(label, []).append(
                        1e3 * (time.process_time() - start)
                    )
    print_row(["ms", *(f"{shape[0]} x {shape[1]}" for shape in SHAPES.values())], header=True)
    for name, found in times.items():
        print_row([name, *(f"{min(found[label]):.0f} to {max(found[label]):.0f}" for label in SHAPES)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip", nargs="*", default=[], help="features whose names hold any of these words")
    parser.add_argument("--only", nargs="*", default=[""])
    plt.switch_backend("agg")
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        main(**vars(parser.parse_args()))
