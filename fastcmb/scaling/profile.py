"""Time the library on this machine as the rows, threads and features grow."""

import functools
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb import datasets
from fastcmb.columns import labels
from fastcmb.columns.frames import open_source
from fastcmb.evaluation.cross_validation import cross_validate, split_off
from fastcmb.evaluation.leaks import find_identifiers
from fastcmb.evaluation.models import model_named
from fastcmb.kernels.threads import thread_count
from fastcmb.progress import Progress
from fastcmb.scaling import workloads
from fastcmb.scaling.result import Measurement, Scaling
from fastcmb.statistics.plain import plain_types

_BLOCK_CELLS = 40_000_000  # far more than any cache; longer runs stream this block again
_LONG_SECONDS = 3  # in a run this long, tracing the memory costs too little to time it again
_USUAL_ROWS = 1_000_000
_FEATURE_COUNTS = (10, 100, 1000)
_LABEL = "(label)"

_pools: list[Any] = []  # buffers may outlive a measurement, so their pools must too


def peak_bytes(work: Callable[[], Any]) -> int:
    """Return the most that a call holds in Python, NumPy and the kernels, plus Arrow's most."""
    before = pa.default_memory_pool()
    _pools.append(pa.proxy_memory_pool(before))
    pa.set_memory_pool(_pools[-1])
    tracemalloc.start()
    try:
        work()
        return int(tracemalloc.get_traced_memory()[1] + _pools[-1].max_memory())
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(before)


def _works(
    block: pa.Table, rows: int, model: str, threads: int, folds: bool
) -> Iterator[tuple[str, Callable[[], Any], pa.Table]]:
    """Yield each work on ``rows`` rows that repeat the block, with the columns that it reads."""
    parts = [block.slice(0, rows - start) for start in range(0, rows, len(block))]
    whole = pa.concat_tables(parts)
    target = block.column_names[-1]
    estimator = model_named(model, n_jobs=threads)
    table = model_named(model).fit(block.slice(0, 50_000), target).table_
    yield "fit", lambda: estimator.fit(iter(parts), target), whole
    read = whole.select(table.feature_names)
    yield "score", lambda: sum(len(table.score(part, n_jobs=threads)) for part in parts), read
    if folds:
        yield "5-fold", lambda: cross_validate(estimator, whole, target, n_jobs=threads), whole


def profile_scaling(
    X: Any = None,
    y: Any = None,
    *,
    models: Sequence[str] = ("cmb", "scorecard"),
    max_rows: int = 100_000_000,
    memory: float = 4.0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Scaling:
    """Profile fit, score and cross-validation from 1,000 rows to ``max_rows``.

    The rows are resampled from ``X`` (default: a generated campaign), with text as dictionaries.
    Long runs stream one block over and over. Cross-validation and the scorecard's fit still hold
    something for each row. Any work stops at the size that seems likely to take over ``memory`` GB.
    """
    if max_rows < 1000:
        raise ValueError("profiling needs at least 1,000 rows")
    if not memory > 0:
        raise ValueError(f"memory must be a number of GB above 0, not {memory!r}")
    usual = min(max_rows, _USUAL_ROWS)
    if X is None:
        X = datasets.make_campaign(usual)
        y = "y"
    X, (y,) = split_off(X, y)
    features = plain_types(open_source(X).table())[0]
    features = workloads.with_dictionaries(features.drop_columns(list(find_identifiers(features))))
    labelled = features.append_column(_LABEL, pa.array(labels.code_classes(y)[0]))
    cores = thread_count(n_jobs)

    @functools.lru_cache(1)
    def block_of(count: int) -> pa.Table:
        rows = workloads.resample(labelled, min(max_rows, _BLOCK_CELLS // count))
        widened = workloads.with_features(rows.drop_columns(_LABEL), count)
        return widened.append_column(_LABEL, rows[_LABEL])

    limit = _bytes_per_second(cores)
    width = features.num_columns
    sizes = sorted({*(10**k for k in range(3, len(str(max_rows)))), max_rows})
    thread_counts = sorted({*(2**k for k in range(cores.bit_length())), cores})
    plan = [("rows", rows, cores, width) for rows in sizes]
    plan += [("threads", usual, threads, width) for threads in thread_counts]
    plan += [("features", max(usual // 25, 1000), cores, count) for count in _FEATURE_COUNTS]
    found: list[Measurement] = []
    too_large: dict[str, tuple[int, int, int]] = {}
    for done, (axis, rows, threads, count) in enumerate(plan):
        for model in models:
            works = _works(block_of(count), rows, model, threads, folds=axis != "features")
            for kind, work, read in works:
                name = f"{model} {kind}"
                if (needed := _likely_peak(found, name, rows, count)) > memory * 1e9:
                    too_large.setdefault(name, (rows, count, needed))
                    continue
                if not done:
                    work()  # compile
                started = time.perf_counter()
                peak = peak_bytes(work)
                if (seconds := time.perf_counter() - started) < _LONG_SECONDS:
                    seconds = workloads.best_time(work, min(0.2 + 3 * seconds, 2))
                rate = rows / seconds
                share = read.nbytes / seconds / limit
                point = Measurement(axis, name, rows, threads, count, seconds, rate, share, peak)
                found.append(point)
        if progress:
            progress(done + 1, len(plan))
    return Scaling(limit, found, too_large)


def _bytes_per_second(cores: int) -> float:
    """Measure how fast that many threads read memory."""
    probe = pa.table({str(j): np.ones(1 << 22) for j in range(max(cores, 8))})
    seconds = workloads.best_time(lambda: workloads.read_bytes(probe, cores), 0.3, warm=False)
    return probe.nbytes / seconds


def _likely_peak(found: list[Measurement], work: str, rows: int, features: int) -> int:
    """Extend the line through a work's last two peaks by features, or else by rows."""
    for axis, size in (("features", features), ("rows", rows)):
        points = [point for point in found if (point.work, point.axis) == (work, axis)][-2:]
        if len(points) == 2:
            (start, before), (stop, last) = ((getattr(p, axis), p.peak_bytes) for p in points)
            return int(last + (last - before) * (size - stop) / (stop - start))
    return 0
