"""What commands say on standard error: notes, and progress on long work."""

import sys
import time

from fastcmb.columns.spelling import printable

_CLEAR = "\r\x1b[K"


def say(message: str) -> None:
    """Write a line to standard error, with users' text kept harmless."""
    print(_CLEAR * sys.stderr.isatty() + printable(message), file=sys.stderr, flush=True)


class Progress:
    """One line that updates on a terminal; in a log, a line every ten seconds."""

    def __init__(self, action: str, unit: str = "rows") -> None:
        self._action = action
        self._unit = unit
        self._shown = time.monotonic()

    @staticmethod
    def clear() -> None:
        """Erase the line, before results are printed."""
        print(_CLEAR * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)

    def __call__(self, done: int, total: int | None = None) -> None:
        """Report how far the work is."""
        live = sys.stderr.isatty()
        if time.monotonic() - self._shown < (0.2 if live else 10):
            return
        self._shown = time.monotonic()
        line = f"{self._action}: {done:,}" + (f" of {total:,}" if total else "") + f" {self._unit}"
        print(
            _CLEAR * live + printable(line), end="" if live else "\n", file=sys.stderr, flush=True
        )
