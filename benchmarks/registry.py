"""The list of timed comparisons."""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass

OURS = "fastcmb"
#: The fraction of the full sizes at which asv and pytest-benchmark run.
SCALE = float(os.environ.get("FASTCMB_BENCH_SCALE", 1))
_GROUPS = ("cmb", "scorecard", "boosted", "folds", "jobs", "methods")


@dataclass(frozen=True)
class Case:
    """One comparison.

    ``build(rows)`` returns named calls; ours is named `OURS`. ``targets`` gives, for the peers
    whose names start with a key, how many times faster than the fastest of them ours should be;
    None only reports the ratio.
    """

    group: str
    name: str
    rows: int
    build: Callable[[int], dict[str, Callable[[], object]]]
    targets: dict[str, float | None]

    def sized(self, scale):
        """Return the rows at a fraction of the full size; small cases stay as they are."""
        return max(int(self.rows * scale), min(self.rows, 2_000))


_CASES = {}


def case(name, rows, targets=None):
    """Register the decorated function as a case of its module's group."""

    def register(build):
        _CASES[name] = Case(build.__module__.rpartition(".")[2], name, rows, build, targets or {})
        return build

    return register


def cases():
    """Return every case by name."""
    for group in _GROUPS:
        importlib.import_module(f".cases.{group}", __package__)
    return _CASES
