"""From parsed options to the arguments of the Python API."""

import csv
import dataclasses
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from fastcmb.files.options import ReadOptions

if TYPE_CHECKING:
    from fastcmb.evaluation.decisions import Rule


def read_options(arguments: Namespace) -> ReadOptions:
    """Return the options for reading the data."""
    names = [field.name for field in dataclasses.fields(ReadOptions)]
    return ReadOptions(**{name: getattr(arguments, name) for name in names})


def model_settings(arguments: Namespace) -> dict[str, Any]:
    """Return the models' arguments; None leaves one at its default."""
    signs = {"+1": 1, "1": 1, "-1": -1}
    return {
        "positive": arguments.positive,
        "nominal": arguments.nominal or None,
        "numeric": arguments.numeric or None,
        "ordinal": {name: next(csv.reader([levels])) for name, levels in arguments.ordinal} or None,
        "monotone": {name: signs.get(sign, sign) for name, sign in arguments.monotone} or None,
        "missing_values": arguments.missing,
        "exact_categories": arguments.exact_categories,
        "as_of": arguments.as_of,
        "base_rate": arguments.base_rate,
        "max_pairs": arguments.max_pairs,
        "max_terms": arguments.max_terms,
        "device": None if arguments.device == "cpu" else arguments.device,
        "n_jobs": arguments.threads,
    }


def row_roles(arguments: Namespace) -> dict[str, Any]:
    """Return the arguments that weigh the rows, and that say how to split them."""
    return {
        "weight": arguments.weight,
        "counts": arguments.count,
        "groups": arguments.group,
        "time": arguments.time or arguments.forward or None,
    }


def rule_of(arguments: Namespace) -> "Rule | None":
    """Return the rule for choosing a threshold, if one was asked for."""
    from fastcmb.evaluation.decisions import Rule

    rule = Rule(arguments.max_fpr, arguments.budget, arguments.cost, arguments.value)
    if arguments.best_f1 and rule != Rule():
        raise ValueError("--best-f1 cannot be combined with another way to choose the threshold")
    return rule if arguments.best_f1 or rule != Rule() else None
