"""``fastcmb demo``."""

import functools
import textwrap
import time
from argparse import Namespace

import pyarrow.compute as pc

from fastcmb import datasets
from fastcmb.evaluation.comparison import evaluate
from fastcmb.evaluation.curve import Curve
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.models import model_named
from fastcmb.report.page import write_report
from fastcmb.scaling.workloads import best_time
from fastcmb.table import listing
from fastcmb.table.grid import Grid

_REPORTED_ROWS = 100_000
_SHOWN_TERMS = ("calls", "job", "last_outcome")


def run(arguments: Namespace) -> None:
    """Fit both models on made-up rows, time them, and write a report."""
    if arguments.rows < 1000:
        raise ValueError("the demo needs at least 1,000 rows")
    print(f"Generating {arguments.rows:,} rows of a made-up call campaign (not real customers).")
    data = datasets.make_campaign(arguments.rows)
    train = data.slice(0, arguments.rows * 4 // 5)
    test = data.slice(arguments.rows * 4 // 5)
    notice = "Compiling the kernels; this takes some seconds the first time, and is then cached."
    print(notice, flush=True)
    rows = []
    models = {}
    for name in ("cmb", "scorecard"):
        model_named(name).fit(train.slice(0, 20_000), "y")
        started = time.perf_counter()
        models[name] = model = model_named(name).fit(train, "y")
        fitting = time.perf_counter() - started
        scoring = best_time(functools.partial(model.table_.score, data), 0.3, warm=False)
        curve = Curve.of(pc.equal(test["y"], "yes"), model.table_.score(test))
        accuracy = [f"{curve.auc():.3f}", f"{curve.lift(0.1):.2f}"]
        speeds = [f"{len(train) / fitting:,.0f}", f"{len(data) / scoring:,.0f}"]
        rows.append([name, *accuracy, *speeds])
    table = models["scorecard"].table_
    print(f"\nCMB's reduced table:\n\n{models['cmb'].reduced_table().grid().text()}")
    print(f"\nPart of the scorecard, which has {len(table.terms)} terms:\n")
    print(listing.grid(table, 4, _SHOWN_TERMS).text())
    split = f"Fitted on {len(train):,} rows and tested on the other {len(test):,}."
    print(f"\n{split} Positive class: yes.\n")
    header = ["model", "held-out AUC", "lift, top 10%", "fit, rows/s", "score, rows/s"]
    print(Grid(header, rows).text())
    part = data.slice(0, _REPORTED_ROWS)
    evaluation = evaluate(part, "y", rule=Rule(cost=5, value=40))
    write_report(evaluation, arguments.report, "Whom to call: a generated campaign")
    print(f"\nCross-validated on {len(part):,} of the rows:\n")
    print("\n\n".join(textwrap.fill(line, 100) for line in evaluation.verdict()))
    print(f"\nThe report is in {arguments.report}.")
