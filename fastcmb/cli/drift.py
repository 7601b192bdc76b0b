"""``fastcmb drift``."""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from fastcmb.cli.settings import read_options
from fastcmb.cli.terminal import say_reader_notes
from fastcmb.columns.spelling import quote
from fastcmb.jobs.overlap import ahead
from fastcmb.jobs.scoring import open_for
from fastcmb.table.drift import LARGE_SHIFT, SOME_SHIFT, by_chance
from fastcmb.table.grid import Grid
from fastcmb.table.vote_table import load


def run(arguments: Namespace) -> None:
    """Print each feature's stability, the least stable first."""
    model = load(arguments.model)
    table, data = open_for(
        model, arguments.data, (), read_options(arguments), arguments.missing, arguments.as_of
    )
    sizes = []

    def batches() -> Iterator[Any]:
        for features, _ in ahead(data.batches(table.feature_names)):
            sizes.append(features.num_rows)
            yield features

    rows = table.drift(batches(), n_jobs=arguments.threads).to_pylist()
    say_reader_notes(data.notes)
    if arguments.json:
        print(json.dumps(rows, indent=2))
    else:
        *features, score = rows
        features.sort(key=lambda row: -row["psi"])
        header = ["feature", "shift", "PSI", "missing", "in training", "unseen"]
        print(Grid(header, [_cells(row) for row in (score, *features)], left=2).text())
    limit = arguments.fail_above
    if limit is None or table.profile is None or all(row["psi"] <= limit for row in rows):
        return
    noises = zip(rows, by_chance(table, table.profile, sum(sizes)), strict=True)
    if shifted := [row["feature"] for row, noise in noises if row["psi"] > max(limit, noise)]:
        raise ValueError(f"the stability index is above {limit:g} for {quote(shifted, 10)}")


def _cells(row: dict[str, Any]) -> list[str]:
    shift = "large" if row["psi"] > LARGE_SHIFT else "some" if row["psi"] > SOME_SHIFT else ""
    shares = [row["missing"], row["training_missing"], row["unseen"]]
    percents = ["" if share is None else f"{share:.1%}" for share in shares]
    return [row["feature"], shift, f"{row['psi']:.3f}", *percents]
