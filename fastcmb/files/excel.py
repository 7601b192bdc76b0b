"""Excel workbooks, read as the text that a CSV of the sheet would hold."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import python_calamine

from fastcmb.columns.spelling import quote, spell
from fastcmb.files.headers import find_header, named_columns
from fastcmb.files.opened import OpenFile
from fastcmb.files.options import ReadOptions

_HEAD_ROWS = 100
_BATCH_ROWS = 1 << 15


class ExcelFile(OpenFile):
    """The sheet of a workbook that has the wanted columns."""

    untyped = True

    def __init__(
        self, stream: Any, wanted: Sequence[str], options: ReadOptions, note: Callable[[str], None]
    ) -> None:
        try:
            book = python_calamine.CalamineWorkbook.from_filelike(stream)
            if options.sheet is not None and options.sheet not in book.sheet_names:
                raise ValueError(
                    f"it has no sheet {options.sheet!r}, only {quote(book.sheet_names)}"
                )
            sheets = [
                book.get_sheet_by_name(name)
                for name in book.sheet_names
                if options.sheet in (None, name)
            ]
        except python_calamine.CalamineError as error:
            raise ValueError(f"it is not a readable workbook: {error}") from None
        found = []
        for sheet in sheets:
            if sheet.height and (
                head := [
                    list(map(spell, row)) for row in itertools.islice(sheet.iter_rows(), _HEAD_ROWS)
                ]
            ):
                at = find_header(head, wanted)
                found.append((named_columns(head[at], wanted), sheet, head[: at + 1]))
        if not found:
            raise ValueError("it is empty")
        most = max(count for count, *_ in found)
        best = [(sheet, head) for count, sheet, head in found if count == most]
        if len(best) > 1 and most:
            raise ValueError(
                f"the sheets {quote(sheet.name for sheet, _ in best)} all have these "
                "columns; choose with --sheet"
            )
        self._sheet, head = best[0]
        self.names, self._skip = [name.strip() for name in head[-1]], len(head)
        if titles := sum(any(map(str.strip, row)) for row in head[:-1]):
            note(f"skipped {titles} title rows above the header")

    def batches(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Read every column as text."""
        rows = itertools.islice(self._sheet.iter_rows(), self._skip, None)
        while part := list(itertools.islice(rows, _BATCH_ROWS)):
            columns = [
                pa.array([spell(cell) or None for cell in cells], pa.string())
                for cells in zip(*part, strict=True)
            ]
            yield pa.record_batch(columns, self.names)
