"""Every imputer beside its peers, on real data: ``python -m benchmarks.imputers [SET ...]``.

A cell is the error on hidden cells as a share of that of R's best setting, and the seconds. The peers need R with
pcaMethods and impute, and all get the variables as rows.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

import pcamethods_py as pm
from benchmarks.harness import hidden_error, hide, print_row, real_table
from pcamethods_py import r_session

OURS = ("auto", "bpca", "vbpca", "ppca", "svd_impute", "nipals", "lls", "ills", "knn", "svr", "mean")
_BPCA = "function(x) pcaMethods::pca(x, 'bpca', nPcs = ncol(x) - 1, verbose = FALSE)@completeObs"
_IMPUTE_KNN = """function(x) {
    capture.output(found <- suppressWarnings(impute::impute.knn(x, rowmax = 1, colmax = 1, maxp = nrow(x))))
    found$data }"""


def prepared(name: str) -> np.ndarray:
    """At most 3000 of the variables that are at least half observed."""
    table = pm.datasets.metabolite_data().T if name == "example" else real_table(name)
    values = table.loc[:, table.notna().mean() >= 0.5].to_numpy()
    return values[:, np.sort(np.random.default_rng(0).permutation(values.shape[1])[:3000])]


def once(call: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """The processor time of one run, and its result. Run with one BLAS thread."""
    with warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        result = call()
        return time.process_time() - start, result


def ours(method: str, data: np.ndarray, **options: object) -> np.ndarray:
    return pm.impute(data, method, **options).complete_obs


def r_bpca(data: np.ndarray) -> np.ndarray:
    return r_session.call(_BPCA, data.T).T


def r_knn(data: np.ndarray) -> np.ndarray:
    return r_session.call(_IMPUTE_KNN, data.T).T


def sklearn_knn(data: np.ndarray) -> np.ndarray:
    return KNNImputer(n_neighbors=10, weights="distance").fit_transform(data.T).T


def iterative(data: np.ndarray, **options: object) -> np.ndarray:
    return IterativeImputer(random_state=0, **options).fit_transform(data.T).T


def main(names: list[str]) -> None:
    forest = RandomForestRegressor(50, max_features="sqrt", random_state=0)
    runs = {
        "R `bpca`": r_bpca,
        **{f"`{method}`": partial(ours, method) for method in OURS},
        "R `impute.knn`": r_knn,
        "`KNNImputer`": sklearn_knn,
        "`IterativeImputer`": iterative,
        "`IterativeImputer`, forest": partial(iterative, estimator=forest, max_iter=3),
    }
    truths = [prepared(name) for name in names]
    gappy, best = [hide(truth, 0.1) for truth in truths], []
    print_row(
        ["", *(f"{name}, {len(each)} x {each.shape[1]}" for name, each in zip(names, truths, strict=True))],
        header=True,
    )
    for label, run in runs.items():
        once(partial(run, gappy[0][:5, :40]))  # so that no import is timed
        found = [once(partial(run, data)) for data in gappy]
        errors = [hidden_error(each[1], *pair) for each, *pair in zip(found, gappy, truths, strict=True)]
        best = best or errors
        print_row(
            [
                label,
                *(
                    f"{a / b:.2f}, {float(f'{each[0]:.2g}'):g} s"
                    for a, b, each in zip(errors, best, found, strict=True)
                ),
            ]
        )


if __name__ == "__main__":
    main(sys.argv[1:] or ["example", "ronen2006_16arrays", "ubilength_lfq"])
