"""Calls into R. Code is always a constant of ours; the user's values travel as R objects, never as text."""

import functools
import importlib
import os
import shutil
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

_INSTALL = (
    "Install R and pcaMethods (Debian: apt-get install r-base-dev r-bioc-pcamethods r-cran-matrixstats; elsewhere: "
    'BiocManager::install(c("pcaMethods", "matrixStats"))), then, in a checkout of pcamethods_py: pip install ".[r]". '
    'rpy2 3.6 does not load with R 4.2; there, pip install "rpy2==3.5.17".'
)


@functools.cache
def robjects() -> ModuleType:
    """rpy2's high-level interface, with R started and pcaMethods loaded."""
    library_path = os.environ.get("LD_LIBRARY_PATH")
    try:
        module = importlib.import_module("rpy2.robjects")
        module.r("suppressMessages(loadNamespace('pcaMethods'))")
    except Exception as error:  # rpy2 fails in many ways: no module, no R, a missing symbol, an R error
        found = "" if shutil.which("R") else " R is not on the PATH."
        raise ImportError(
            f"The bridge to R could not start ({str(error).strip()}).{found} {_INSTALL}"
        ) from error
    finally:
        # rpy2 sets it for R, and Python subprocesses would then load the system's libpython instead of their own.
        os.environ.pop("LD_LIBRARY_PATH", None)
        if library_path is not None:
            os.environ["LD_LIBRARY_PATH"] = library_path
    return module


def send(value: Any) -> Any:
    """A Python value as R's: NaN becomes NA, a mapping a named list, a 2-D array a matrix."""
    r = robjects()
    if value is None:
        return r.NULL
    if isinstance(value, r.rinterface.Sexp):
        return value
    if isinstance(value, Mapping):
        return r.ListVector({name: send(each) for name, each in value.items()})
    array = np.asarray(value)
    if array.dtype.kind in "UO":
        return r.StrVector([str(each) for each in array.ravel()])
    if array.dtype.kind == "b":
        vector = r.BoolVector(array.ravel(order="F").tolist())
    else:
        flat = np.ascontiguousarray(array.ravel(order="F"), dtype=np.float64)
        vector = _function("function(x) { x[is.nan(x)] <- NA; x }")(r.FloatVector(flat))
    return (
        _function("function(x, shape) array(x, shape)")(vector, r.IntVector(array.shape))
        if array.ndim > 1
        else vector
    )


def receive(value: Any) -> Any:
    """R's vector or matrix as an array of floats or of text, and a named list as a dict of those."""
    types = robjects().rinterface.RTYPES
    if value.typeof == types.NILSXP:
        return None
    if value.typeof == types.VECSXP:
        return {str(name): receive(each) for name, each in zip(_function("names")(value), value, strict=True)}
    if value.typeof == types.STRSXP:
        return np.array([str(each) for each in value])
    # In R, since an integer or logical NA would arrive as -2147483648.
    return np.array(_function("function(x) { storage.mode(x) <- 'double'; x }")(value))


@functools.cache
def _function(code: str) -> Any:
    return robjects().r(code)


def call(code: str, *arguments: Any, raw: bool = False) -> Any:
    """Apply the R function that `code` defines. Unless `raw`, the result comes back through `receive`."""
    r = robjects()
    with r.default_converter.context():  # whatever conversions the user has switched on
        try:
            result = _function(code)(*map(send, arguments))
        except r.rinterface.embedded.RRuntimeError as error:
            raise RuntimeError(f"R stopped: {str(error).strip()}") from error
        return result if raw else receive(result)


def seeded(code: str) -> str:
    """The R function `code` with a seed as its first argument; R's own random state is put back afterwards."""
    return f"""function(seed, ...) {{
        before <- globalenv()$.Random.seed
        on.exit(if (is.null(before)) rm(".Random.seed", envir = globalenv())
                else assign(".Random.seed", before, envir = globalenv()))
        set.seed(seed)
        ({code})(...)
    }}"""


def versions() -> dict[str, str]:
    """The versions of R and of pcaMethods. Raises ImportError, with what to install, where either is missing."""
    found = call(
        "function() list(R = format(getRversion()), pcaMethods = format(packageVersion('pcaMethods')))"
    )
    return {name: str(version[0]) for name, version in found.items()}
