"""Cross-validation beside R's, on the example data, and alone on larger data.

Run: python -m benchmarks.validation
"""

from functools import partial

import pcamethods_py as pm
from benchmarks.harness import hide, low_rank, print_row, timed
from pcamethods_py import r_session

# R's time leaves out any waiting for a busy machine.
R_Q2 = """function(x, method, fold, type) {
    fit <- pcaMethods::pca(x, method = method, nPcs = 5, verbose = FALSE)
    seconds <- system.time(q2 <- suppressWarnings(pcaMethods::Q2(fit, x, fold, type = type, verbose = FALSE)))
    c(min(seconds[["elapsed"]], sum(seconds[1:2])), q2[5])
}"""
R_ESTIMATE = """function(x, method) {
    seconds <- system.time(capture.output(
        found <- pcaMethods::kEstimate(x, method, 1:5, nruncv = 1, em = "nrmsep", verbose = FALSE)))
    c(min(seconds[["elapsed"]], sum(seconds[1:2])), found$eError[5])
}"""


def beside_r() -> None:
    data = pm.datasets.metabolite_data().to_numpy()
    print_row(
        ["call, on the example data", "R (s)", "ours (s)", "times faster", "R at 5", "ours at 5"], header=True
    )

    def row(label: str, ours: float, value: float, code: str, *arguments: object) -> None:
        theirs, their_value = r_session.call(r_session.seeded(code), 1, data, *arguments)
        print_row([label, float(theirs), ours, float(theirs / ours), float(their_value), float(value)])

    for method, kind in [
        ("ppca", "krzanowski"),
        ("ppca", "impute"),
        ("bpca", "krzanowski"),
        ("nipals", "krzanowski"),
    ]:
        res = timed(partial(pm.pca, data, method, 5), most=1)[1]
        seconds, q2 = timed(partial(pm.q2, res, 10, kind=kind))
        row(f"Q², {method}, {kind}, 10 folds", seconds, q2[4], R_Q2, method, 10, kind)
    seconds, found = timed(partial(pm.k_estimate, data, "ppca", range(1, 6), n_runs=1, measure="nrmsep"))
    row("k_estimate, ppca, 1..5, one run, NRMSEP", seconds, found.error[4], R_ESTIMATE, "ppca")


def alone() -> None:
    print_row(
        ["rank 8, 10% gaps (s)", "pca", "q2", 'n_pcs="auto"', "chosen", "predict", "dmodx"], header=True
    )
    for shape in [(100, 3000), (3000, 100), (30_000, 100), (2000, 2000)]:
        data = hide(low_rank(*shape, rank=8), 0.1)
        fit, res = timed(partial(pm.pca, data, n_pcs=8), most=2)
        auto, chosen = timed(partial(pm.pca, data, n_pcs="auto"), most=1)
        calls = partial(pm.q2, res), partial(res.predict, data), partial(res.dmodx, data)
        q2, predict, dmodx = (timed(call, most=2)[0] for call in calls)
        print_row([f"{shape[0]:,} x {shape[1]:,}", fit, q2, auto, chosen.n_pcs, predict, dmodx])


if __name__ == "__main__":
    beside_r()
    print()
    alone()
