"""A PCA made by R, as a `PcaRes`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pcamethods_py import r_names
from pcamethods_py.blocks import Blocks, assemble
from pcamethods_py.containers import Table, unwrap
from pcamethods_py.errors import choose, whole_number
from pcamethods_py.linalg.arrays import LowRank, positive_signs
from pcamethods_py.methods import METHODS
from pcamethods_py.methods.gaussian import least_squares
from pcamethods_py.model import Model, Spec, check_options, method_name, spread
from pcamethods_py.preprocess import SCALES, Scaling, survey
from pcamethods_py.r import session
from pcamethods_py.result.completion import Completion
from pcamethods_py.result.pca import PcaRes

_FIT = session.seeded(
    "function(x, arguments) do.call(pcaMethods::pca, c(list(quote(x)), arguments, verbose = FALSE))"
)
_SLOTS = """function(fit) list(
    method = fit@method, scores = fit@scores, loadings = fit@loadings, r2_cum = fit@R2cum, center = fit@center,
    scale = fit@scale, centered = fit@centered, scaled = fit@scaled, completed = fit@completeObs)"""


def pca(
    data: Any,
    method: str | None = None,
    n_pcs: int = 2,
    *,
    scale: Any = "none",
    center: Any = True,
    subset: Any = None,
    seed: int = 0,
    layer: str | None = None,
    dim: Any = None,
    **method_options: Any,
) -> PcaRes:
    """Run R's ``pcaMethods::pca``, with the arguments of `pcamethods_py.pca`.

    The scores, loadings, R² and fills are R's, faults included, with our signs. The default method is R's: ``svd``
    for complete data and ``nipals`` otherwise. Empty rows and columns, which R refuses, are left out.
    """
    table = unwrap(data, layer=layer, dim=dim, subset=subset)
    found = survey(Blocks.of(table.values), table.names)
    live, used = found.row_count > 0, found.count > 0
    values = assemble.in_memory(table.values)[live][:, used].astype(float)
    name = method_name(method or ("nipals" if np.isnan(values).any() else "svd"))
    scale, center = table.per_variable("scale", scale), table.per_variable("center", center)
    arguments = {
        "method": r_method(name),
        "nPcs": whole_number("n_pcs", n_pcs),
        "scale": np.asarray(scale)[used] if np.ndim(scale) else choose("scale", scale or "none", SCALES),
        "center": np.asarray(center)[used] if np.ndim(center) else center,
    }
    fit = session.call(_FIT, seed, values, arguments | _r_options(name, method_options), raw=True)
    return result_of(session.call(_SLOTS, fit), table, live, used)


def r_method(name: str) -> str:
    """R's name of one of our methods."""
    for theirs, ours in r_names.METHODS.items():
        if ours == name:
            return theirs
    raise ValueError(
        f"R's pcaMethods has no {name}. It has: {', '.join(dict.fromkeys(r_names.METHODS.values()))}."
    )


def _r_options(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    check_options(name, options, [*METHODS[name].options, "var_limit"], also=["n_pcs", "scale", "center"])
    theirs = {ours: theirs for theirs, ours in r_names.ARGUMENTS.items()}
    theirs["max_steps"] = "maxIterations" if name == "ppca" else "maxSteps"
    return {theirs.get(option, option): value for option, value in options.items()}


def result_of(slots: Mapping[str, Any], table: Table, live: np.ndarray, used: np.ndarray) -> PcaRes:
    """The result that the slots of a ``pcaRes`` describe, fitted to the `live` rows and `used` columns."""
    name, scores, loadings = method_name(slots["method"][0]), slots["scores"], slots["loadings"]
    center = slots["center"] if slots["centered"][0] else np.zeros(used.sum())
    scale = slots["scale"] if slots["scaled"][0] != "none" else np.ones(used.sum())
    scaling = Scaling(spread(center, used, np.nan), spread(scale, used, 1.0), np.ones(len(used)), 1.0)
    signs = positive_signs(loadings)
    fill = _exactly(
        scores @ loadings.T * scale + center if slots["completed"] is None else slots["completed"]
    )
    n_missing = survey(Blocks.of(table.values)).n_missing
    scaled = str(slots["scaled"][0])
    spec = Spec(
        name, scores.shape[1], scaled if scaled in SCALES else scaling.scale, bool(slots["centered"][0])
    )
    model = Model(
        spec,
        scaling,
        least_squares(loadings),
        signs,
        spread(scores * signs, live, np.nan),
        LowRank(spread(fill.left, live, np.nan), spread(fill.right, used, np.nan)),
        slots["r2_cum"][: scores.shape[1]],
        n_missing,
        n_iter=0,
        converged=True,
        remarks=("Fitted by R's pcaMethods, which does not report its rounds or its convergence.",),
    )
    return PcaRes(model, Completion(table, model.fill, n_missing > 0))


def _exactly(matrix: np.ndarray) -> LowRank:
    """Any matrix as factors, the identity being on its shorter side."""
    n_rows, n_columns = matrix.shape
    return LowRank(matrix, np.eye(n_columns)) if n_columns <= n_rows else LowRank(np.eye(n_rows), matrix.T)
