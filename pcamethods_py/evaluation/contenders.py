"""The methods of a comparison, in whichever form the caller gave them, as functions of one array."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from pcamethods_py.api.impute import impute, imputer_name, imputer_options
from pcamethods_py.errors import DataError
from pcamethods_py.model import check_options

NO_IMPUTATION = "none"

Imputer = Callable[[np.ndarray], Any]
Method = str | tuple[str, Mapping[str, Any]] | Imputer
Methods = Method | Iterable[Method] | Mapping[str, Method]


def contenders(methods: Methods, seed: int) -> dict[str, Imputer | None]:
    """Each method under its label; None stands for leaving the gaps as they are."""
    if isinstance(methods, Mapping):
        labelled = [(str(label), method) for label, method in methods.items()]
    else:
        listing: Any = methods if isinstance(methods, Iterable) and not _is_one(methods) else [methods]
        labelled = [(_label(method), method) for method in listing]
    if not labelled:
        raise ValueError("methods is empty. Name at least one, such as 'knn'.")
    found: dict[str, Imputer | None] = {}
    for label, method in labelled:
        if label in found:
            raise ValueError(f"Two methods are called {label!r}. Pass a dict that gives each its own name.")
        found[label] = _imputer(method, seed)
    return found


def _is_one(method: Any) -> bool:
    """Whether `method` is a name, alone or with its options."""
    with_options = isinstance(method, tuple) and len(method) == 2 and isinstance(method[1], Mapping)
    return isinstance(method, str) or with_options


def _name_and_options(method: Any) -> tuple[str, Mapping[str, Any]]:
    name, options = (method, {}) if isinstance(method, str) else method
    if str(name).lower() == NO_IMPUTATION and not options:
        return NO_IMPUTATION, options
    name = imputer_name(name)
    check_options(name, options, imputer_options(name) | dict.fromkeys(("orient", "log", "seed")), ())
    return name, options


def _label(method: Any) -> str:
    if _is_one(method):
        name, options = _name_and_options(method)
        return " ".join([name, *(f"{key}={value}" for key, value in options.items())])
    if inspect.ismethod(method):
        method = method.__self__
    return getattr(method, "__name__", type(method).__name__)


def _imputer(method: Any, seed: int) -> Imputer | None:
    if _is_one(method):
        name, options = _name_and_options(method)
        if name == NO_IMPUTATION:
            return None
        return functools.partial(impute, method=name, **{"seed": seed, **options})
    imputer = getattr(method, "fit_transform", method)
    if not callable(imputer):
        raise TypeError(
            f"A method must be a name, a pair of a name and a dict of options, a function or a "
            f"scikit-learn imputer, not {method!r}."
        )
    return imputer


def completed_by(imputer: Imputer, gappy: np.ndarray) -> np.ndarray:
    """`gappy` with the imputer's values in its gaps, and only there."""
    result = imputer(gappy.copy())
    values, gaps = np.asarray(getattr(result, "complete_obs", result), dtype=float), np.isnan(gappy)
    if values.shape != gappy.shape:
        raise DataError(f"It must return the completed matrix, of shape {gappy.shape}, not {values.shape}.")
    if count := np.count_nonzero(~np.isfinite(values[gaps])):
        raise DataError(f"It left {count} gaps missing or infinite.")
    return np.where(gaps, values, gappy)
