"""Evaluate models on a file."""

import os
from collections.abc import Sequence
from typing import Any

from fastcmb.columns.frames import join
from fastcmb.columns.options import listed
from fastcmb.columns.spec import ColumnSpec
from fastcmb.columns.text_reader import TextReader
from fastcmb.evaluation.comparison import evaluate, evaluate_saved
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.verdict import Evaluation
from fastcmb.files.options import ReadOptions
from fastcmb.jobs.loading import TrainingFile, named, text_labels
from fastcmb.jobs.scoring import open_for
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
    weight: str | None = None,
    counts: str | None = None,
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
        kept = [target, *named(weight, counts)]
        table, source = open_for(
            models, data, kept, options, arguments.get("missing_values"), arguments.get("as_of")
        )
        features, rows = map(join, zip(*source.batches(table.feature_names, kept), strict=True))
        y = text_labels(rows[target].combine_chunks()) if source.untyped else rows[target]
        specs = [ColumnSpec(name, decimal=getattr(options, "decimal", None)) for name in kept[1:]]
        numbers = TextReader(specs).read(rows.select(kept[1:]))
        evaluation = evaluate_saved(
            table,
            features,
            y,
            sample_weight=weight and numbers[weight],
            counts=counts and numbers[counts],
            base_rate=arguments.get("base_rate"),
            rule=rule,
            n_jobs=arguments.get("n_jobs"),
        )
    else:
        needed = named(time, weight, counts)
        file = TrainingFile(data, target, ignore, options, arguments, listed(groups), needed)
        source = file.data
        groups, time, weight, counts = map(file.resolve, (groups, time, weight, counts))
        rows = file.table(weight, counts)
        evaluation = evaluate(
            file.without(rows, time),
            file.target,
            models,
            groups=groups,
            time=file.times(rows, time),
            sample_weight=weight,
            counts=counts,
            rule=rule,
            **file.settings,
        )
    evaluation.notes.extend(f"The reader {note}." for note in source.notes)
    return evaluation
