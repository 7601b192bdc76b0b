"""Evaluate models on a file."""

import os
from collections.abc import Sequence
from typing import Any

from fastcmb.evaluation.comparison import evaluate, evaluate_saved
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.verdict import Evaluation
from fastcmb.files.options import ReadOptions
from fastcmb.jobs.loading import TrainingFile, join, text_labels
from fastcmb.jobs.scoring import open_for, readings_of
from fastcmb.table.vote_table import VoteTable

_FOR_FITTING = (
    "positive",
    "nominal",
    "numeric",
    "ordinal",
    "monotone",
    "max_pairs",
    "exact_categories",
)


def evaluate_file(
    data: str | os.PathLike[str],
    target: str,
    models: Sequence[str] | VoteTable = ("cmb", "scorecard"),
    *,
    ignore: Sequence[str] = (),
    groups: str | None = None,
    time: str | bool | None = None,
    rule: Rule | None = None,
    options: ReadOptions | None = None,
    **arguments: Any,
) -> Evaluation:
    """Run `evaluate` on a file, or `evaluate_saved` if ``models`` is a table. It is read whole."""
    if isinstance(models, VoteTable):
        given = {"ignore": ignore, "groups": groups, "time": time} | {
            key: arguments.get(key) for key in _FOR_FITTING
        }
        if unused := [key for key, value in given.items() if value]:
            raise ValueError(
                f"a saved model is judged as it is, on every row, so {', '.join(unused)} "
                "cannot be given"
            )
        table, source = open_for(
            models, data, [target], options, arguments.get("missing_values") or ()
        )
        features, kept = map(join, zip(*source.batches(readings_of(table), [target]), strict=True))
        y = text_labels(kept[target].combine_chunks()) if source.untyped else kept[target]
        evaluation = evaluate_saved(table, features, y, rule=rule, n_jobs=arguments.get("n_jobs"))
    else:
        file = TrainingFile(
            data,
            target,
            ignore,
            options,
            arguments,
            [groups] if groups else [],
            [time] if isinstance(time, str) else [],
        )
        source, rows = file.data, file.table()
        groups = groups and source.resolve([groups])[0]
        time = source.resolve([time])[0] if isinstance(time, str) else time
        evaluation = evaluate(
            rows, file.target, models, groups=groups, time=time, rule=rule, **file.settings
        )
    evaluation.notes.extend(f"The reader {note}." for note in source.notes)
    return evaluation
