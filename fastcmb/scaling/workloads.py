"""Workloads of any size made from one table. ``fastcmb bench`` and benchmarks/ share them."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.kernels import threads
from fastcmb.kernels.bandwidth import read_words
from fastcmb.kernels.memory import read_only


def resample(table: pa.Table, rows: int, seed: int = 0) -> pa.Table:
    """Draw rows with replacement."""
    drawn = np.random.default_rng(seed).integers(0, table.num_rows, rows)
    return table.combine_chunks().take(drawn)


def with_dictionaries(table: pa.Table) -> pa.Table:
    """Store text columns as dictionaries."""
    columns = [
        column.dictionary_encode() if storage.is_text(column.type) else column
        for column in table.combine_chunks().columns
    ]
    return pa.table(columns, table.column_names)


def with_features(table: pa.Table, count: int) -> pa.Table:
    """Keep that many columns; further ones repeat them with their rows shuffled, as noise."""
    random = np.random.default_rng(1)
    columns = {}
    for j in range(count):
        copy, index = divmod(j, table.num_columns)
        name = table.column_names[index]
        column = table.column(index)
        if copy:
            columns[f"{name}_{copy}"] = column.take(random.permutation(len(column)))
        else:
            columns[name] = column
    return pa.table(columns)


def read_bytes(table: pa.Table, n_jobs: int | None = None) -> int:
    """Read every byte of a table once and do nothing else: the speed limit for scoring it."""
    chunks = [chunk for column in table.columns for chunk in column.chunks]
    buffers = [buffer for chunk in chunks for buffer in chunk.buffers() if buffer is not None]
    words = [np.frombuffer(buffer, np.int64, buffer.size // 8) for buffer in buffers]
    return sum(threads.run(read_words, list(map(read_only, words)), threads.thread_count(n_jobs)))


def best_time(work: Callable[[], Any], budget: float = 1.0, warm: bool = True) -> float:
    """Return the least seconds that a call takes, repeating it for about ``budget`` seconds.

    Unless it is already ``warm``, the first call is not counted: it may compile or fill caches.
    """
    if not warm:
        work()
    best = np.inf
    began = time.perf_counter()
    while best == np.inf or time.perf_counter() - began + best < budget:
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
    return best
