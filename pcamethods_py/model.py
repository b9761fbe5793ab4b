"""A PCA of bare arrays: preprocess, fit, project. Labels are not known here."""

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pcamethods_py import r_names
from pcamethods_py.blocks import Blocks, assemble, storage, threads
from pcamethods_py.blocks.memory import require_memory
from pcamethods_py.errors import DataError, choose, nearest, share, warn, whole_number
from pcamethods_py.linalg.arrays import LowRank, positive_signs
from pcamethods_py.methods import METHODS, Method, steps
from pcamethods_py.methods.base import Components, Fit, Projection, Request
from pcamethods_py.methods.rotated import rotate
from pcamethods_py.preprocess import Names, Scaling, Survey, learn_scaling, survey

LARGEST_LOADED = 2**27  # cells of lazy data that a method which cannot stream will load
_LEAST_SINGLE = 2**20  # cells from which float32 data is worked on in float32


def method_name(name: object) -> str:
    """Our name of a PCA method, given in our spelling or R's."""
    return choose("method", r_names.METHODS.get(str(name).lower(), name), METHODS)


def check_options(
    owner: str, given: Mapping[str, Any], known: Iterable[str], also: Iterable[str] = ()
) -> None:
    """Raise TypeError for an option that is not `known`; the hint draws on the arguments in `also` too."""
    known = list(known)
    for name in given:
        if name not in known:
            hint = nearest(r_names.ARGUMENTS.get(name, name), [*known, *also])
            raise TypeError(
                f"{owner} has no option {name!r}.{hint} Its options: {', '.join(known) or 'none'}."
            )
    if "max_steps" in given:
        whole_number("max_steps", given["max_steps"])
    if "threshold" in given and not (
        isinstance(given["threshold"], numbers.Real) and given["threshold"] >= 0
    ):
        raise ValueError(f"threshold must be a number of at least 0, not {given['threshold']!r}.")


@dataclass(frozen=True)
class Spec:
    """Everything that decides a fit, but the data. See `pcamethods_py.pca` for the meanings."""

    method: str | None = None
    n_pcs: int = 2
    scale: Any = "none"
    center: Any = True
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    weights: Any = None
    variables: np.ndarray | None = None  # a mask; the others are treated as empty
    max_missing: float | None = None
    var_limit: float | None = None


@dataclass(frozen=True)
class Model:
    """A fitted PCA, in the units and the shape of its data. Empty rows have NaN scores."""

    spec: Spec  # with the method and the number of components that were used
    scaling: Scaling  # its centre is NaN for the variables that were left out
    components: Components  # of the preprocessed variables that were fitted
    signs: np.ndarray
    scores: np.ndarray
    fill: LowRank  # the estimate for the gaps
    r2_cum: np.ndarray
    n_missing: int
    n_iter: int
    converged: bool
    remarks: tuple[str, ...]

    @property
    def used(self) -> np.ndarray:
        """Which variables were fitted."""
        return ~np.isnan(self.scaling.center)

    @property
    def score_units(self) -> np.ndarray:
        """What turns the method's own scores into `scores`."""
        return self.signs * (self.scaling.unit if self.components.scores_carry_units else 1.0)

    @property
    def loadings(self) -> np.ndarray | None:
        """Variables x components; None for a method that is not linear."""
        if self.components.loadings is None:
            return None
        return spread(self.components.loadings * (self.scaling.unit / self.score_units), self.used, 0.0)

    def reconstruct(self, scores: np.ndarray) -> LowRank:
        """The data that the first few `scores` stand for."""
        left, right = self.components.expand(scores / self.score_units[: scores.shape[1]])
        return self.scaling.undo(LowRank(left, spread(right, self.used, 0.0)))

    def project(self, values: Any, names: Names | None = None) -> Projection:
        """The scores and fills of new rows, which have all the variables in their training order."""
        if values.shape[1] != len(self.used):
            raise DataError(
                f"The new data has {values.shape[1]} variables, but the model has {len(self.used)}."
            )
        with threads.borrowed():
            values = values if METHODS[str(self.spec.method)].streams else assemble.in_memory(values)
            columns = _positions(self.used)
            live = survey(Blocks.of(values, None, columns), _names_at(names, columns)).row_count > 0
            if not live.any():
                nothing = np.full((len(live), self.spec.n_pcs), np.nan)
                return Projection(nothing, self.reconstruct(nothing))
            data = self.scaling.apply(Blocks.of(values, _positions(live), columns), self.used)
            return self._restore(self.components.project(data), live)

    def orthogonalized(self, values: Any) -> "Model":
        """The same fit of the training `values`, as sorted components with orthonormal loadings."""
        if self.components.loadings is None:
            raise ValueError(f"{self.spec.method} is not linear, so it has no loadings to make orthonormal.")
        live = ~np.isnan(self.scores[:, 0])
        scores = self.scores[live] / self.score_units
        components = rotate(self.components, scores)
        factors = components.expand(scores @ components.mixing)
        with threads.borrowed():
            data = self.scaling.apply(Blocks.of(values, _positions(live), _positions(self.used)), self.used)
            r2_cum = np.maximum(steps.explained_squares(data, factors) / steps.row_squares(data).sum(), 0)
        signs = positive_signs(factors.right)
        scores = spread(factors.left * signs * self.scaling.unit, live, np.nan)
        return replace(self, components=components, signs=signs, scores=scores, r2_cum=r2_cum)

    def _restore(self, projection: Projection, live: np.ndarray) -> Projection:
        left, right = projection.fill
        fill = self.scaling.undo(LowRank(spread(left, live, np.nan), spread(right, self.used, 0.0)))
        return Projection(spread(projection.scores * self.score_units, live, np.nan), fill)


