"""The ``pcamethods`` command."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, or 1 after an error, 2 after a wrong call and 130 after an interrupt."""
    if arguments is None:
        # The process is ours. Searching the libraries' objects for garbage, as they load and at the end,
        # would be a quarter of a small job.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        return _run(list(sys.argv[1:] if arguments is None else arguments) or ["--help"])
    except KeyboardInterrupt:  # while the libraries load
        return 130


def _run(arguments: list[str]) -> int:
    import typer

    from pcamethods_py.cli.commands import app
    from pcamethods_py.cli.options import FLAGS, say
    from pcamethods_py.report import EXPECTED_ERRORS, respelt

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names that the terminal's encoding lacks
    # Leaving by an exception removes the drafts of files that were being written.
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return typer.main.get_command(app).main(arguments, "pcamethods", standalone_mode=False) or 0
    except typer.Abort:
        return 130
    except EXPECTED_ERRORS as error:
        if isinstance(error, OSError) and error.filename:
            say(f"error: {error.filename}: {error.strerror}.")
        else:
            say("error: " + (respelt(str(error), FLAGS) or "Out of memory."))
        return 1
    except Exception as error:
        if not hasattr(error, "format_message"):  # a usage error, whose class moves between versions of Typer
            raise
        message = error.format_message()
        say(f"error: {message}{'.' * (not message.endswith(('.', '?')))} See --help.")
        return 2
    finally:
        signal.signal(signal.SIGTERM, handler)
