"""Run a command, and turn its failure into one message."""

import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from fastcmb.atomic import discard_unfinished
from fastcmb.cli.arguments import parser


def run(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Nothing heavy loads until the command needs it."""
    arguments = parser().parse_args(argv)
    from fastcmb.cli.terminal import say

    try:
        importlib.import_module(f"fastcmb.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has seen enough
        return 141
    except Exception as error:
        if os.environ.get("FASTCMB_TRACEBACK"):
            raise
        expected = isinstance(
            error, ValueError | TypeError | OSError | ImportError | RuntimeError
        ) and str(error)
        say(f"fastcmb: error: {' '.join(str(error).splitlines()) if expected else repr(error)}")
        return 1
    return 0


def _stop(number: int, _: Any) -> NoReturn:
    """Exit on a signal without waiting for any thread, leaving no partial file."""
    discard_unfinished()
    os.write(2, b"\nfastcmb: interrupted\n")
    os._exit(128 + number)


def main() -> NoReturn:
    """Run the command line and exit."""
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run()
    sys.stderr.flush()
    # Every file is closed by now. A normal exit spends a third of a second taking Numba apart,
    # and would wait for a reader that is still listening to a pipe.
    os._exit(status)
