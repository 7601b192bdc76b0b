"""Give a table the types that the column rules find in it, without looking at any label."""

import numpy as np
import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.kinds import Findings, decide_kinds
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.summary import combine
from fastcmb.columns.survey import Batch, survey


def plain_types(
    table: pa.Table, options: FeatureOptions | None = None
) -> tuple[pa.Table, Findings]:
    """Turn text that holds numbers into numbers, so that every fold agrees on what a column is."""
    options = options or FeatureOptions()
    if not table.num_rows:
        raise ValueError("there are no rows")
    batch = Batch(table, pa.array(np.zeros(table.num_rows, np.int32)))
    findings = decide_kinds(combine(survey([batch], options, labels=[0], sample_rows=0)), options)
    numeric = {column.name: column for column in findings.columns if not column.categories}
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name in numeric and (
            storage.is_text(column.type) or storage.value_type(column.type) != column.type
        ):
            column = storage.convert(
                storage.Reading(name, False, numeric[name].unit, numeric[name].missing), column
            )
        columns.append(column)
    return pa.table(columns, table.column_names), findings