def _positions(mask: np.ndarray) -> np.ndarray | None:
    return None if mask.all() else np.flatnonzero(mask)


def _names_at(names: Names | None, columns: np.ndarray | None) -> Names | None:
    return names if names is None or columns is None else (names[0], np.asarray(names[1])[columns])  # type: ignore[return-value]


def spread(rows: np.ndarray, mask: np.ndarray, others: float) -> np.ndarray:
    """`rows` at the places that `mask` marks, with `others` in between."""
    if len(rows) == len(mask):
        return rows
    whole = np.full((len(mask), *rows.shape[1:]), others)
    whole[mask] = rows
    return whole


def fit_model(values: Any, spec: Spec, names: Names | None = None) -> Model:
    """Fit a PCA to a matrix in any storage. `names` only make the messages clearer."""
    name = None if spec.method is None else method_name(spec.method)
    also = [*Spec.__dataclass_fields__, "cv", "subset", "layer", "dim", "missing_values"]
    check_options(name or "pca", spec.options, METHODS[name or "vbpca"].options, also)
    n_pcs, seed = whole_number("n_pcs", spec.n_pcs), whole_number("seed", spec.seed, least=0)
    if name and not METHODS[name].streams:
        values = load(values, name)
    with threads.borrowed():
        found = survey(Blocks.of(values), names)
        used, live = _usable(values, found, spec)
        n_observed = int(found.count[used].sum())
        name = _method_for(name, int(live.sum()) * int(used.sum()) - n_observed)
        method, center = METHODS[name], spec.center
        centered = isinstance(center, bool | np.bool_) and bool(center)
        if centered and method.median:
            center = spread(np.nanmedian(values[:, used], axis=0), used, np.nan)
        scaling = learn_scaling(found, center, spec.scale, spec.weights, used)
        if not (found.squares * scaling.weights)[used].any():
            raise DataError("Every variable is constant, so there is no variance for a PCA to explain.")
        single = method.single and _suits_single(values)
        data = scaling.apply(Blocks.of(values, _positions(live), _positions(used)), used, single)
        request = Request(n_pcs, n_observed, centered, seed)
        options = {key: value for key, value in spec.options.items() if key in method.options}
        if spec.var_limit is not None and share("var_limit", spec.var_limit) < 1:
            fit = _fit_to_limit(method, data, request, options, spec.var_limit)
        else:
            fit = _fit(method, data, _capped(request, data.shape), options)
    if fit.shift is not None:
        shift = spread(fit.shift, used, 0.0)
        scaling = replace(scaling, center=scaling.center + shift * scaling.stretch())
    scores, loadings = fit.projection.scores, fit.components.loadings
    assert fit.r2_cum is not None
    model = Model(
        replace(spec, method=name, n_pcs=scores.shape[1], options=options, var_limit=None),
        scaling,
        fit.components,
        positive_signs(scores if loadings is None else loadings),
        *fit.projection,
        fit.r2_cum,
        found.n_missing,
        fit.n_iter,
        fit.converged,
        fit.remarks,
    )
    return replace(model, **model._restore(fit.projection, live)._asdict())


