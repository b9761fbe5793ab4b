"""Threads go to blocks, not to BLAS.

Blocks parallelise the element-wise work too. And NumPy and SciPy each bring a BLAS whose idle threads spin,
which slows a loop that alternates between the two many times over.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Result = TypeVar("Result")

_LEAST_SHARED = 2**19


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _Loan:
    """BLAS's threads, borrowed for as long as any fit runs."""

    lock = threading.Lock()
    restore = ExitStack()
    borrowers = 0
    count = 1


@contextmanager
def borrowed() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number that the user allowed it."""
    with _Loan.lock:
        if not _Loan.borrowers:
            _Loan.count = min((library.num_threads for library in _blas().lib_controllers), default=1)
            if _Loan.count > 1:
                _Loan.restore.enter_context(_blas().limit(limits=1))
        _Loan.borrowers += 1
    try:
        yield _Loan.count
    finally:
        with _Loan.lock:
            _Loan.borrowers -= 1
            if not _Loan.borrowers:
                _Loan.restore.close()


def share_out(work: Callable[[list[Part]], Result], parts: list[Part], cells: int) -> list[Result]:
    """Give each thread a run of consecutive parts, if all have enough `cells`. Returns their results in order."""
    if cells < _LEAST_SHARED:
        return [work(parts)]
    with borrowed() as allowed:
        count = min(allowed, len(parts))
        runs = [parts[len(parts) * run // count : len(parts) * (run + 1) // count] for run in range(count)]
        if count <= 1:
            return [work(parts)]
        with ThreadPoolExecutor(count - 1) as pool:
            others = pool.map(work, runs[1:])
            return [work(runs[0]), *others]
