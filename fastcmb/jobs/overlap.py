"""Overlap the stages of a job."""

import queue
import threading
from collections.abc import Generator, Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")


def ahead(items: Iterable[Item], depth: int = 2) -> Generator[Item, None, None]:
    """Produce items on another thread, at most ``depth`` ahead of their use."""
    ready: queue.SimpleQueue[tuple[bool, Any]] = queue.SimpleQueue()
    room, closed = threading.Semaphore(depth - 1), threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((True, item))
                room.acquire()
                if closed.is_set():
                    break
            ready.put((False, None))
        except BaseException as error:
            ready.put((False, error))
        finally:
            getattr(items, "close", lambda: None)()

    producer = threading.Thread(target=produce, name="fastcmb-stage", daemon=True)
    producer.start()
    try:
        while (message := ready.get())[0]:
            room.release()
            yield message[1]
        if message[1] is not None:
            raise message[1]
    finally:
        closed.set()
        room.release()
        producer.join(1)  # it may be waiting on a pipe that never speaks
