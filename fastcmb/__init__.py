"""fastcmb tells marketing and retention teams whom to call.

Names load on first use, so scoring a saved table imports no learner and no plotting library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastcmb.learners.cmb import CMBClassifier as CMBClassifier
    from fastcmb.learners.scorecard.classifier import ScorecardClassifier as ScorecardClassifier
    from fastcmb.table.vote_table import VoteTable as VoteTable
    from fastcmb.table.vote_table import load as load

__version__ = "0.1.0"

_HOMES = {
    "CMBClassifier": "learners.cmb",
    "ScorecardClassifier": "learners.scorecard.classifier",
    "VoteTable": "table.vote_table",
    "load": "table.vote_table",
}
_MODULES = ("datasets",)

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"fastcmb.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastcmb' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"fastcmb.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_MODULES})
