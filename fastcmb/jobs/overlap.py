"""Overlap the stages of a job."""

import collections
import queue
import threading
from collections.abc import Generator, Iterable, Iterator
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")


class _Producer(Generic[Item]):
    """A thread that takes items from an iterable, at most ``depth`` ahead of their use."""

    def __init__(self, items: Iterable[Item], depth: int) -> None:
        self._ready: queue.SimpleQueue[tuple[bool, Any]] = queue.SimpleQueue()
        self._room, self._closed = threading.Semaphore(depth - 1), False
        self._thread = threading.Thread(
            target=self._produce, args=[items], name="fastcmb-stage", daemon=True
        )
        self._thread.start()

    def _produce(self, items: Iterable[Item]) -> None:
        try:
            for item in items:
                self._ready.put((True, item))
                self._room.acquire()
                if self._closed:
                    break
            self._ready.put((False, None))
        except BaseException as error:
            self._ready.put((False, error))
        finally:
            getattr(items, "close", lambda: None)()

    def __iter__(self) -> Iterator[Item]:
        while (message := self._ready.get())[0]:
            self._room.release()
            yield message[1]
        if message[1] is not None:
            raise message[1]

    def close(self) -> None:
        self._closed = True
        self._room.release()
        if self._thread is not threading.current_thread():  # the collector may call from anywhere
            self._thread.join(2)


def in_order(
    parts: Iterable[Iterable[Item]], threads: int, depth: int
) -> Generator[Item, None, None]:
    """Chain iterables, running up to ``threads`` at once, each at most ``depth`` items ahead."""
    running: collections.deque[_Producer[Item]] = collections.deque()
    waiting = iter(parts)
    try:
        while True:
            while len(running) < threads and (part := next(waiting, None)) is not None:
                running.append(_Producer(part, depth))
            if not running:
                return
            yield from running[0]
            running.popleft()
    finally:
        for producer in running:
            producer.close()


def ahead(items: Iterable[Item], depth: int = 2) -> Generator[Item, None, None]:
    """Produce items on another thread, at most ``depth`` ahead of their use."""
    return in_order([items], 1, depth)
