"""Drop the rows of a text file that are no customers: fillers, and last rows of totals."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns import numerals
from fastcmb.columns.shapes import bytes_of
from fastcmb.columns.spelling import quote

_BLANKS = {"", "-"}
_TOTAL = re.compile(r"(?i)\b((sub)?tota+le?s?|sum(s|a|me)?|gesamt\w*|somme|итого?)\b|[合总][计計]")
_STATISTIC = re.compile(r"(?i)(average|avg|mean|median|count|min(imum)?|max(imum)?):?")
_MOST_TOTALS = 6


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


class _Sums:
    """Some columns' sums by either decimal mark, and how many numbers other than 0 each has."""

    def __init__(self, width: int) -> None:
        self.sums = np.zeros((width, 2))
        self.counts = np.zeros(width)

    def add(self, batch: pa.RecordBatch, positions: Iterable[int]) -> None:
        for j in positions:
            numbers = np.nan_to_num(numerals.parse(batch.column(j).drop_null().view(pa.string())))
            self.sums[j] += numbers.sum(1)
            self.counts[j] += np.count_nonzero(numbers.any(0))


class _Row:
    """A row's cells, its numbers by either decimal mark, and its other words."""

    def __init__(self, batch: pa.RecordBatch, index: int) -> None:
        raw = (column[index].cast(pa.binary()).as_py() or b"" for column in batch.columns)
        self.cells: list[str] = [cell.decode(errors="replace").strip() for cell in raw]
        self.numbers = numerals.parse(pa.array(self.cells, pa.string())).T
        self.has_number = ~np.isnan(self.numbers).all(1)
        self.words = set(itertools.compress(self.cells, ~self.has_number)) - _BLANKS
        self.is_named = any(map(_TOTAL.search, self.words))

    def is_labelled(self) -> bool:
        """Say whether its words all name a total or another statistic."""
        labels = (_TOTAL.search(word) or _STATISTIC.fullmatch(word) for word in self.words)
        return bool(self.words) and all(labels)

    def equals(self, sums: np.ndarray, counts: np.ndarray) -> bool:
        """Say whether its numbers are these sums; spreadsheets round what they show."""
        tolerance = np.maximum(1e-4 * np.abs(self.numbers), 0.5 * self.is_named)
        is_sum = np.any(np.abs(sums - self.numbers) <= tolerance, axis=1)
        is_telling = (is_sum & (counts > 2)).any()
        return bool(is_telling and (self.is_named or is_sum[self.has_number].all()))


def _candidates(first: pa.RecordBatch, last: pa.RecordBatch) -> list[_Row]:
    """Return the last rows that are labelled as statistics, or a last one with unusual gaps."""
    rows = (_Row(last, -i) for i in range(1, min(len(last), _MOST_TOTALS) + 1))
    if labelled := list(itertools.takewhile(_Row.is_labelled, rows)):
        return labelled
    row = _Row(last, -1)
    gaps = (first.column(j) for j, cell in enumerate(row.cells) if cell in _BLANKS)
    return [row] if len(row.words) <= 1 and any(not own[:-1].null_count for own in gaps) else []


def without_totals(
    batches: Iterable[pa.RecordBatch],
    again: Callable[[], Iterable[pa.RecordBatch]] | None,
    notes: list[str],
) -> Iterator[pa.RecordBatch]:
    """Pass batches on, less the last rows of statistics if one has the sums of the rows above.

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
    rows = _candidates(first, last)
    if summed := sorted({j for row in rows for j in np.flatnonzero(row.has_number).tolist()}):
        if sums is None:
            sums = _Sums(last.num_columns)
            for batch in again() if again else ():
                sums.add(batch, summed)
        above = sums.sums - np.nansum([row.numbers for row in rows], 0)
        # A last group's subtotal is among these rows, but the other groups' are above.
        everything = above + np.nansum([row.numbers for row in rows[1:]], 0)
        if totals := [row for row in rows if row.equals(above, sums.counts)]:
            cells = quote(filter(None, totals[0].cells), 3)
            notes.append(f"skipped {len(rows)} last rows with totals: {cells}")
            last = last[: -len(rows)]
        elif rows[0].is_named and rows[0].equals(everything / 2, sums.counts):
            raise ValueError("it has rows of subtotals among its customers; remove them")
    yield last
