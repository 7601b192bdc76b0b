"""Drop the rows among a text file's own that are no customers: fillers, and a last row of totals."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns import numerals
from fastcmb.columns.shapes import bytes_of, cast_all
from fastcmb.columns.spelling import quote

_TOTAL = re.compile(r"(?i)tota+l|\bsum|gesamt|somme|toplam|razem|итог|всего|合计|合計|总计")


def without_fillers(batch: pa.RecordBatch, header: Sequence[str]) -> pa.RecordBatch:
    """Drop blank rows, as spreadsheets leave them, and the header where two exports were joined."""
    if len(header) > 1:
        repeats = pc.equal(batch.column(1), pa.scalar(header[1]).cast(batch.column(1).type))
        if repeats.true_count:
            for column, name in zip(batch.columns[2:], header[2:], strict=True):
                same = pc.equal(column.fill_null(""), pa.scalar(name).cast(column.type))
                repeats = pc.and_(repeats, same)
            first = pc.ends_with(batch.column(0).fill_null(""), header[0])  # after any BOM
            batch = batch.filter(pc.invert(pc.and_(repeats, first).fill_null(False)))
    ends, text = bytes_of(batch.column(0))
    starts = text.take(ends[:-1], mode="clip") if len(text) else 0
    rows = np.flatnonzero((ends[1:] == ends[:-1]) | (starts <= 32))  # a visible byte rules it out
    for j in range(batch.num_columns):
        if not len(rows):
            return batch
        rows = rows[numerals.matches(batch.column(j).take(rows).fill_null(""), r"^\s*$")]
    keep = np.ones(batch.num_rows, bool)
    keep[rows] = False
    return batch.filter(keep)


def _numbers(column: pa.Array) -> np.ndarray:
    """Return a text column's ``2 x cells`` numbers, by either decimal mark."""
    cells = column.drop_null().view(pa.string())
    return (
        numerals.parse(cells)
        if cast_all(column.drop_null().view(pa.binary()), pa.string())
        else np.zeros((2, 0))
    )


class _Sums:
    """Some columns' sums by either decimal mark, and how many numbers other than 0 each has."""

    def __init__(self, width: int) -> None:
        self.sums = np.zeros((width, 2))
        self.counts = np.zeros(width)

    def add(self, batch: pa.RecordBatch, positions: Iterable[int]) -> None:
        for j in positions:
            numbers = np.nan_to_num(_numbers(batch.column(j)))
            self.sums[j] += numbers.sum(1)
            self.counts[j] += np.count_nonzero(numbers.any(0))


def without_totals(
    batches: Iterable[pa.RecordBatch],
    again: Callable[[], Iterable[pa.RecordBatch]] | None,
    note: Callable[[str], None],
) -> Iterator[pa.RecordBatch]:
    """Pass batches on, less a last row whose numbers are the sums of the rows above.

    Few files end in a row that may be one, so the sums are taken by reading the file ``again``.
    Only a pipe is summed on the way.
    """
    first = last = sums = None
    for batch in filter(len, batches):
        if last is not None:
            yield last
        first = batch[:100] if first is None else first
        last = batch
        if not again:
            sums = sums or _Sums(batch.num_columns)
            sums.add(batch, range(batch.num_columns))
    if first is None or last is None:
        return
    cells = [column[-1].as_py() or "" for column in last.columns]
    cells = [
        (cell.decode(errors="replace") if isinstance(cell, bytes) else cell).strip()
        for cell in cells
    ]
    numbers = numerals.parse(pa.array(cells, pa.string())).T
    summed = np.flatnonzero(~np.isnan(numbers).all(1)).tolist()
    words = {cell for cell, own in zip(cells, numbers, strict=True) if np.isnan(own).all()} - {
        "",
        "-",
    }
    is_named = any(map(_TOTAL.search, words))
    has_new_gap = any(
        cell in ("", "-") and not first.column(j)[:-1].null_count for j, cell in enumerate(cells)
    )
    if summed and len(words) <= 1 and (is_named or has_new_gap):
        if sums is None:
            sums = _Sums(last.num_columns)
            for batch in again() if again else ():
                sums.add(batch, summed)
        # The sums include the row itself. Spreadsheets round what they show.
        is_sum = np.isclose(sums.sums, 2 * numbers, 5e-5, 0).any(1) | is_named & np.isclose(
            sums.sums, 2 * numbers, 0, 0.5
        ).any(1)
        is_telling = is_sum & (sums.counts > 2)
        if is_telling.any() and (is_named or is_sum[summed].all()):
            note(f"skipped a last row of totals: {quote(filter(None, cells), 3)}")
            last = last[:-1]
    yield last
