"""What commands say on standard error: notes, and progress on long work."""

import sys
import time
from collections.abc import Iterable

from fastcmb.columns.spelling import printable

_CLEAR = "\r\x1b[K"


def _write(text: str) -> None:
    """Write to standard error; on a terminal, over the line of progress."""
    print(_CLEAR + text if sys.stderr.isatty() else text, end="", file=sys.stderr, flush=True)


def say(message: str) -> None:
    """Write a line to standard error, with users' text kept harmless."""
    _write(printable(message) + "\n")


def say_reader_notes(notes: Iterable[str]) -> None:
    """Say what the reader of a file skipped or assumed."""
    for note in notes:
        say(f"The reader {note}.")


class ProgressLine:
    """One line that updates on a terminal; in a log, a line every ten seconds."""

    def __init__(self, action: str, unit: str = "rows") -> None:
        self._action = action
        self._unit = unit
        self._shown = time.monotonic()

    @staticmethod
    def clear() -> None:
        """Erase the line, before results are printed."""
        _write("")

    def __call__(self, done: int, total: int | None = None) -> None:
        """Report how far the work is."""
        live = sys.stderr.isatty()
        if time.monotonic() - self._shown < (0.2 if live else 10):
            return
        self._shown = time.monotonic()
        amount = f"{done:,} of {total:,}" if total else f"{done:,}"
        line = printable(f"{self._action}: {amount} {self._unit}")
        _write(line if live else line + "\n")
