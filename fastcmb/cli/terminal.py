"""What commands say on standard error."""

from collections.abc import Iterable

from fastcmb.columns.spelling import printable
from fastcmb.progress import write_over


def say(message: str) -> None:
    """Write a line to standard error, with users' text kept harmless."""
    write_over(printable(message) + "\n")


def say_reader_notes(notes: Iterable[str]) -> None:
    """Say what the reader of a file skipped or assumed."""
    for note in notes:
        say(f"The reader {note}.")
