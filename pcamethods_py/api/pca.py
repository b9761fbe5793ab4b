"""`pca` and `list_methods`."""

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from pcamethods_py.containers import Table, unwrap
from pcamethods_py.crossval.choosing import choose_n_pcs
from pcamethods_py.crossval.q2 import q2
from pcamethods_py.errors import choose
from pcamethods_py.methods import METHODS
from pcamethods_py.model import Model, Spec, fit_model
from pcamethods_py.result.completion import Completion
from pcamethods_py.result.pca import PcaRes


def pca(
    data: Any,
    method: str | None = None,
    n_pcs: int | str = 2,
    *,
    scale: Any = "none",
    center: Any = True,
    cv: str | None = None,
    subset: Any = None,
    seed: int = 0,
    layer: str | None = None,
    dim: Any = None,
    weights: Any = None,
    var_limit: float | None = None,
    max_missing: float | None = None,
    missing_values: Any = None,
    **method_options: Any,
) -> PcaRes:
    """Principal component analysis of data that may have gaps.

    Parameters
    ----------
    data
        Samples x variables: an ndarray, masked array, DataFrame, AnnData, xarray DataArray, or a sparse, Dask,
        HDF5, Zarr or CuPy array. NaN, ``pd.NA`` and masked cells are gaps. It is never modified.
    method
        One of `list_methods`; case and underscores are ignored. The default is ``"svd"`` for complete data
        and ``"vbpca"`` otherwise.
    n_pcs
        The number of components. ``"auto"`` takes the fewest that restore hidden cells as well as any, and
        keeps the curve as ``cv_curve``.
    scale
        ``"none"``, ``"uv"`` (unit variance), ``"pareto"``, ``"vector"`` (unit norm), or a divisor a variable.
    center
        Whether to subtract each variable's mean, or the values to subtract.
    cv
        ``"q2"`` also cross-validates the fit, as `q2` does.
    subset
        The variables to use: names, positions from 0, or a mask. The result holds only those.
    seed
        For the methods that draw at random. The global generator is not touched.
    layer
        The layer of an AnnData to use instead of X.
    dim
        The dimension of a DataArray that holds the samples.
    weights
        A factor a variable, applied after scaling, such as the root of the cosine of the latitude.
    var_limit
        Take the fewest components that explain this share of the variance, instead of `n_pcs`.
    max_missing
        Leave out the variables with more than this share of gaps. Their observed cells are kept.
    missing_values
        A number, or several, that stand for a gap, such as 0.
    **method_options
        The method's own, such as ``max_steps`` and ``threshold``.

    Returns
    -------
    PcaRes
        Scores, loadings, R² and the completed data.

    References
    ----------
    Stacklies, Redestig, Scholz, Walther and Selbig (2007), Bioinformatics 23:1164.

    Examples
    --------
    >>> import pcamethods_py as pm
    >>> res = pm.pca(pm.datasets.metabolite_data().T, n_pcs=5)
    >>> res.scores.shape, int(res.complete_obs.isna().sum().sum())
    ((52, 5), 0)
    """
    if isinstance(method, numbers.Number):
        raise TypeError(
            f"The second argument of pca is the method. For {method} components, pass n_pcs={method}."
        )
    validate = cv is not None and choose("cv", cv, ("none", "q2")) == "q2"
    table = unwrap(data, layer=layer, dim=dim, weights=weights, subset=subset, missing_values=missing_values)
    spec = Spec(
        method,
        n_pcs,  # type: ignore[arg-type]
        table.per_variable("scale", scale),
        table.per_variable("center", center),
        seed,
        method_options,
        table.weights,
        max_missing=max_missing,
        var_limit=var_limit,
    )
    spec, curve = _settle_n_pcs(table, spec)
    model = fit_table(table, spec)
    validated = q2(table.values, model, seed=seed) if validate else None
    markers = None if missing_values is None else np.array(missing_values, ndmin=1)
    return PcaRes(model, Completion(table, model.fill, model.n_missing > 0), validated, curve, markers)


def _settle_n_pcs(table: Table, spec: Spec) -> tuple[Spec, np.ndarray | None]:
    if isinstance(spec.n_pcs, float) and 0 < spec.n_pcs < 1:
        raise TypeError(
            f"n_pcs must be a whole number. For a share of the variance, pass var_limit={spec.n_pcs}."
        )
    if not isinstance(spec.n_pcs, str):
        return spec, None
    if spec.n_pcs.lower() != "auto":
        raise TypeError(f"n_pcs must be a whole number or 'auto', not {spec.n_pcs!r}.")
    best, curve = choose_n_pcs(table.values, spec, table.names)
    return replace(spec, n_pcs=best), curve


def fit_table(table: Table, spec: Spec) -> Model:
    """Fit a table's numbers, and name in one warning the rows and variables that had to be left out."""
    model = fit_model(table.values, _settle_n_pcs(table, spec)[0], table.names)
    left_out = ~model.used if spec.variables is None else ~model.used & spec.variables
    kind = "empty" if spec.max_missing is None else "empty or too gappy"
    table.warn_left_out("fit", np.isnan(model.scores[:, 0]), left_out, kind)
    return model


def list_methods(which: str = "all") -> list[str]:
    """The names of the PCA methods: ``"all"``, or the ``"linear"`` or ``"nonlinear"`` ones.

    Examples
    --------
    >>> import pcamethods_py as pm
    >>> "bpca" in pm.list_methods("linear")
    True
    """
    which = choose("which", which, ("all", "linear", "nonlinear"))
    return [
        name for name, method in METHODS.items() if which == "all" or method.linear == (which == "linear")
    ]
