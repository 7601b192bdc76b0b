"""The pytest-benchmark suite: ``pytest benchmarks/test_speed.py -k "dictionary"``."""

import functools

import pytest

from fastcmb.scaling.workloads import best_time

from .registry import OURS, SCALE, cases


@functools.lru_cache(1)
def _calls(name):
    return cases()[name].build(cases()[name].sized(SCALE))


@pytest.mark.parametrize(
    ("name", "side"),
    [(name, side) for name, case in cases().items() for side in (OURS, *case.targets)],
)
def test_speed(benchmark, name, side):
    """Time fastcmb, or the peers whose names start with ``side``, of which the quickest is kept."""
    benchmark.group = name
    calls = [
        call
        for who, call in _calls(name).items()
        if (who == OURS) == (side == OURS) and who.startswith(side)
    ]
    assert calls
    benchmark(min(calls, key=functools.partial(best_time, budget=0)))
