"""What the benchmarks share: inputs, timing and tables."""

import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd


def low_rank(n_rows: int, n_vars: int, rank: int, noise: float = 0.5, seed: int = 0) -> np.ndarray:
    """A falling spectrum of `rank` components, plus noise and column means."""
    rng = np.random.default_rng(seed)
    scores = rng.standard_normal((n_rows, rank)) * np.linspace(1.5, 0.5, rank)
    values = scores @ rng.standard_normal((rank, n_vars))
    values += noise * rng.standard_normal(values.shape, dtype=np.float32)
    return values + rng.standard_normal(n_vars)


def hide(truth: np.ndarray, share: float | np.ndarray, seed: int = 1) -> np.ndarray:
    """A copy with `share` of the cells hidden at random, but never a whole row or column."""
    rng = np.random.default_rng(seed)
    hidden = rng.random(truth.shape, dtype=np.float32) < share
    hidden[np.isnan(np.where(hidden, np.nan, truth)).all(axis=1)] = False
    hidden[:, np.isnan(np.where(hidden, np.nan, truth)).all(axis=0)] = False
    return np.where(hidden, np.nan, truth)


def real_table(name: str) -> pd.DataFrame:
    """A public table, samples in rows, from the folder that PCAMETHODS_DATA names."""
    if "PCAMETHODS_DATA" not in os.environ:
        raise SystemExit(f"Set PCAMETHODS_DATA to the folder that holds tables/{name}.tsv.gz.")
    return pd.read_csv(Path(os.environ["PCAMETHODS_DATA"], "tables", f"{name}.tsv.gz"), sep="\t", index_col=0)


def hidden_error(completed: Any, gappy: np.ndarray, truth: np.ndarray) -> float:
    """The RMSE over the cells that were hidden."""
    hidden = np.isnan(gappy) & ~np.isnan(truth)
    return (
        float(np.sqrt(np.mean((np.asarray(completed)[hidden] - truth[hidden]) ** 2))) if hidden.any() else 0.0
    )


def timed(call: Callable[[], Any], budget: float = 1.0, most: int = 25) -> tuple[float, Any]:
    """The least wall time of `call` over as many runs as fit in `budget` seconds, and its result.

    A run shorter than twice the budget is always repeated, so that the figure is a warm one.
    """
    times: list[float] = []
    with warnings.catch_warnings(action="ignore"):
        while len(times) < most and sum(times) < budget * (2 if len(times) == 1 else 1):
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
    return min(times), result


@contextmanager
def round_times() -> Iterator[list[float]]:
    """Yield a list that gains the time of each round of a fit, but for a round that ends the fit early."""
    times: list[float] = []

    def stamped(rounds: Iterable[int], *_: Any) -> Iterator[int]:
        for each in rounds:
            start = time.perf_counter()
            yield each
            times.append(time.perf_counter() - start)

    with mock.patch("pcamethods_py.methods.base.track", stamped):
        yield times


def print_row(cells: Sequence[object], header: bool = False) -> None:
    """One line of a Markdown table; numbers get three digits."""
    texts = [f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)
    if header:
        print("|" + "---|" * len(cells), flush=True)
