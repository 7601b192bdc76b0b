"""``fastcmb bench``."""

import json
import os
from argparse import Namespace

from fastcmb.atomic import replacing
from fastcmb.cli.settings import read_options
from fastcmb.cli.terminal import say
from fastcmb.columns.options import FeatureOptions
from fastcmb.files.paths import refuse_overwrite
from fastcmb.jobs.loading import TrainingFile
from fastcmb.progress import ProgressLine
from fastcmb.scaling.profile import profile_scaling
from fastcmb.statistics.plain import plain_types


def run(arguments: Namespace) -> None:
    """Profile, print the figures, and draw them."""
    if bool(arguments.data) != bool(arguments.target):
        raise ValueError("give DATA and --target together, or neither")
    if arguments.plot:
        refuse_overwrite(arguments.plot, [arguments.data] if arguments.data else [])
        if (ending := os.path.splitext(arguments.plot)[1][1:].lower()) not in ("png", "svg", "pdf"):
            raise ValueError("the plot must end in .png, .svg or .pdf")
    X = y = None
    if arguments.data:
        reading = read_options(arguments)
        file = TrainingFile(arguments.data, arguments.target, arguments.ignore, reading)
        rows = file.table()
        missing = dict.fromkeys(file.names, tuple(arguments.missing))
        options = FeatureOptions(
            missing=missing, decimal=arguments.decimal, date_format=arguments.date_format
        )
        X = plain_types(rows.select(file.names), options)[0]
        y = rows[file.target]
    found = profile_scaling(
        X,
        y,
        models=arguments.model or ["cmb", "scorecard"],
        max_rows=arguments.max_rows,
        memory=arguments.memory,
        n_jobs=arguments.threads,
        progress=ProgressLine("profiled", "sizes"),
    )
    ProgressLine.clear()
    print(json.dumps(found.to_dict(), indent=2) if arguments.json else found)
    if arguments.plot:
        from matplotlib.figure import Figure

        figure = Figure((13, 4.2), layout="constrained")
        found.plot(figure.subplots(1, 3, sharey=True))
        with replacing(arguments.plot) as stream:
            figure.savefig(stream, format=ending)
        say(f"Wrote {arguments.plot}.")
