"""Every source and shape against its best peer: ``python -m benchmarks.sweep [WORD ...]``.

Everyone starts from the same table, so a peer's time includes making the input that it needs.
"""

import argparse
import functools
import subprocess
import sys

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.naive_bayes import GaussianNB

import fastcmb
from fastcmb.scaling.workloads import resample, with_dictionaries

from . import data, files, peers
from .compare import head, measure, row, seconds
from .registry import OURS

SIZES = (1, 1_000, 1_000_000, 10_000_000)
_MOST_CELLS = 220_000_000


def _bank():
    return data.bank(strings=True)


def _with_words(count, pattern):
    X, y = data.bank(400_000, strings=True)
    codes = np.random.default_rng(0).integers(0, count // 2, len(y)) * 2 + (
        y ^ (np.arange(len(y)) % 5 == 0)
    )
    return X.append_column(
        "word", pa.array([pattern.format(code) for code in range(count)]).take(codes)
    ), y


def _generated(features, classes):
    X, y = data.generated(20_000, features, classes)
    return pa.table(list(X.T), [f"x{j}" for j in range(features)]), y


def _text_as(kind):
    return lambda X: X.to_pandas().astype(
        {field.name: kind for field in X.schema if field.type == pa.string()}
    )


def _objects(X):
    return (
        with_dictionaries(X)
        .to_pandas()
        .astype({field.name: object for field in X.schema if field.type == pa.string()})
    )


#: Each input: the training rows, and how to present rows like them.
INPUTS = {
    "Arrow, dictionaries": (_bank, with_dictionaries),
    "Arrow, strings": (_bank, lambda X: X),
    "pandas, objects": (_bank, _objects),
    "pandas, strings": (_bank, _text_as("string[pyarrow]")),
    "pandas, categorical": (_bank, lambda X: with_dictionaries(X).to_pandas()),
    "Polars, strings": (_bank, pl.from_arrow),
    "NumPy, row order": (lambda: _generated(20, 2), peers.matrix),
    "NumPy, column order": (
        lambda: _generated(20, 2),
        lambda X: np.asfortranarray(peers.matrix(X)),
    ),
    "1,000 columns": (lambda: _generated(1000, 2), lambda X: X),
    "100,000 categories": (lambda: _with_words(100_000, "town {}"), lambda X: X),
    "long strings": (
        lambda: _with_words(
            50,
            "https://shop.example/catalogue/garden/outdoor-furniture/{}?campaign=spring-newsletter",
        ),
        lambda X: X,
    ),
    "20 classes": (lambda: _generated(20, 20), lambda X: X),
    "half nulls": (_bank, lambda X: data.with_nulls(with_dictionaries(X), 0.5)),
    "100-row chunks": (
        _bank,
        lambda X: pa.Table.from_batches(with_dictionaries(X).to_batches(100)),
    ),
}


def _as_polars(source):
    if isinstance(source, np.ndarray):
        return pl.from_numpy(source, [f"x{j}" for j in range(source.shape[1])], orient="row")
    return (
        pl.from_arrow(source, rechunk=False)
        if isinstance(source, pa.Table)
        else pl.DataFrame(source)
    )


def _in_duckdb(database, query, source):
    database.register("t", _as_polars(source) if isinstance(source, np.ndarray) else source)
    return database.execute(query).fetchnumpy()


@functools.cache
def _contests(load):
    """Return, for each work, our function of a source and labels, and the peers'."""
    X, y = load()
    known = {field.name: X[field.name].unique() for field in X.schema if field.type == pa.string()}
    ready, binary = peers.codes_matrix(X, known), len(set(y)) == 2
    forest, booster = (
        peers.catboost(trees=100).fit(ready, y),
        peers.lightgbm().set_params(n_estimators=100 if binary else 5).fit(ready, y).booster_,
    )
    compiled = peers.compiled_trees(booster, files.path(f"trees-{id(load)}.so"))
    trees = {
        "CatBoost": lambda source, _: forest.predict_proba(
            peers.codes_matrix(source, known), thread_count=peers.THREADS
        ),
        "LightGBM": lambda source, _: booster.predict(peers.codes_matrix(source, known)),
        "tl2cgen": lambda source, _: compiled(peers.codes_matrix(source, known)),
    }
    contests, database = {}, duckdb.connect(config={"threads": peers.THREADS})
    for name, learner in (
        ("CMB", fastcmb.CMBClassifier),
        ("scorecard", fastcmb.ScorecardClassifier),
    ):
        table, rivals = learner().fit(X, y).table_, dict(trees)
        if binary:
            sql = f"SELECT {table.to_sql()} FROM t"
            rivals["DuckDB"] = lambda source, _, query=sql: _in_duckdb(database, query, source)
        if binary and name == "CMB":
            formula = peers.polars_formula(table)
            for engine in ("in-memory", "streaming"):
                rivals[f"Polars ({engine})"] = lambda source, _, e=engine, f=formula: (
                    _as_polars(source).lazy().select(f).collect(engine=e)
                )
        contests[f"{name} score"] = lambda source, _, table=table: table.score(source), rivals
    bayes = {
        "GaussianNB": lambda source, y: GaussianNB().fit(
            np.nan_to_num(peers.codes_matrix(source, None)), y
        )
    }
    return X.append_column("y", [y]), contests | {
        "CMB fit": (lambda source, y: fastcmb.CMBClassifier().fit(source, y), bayes)
    }


