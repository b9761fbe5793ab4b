"""The error of `auto`, and the coverage of 90% intervals, on real data: ``python -m benchmarks.imputers_default``.

The error is a share of that of `bpca` with the variables as rows and all components but one: R's best setting,
here computed by our own `bpca`. Each figure is the mean over three draws of the hidden cells.
"""

import sys
from functools import partial

import numpy as np

import pcamethods_py as pm
from benchmarks.harness import hidden_error, hide, print_row
from benchmarks.imputers import once, prepared

SETS = (
    "example",
    "spellman1998_alpha",
    "ronen2006_16arrays",
    "spellman1998_elu",
    "mtbls79_dims",
    "ubilength_lfq",
    "dou2019_singlecell",
)
METHODS = ("auto", "bpca", "vbpca", "ppca")


def measured(truth: np.ndarray, seed: int) -> list[float]:
    data = hide(truth, 0.1, seed)
    hidden = np.isnan(data) & ~np.isnan(truth)
    seconds, results = zip(*(once(partial(pm.impute, data, method)) for method in METHODS), strict=True)
    errors = [hidden_error(each.complete_obs, data, truth) for each in results]
    covered = [
        100 * np.mean((np.abs(each.complete_obs - truth) < 1.645 * each.sd)[hidden]) for each in results
    ]
    return [errors[0] / errors[1], *seconds[:2], *covered]


def main(names: list[str]) -> None:
    print_row(
        ["data", "size", "error of `auto`", "`auto`, s", "`bpca`, s", *(f"`{each}`, %" for each in METHODS)],
        header=True,
    )
    ratios = []
    for name in names:
        truth = prepared(name)
        ratio, *rest = np.mean([measured(truth, seed) for seed in (11, 12, 13)], axis=0).tolist()
        ratios.append(ratio)
        print_row(
            [
                name,
                f"{len(truth)} x {truth.shape[1]}",
                f"{ratio:.3f}",
                *(f"{each:.2f}" for each in rest[:2]),
                *(f"{each:.1f}" for each in rest[2:]),
            ]
        )
    print_row(["geometric mean", "", f"{np.exp(np.mean(np.log(ratios))):.3f}", *[""] * 6])


if __name__ == "__main__":
    main(sys.argv[1:] or list(SETS))
