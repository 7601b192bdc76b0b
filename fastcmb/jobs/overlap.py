"""Overlap the stages of a job."""

import collections
import queue
import threading
from collections.abc import Generator, Iterable, Iterator
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")


_END = object()


class _Producer(Generic[Item]):
    """A thread that runs the iterables given to it, at most ``depth`` items ahead of their use."""

    def __init__(self, depth: int) -> None:
        self.parts: queue.SimpleQueue[Iterable[Item] | None] = queue.SimpleQueue()
        self._ready: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._room = threading.Semaphore(depth - 1)
        self._closed = False
        self._thread = threading.Thread(target=self._produce, name="fastcmb-stage", daemon=True)
        self._thread.start()

    def _produce(self) -> None:
        for items in iter(self.parts.get, None):
            try:
                for item in items:
                    self._ready.put(item)
                    self._room.acquire()
                    if self._closed:
                        return
                self._ready.put(_END)
            except BaseException as error:
                self._ready.put(error)
            finally:
                getattr(items, "close", lambda: None)()

    def __iter__(self) -> Iterator[Item]:
        """Yield the items of the next part."""
        while (item := self._ready.get()) is not _END:
            if isinstance(item, BaseException):
                raise item
            self._room.release()
            yield item

    def close(self) -> None:
        self._closed = True
        self.parts.put(None)
        self._room.release()
        if self._thread is not threading.current_thread():  # the collector may call from anywhere
            self._thread.join(2)


def in_order(
    parts: Iterable[Iterable[Item]], threads: int, depth: int
) -> Generator[Item, None, None]:
    """Chain iterables, running up to ``threads`` at once, each at most ``depth`` items ahead.

    The threads are reused, since Arrow's allocator keeps memory for each one that has run.
    """
    running: collections.deque[_Producer[Item]] = collections.deque()
    try:
        for part in parts:
            if len(running) < threads:
                running.append(_Producer(depth))
            else:
                yield from running[0]
                running.rotate(-1)
            running[-1].parts.put(part)
        for producer in running:
            yield from producer
    finally:
        for producer in running:
            producer.close()


def ahead(items: Iterable[Item], depth: int = 2) -> Generator[Item, None, None]:
    """Produce items on another thread, at most ``depth`` ahead of their use."""
    return in_order([items], 1, depth)
