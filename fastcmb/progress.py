"""How long work reports its progress."""

import sys
import time
from collections.abc import Callable

#: Called with the amount done and, if it is known, the total.
Progress = Callable[[int, int | None], None]

_CLEAR = "\r\x1b[K"


def write_over(text: str) -> None:
    """Write to standard error; on a terminal, over the line of progress."""
    print(_CLEAR + text if sys.stderr.isatty() else text, end="", file=sys.stderr, flush=True)


class ProgressLine:
    """One line that updates on a terminal; in a log, a line every ten seconds.

    It shows nothing for the first ``delay`` seconds.
    """

    def __init__(self, action: str, unit: str = "rows", delay: float = 0) -> None:
        self._action = action
        self._unit = unit
        self._shown = time.monotonic() + delay

    @staticmethod
    def clear() -> None:
        """Erase the line, before results are printed."""
        write_over("")

    def __call__(self, done: int, total: int | None = None) -> None:
        """Report how far the work is."""
        live = sys.stderr.isatty()
        if time.monotonic() - self._shown < (0.2 if live else 10):
            return
        self._shown = time.monotonic()
        amount = f"{done:,} of {total:,}" if total else f"{done:,}"
        line = f"{self._action}: {amount} {self._unit}"
        write_over(line if live else line + "\n")
