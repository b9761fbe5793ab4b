"""How time and memory grow, what a round costs beyond its matrix products, and what a second thread gives."""

import argparse
import tracemalloc
import warnings
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import pcamethods_py as pm
from benchmarks.harness import hide, low_rank, print_row, round_times, timed

N_PCS = 10
METHODS = ("svd", "nipals", "ppca", "bpca", "vbpca", "svd_impute")
ROUNDS = 3


def problem(method: str, shape: tuple[int, int]) -> np.ndarray:
    """Of a rank that keeps every factor of every method alive, and with 20% gaps."""
    values = low_rank(*shape, rank=2 * N_PCS)
    return values if method == "svd" else hide(values, 0.2)


def fit(method: str, values: np.ndarray) -> Any:
    """A few rounds."""
    options = {} if method in ("svd", "nipals") else {"max_steps": ROUNDS + 1, "threshold": 0}
    return pm.pca(values, method, N_PCS, **options).complete_obs


def round_time(method: str, values: np.ndarray) -> float:
    """The shortest round; for the methods without rounds, the whole fit."""
    if method in ("svd", "nipals"):
        return timed(partial(fit, method, values), budget=5, most=5)[0]
    with round_times() as times:
        fit(method, values)
    return min(times[1:])


def peak(method: str, values: np.ndarray) -> float:
    """Bytes beyond the input, over the bound: three matrices and 200 MB."""
    tracemalloc.start()
    fit(method, values)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most / (3 * values.nbytes + 200e6)


def products_time(method: str, values: np.ndarray) -> float:
    """The time of a round's own products with the data or the mask."""
    size = 2 * N_PCS + 1 if method == "vbpca" else N_PCS
    data = np.nan_to_num(values)
    means, moments = (np.ones((width, data.shape[1])) for width in (size, size * (size + 1) // 2))

    def products() -> None:
        for block in np.array_split(data, max(len(data) // 512, 1)):
            scores, grams = means @ block.T, moments @ block.T
            scores @ block
            scores.T @ means if method == "ppca" else grams @ block

    return timed(products)[0]


def growth() -> None:
    """Print the table of growth."""
    print_row(
        ["method", "shape", "round, s", "at 10x the long side", "peak there, share of the bound"], header=True
    )
    for method in METHODS:
        for small, large in (((20_000, 150), (200_000, 150)), ((150, 20_000), (150, 200_000))):
            seconds, values = round_time(method, problem(method, small)), problem(method, large)
            ratio = round_time(method, values) / seconds
            print_row([method, "{} x {}".format(*small), seconds, f"{ratio:.1f}x", peak(method, values)])


def efficiency() -> None:
    """Print the table of products and threads."""
    print_row(
        ["method, 20,000 x 1,000", "round, s", "over its products", "gain from two threads"], header=True
    )
    for method in METHODS:
        values = problem(method, (20_000, 1000))
        seconds = round_time(method, values)
        over = seconds / products_time(method, values) if method in ("ppca", "bpca", "vbpca") else ""
        with threadpool_limits(2):
            print_row([method, seconds, over, seconds / round_time(method, values)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=["growth", "efficiency"])
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        {"growth": growth, "efficiency": efficiency}[parser.parse_args().which]()
