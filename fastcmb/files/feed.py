"""Feed Arrow's CSV reader from any stream, even a pipe whose first bytes have been read."""

import io
import queue
import threading
from typing import Any


class Feed:
    """What Arrow's own thread reads: the head, since a pipe cannot be rewound, then the rest.

    That thread must not be left inside Python at exit, so each read of the source happens on a
    thread of its own, and `abandon` ends the feed at once even if a pipe has stalled.
    """

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest, self._abandoned = head, rest, False
        self._arrived: queue.SimpleQueue[bytes | BaseException] = queue.SimpleQueue()

    def _fetch(self, size: int) -> None:
        try:
            self._arrived.put(self._rest.read(size))
        except BaseException as error:
            self._arrived.put(error)

    def read(self, size: int = -1) -> bytes:
        """Return the next bytes, or none once abandoned."""
        if self._abandoned:
            return b""
        head, self._head = self._head, b""
        threading.Thread(target=self._fetch, args=[size - len(head)], daemon=True).start()
        if isinstance(more := self._arrived.get(), BaseException):
            raise more
        return head + more

    def abandon(self) -> None:
        """End the feed, waking a read that waits."""
        self._abandoned = True
        self._arrived.put(b"")


class Handle(io.RawIOBase):
    """The feed as a file, which only Arrow refers to."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed

    def readable(self) -> bool:
        """Say that it can be read."""
        return True

    def read(self, size: int = -1) -> bytes:
        """Return the feed's next bytes."""
        return self._feed.read(size)
