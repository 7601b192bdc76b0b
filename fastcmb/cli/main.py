"""Run a command, and turn its failure into one message."""

import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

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
    except KeyboardInterrupt:
        say("fastcmb: interrupted")
        return 130
    except Exception as error:
        if os.environ.get("FASTCMB_TRACEBACK"):
            raise
        expected = isinstance(error, ValueError | TypeError | OSError | ImportError) and str(error)
        say(f"fastcmb: error: {' '.join(str(error).splitlines()) if expected else repr(error)}")
        return 1
    return 0


def _stop(*_: Any) -> NoReturn:
    raise KeyboardInterrupt


def main() -> NoReturn:
    """Run the command line and exit."""
    signal.signal(signal.SIGTERM, _stop)  # so that a scheduler's kill removes the partial output
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run()
    if status:  # a reader may still be waiting on a pipe, and would hold up a normal exit
        sys.stderr.flush()
        os._exit(status)
    sys.exit(0)
