"""Whole scoring jobs, from file to file."""

import atexit
import contextlib
import functools
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fastcmb
from fastcmb.kernels import threads

from .. import data, files, peers
from ..registry import OURS, case

_BATCH = 1 << 18
_SCHEMA = pa.schema(
    [("score", pa.float64(), False), ("decision", pa.dictionary(pa.int8(), pa.string()), False)]
)


def _writer():
    """Open the output with the settings that write it fastest."""
    return pq.ParquetWriter(
        files.path("peer.parquet"),
        _SCHEMA,
        use_dictionary=["decision"],
        compression="none",
        write_statistics=False,
        write_batch_size=1 << 14,
    )


def _output(scores):
    return pa.table(
        {
            "score": scores,
            "decision": pa.DictionaryArray.from_arrays((scores > 0.5).view(np.int8), ["no", "yes"]),
        },
        _SCHEMA,
    )


def _arrow_batches(path, names, groups=None):
    text = [field.name for field in pq.read_schema(path) if field.type == pa.string()]
    return pq.ParquetFile(path, read_dictionary=text).iter_batches(
        _BATCH, groups, names, use_threads=groups is None
    )


def _fitted(model):
    X, y = data.bank()
    return model.fit(X, np.array(["no", "yes"])[y]).table_


@case("Parquet to Parquet, CMB", 50_000_000, {"plain": 1 / 1.3})
def _parquet_cmb(rows):
    import polars as pl

    table, path = _fitted(fastcmb.CMBClassifier()), files.bank_file(rows, "parquet")
    part, names = _output(table.score(data.bank(min(rows, 2 * _BATCH))[0])), table.feature_names

    def then_write(read):
        read()
        with _writer() as writer:
            for start in range(0, rows, len(part)):
                writer.write_table(part.slice(0, rows - start))

    def by_group(group):
        return sum(map(len, _arrow_batches(path, names, [group])))

    readers = {
        "Arrow": lambda: sum(map(len, _arrow_batches(path, names))),
        "Arrow by row group": lambda: threads.run(
            by_group, range(pq.read_metadata(path).num_row_groups), peers.THREADS
        ),
        "Polars": lambda: sum(map(len, pl.scan_parquet(path).select(names).collect_batches())),
    }
    return {
        OURS: lambda: fastcmb.score_file(table, path, files.path("ours.parquet")),
        **{
            f"plain read ({name}) and write": functools.partial(then_write, read)
            for name, read in readers.items()
        },
    }


@case("Parquet to Parquet, scorecard", 50_000_000, {"CatBoost": 3})
def _parquet_scorecard(rows):
    table, path = _fitted(fastcmb.ScorecardClassifier()), files.bank_file(rows, "parquet")
    X, y = data.bank()
    forest = peers.catboost(trees=100).fit(peers.matrix(X), y)

    def job():
        with _writer() as writer:
            for batch in _arrow_batches(path, X.column_names):
                ready = np.empty((batch.num_columns, len(batch)), np.float32)
                for row, column, known in zip(ready, batch.columns, X.columns, strict=True):
                    if pa.types.is_dictionary(column.type):
                        codes = pa.compute.index_in(
                            column.dictionary, known.chunk(0).dictionary
                        ).to_numpy()
                        codes.astype(np.float32).take(
                            column.indices.to_numpy(), out=row, mode="clip"
                        )
                    else:
                        row[:] = column.to_numpy()
                writer.write_table(
                    _output(
                        np.ascontiguousarray(
                            forest.predict_proba(ready.T, thread_count=peers.THREADS)[:, 1]
                        )
                    )
                )

    return {
        OURS: lambda: fastcmb.score_file(table, path, files.path("ours.parquet")),
        "CatBoost": job,
    }


_PANDAS_JOB = """
import sys, lightgbm, numpy, pandas
booster = lightgbm.Booster(model_file=sys.argv[1])
frame = pandas.read_csv(sys.argv[2], engine="pyarrow")
frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
scores = booster.predict(frame)
decisions = numpy.where(scores > 0.5, "yes", "no")
pandas.DataFrame({"score": scores, "decision": decisions}).to_csv(sys.argv[3], index=False)
"""


def command(model, path, output):
    """Return the command line that scores a file with a freshly fitted model."""
    _fitted(model).save(saved := files.path(f"{type(model).__name__}.json"))
    return [sys.executable, "-m", "fastcmb", "score", saved, path, "-o", files.path(output)]


def _csv_processes(rows):
    X, y = data.bank()
    peers.lightgbm().fit(X.to_pandas(), y).booster_.save_model(files.path("trees.txt"))
    path, run = (
        files.bank_file(rows, "csv"),
        functools.partial(subprocess.run, check=True, capture_output=True),
    )
    return {
        OURS: functools.partial(run, command(fastcmb.ScorecardClassifier(), path, "ours.csv")),
        "pandas and LightGBM": functools.partial(
            run,
            [
                sys.executable,
                "-c",
                _PANDAS_JOB,
                files.path("trees.txt"),
                path,
                files.path("peer.csv"),
            ],
        ),
    }


case("CSV to CSV, whole process", 5_000_000, {"pandas": 5})(_csv_processes)
case("CSV to CSV, whole process, a few rows", 100, {"pandas": 1})(_csv_processes)


@functools.cache
def _spark():
    from ..cluster import local_cluster

    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(local_cluster(files.path("")))


@case("Spark scoring", 10_000_000, {"mapInArrow": 1 / 1.3})
def _on_spark(rows):
    table, df = (
        _fitted(fastcmb.ScorecardClassifier()),
        _spark().read.parquet(files.bank_file(rows, "parquet")),
    )
    plain = df.toDF(*(name.replace(".", "_") for name in df.columns))

    def drain(result):
        return lambda: result.write.format("noop").mode("overwrite").save()

    calls = {
        OURS: drain(fastcmb.spark.score(df, table)),
        "mapInArrow that does nothing": drain(
            plain.mapInArrow(lambda batches: batches, plain.schema)
        ),
    }
    for call in calls.values():  # start the executors and their workers, and warm the JVM
        call()
    return calls
