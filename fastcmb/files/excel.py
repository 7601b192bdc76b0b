"""Excel workbooks, read as the text that a CSV of the sheet would hold."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import python_calamine

from fastcmb.columns.spelling import quote, spell_cell
from fastcmb.files.margins import HEAD_ROWS, Margins, find_header, named_columns
from fastcmb.files.opened import OpenFile
from fastcmb.files.options import ReadOptions

_TAIL_ROWS = 100  # held back until the end, where they may be a footer
_BATCH_ROWS = 1 << 15


class ExcelFile(OpenFile):
    """The sheet of a workbook that has the wanted columns."""

    separator = ""

    def __init__(
        self, stream: Any, wanted: Sequence[str], options: ReadOptions, notes: list[str]
    ) -> None:
        try:
            book = python_calamine.CalamineWorkbook.from_filelike(stream)
            if options.sheet is not None and options.sheet not in book.sheet_names:
                known = quote(book.sheet_names)
                raise ValueError(f"it has no sheet {options.sheet!r}, only {known}")
            names = [name for name in book.sheet_names if options.sheet in (None, name)]
            loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
            sheets = [sheet for sheet in loaded if sheet.height]
        except python_calamine.CalamineError as error:
            raise ValueError(
                f"it is not a workbook ({error}). If it is text under that name, as many exports "
                "are, read it with --format tsv or --format csv"
            ) from None
        if not sheets:
            raise ValueError("it is empty")
        heads = [list(itertools.islice(_rows(sheet), HEAD_ROWS)) for sheet in sheets]
        merits = [_merit(head, wanted) for head in heads]
        best = [i for i, merit in enumerate(merits) if merit == max(merits)]
        if len(best) > 1 and max(merits)[0]:
            tied = quote(sheets[i].name for i in best)
            raise ValueError(f"the sheets {tied} all have these columns; choose with --sheet")
        self._sheet = sheets[best[0]]
        self._margins = Margins(heads[best[0]], wanted, options, notes)
        self.names = self._margins.names
        self.is_headless = self._margins.is_headless
        if len(self.names) != (width := len(heads[best[0]][0])):
            raise ValueError(f"it has {width} columns, but {len(self.names)} names were given")

    def batches(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Read every column as text."""
        rows = itertools.islice(_rows(self._sheet), self._margins.start, None)
        part = list(itertools.islice(rows, _BATCH_ROWS))
        while part:
            more = list(itertools.islice(rows, _BATCH_ROWS))
            end = len(part) - (_TAIL_ROWS if more else self._margins.footer_length(part))
            if own := part[: max(end, 0)]:
                columns = ([cell or None for cell in cells] for cells in zip(*own, strict=True))
                yield pa.record_batch([pa.array(own, pa.string()) for own in columns], self.names)
            part = part[len(own) :] + more if more else []


def _rows(sheet: Any) -> Iterator[list[str]]:
    return (list(map(spell_cell, row)) for row in sheet.iter_rows())


def _merit(head: list[list[str]], wanted: Sequence[str]) -> tuple[int, bool]:
    """Count the wanted columns in a sheet's header, and say whether it is one.

    Under rows that are as full, it is an entry in a list of the columns.
    """
    at = find_header(head, wanted)
    filled = [sum(map(bool, row)) for row in head[: at + 1]]
    return named_columns(head[at], wanted), filled[at] > max(filled[:at], default=0)