def _times(calls, *arguments):
    bound = {name: functools.partial(call, *arguments) for name, call in calls.items()}
    return measure(bound, 0.15)


def against_peers(names, sizes):
    """Print our time and the ratio to the best peer. A peer far behind skips larger sizes."""
    head("Input", "Work", *(f"{rows:,}" for rows in sizes))
    for name in names:
        load, present = INPUTS[name]
        base, contests = _contests(load)
        cells, behind = {work: [] for work in contests}, {work: set() for work in contests}
        for size in sizes:
            rows = resample(base, min(size, _MOST_CELLS // base.num_columns // 10_000 * 10_000))
            source, y = present(rows.drop_columns("y")), rows["y"].to_numpy()
            for work, (ours, rivals) in contests.items():
                if (work == "CMB fit" and size == 1) or (
                    len(rows) < size >= 10_000_000 and base.num_columns > 100
                ):
                    cells[work].append("")
                    continue
                racing = {peer: call for peer, call in rivals.items() if peer not in behind[work]}
                times = _times({OURS: ours} | racing, source, y)
                own = times.pop(OURS)
                best = min(times, key=times.get)
                behind[work] |= {
                    peer
                    for peer, time in times.items()
                    if time > max(3 * times[best], 0.5)
                    or (time > max(50 * times[best], 0.01) and size > 1)
                }
                ratio = times[best] / own
                shown = f"{ratio:.1f}x" if ratio >= 2 else f"**{ratio:.2f}x**"
                cells[work].append(
                    f"{seconds(own)}, {shown} {best.split(' (')[0]}"
                    + f" ({len(rows):,} rows)" * (len(rows) < size)
                )
        for i, (work, found) in enumerate(cells.items()):
            row("" if i else name, work, *found)


def other_calls(sizes):
    """Print the time of the calls and commands that have no peer here, on the bank data."""
    model = fastcmb.ScorecardClassifier().fit(*data.bank())
    model.save(saved := files.path("model.json"))
    path, out = files.path("rows.parquet"), files.path("out.json")

    def command(*words):
        return lambda X, y: subprocess.run(
            [sys.executable, "-m", "fastcmb", *words], check=True, capture_output=True
        )

    scoring = {
        name: (lambda X, y, call=call: call(X))
        for name, call in {
            "predict": model.predict,
            "predict_proba": model.predict_proba,
            "explain": model.table_.explain,
            "reasons": model.table_.reasons,
            "drift": model.table_.drift,
        }.items()
    }
    scoring |= {
        "fastcmb score": command("score", saved, path, "-o", files.path("out.parquet")),
        "fastcmb drift": command("drift", saved, path),
    }
    learning = {
        "scorecard fit": fastcmb.ScorecardClassifier().fit,
        "partial_fit": lambda X, y: fastcmb.CMBClassifier().partial_fit(X, y),
        "check_leaks": fastcmb.check_leaks,
        "fastcmb fit": command("fit", path, "--target", "y", "-o", out),
        "fastcmb fit --model cmb": command(
            "fit", path, "--target", "y", "--model", "cmb", "-o", out
        ),
        "fastcmb evaluate --model cmb": command(
            "evaluate", path, "--target", "y", "--model", "cmb"
        ),
    }
    cells = {name: [] for name in scoring | learning}
    for size in sizes:
        X, y = data.bank(size)
        pq.write_table(X.append_column("y", [y]), path)
        times = _times(scoring if size == 1 else scoring | learning, X, y)
        for name, found in cells.items():
            found.append(seconds(times[name]) if name in times else "")
    head("Call", *(f"{rows:,}" for rows in sizes))
    for name, found in cells.items():
        row(f"`{name}`", *found)


def main():
    """Run the chosen inputs, and ``calls``."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--max-rows", type=int, default=SIZES[-1])
    arguments = parser.parse_args()
    sizes = [size for size in SIZES if size <= arguments.max_rows]
    if names := [
        name
        for name in INPUTS
        if not arguments.words or any(word in name for word in arguments.words)
    ]:
        against_peers(names, sizes)
    if not arguments.words or "calls" in arguments.words:
        print()
        other_calls(sizes)


if __name__ == "__main__":
    main()
