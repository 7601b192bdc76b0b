"""How long work reports its progress."""

from collections.abc import Callable

#: Called with the amount done and, if it is known, the total.
Progress = Callable[[int, int | None], None]
