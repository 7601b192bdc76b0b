"""Give a table the types that the column rules find in it, without looking at any label."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns import dates, numerals, storage
from fastcmb.columns.frames import Frame, selectable
from fastcmb.columns.options import FeatureOptions, is_named_as_code
from fastcmb.columns.spec import ColumnSpec
from fastcmb.columns.text_reader import TextReader
from fastcmb.statistics.inference import Findings, infer
from fastcmb.statistics.summary import combine
from fastcmb.statistics.survey import Batch, survey

_GAPS = pa.array(["NA", "N/A", "NULL", "null"])


def plain_types(
    table: pa.Table, options: FeatureOptions | None = None
) -> tuple[pa.Table, Findings]:
    """Turn text that holds numbers into numbers, so that every fold agrees on what a column is."""
    options = options or FeatureOptions()
    if not table.num_rows:
        raise ValueError("there are no rows")
    table = with_plain_numbers(table, options)
    findings = findings_of(table, options)
    return typed_as(table, findings.readable), findings


def findings_of(frame: Frame, options: FeatureOptions, n_jobs: int | None = None) -> Findings:
    """Infer what each column of some rows holds."""
    batch = Batch(frame, pa.array(np.zeros(frame.num_rows, np.int32)))
    return infer(combine(survey([batch], options, n_jobs, labels=[0], sample_rows=0)), options)


def with_plain_numbers(table: pa.Table, options: FeatureOptions) -> pa.Table:
    """Parse the columns of a whole text file that can only be numbers.

    A fit finds the same in them, without having to tally and weigh each spelling first.
    """
    fields = list(table.schema)
    columns = table.columns
    is_usual = options.decimal != "," and options.date_format in (None, *dates.ORDERS)
    for j, field in enumerate(fields if is_usual else ()):
        is_declared = field.name in options.nominal or field.name in options.ordinal
        is_untyped = field.type == pa.string() and storage.separator_of(field) is not None
        if is_declared or not is_untyped or is_named_as_code(field.name):
            continue
        cells = columns[j].combine_chunks()
        if not (found := numerals.parse_plain(cells)):
            cells = pc.if_else(pc.is_in(cells, _GAPS), None, cells)
            found = numerals.parse_plain(cells)
        is_sure = found and (found.proof or not found.doubt) and cells.null_count < len(cells)
        if found and is_sure and not numerals.may_be_codes(cells, found.values):
            fields[j] = storage.parsed_field(field, "." if found.proof else "")
            columns[j] = pa.array(found.values)
    return pa.table(columns, pa.schema(fields)) if columns else table


def typed_as(table: pa.Table, specs: Iterable[ColumnSpec]) -> pa.Table:
    """Store numbers and times as such. Text without a spec is of no use, and becomes null."""
    table = selectable(table)
    known = {spec.name: spec for spec in specs}
    used = (known[name] for name in table.column_names if name in known)
    numeric = [spec for spec in used if spec.categories is None]
    numbers = TextReader(numeric).read(table.select([spec.name for spec in numeric]), None)
    columns = {
        name: pa.nulls(len(table)) if name not in known and storage.is_text(column.type) else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    for name, column in zip(numbers.column_names, numbers.columns, strict=True):
        is_coded = pa.types.is_dictionary(column.type)
        columns[name] = column.cast(column.type.value_type) if is_coded else column
    return pa.table(columns) if columns else table
