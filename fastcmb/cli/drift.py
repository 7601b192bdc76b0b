"""``fastcmb drift``."""

import json
from argparse import Namespace

from fastcmb.cli.settings import read_options
from fastcmb.cli.terminal import say
from fastcmb.jobs.overlap import ahead
from fastcmb.jobs.scoring import open_for
from fastcmb.table.drift import LARGE_SHIFT, SOME_SHIFT
from fastcmb.table.grid import Grid
from fastcmb.table.vote_table import load


def run(arguments: Namespace) -> None:
    """Print each feature's stability, the least stable first."""
    table, data = open_for(
        load(arguments.model), arguments.data, (), read_options(arguments), arguments.missing
    )
    batches = (features for features, _ in ahead(data.batches(table.feature_names)))
    rows = table.drift(batches, n_jobs=arguments.threads).to_pylist()
    for note in data.notes:
        say(f"The reader {note}.")
    if arguments.json:
        print(json.dumps(rows, indent=2))
        return
    lines = [
        [
            row["feature"],
            "large" if row["psi"] > LARGE_SHIFT else "some" if row["psi"] > SOME_SHIFT else "",
            f"{row['psi']:.3f}",
            *(
                "" if row[key] is None else f"{row[key]:.1%}"
                for key in ("missing", "training_missing", "unseen")
            ),
        ]
        for row in [rows[-1], *sorted(rows[:-1], key=lambda row: -row["psi"])]
    ]
    print(
        Grid(["feature", "shift", "PSI", "missing", "in training", "unseen"], lines, left=2).text()
    )
