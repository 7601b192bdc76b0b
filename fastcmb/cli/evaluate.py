"""``fastcmb evaluate``."""

import json
import os
from argparse import Namespace

from fastcmb.cli.settings import model_settings, read_options, row_roles, rule_of
from fastcmb.cli.terminal import say
from fastcmb.evaluation.models import MODELS
from fastcmb.files.paths import refuse_overwrite
from fastcmb.jobs.evaluating import evaluate_file
from fastcmb.progress import ProgressLine
from fastcmb.table.vote_table import load


def run(arguments: Namespace) -> None:
    """Evaluate, print the figures, and write the report."""
    names = arguments.model or ["cmb", "scorecard"]
    unknown = [name for name in names if name not in MODELS]
    saved = [name for name in unknown if name.endswith(".json") or os.path.exists(name)]
    if saved and len(names) > 1:
        raise ValueError("a saved model is judged on the whole file, so it must be the only one")
    if arguments.report:
        refuse_overwrite(arguments.report, [arguments.data, *saved])
    evaluation = evaluate_file(
        arguments.data,
        arguments.target,
        load(saved[0]) if saved else names,
        ignore=arguments.ignore,
        rule=rule_of(arguments),
        options=read_options(arguments),
        cv=arguments.folds,
        holdout=not arguments.no_holdout,
        random_state=arguments.seed,
        progress=ProgressLine("evaluated", "splits"),
        **row_roles(arguments),
        **model_settings(arguments),
    )
    ProgressLine.clear()
    print(json.dumps(evaluation.to_dict(), indent=2) if arguments.json else evaluation)
    if arguments.report:
        from fastcmb.report.page import write_report

        title = f"Whom to call: {os.path.basename(arguments.data)}"
        write_report(evaluation, arguments.report, title)
        say(f"Wrote {arguments.report}.")
