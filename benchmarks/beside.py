"""Time the checkout beside a commit: ``python -m benchmarks.beside COMMIT [WORD ...]``.

Each version runs in a process of its own, and the two take turns at every case.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

import fastcmb
from fastcmb.scaling.workloads import best_time, resample

from . import data, files
from .compare import head, row, seconds
from .sweep import INPUTS

_ROOT = Path(__file__).parent.parent
_TURNS = 5
_MOST_CELLS = 210_000_000
_LEARNERS = {"CMB": fastcmb.CMBClassifier, "scorecard": fastcmb.ScorecardClassifier}


@functools.lru_cache(1)
def _rows(name, rows):
    load, present = INPUTS[name]
    X, y = load()
    drawn = resample(X.append_column("y", [y]), min(rows, _MOST_CELLS // X.num_columns))
    return present(drawn.drop_columns("y")), drawn["y"].to_numpy()


@functools.cache
def _table(learner, name="Arrow, strings"):
    return _LEARNERS[learner]().fit(*INPUTS[name][0]()).table_


def _score(learner, name, rows):
    return functools.partial(_table(learner, name).score, _rows(name, rows)[0])


def _fit(learner, name, rows):
    X, y = _rows(name, rows)
    if rows < 1_000_000:
        return lambda: _LEARNERS[learner]().fit(X, y).table_.profile
    return lambda: _LEARNERS[learner]().fit(X, y)


def _call(method, rows):
    X = data.bank(rows)[0]
    return functools.partial(
        getattr(_table("scorecard"), method), X if rows > 1 else X.to_pylist()[0]
    )


def _file(ending, rows):
    path = files.bank_file(rows, ending)
    return lambda: fastcmb.score_file(_table("scorecard"), path, files.path(f"out.{ending}"))


def _fit_file(rows):
    X, y = data.bank(rows, strings=True)
    pa.csv.write_csv(X.append_column("y", [y]), path := files.path("training.csv"))
    return lambda: fastcmb.fit_file(path, "y")


def _cold(command):
    telco = os.path.join(os.environ["FASTCMB_DATA"], "telco-churn.csv.gz")
    words = ["evaluate", telco, "--target", "Churn"]
    if command == "score":
        fastcmb.fit_file(telco, "Churn").table.save(model := files.path("telco.json"))
        pa.csv.write_csv(pa.csv.read_csv(telco)[:100], rows := files.path("telco.csv"))
        words = ["score", model, rows]

    def run():
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            command = [sys.executable, "-m", "fastcmb", *words]
            subprocess.run(command, check=True, capture_output=True, env=environment)

    return run


def _cases(scale):
    """Yield each case's name and rows, and the function that prepares its call."""
    million = max(int(1e6 * scale), 2000)
    for name in INPUTS:
        for rows in (1, 1000, million, 10 * million)[: 4 - (name == "1,000 columns")]:
            for learner in _LEARNERS:
                yield (
                    f"{learner} score; {name}",
                    rows,
                    functools.partial(_score, learner, name, rows),
                )
                if rows == million or (rows > 1 and learner == "CMB"):
                    yield (
                        f"{learner} fit; {name}",
                        rows,
                        functools.partial(_fit, learner, name, rows),
                    )
    for method, rows in (
        ("score_one", 1),
        ("explain", million),
        ("reasons", million),
        ("drift", million),
    ):
        yield f"call {method}", rows, functools.partial(_call, method, rows)
    for ending, rows in (("csv", 100), ("csv", 2 * million), ("parquet", 10 * million)):
        yield f"file score_file, {ending}", rows, functools.partial(_file, ending, rows)
    yield "file fit_file, csv", million, functools.partial(_fit_file, million)
    for command, rows in (("score", 100), ("evaluate", 7043)):
        yield f"cold fastcmb {command}", rows, functools.partial(_cold, command)


def _serve(scale):
    """Time the case whose number is on each line of input."""
    cases = list(_cases(scale))
    prepare = functools.lru_cache(1)(lambda index: cases[index][2]())
    for line in sys.stdin:
        call = prepare(int(line))
        print(json.dumps(best_time(call, 0.1)), flush=True)


def _server(package, scale):
    """Start a process that imports fastcmb from a folder, and these benchmarks from here."""
    code = f"from benchmarks.beside import _serve; _serve({scale})"
    return subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=package,
        env=os.environ | {"PYTHONPATH": str(_ROOT)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
    )


def main():
    """Print both times of the chosen cases; a ratio under 1 means that this checkout is faster."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("words", nargs="*", help="run the cases whose name holds one of these")
    parser.add_argument("--scale", type=float, default=1.0, help="a fraction of the full sizes")
    parser.add_argument("--rows", type=int, nargs="+", help="run only these sizes")
    arguments = parser.parse_args()
    archive = subprocess.check_output(["git", "archive", arguments.commit, "fastcmb"], cwd=_ROOT)
    os.mkdir(earlier := files.path("earlier"))
    subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
    head("Case", "Rows", arguments.commit, "This checkout", "Ratio")
    with _server(earlier, arguments.scale) as old, _server(_ROOT, arguments.scale) as new:
        for index, (name, rows, _) in enumerate(_cases(arguments.scale)):
            if not any(word in name for word in arguments.words or [""]) or rows not in (
                arguments.rows or [rows]
            ):
                continue
            times = {old: [], new: []}
            for turn in range(_TURNS):
                for server, own in times.items():
                    print(index, file=server.stdin)
                    own.append(json.loads(server.stdout.readline()))
                if turn >= 2 and min(times[old]) > 1:
                    break
            before, now = map(min, times.values())
            row(name, f"{rows:,}", seconds(before), seconds(now), f"{now / before:.2f}")


if __name__ == "__main__":
    main()
