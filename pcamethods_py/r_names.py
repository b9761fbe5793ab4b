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
}
