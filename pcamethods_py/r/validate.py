"""Our Q² and diagnostics beside R's, on R's own folds."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pcamethods_py import r_session
from pcamethods_py.api.validate import q2
from pcamethods_py.blocks import assemble
from pcamethods_py.r import fit
from pcamethods_py.result.pca import PcaRes

FOLD = 5  # R's default, and ours

# Q2 takes no folds. It shuffles rows and then columns twice, and deals out the second pair.
VALIDATE = """function(x, arguments, options, fold) {
    options <- c(options, verbose = FALSE)
    fit <- do.call(pcaMethods::pca, c(list(quote(x)), arguments, options))
    before <- globalenv()$.Random.seed
    for (draw in 1:2) orders <- list(sample(nrow(x)), sample(ncol(x)))
    assign(".Random.seed", before, envir = globalenv())
    folds <- lapply(orders, function(shuffled) (order(shuffled) - 1) %% fold)
    found <- list(row_folds = folds[[1]], column_folds = folds[[2]],
                  q2 = do.call(pcaMethods::Q2, c(list(quote(fit), quote(x), fold = fold), options)))
    if (fit@method != "svd") return(found)
    c(found, list(leverage = pcaMethods::leverage(fit), r2vx = pcaMethods::R2VX(fit, data = x)))
}"""

REMARK = (
    "R's Q² differs by design where it applies Pareto scaling twice, and where its sign rule, the correlation, "
    "flips a component whose loadings or scores are all about equal."
)


def differences(ours: PcaRes, seed: int, options: Mapping[str, Any]) -> dict[str, float]:
    """The largest differences in Krzanowski's Q² and, for ``svd``, in leverage and R² by variable."""
    if ours.n_pcs == 1:
        raise ValueError("R's Q2 stops with an error on one component. Compare with n_pcs=2 or more.")
    model = ours._model
    live, used = ~np.isnan(model.scores[:, 0]), model.used
    scale, center = model.spec.scale, model.spec.center
    values = assemble.in_memory(ours._data.observed())
    # R's Q2 knows no given centre or scale, so it gets data that has them applied.
    values = (values - (ours.center if np.ndim(center) else 0.0)) / (ours.scale if np.ndim(scale) else 1.0)
    arguments = fit.r_arguments(ours.method, ours.n_pcs, scale, center)
    r_options = fit.r_options(ours.method, options)
    theirs = r_session.call(
        r_session.seeded(VALIDATE), seed, values[live][:, used], arguments, r_options, FOLD
    )
    folds = np.zeros(len(live)), np.zeros(len(used))
    folds[0][live], folds[1][used] = theirs.pop("row_folds"), theirs.pop("column_folds")
    mine = {
        "q2": q2(ours, folds=folds)[: theirs["q2"].size],
        "leverage": ours.leverage().to_numpy()[live],
        "r2vx": np.asarray(ours.r2vx())[used],
    }
    return {name: _largest(mine[name], each.ravel()) for name, each in theirs.items()}


def _largest(mine: np.ndarray, theirs: np.ndarray) -> float:
    return float(np.where(np.isnan(mine) & np.isnan(theirs), 0, np.abs(mine - theirs)).max())
