"""Peak memory and compile time: ``python -m benchmarks.resources [--scale 0.1]``."""

import argparse
import functools
import os
import subprocess
import sys
import time

import numpy as np

import fastcmb
from fastcmb.scaling.profile import peak_bytes
from fastcmb.scaling.workloads import best_time

from . import data, files
from .cases.jobs import command
from .compare import head, row, seconds

# A child's peak starts at its parent's size, so a small process stands in between.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
    "capture_output=True); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
_COLD = """
import sys, time, fastcmb
rows, model = fastcmb.datasets.make_campaign(5000), getattr(fastcmb, sys.argv[1])()
started = time.perf_counter()
model.fit(rows, "y").table_.score(rows)
print(time.perf_counter() - started)
"""


def _output(*words, **environment):
    return float(
        subprocess.run(
            [sys.executable, "-c", *words],
            check=True,
            capture_output=True,
            env=os.environ | environment,
        ).stdout
    )


def main():
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    scale = parser.parse_args().scale
    head("Measure", "Rows", "Result")

    def in_memory(name, rows, call):
        call()
        row(name, f"{rows:,}", f"{peak_bytes(call) / 1e6:,.1f} MB")

    for rows in (int(1e6 * scale), int(1e7 * scale)):
        (X, y), model, out = data.bank(rows), fastcmb.CMBClassifier(), np.empty(rows)
        in_memory("CMB fit, memory beyond the input", rows, functools.partial(model.fit, X, y))
        in_memory(
            "Score, memory beyond input and output",
            rows,
            functools.partial(model.table_.score, X, out),
        )
    for rows, features in ((int(1e7 * scale), 20), (max(int(1e5 * scale), 500), 1000)):
        X, y = data.generated(rows, features)
        in_memory(
            f"Scorecard fit, {features:,} features, memory beyond the input's "
            f"{X.nbytes / 1e6:,.0f} MB",
            rows,
            functools.partial(fastcmb.ScorecardClassifier().fit, X, y),
        )
    for rows in (int(1e6 * scale), int(1e7 * scale)):
        X, y = data.generated(rows, 20, is_deep=True)
        in_memory(
            f"Boosted fit, 20 features, memory beyond the input's {X.nbytes / 1e6:,.0f} MB",
            rows,
            functools.partial(fastcmb.BoostedTableClassifier(verbose=False).fit, X, y),
        )
    rows = int(1e6 * scale)
    (X, y), (train, _, labels, _) = data.bank(rows), data.paper_sample()
    model, started = fastcmb.TSNESVMClassifier().fit(train, labels), time.perf_counter()
    peak = peak_bytes(lambda: model.predict_proba(X))
    row(
        "t-SNE + SVM scoring, memory with its output",
        f"{rows:,}",
        f"{peak / 1e6:,.1f} MB, in {seconds(time.perf_counter() - started)}",
    )
    for ending in ("parquet", "csv"):
        for rows in (int(5e6 * scale), int(5e7 * scale)):
            job = command(
                fastcmb.ScorecardClassifier(), files.bank_file(rows, ending), f"out.{ending}"
            )
            row(
                f"`fastcmb score`, {ending} to {ending}, peak resident memory",
                f"{rows:,}",
                f"{_output(_MEASURE, *job) * 1024 / 1e6:,.0f} MB",
            )
    for rows in (max(int(1e5 * scale), 500), int(1e6 * scale)):
        evaluation, page = fastcmb.evaluate(*data.bank(rows), ["cmb"]), files.path("report.html")
        taken = best_time(functools.partial(fastcmb.write_report, evaluation, page), 0, warm=False)
        row(
            "The report",
            f"{rows:,}",
            f"{os.path.getsize(page) / 1e3:,.0f} kB, drawn in {seconds(taken)}",
        )
    for name in ("CMBClassifier", "ScorecardClassifier", "BoostedTableClassifier"):
        cold, cached = (_output(_COLD, name, NUMBA_CACHE_DIR=files.path(name)) for _ in range(2))
        row(
            f"First fit and score of a process, `{name}`",
            "5,000",
            f"{seconds(cold)} compiling, {seconds(cached)} cached",
        )


if __name__ == "__main__":
    main()
