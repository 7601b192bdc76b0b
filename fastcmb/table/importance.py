"""How much each feature matters."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fastcmb.kernels.layout import GRID
from fastcmb.table.drift import stability_index
from fastcmb.table.parts import Profile
from fastcmb.table.shares import divide

if TYPE_CHECKING:
    from fastcmb.table.vote_table import VoteTable


def _term_by_term(table: "VoteTable", profile: Profile, output: int) -> np.ndarray:
    """Add up the mean sizes of each feature's shares: exact, unless those of two terms cancel."""
    sizes = np.zeros(len(table.features))
    shares = divide(table.terms, profile.terms, output)[1]
    for term, masses, own in zip(table.terms, profile.terms, shares, strict=True):
        weights = masses.sum(-1).reshape(-1, 1)
        sizes[list(term.features)] += (np.abs(own) * weights).sum(0) / weights.sum() * GRID
    return sizes


def importances(table: "VoteTable", profile: Profile, output: int) -> pa.Table:
    """List the features, the most important first."""
    measured = profile.importances
    sizes = _term_by_term(table, profile, output) if measured is None else measured[:, output]
    k = output if len(table.base) > 1 else table.classes.index(table.positive)
    values = []
    for weights in profile.features:
        sides = weights[:, k], np.delete(weights, k, 1).sum(1)
        values.append(stability_index(*sides) if all(map(np.any, sides)) else None)
    columns = {
        "feature": pa.array([feature.name for feature in table.features], pa.string()),
        "importance": pa.array(sizes, pa.float64()),
        "information_value": pa.array(values, pa.float64()),
    }
    return pa.table(columns).take(np.argsort(-sizes, kind="stable"))
