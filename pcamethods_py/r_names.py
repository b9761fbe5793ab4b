"""R's names for what we name differently: for error hints, the bridge and the R users' page."""

METHODS = {
    "svd": "svd",
    "nipals": "nipals",
    "rnipals": "nipals",
    "ppca": "ppca",
    "bpca": "bpca",
    "svdImpute": "svd_impute",
    "robustPca": "robust_pca",
    "nlpca": "nlpca",
}

IMPUTERS = {"llsImpute": "lls", "nni": "lls"}


def ours(method: object) -> object:
    """Our name of what R calls `method`, in any case and with any underscores. Other values come back as they are."""
    known = {name.lower(): own for name, own in ({"lls": "lls"} | METHODS | IMPUTERS).items()}
    return known.get(str(method).lower().replace("_", ""), method)


def theirs(method: str) -> str | None:
    """R's name of one of our methods or imputers, if it has one."""
    return next((name for name, own in (METHODS | IMPUTERS).items() if own == method), None)


ARGUMENTS = {
    "nPcs": "n_pcs",
    "maxSteps": "max_steps",
    "maxIterations": "max_steps",
    "varLimit": "var_limit",
    "weightDecay": "weight_decay",
    "unitsPerLayer": "units_per_layer",
    "functionsPerLayer": "functions_per_layer",
    "allVariables": "all_variables",
    "evalPcs": "eval_pcs",
    "nruncv": "n_runs",
    "segs": "fold",
    "type": "kind",
    "em": "measure",
}

# Everything that R's package exports, as Python that runs where `data` is a matrix, `adata` an AnnData,
# `res = pm.pca(data)` and `imp = pm.impute(data)`.
EXPORTS = {
    "pca": "pm.pca(data)",
    "svdPca": 'pm.pca(data, "svd")',
    "nipalsPca": 'pm.pca(data, "nipals")',
    "RnipalsPca": 'pm.pca(data, "nipals")',
    "ppca": 'pm.pca(data, "ppca")',
    "bpca": 'pm.pca(data, "bpca")',
    "svdImpute": 'pm.pca(data, "svd_impute")',
    "robustPca": 'pm.pca(data, "robust_pca")',
    "nlpca": 'pm.pca(data, "nlpca")',
    "robustSvd": "pm.robust_svd(data)",
    "llsImpute": 'pm.impute(data, "lls", orient="variables", k=10)',
    "nni": 'pm.impute(data, "lls", orient="variables", k=10)',
    "listPcaMethods": "pm.list_methods()",
    "prep": "pm.prep(data)",
    "checkData": "pm.check_data(data)",
    "Q2": 'pm.q2(res, kind="krzanowski")',
    "kEstimate": 'pm.k_estimate(data, "ppca")',
    "kEstimateFast": 'pm.k_estimate(data, "ppca", fast=True)',
    "cvseg": "pm.cvseg(len(data))",
    "asExprSet": 'pm.r.to_r(pm.pca(adata).complete_obs, "ExpressionSet")',
    "scores": "res.scores",
    "loadings": "res.loadings",
    "completeObs": "res.complete_obs",
    "wasna": "res.was_na",
    "R2cum": "res.r2_cum",
    "sDev": "res.sdev",
    "cvstat": "res.q2",
    "center": "res.center",
    "centered": "res.center.any()",
    "scl": "res.scale",
    "scaled": "(res.scale != 1).any()",
    "method": "res.method",
    "nObs": "res.n_obs",
    "nVar": "res.n_vars",
    "nP": "res.n_pcs",
    "nPcs": "res.n_pcs",
    "nmissing": "res.n_missing",
    "leverage": "res.leverage()",
    "DModX": "res.dmodx()",
    "R2VX": "res.r2vx()",
    "showPcaRes": "print(res)",
    "showNniRes": "print(imp)",
    "slplot": "pm.pl.slplot(res)",
    "plotPcs": "pm.pl.pairs(res)",
}

# Its methods for R's own generics.
GENERICS = {
    "predict": "res.predict(data)",
    "fitted": "res.fitted()",
    "residuals": "res.residuals()",
    "summary": "res.summary()",
    "dim": "res.n_obs, res.n_vars, res.n_pcs",
    "plot": "pm.pl.r2(res)",
    "biplot": "pm.pl.biplot(res)",
}

# The network has no class of its own: the result applies it.
CLASSES = {"pcaRes": "pm.PcaRes", "nniRes": "pm.ImputeRes", "nlpcaNet": 'pm.pca(data, "nlpca").predict(data)'}