def load(values: Any, method: str) -> np.ndarray:
    """`values` in memory, for a method that cannot stream. Large lazy data is refused before any is read."""
    if storage.is_lazy(values) and values.shape[0] * values.shape[1] > LARGEST_LOADED:
        streaming = ", ".join(name for name, each in METHODS.items() if each.streams)
        raise DataError(
            f"{method} needs the whole matrix in memory, and loads lazy data of up to {LARGEST_LOADED:,} cells; "
            f"this is {values.shape[0]:,} x {values.shape[1]:,}. These methods work block by block: {streaming}."
        )
    return assemble.in_memory(values)


def _usable(values: Any, found: Survey, spec: Spec) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the variables and the rows to fit."""
    used, row_count = found.count > 0, found.row_count
    if spec.variables is not None:
        used &= spec.variables
    if spec.max_missing is not None:
        used &= len(row_count) - found.count <= share("max_missing", spec.max_missing) * len(row_count) + 1e-9
    if not used.any():
        cause = "every cell is missing" if not found.count.any() else "max_missing or the mask leaves out all"
        raise DataError(f"No variable is left to fit: {cause}.")
    if found.n_missing and found.count[~used].any():
        row_count = survey(Blocks.of(values, None, _positions(used))).row_count
    if np.count_nonzero(row_count) < 2:
        raise DataError(
            "A PCA needs at least 2 samples (rows) with data, but there is one row, 1 sample. Transpose it?"
        )
    return used, row_count > 0


def _method_for(name: str | None, n_gaps: int) -> str:
    if name is None:
        return "vbpca" if n_gaps else "svd"
    if n_gaps and not METHODS[name].takes_gaps:
        choices = ", ".join(other for other, method in METHODS.items() if method.takes_gaps)
        raise DataError(
            f"{name} needs complete data, but {n_gaps:,} cells are missing (NaN). "
            f"Leave method unset, or choose one of {choices}."
        )
    return name


def _suits_single(values: Any) -> bool:
    large = values.shape[0] * values.shape[1] >= _LEAST_SINGLE
    return large and values.dtype == storage.namespace_of(values).float32


def _capped(request: Request, shape: tuple[int, int]) -> Request:
    if request.n_pcs > min(shape):
        warn(f"n_pcs={request.n_pcs} is more than {shape[0]} x {shape[1]} data has; using {min(shape)}.")
    return request._replace(n_pcs=min(request.n_pcs, *shape))


def _fit(method: Method, data: Blocks, request: Request, options: Mapping[str, Any]) -> Fit:
    """The method's fit, with R² on the observed cells."""
    n_rows, n_vars = data.shape
    copies = 2 if data.source.in_memory else 0
    moments = 3 * min(n_rows, n_vars) * request.n_pcs**2 * (request.n_observed < n_rows * n_vars)
    require_memory(
        8.0
        * (copies * n_rows * n_vars / (1 + data.single) + 8 * (n_rows + n_vars) * request.n_pcs + moments),
        f"A PCA of {n_rows:,} x {n_vars:,} values with n_pcs={request.n_pcs}",
        "Lower n_pcs, or pass the data as an HDF5, Zarr, Dask or memory-mapped array, which is read block by block.",
    )
    if method.takes_gaps:  # those walk the blocks many times
        data = data.held()
    fit = method.fit(data, request, **options)
    if fit.r2_cum is not None:
        return fit
    left, right = fit.components.expand(fit.projection.scores)
    shift = np.zeros(n_vars) if fit.shift is None else fit.shift
    explained = steps.explained_squares(
        data, LowRank(np.column_stack([np.ones(n_rows), left]), np.column_stack([shift, right]))
    )
    return fit._replace(r2_cum=(explained[1:] - explained[0]) / (request.n_observed - explained[0]))


def _fit_to_limit(
    method: Method, data: Blocks, request: Request, options: Mapping[str, Any], limit: float
) -> Fit:
    """The fit with the fewest components that explain `limit`."""

    def attempt(n_pcs: int) -> tuple[Fit, np.ndarray]:
        fit = _fit(method, data, request._replace(n_pcs=n_pcs), options)
        assert fit.r2_cum is not None
        return fit, fit.r2_cum >= limit - 1e-12

    enough = min(8, *data.shape)
    while not (generous := attempt(enough))[1].any():
        if enough == min(data.shape):
            warn(f"Even {enough} components, all there are, explain less than var_limit={limit}.")
            return generous[0]
        enough = min(2 * enough, *data.shape)
    # Not every method's components are nested, so the smaller model is fitted in its own right.
    smaller = (attempt(n_pcs) for n_pcs in range(int(np.argmax(generous[1])) + 1, enough))
    return next((fit for fit, reached in smaller if reached[-1]), generous[0])
