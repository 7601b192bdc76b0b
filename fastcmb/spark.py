"""Score and fit on Spark DataFrames. The table travels to the executors, never compiled code."""

import functools
import itertools
import pickle
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from fastcmb.columns.frames import locate, open_source
from fastcmb.columns.options import FeatureOptions
from fastcmb.extras import need
from fastcmb.table.vote_table import VoteTable

types = need("pyspark.sql.types", "spark")

#: The scorecard is fitted on a uniform sample of about this many rows.
_SCORECARD_ROWS = 1_000_000
_MERGERS = 8
_PARTITION_STEP = 1_000_003  # partitions number their rows from far apart, for the profile's sample


def _numbered(df: Any) -> Any:
    """Name the columns by position: Spark reads a dot or a backtick in a name as syntax."""
    return df.toDF(*(f"c{i}" for i in range(len(df.columns))))


@functools.lru_cache(4)
def _unpack(packed: bytes) -> VoteTable:
    """Lay a table out once in each worker process, not once for each partition."""
    return pickle.loads(packed)


def score(df: Any, table: VoteTable, column: str = "score") -> Any:
    """Add a column of scores: a double or, with more than two classes, an array of them."""
    table = getattr(table, "table_", table)
    table.binner.check_day(df.columns)
    positions = locate(df.columns, table.feature_names)
    if column.lower() in map(str.lower, df.columns):
        raise ValueError(f"the DataFrame has a column {column!r}; name another with column=")
    packed = pickle.dumps(table)
    outputs = len(table.base)
    kind = types.DoubleType() if outputs == 1 else types.ArrayType(types.DoubleType())

    def add_scores(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        own = _unpack(packed)
        for batch in batches:
            features = batch.select(positions).rename_columns(own.binner.names)
            scores = pa.array(own.score(features, n_jobs=1).ravel())  # Spark has a task a core
            if outputs > 1:
                ends = pa.array(range(0, len(scores) + 1, outputs), pa.int32())
                scores = pa.ListArray.from_arrays(ends, scores)
            yield batch.append_column("score", scores)

    plain = _numbered(df)
    schema = types.StructType([*plain.schema.fields, types.StructField("score", kind)])
    return plain.mapInArrow(add_scores, schema).toDF(*df.columns, column)


def fit(
    df: Any,
    target: str,
    model: Any = None,
    *,
    weight: str | None = None,
    counts: str | None = None,
    sample_rows: int = _SCORECARD_ROWS,
) -> Any:
    """Fit a copy of a model on every other column of a DataFrame, and return it.

    CMB is fitted exactly, by merging each partition's statistics. The scorecard, which is the
    default, and any model with ``as_of`` are fitted on the driver, on a uniform sample of about
    ``sample_rows`` rows; ``table_.profile.rows`` gives the number drawn.
    """
    from sklearn.base import clone

    from fastcmb.learners.scorecard.classifier import ScorecardClassifier
    from fastcmb.statistics.summary import combine
    from fastcmb.statistics.survey import batches_of, survey

    model = ScorecardClassifier() if model is None else clone(model)
    columns = df.columns
    df = _numbered(df)
    names = [name for name in columns if name not in (target, weight, counts)]
    locate(columns, [*names, target, *filter(None, [weight, counts])])
    if not getattr(model, "merges_summaries", False):
        if (rows := df.count()) > sample_rows:
            seed = getattr(model, "random_state", 0)
            df = df.sample(False, sample_rows / rows, seed if isinstance(seed, int) else None)
        rows = df.toArrow().rename_columns(columns)
        return model.fit(rows, target, weight, **({"counts": counts} if counts else {}))
    options = FeatureOptions.of(model, names)

    large = df.sparkSession.conf.get("spark.sql.execution.arrow.useLargeVarTypes", "false")
    binary = pa.large_binary() if large.lower() == "true" else pa.binary()

    def summarise(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from pyspark import TaskContext

        first = next(batches, None)
        context = TaskContext.get()
        if first is not None and context is not None:
            named = (batch.rename_columns(columns) for batch in itertools.chain([first], batches))
            rows = batches_of(open_source(named), names, target, weight, counts)
            found = survey(rows, options, 1, context.partitionId() * _PARTITION_STEP)
            yield pa.record_batch({"summary": pa.array(map(pickle.dumps, found), binary)})

    def merge(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        merged: list[Any] = []
        for batch in batches:
            for packed in batch.column(0):
                merged = [combine([*merged, pickle.loads(packed.as_py())])]
        yield pa.record_batch({"summary": pa.array(map(pickle.dumps, merged), binary)})

    # Merging on the executors keeps the samples of thousands of partitions off the driver.
    parts = df.mapInArrow(summarise, "summary binary").repartition(_MERGERS)
    parts = parts.mapInArrow(merge, "summary binary")
    return model.fit_summaries([pickle.loads(row.summary) for row in parts.collect()], target)
