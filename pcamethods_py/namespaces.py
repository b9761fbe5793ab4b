"""The array library that a block is worked on in, and its precision. Storage and kernels both need them."""

from typing import Any

import numpy as np


def is_foreign(values: Any) -> bool:
    """Whether `values` is an in-memory array of another library than NumPy, such as CuPy."""
    return not isinstance(values, np.ndarray) and hasattr(values, "__dlpack__")


def namespace(values: Any) -> Any:
    """The library of a foreign array, and NumPy for all else."""
    if not is_foreign(values):
        return np
    from array_api_compat import array_namespace

    return array_namespace(values)


def cast(array: Any, dtype: Any) -> Any:
    """`array` in `dtype`, copied only if that changes it."""
    return array if array.dtype == dtype else namespace(array).astype(array, dtype)


def product(factor: Any, data: Any) -> Any:
    """``factor @ data``, computed in the data's precision and returned in the factor's."""
    return cast(cast(factor, data.dtype) @ data, factor.dtype)
