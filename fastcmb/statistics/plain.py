"""Give a table the types that the column rules find in it, without looking at any label."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from fastcmb.columns.frames import selectable
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.spec import ColumnSpec
from fastcmb.columns.storage import is_text
from fastcmb.columns.text_reader import TextReader
from fastcmb.statistics.inference import Findings, infer
from fastcmb.statistics.summary import combine
from fastcmb.statistics.survey import Batch, survey


def plain_types(
    table: pa.Table, options: FeatureOptions | None = None
) -> tuple[pa.Table, Findings]:
    """Turn text that holds numbers into numbers, so that every fold agrees on what a column is."""
    options = options or FeatureOptions()
    if not table.num_rows:
        raise ValueError("there are no rows")
    batch = Batch(table, pa.array(np.zeros(table.num_rows, np.int32)))
    findings = infer(combine(survey([batch], options, labels=[0], sample_rows=0)), options)
    return typed_as(table, findings.specs), findings


def typed_as(table: pa.Table, specs: Iterable[ColumnSpec]) -> pa.Table:
    """Store numbers and times as such. Text without a spec is of no use, and becomes null."""
    table = selectable(table)
    known = {spec.name: spec for spec in specs}
    used = (known[name] for name in table.column_names if name in known)
    numeric = [spec for spec in used if spec.categories is None]
    numbers = TextReader(numeric).read(table.select([spec.name for spec in numeric]), None)
    columns = {
        name: pa.nulls(len(table)) if name not in known and is_text(column.type) else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    for name, column in zip(numbers.column_names, numbers.columns, strict=True):
        is_coded = pa.types.is_dictionary(column.type)
        columns[name] = column.cast(column.type.value_type) if is_coded else column
    return pa.table(columns) if columns else table
