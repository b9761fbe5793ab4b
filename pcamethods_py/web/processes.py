"""Each job in a process of its own.

A long fit then holds up nobody, can be stopped, and shares no warnings or figures with another visitor's; and a
file that exhausts the memory ends only its own job.
"""

import asyncio
import multiprocessing
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

from pcamethods_py.errors import DataError
from pcamethods_py.report import EXPECTED_ERRORS

_FORKS = "forkserver" in multiprocessing.get_all_start_methods()
_CONTEXT: Any = multiprocessing.get_context("forkserver" if _FORKS else "spawn")
_PRELOADED = [
    "__main__",
    "pcamethods_py.web.jobs",
    "anndata",
    "matplotlib.figure",
    "matplotlib.backends.backend_agg",
]


def warm_up() -> None:
    """Import the libraries once, in the process that jobs are forked from."""
    if _FORKS:
        from multiprocessing import forkserver

        _CONTEXT.set_forkserver_preload(_PRELOADED)
        forkserver.ensure_running()


def _work(pipe: Connection, job: Callable[[], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which ends its jobs
    try:
        pipe.send(job())
    except EXPECTED_ERRORS as error:
        pipe.send(DataError(str(error) or "There is not enough memory for this."))


async def run(job: Callable[[], Any]) -> Any:
    """What `job` returns, or the DataError that says why it failed. Cancelling ends its process."""
    answers, pipe = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=_work, args=(pipe, job), daemon=True)

    def start() -> None:
        with pipe:
            process.start()

    def end(_: object) -> None:
        if process.pid is not None:
            process.kill()

    waiter = ThreadPoolExecutor(1)  # its own, so that no number of long jobs makes a short one queue
    started = waiter.submit(start)
    try:
        await asyncio.shield(asyncio.wrap_future(started))
        return await asyncio.wrap_future(waiter.submit(answers.recv))
    except EOFError:
        return DataError("The job ended without a result, perhaps for lack of memory. See the server's log.")
    finally:
        started.add_done_callback(end)
        waiter.shutdown(wait=False)
