"""Refuse a table that is not well formed, before a kernel reads memory by its sizes."""

from typing import TYPE_CHECKING

import numpy as np

from fastcmb.columns.spec import require
from fastcmb.table.parts import check_cells

if TYPE_CHECKING:
    from fastcmb.table.vote_table import VoteTable

_MOST_POINTS = 2.0**21  # sums then stay well inside 64 bits


def check_outputs(table: "VoteTable") -> None:
    """Check the classes, the link, the base and the threshold."""
    n_classes = len(table.classes)
    require(len(set(table.classes)) == n_classes >= 2, "a table needs two or more distinct classes")
    require(table.positive in table.classes, "the positive class is not one of the classes")
    require(table.link in ("identity", "logistic"), f"unknown link {table.link!r}")
    outputs = 1 if n_classes == 2 else n_classes
    require(table.base.shape == (outputs,), "the base does not match the classes")
    if (threshold := table.threshold) is not None:
        require(n_classes == 2, "a threshold needs exactly two classes")
        require(0 <= threshold <= 1, f"the threshold must be from 0 to 1, not {threshold}")


def check_parts(table: "VoteTable") -> None:
    """Check that the features, the terms and the profile fit together."""
    features = table.features
    base = table.base
    n_classes = len(table.classes)
    reach = np.abs(base).max()
    for term in table.terms:
        require(all(0 <= j < len(features) for j in term.features), "a term names no feature")
        sizes = [features[j].n_bins for j in term.features]
        require(sizes == list(map(len, term.groups)), "a term does not match its features' bins")
        require(term.points.shape[-1:] == base.shape, "a term does not match the classes")
        reach += np.abs(term.points).max()
    require(reach < _MOST_POINTS, "the points are too large or not numbers")
    by_bin = len(base) * sum(feature.n_bins for feature in features)
    check_cells(max(by_bin, sum(term.points.size for term in table.terms)))
    if (profile := table.profile) is not None:
        shapes: list[tuple[int, ...]] = [(feature.n_bins, n_classes) for feature in features]
        shapes += [(*term.points.shape[:-1], n_classes) for term in table.terms]
        shapes.append((len(profile.score_cuts) + 1, n_classes))
        parts = [*profile.features, *profile.terms, profile.scores]
        require([part.shape for part in parts] == shapes, "the profile does not match the bins")
        require(len(profile.novelty) == len(features), "the profile does not match the features")
