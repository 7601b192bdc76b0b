"""One fork-aware thread pool, on which the serial kernels run over ranges of rows."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 256


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, "fastcmb")  # starts threads only as needed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@functools.cache
def _cores() -> int:
    import joblib  # slow to import, and small batches never ask

    return int(joblib.cpu_count())


class Shared(functools.cached_property[Any]):
    """A cached property that gives racing threads one value, so that its address may be kept."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(self.attrname, self.func(instance))


def check_n_jobs(n_jobs: int | None) -> None:
    """Refuse a thread count that means nothing."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")


def thread_count(n_jobs: int | None = None) -> int:
    """Resolve ``n_jobs``: None follows CPU quotas and ``OMP_NUM_THREADS``, -1 is every core."""
    check_n_jobs(n_jobs)
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
        return min(_cores(), int(limit)) if limit.isdecimal() and int(limit) else _cores()
    return min(int(n_jobs), _MOST_THREADS) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))


def split(rows: int, parts: int) -> list[tuple[int, int]]:
    """Cut ``range(rows)`` into at most ``parts`` near-equal ranges on multiples of 64."""
    step = max(64, -(-rows // (64 * parts)) * 64)
    return [(start, min(start + step, rows)) for start in range(0, rows, step)]


def run_in_order(lanes: Sequence[Iterable[Callable[[], None]]]) -> None:
    """Run the lanes side by side, the steps of each in order; stop all when one fails.

    The calling thread takes the first lane and any that the pool has not started, so a busy
    pool cannot deadlock it and Ctrl-C arrives after one step. No step outlives the call.
    """
    failed: list[BaseException] = []

    def follow(steps: Iterable[Callable[[], None]]) -> None:
        try:
            for step in steps:
                if failed:
                    return
                step()
        except BaseException as error:
            failed.append(error)

    helpers = [_pool().submit(follow, lane) for lane in lanes[1:]]
    follow(lanes[0])
    for helper, lane in zip(helpers, lanes[1:], strict=True):
        if helper.cancel():
            follow(lane)
        while not helper.done():
            try:
                helper.result()
            except BaseException as error:  # Ctrl-C: the helper still writes to our memory
                failed.append(error)
    if failed:
        raise failed[0]


def run(work: Callable[[Task], Result], tasks: Sequence[Task], threads: int) -> list[Result]:
    """Apply ``work`` to every task on whichever thread is free; return the results in order."""
    if threads == 1 or len(tasks) <= 1:
        return [work(task) for task in tasks]
    results: dict[int, Result] = {}

    def do(index: int) -> None:
        results[index] = work(tasks[index])

    waiting = iter([functools.partial(do, index) for index in range(len(tasks))])
    run_in_order([waiting] * min(threads, len(tasks)))
    return [results[index] for index in range(len(tasks))]
