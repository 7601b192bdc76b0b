"""Run a command, and turn its failure into one message."""

import contextlib
import gc
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from fastcmb.atomic import discard_unfinished
from fastcmb.cli.arguments import parser

_EXPECTED_ERRORS = (ValueError, TypeError, OSError, ImportError, RuntimeError)


def run(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Nothing heavy loads until the command needs it."""
    arguments = parser().parse_args(argv)
    from fastcmb.cli.terminal import say

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            importlib.import_module(f"fastcmb.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has seen enough
        return 141
    except Exception as error:
        if os.environ.get("FASTCMB_TRACEBACK"):
            raise
        is_expected = isinstance(error, _EXPECTED_ERRORS) and str(error)
        say(f"fastcmb: error: {' '.join(str(error).splitlines()) if is_expected else repr(error)}")
        return 1
    return 0


def _stop(number: int, _: Any) -> NoReturn:
    """Exit on a signal without waiting for any thread, leaving no partial file."""
    discard_unfinished()
    with contextlib.suppress(OSError):  # the terminal may be gone
        os.write(2, b"\nfastcmb: interrupted\n")
    os._exit(128 + number)


def main() -> NoReturn:
    """Run the command line and exit."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU"):
        number = getattr(signal, name, None)
        if number and (name == "SIGINT" or signal.getsignal(number) != signal.SIG_IGN):  # nohup
            signal.signal(number, _stop)
    gc.set_threshold(50_000)  # importing and compiling make many objects, and little garbage
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run()
    sys.stderr.flush()
    # Every file is closed by now. A normal exit spends a third of a second taking Numba apart,
    # and would wait for a reader that is still listening to a pipe.
    os._exit(status)
