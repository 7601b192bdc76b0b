"""Evaluate models on a file."""

import os
from collections.abc import Sequence
from typing import Any

from fastcmb.columns.frames import join
from fastcmb.columns.options import FeatureOptions, listed
from fastcmb.evaluation.comparison import evaluate, evaluate_saved
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.verdict import Evaluation
from fastcmb.files.options import ReadOptions
from fastcmb.jobs.loading import TrainingFile, text_labels
from fastcmb.jobs.scoring import open_for
from fastcmb.statistics.plain import plain_types
from fastcmb.table.vote_table import VoteTable

_FOR_FITTING = "positive nominal numeric ordinal monotone max_pairs exact_categories"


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
        given = {"ignore": ignore, "groups": groups, "time": time}
        given |= {key: arguments.get(key) for key in _FOR_FITTING.split()}
        if unused := [key for key, value in given.items() if value]:
            problem = "a saved model is judged as it is, on every row"
            raise ValueError(f"{problem}, so {', '.join(unused)} cannot be given")
        table, source = open_for(models, data, [target], options, arguments.get("missing_values"))
        features, kept = map(join, zip(*source.batches(table.feature_names, [target]), strict=True))
        y = text_labels(kept[target].combine_chunks()) if source.untyped else kept[target]
        evaluation = evaluate_saved(table, features, y, rule=rule, n_jobs=arguments.get("n_jobs"))
    else:
        times = [time] if isinstance(time, str) else []
        file = TrainingFile(data, target, ignore, options, arguments, listed(groups), times)
        source = file.data
        rows = file.table()
        groups = groups and source.resolve([groups])[0]
        if times := source.resolve(times):
            (time,) = times
            conventions = {key: file.settings[key] for key in ("decimal", "date_format")}
            declared = FeatureOptions(numeric=frozenset(times), **conventions)
            typed, _ = plain_types(rows.select(times), declared)
            rows = rows.set_column(rows.column_names.index(time), time, typed[0])
        evaluation = evaluate(
            rows, file.target, models, groups=groups, time=time, rule=rule, **file.settings
        )
    evaluation.notes.extend(f"The reader {note}." for note in source.notes)
    return evaluation
