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
_NA_BITS = np.uint64(0x7FF00000000007A2)
_EMPTY = """function(logical, shape) {
    x <- vector(if (logical) "logical" else "double", prod(shape))
    if (length(shape) > 1) dim(x) <- shape
    x
}"""
_JOINED = "function(x) as.integer(writeBin(enc2utf8(as.vector(x)), raw(), useBytes = TRUE))"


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
    empty = _function(_EMPTY)(array.dtype.kind == "b", r.IntVector(array.shape))
    if array.size:
        cells = np.asarray(empty)  # R's own memory, so that a matrix is copied once
        cells[...] = array
        if array.dtype.kind == "f" and (gaps := np.isnan(cells)).any():
            np.copyto(cells.view(np.uint64), _NA_BITS, where=gaps)
    return empty


def receive(value: Any) -> Any:
    """R's vector or matrix as an array of floats or of text, and a named list as a dict of those."""
    types = robjects().rinterface.RTYPES
    if value.typeof == types.NILSXP:
        return None
    if value.typeof == types.VECSXP:
        names = map(str, value.do_slot("names")) if len(value) else ()
        return dict(zip(names, map(receive, value), strict=True))
    if value.typeof == types.STRSXP:  # in one piece, as rpy2 takes microseconds for each text
        joined = np.asarray(_function(_JOINED)(value)).astype(np.uint8).tobytes() if len(value) else b""
        return np.array(joined.decode(errors="replace").split("\0")[:-1], dtype=str)
    if value.typeof != types.REALSXP:  # in R, since an integer or logical NA would arrive as -2147483648
        value = _function("function(x) { storage.mode(x) <- 'double'; x }")(value)
    with np.errstate(invalid="ignore"):
        return np.asarray(value) * 1.0  # the one copy; it also calms R's NA, a NaN on which arithmetic warns


@functools.cache
def _function(code: str) -> Any:
    """In rpy2's low-level form, whose results are not converted: that would cost more than most calls."""
    r = robjects()
    return r.rinterface.SexpClosure(r.r(code))


def call(code: str, *arguments: Any, raw: bool = False) -> Any:
    """Apply the R function that `code` defines. Unless `raw`, the result comes back through `receive`."""
    r = robjects()
    with r.default_converter.context():  # whatever conversions the user has switched on
        try:
            result = _function(code)(*map(send, arguments))
        except r.rinterface.embedded.RRuntimeError as error:
            raise RuntimeError(f"R stopped: {str(error).strip()}") from error
        return r.default_converter.rpy2py(result) if raw else receive(result)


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
