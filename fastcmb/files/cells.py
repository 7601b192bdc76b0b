"""Prepare the text cells of a file without types for the column rules."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns import storage, text
from fastcmb.columns.kinds import FEW_VALUES, FEW_WORDS
from fastcmb.columns.spelling import key_of
from fastcmb.files import numerals
from fastcmb.files.dates import Dates
from fastcmb.files.options import MISSING_WORDS, ReadOptions


def drop_filler_rows(batch: pa.RecordBatch, header: Sequence[str]) -> pa.RecordBatch:
    """Drop blank rows, as spreadsheets leave them, and the header where two exports were joined."""
    if len(header) > 1:
        repeats = pc.equal(batch.column(1), pa.scalar(header[1]).cast(batch.column(1).type))
        if repeats.true_count:
            for column, name in zip(batch.columns[2:], header[2:], strict=True):
                repeats = pc.and_(
                    repeats, pc.equal(column.fill_null(""), pa.scalar(name).cast(column.type))
                )
            first = pc.ends_with(
                batch.column(0).fill_null(""), header[0]
            )  # after any byte order mark
            batch = batch.filter(pc.invert(pc.and_(repeats, first).fill_null(False)))
    rows = None
    for column in batch.columns:
        offsets = np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)
        if rows is None:  # a cell that starts with a visible byte rules its row out cheaply
            data = np.frombuffer(column.buffers()[2] or b"", np.uint8)
            first = data.take(offsets[:-1], mode="clip") if len(data) else 0
            rows = np.flatnonzero((offsets[1:] == offsets[:-1]) | (first <= 32))
        if not len(rows):
            return batch
        rows = rows[text.matches(column.take(rows).fill_null(""), r"^\s*$")]
    keep = np.ones(batch.num_rows, bool)
    keep[rows] = False
    return batch.filter(keep)


class Cells:
    """Rewrites dates as timestamps, and numbers without their marks.

    ``readings`` says what a column holds, when a model is known. Any other column is judged by
    the first batch in which it has more than a few words.
    """

    def __init__(
        self,
        options: ReadOptions,
        separator: str | None,
        readings: Mapping[str, storage.Reading | None],
        missing: Sequence[str],
    ) -> None:
        self._numerals = numerals.Numerals(options.decimal, separator)
        self._open = [name for name, reading in readings.items() if reading is None]
        self._numbers = [
            name
            for name, reading in readings.items()
            if reading and not reading.categories and not reading.unit
        ]
        self._missing = {key_of(word) for word in ("", *MISSING_WORDS, *missing)}
        self._date_format = options.date_format
        self._dates = {
            name: Dates(
                name, options.date_format, self._missing | set(map(key_of, reading.missing))
            )
            for name, reading in readings.items()
            if reading and reading.unit == storage.TIMESTAMP
        }

    def rewrite(self, columns: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """Return the columns of one batch, rewritten where they need it."""
        kinds = {name: self._judge(name, columns[name]) for name in self._open}
        self._open = [name for name, kind in kinds.items() if kind in ("empty", "few words")]
        numbers = self._numerals.rewrite({name: columns[name] for name in self._numbers})
        empty = {
            name: pa.nulls(len(columns[name])) for name, kind in kinds.items() if kind == "empty"
        }
        return {
            **columns,
            **empty,
            **numbers,
            **{name: dates.rewrite(columns[name]) for name, dates in self._dates.items()},
        }

    def _judge(self, name: str, column: pa.Array) -> str:
        spellings, counts = pc.value_counts(column.drop_null()).flatten()
        words = pc.ascii_lower(pc.ascii_trim(spellings, " "))
        present = pc.invert(pc.is_in(words, pa.array(self._missing, words.type)))
        spellings, counts = spellings.filter(present), counts.filter(present).to_numpy()
        if not len(spellings):
            return "empty"
        if len(spellings) > FEW_VALUES:  # however often a stray word occurs, it is one spelling
            counts = np.ones(len(spellings))
        dates = Dates(name, self._date_format, self._missing)
        if dates.share(spellings, counts) > 0.5:
            self._dates[name] = dates
        elif numerals.number_share(spellings, counts) > 0.5:
            self._numbers.append(name)
        elif len(spellings) <= FEW_WORDS:
            return "few words"
        return "settled"
