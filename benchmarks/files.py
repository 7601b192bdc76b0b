"""Data files for the job benchmarks, in a folder that is removed at exit."""

import functools
import tempfile
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

from fastcmb.scaling.workloads import resample

from . import data

_PART = 1 << 20


@functools.cache
def _holder():
    return tempfile.TemporaryDirectory(prefix="fastcmb-benchmarks-")


def path(name):
    """Return a path in the scratch folder."""
    return str(Path(_holder().name, name))


@functools.cache
def bank_file(rows, ending):
    """Write resampled bank rows with the writer's defaults, and return the path."""
    table, name = data.bank(strings=True)[0], path(f"{rows}.{ending}")
    with (pq.ParquetWriter if ending == "parquet" else pyarrow.csv.CSVWriter)(
        name, table.schema
    ) as writer:
        for start in range(0, rows, _PART):
            writer.write_table(resample(table, min(_PART, rows - start), seed=start))
    return name
