"""Times robust_pca and nlpca beside R and on large data, and measures nlpca's fills.

Run: python -m benchmarks.nonlinear [r] [helix] [fills] [growth]
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import pcamethods_py as pm
from benchmarks.harness import hidden_error, hide, low_rank, print_row, timed
from pcamethods_py.r.check import network_loss

HELIX = pm.datasets.helix().to_numpy()


def gappy_helix(seed: int) -> np.ndarray:
    """One of the three values is hidden in every row."""
    return np.where(
        np.random.default_rng(seed).integers(3, size=(len(HELIX), 1)) == np.arange(3), np.nan, HELIX
    )


def completed(pca: Callable[..., pm.PcaRes], *arguments: object, **options: object) -> pm.PcaRes:
    """A fit whose completed data has been built."""
    res = pca(*arguments, **options)
    res.complete_obs  # noqa: B018
    return res


def ours(*arguments: object, **options: object) -> tuple[float, float, pm.PcaRes]:
    """The seconds on one thread and on all, and the fit."""
    call = partial(completed, pm.pca, *arguments, **options)
    with threadpool_limits(1):
        single, res = timed(call)
    return single, timed(call)[0], res


def theirs(*arguments: object, **options: object) -> tuple[float, pm.PcaRes]:
    """R's seconds for one run, and its fit."""
    start = time.perf_counter()
    res = completed(pm.r.pca, *arguments, **options)
    return time.perf_counter() - start, res


def fills() -> None:
    """nlpca's RMSE on a fifth of the cells, beside vbpca's."""
    place = np.random.default_rng(0).uniform(-1, 1, (300, 1))
    curve = np.hstack([place, place**2, np.sin(3 * place)]) @ np.random.default_rng(1).normal(size=(3, 10))
    print_row(["data", "k", "RMSE of nlpca", "of its network alone", "of vbpca"], header=True)
    for name, truth, n_pcs in (
        ("linear, 30 x 6", low_rank(30, 6, 2), 2),
        ("linear, 20 x 500", low_rank(20, 500, 3), 3),
        ("example data", pm.datasets.metabolite_data_complete().to_numpy(), 3),
        ("a curve, 300 x 10", curve + 0.2 * np.random.default_rng(2).normal(size=curve.shape), 1),
    ):
        data = hide(truth, 0.2)
        curved, linear = (pm.pca(data, method, n_pcs) for method in ("nlpca", "vbpca"))
        estimates = curved.complete_obs, curved.fitted(), linear.complete_obs
        print_row([name, n_pcs, *(hidden_error(each, data, truth) for each in estimates)])


def growth() -> None:
    """Seconds on one thread, and the peak memory in copies of the matrix."""
    methods = ("robust_pca", "nlpca")
    print_row(
        ["rank 5, 20% gaps, k 2", *(f"{name}, {unit}" for name in methods for unit in ("s", "copies"))],
        header=True,
    )
    for shape in (10_000, 50), (100_000, 50), (50, 10_000), (50, 100_000):
        data, figures = hide(low_rank(*shape, rank=5), 0.2), []
        for method in methods:
            tracemalloc.start()
            start = time.process_time()
            with threadpool_limits(1):
                completed(pm.pca, data, method, 2)
            figures += [time.process_time() - start, tracemalloc.get_traced_memory()[1] / data.nbytes]
            tracemalloc.stop()
        print_row([f"{shape[0]:,} x {shape[1]:,}", *figures])


def beside_r() -> None:
    pm.r.versions()  # starts R
    print_row(
        ["call", "R (s)", "one thread (s)", "all threads (s)", "times R", "R's fit", "our fit"], header=True
    )
    example = pm.prep(pm.datasets.metabolite_data_complete().to_numpy())
    for name, data in ("complete example data", example), ("1000 x 40", pm.prep(low_rank(1000, 40, 5))):
        r_time, r_fit = min(
            (theirs(data, "robust_pca", 5, center=False) for _ in range(2)), key=lambda run: run[0]
        )
        single, every, res = ours(data, "robust_pca", 5, center=False)
        quality = [f"R² {each.r2_cum[-1]:.3f}" for each in (r_fit, res)]
        print_row([f"robust_pca, {name}, k 5", r_time, single, every, r_time / single, *quality])
    for name, data, truth, n_pcs in (
        ("helix with a gap in each row", gappy_helix(0), HELIX, 1),
        ("example data, 10% hidden", hide(example, 0.1), example, 3),
    ):
        runs = [theirs(data, "nlpca", n_pcs, max_steps=1000, seed=seed) for seed in (1, 2, 3)]
        r_time, r_fit = min(run[0] for run in runs), min((run[1] for run in runs), key=network_loss)
        single, every, res = ours(data, "nlpca", n_pcs)
        quality = [
            f"loss {network_loss(each):.4f}, RMSE {hidden_error(each.complete_obs, data, truth):.3f}"
            for each in (r_fit, res)
        ]
        print_row([f"nlpca, {name}, k {n_pcs}", r_time, single, every, r_time / single, *quality])
    print("\nR's nlpca is the best of three seeds, at 1000 steps each.")


def helix() -> None:
    print_row(["helix seed", "median absolute error", "RMSE", "RMSE of bpca, k 2"], header=True)
    for seed in range(10):
        data = gappy_helix(seed)
        errors = (pm.pca(data, "nlpca", 1, seed=seed).complete_obs - HELIX)[np.isnan(data)]
        linear = hidden_error(pm.pca(data, "bpca", 2).complete_obs, data, HELIX)
        print_row([seed, float(np.median(np.abs(errors))), float(np.sqrt(np.mean(errors**2))), linear])


if __name__ == "__main__":
    tables = {"r": beside_r, "helix": helix, "fills": fills, "growth": growth}
    for chosen in sys.argv[1:] or tables:
        tables[chosen]()
        print()
