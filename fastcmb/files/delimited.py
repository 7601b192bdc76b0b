"""CSV and TSV. The text is cut into blocks of whole rows, which Arrow parses as text."""

import codecs
import collections
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, read_csv
from pyarrow.csv import ReadOptions as ReadCsv

from fastcmb.files.margins import HEAD_ROWS, Margins, find_header, named_columns
from fastcmb.files.opened import OpenFile
from fastcmb.files.options import ReadOptions
from fastcmb.kernels.quotes import follow_quotes

_SEPARATORS = ",;\t|"
_BLOCK_BYTES = 1 << 21  # and the most in a row
_COLUMN_BYTES = 1 << 13  # in a block, so that a wide file's batches are not a few rows each
_MOST_BYTES = 1 << 27
_TAIL_BYTES = 1 << 14  # held back until the end, where they may be a footer


def _wrong_encoding(encoding: str) -> ValueError:
    return ValueError(
        f"it is not {encoding} text; name its encoding, such as --encoding cp1252 "
        "(Excel on Windows) or --encoding utf-16, or its format with --format"
    )


def _split(text: str, separator: str, most: int | None = None) -> tuple[list[list[str]], list[int]]:
    """Return the first rows of a text, and the byte at which each starts, and then the next."""
    stream = io.StringIO(text, newline="")
    rows = []
    starts = [0]
    done = 0
    with contextlib.suppress(csv.Error):  # a huge cell; the header is above it
        reader = csv.reader(iter(stream.readline, ""), delimiter=separator, skipinitialspace=True)
        for row in itertools.islice(reader, most):
            rows.append(row)
            line = text[done : stream.tell()]
            done += len(line)
            starts.append(starts[-1] + len(line.encode(errors="surrogateescape")))
    return rows, starts


def _find_separator(text: str, wanted: Sequence[str], columns: Sequence[str] | None) -> str:
    """Choose the separator that gives a header with the wanted columns, over rows as wide."""

    def merit(separator: str) -> tuple[int, bool, int, int]:
        rows = _split(text, separator, HEAD_ROWS)[0] or [[]]
        at = find_header(rows, wanted)
        header = columns or rows[at]
        alike = sum(len(row) > 1 and abs(len(row) - len(header)) <= 1 for row in rows[at:])
        return named_columns(header, wanted), len(header) > 1, alike, len(header)

    return max([mark for mark in _SEPARATORS if mark in text] or ",", key=merit)


class DelimitedFile(OpenFile):
    """An open text file whose header has been found."""

    separator: str

    def __init__(
        self, stream: Any, wanted: Sequence[str], options: ReadOptions, notes: list[str]
    ) -> None:
        self._encoding = options.encoding
        try:
            if codecs.lookup(options.encoding).name not in ("utf-8", "utf-8-sig"):
                encoded = pa.input_stream(stream)
                stream = pa.transcoding_input_stream(encoded, options.encoding, "utf-8")
            head = stream.read(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
            text = codecs.getincrementaldecoder("utf-8")().decode(head)
        except LookupError:
            raise ValueError(f"unknown encoding {options.encoding!r}") from None
        except UnicodeError:
            raise _wrong_encoding(options.encoding) from None
        if "\0" in text[:100]:
            raise _wrong_encoding(options.encoding)
        if not text.strip():
            raise ValueError("it is empty")
        text = "".join(itertools.islice(io.StringIO(text, newline=""), 10 * HEAD_ROWS))
        self.separator = options.separator or _find_separator(text, wanted, options.columns)
        rows, starts = _split(text, self.separator, HEAD_ROWS)
        if not rows:
            raise ValueError("its first line is not a header")
        self._margins = margins = Margins(rows, wanted, options, notes)
        self.names = margins.names
        self.is_headless = margins.is_headless
        opening = re.compile(re.escape(self.separator.encode()) + rb' +"[^"]')
        spans = list(itertools.pairwise(starts[margins.start :]))
        if len(spans) > 2 and all(opening.search(head, *span) for span in spans):
            raise ValueError("it has spaces before the quotes that open its cells; remove them")
        self._stream = stream
        self._rest = head[starts[margins.start] :]
        self._done = margins.start
        self._rows_are_lines = True
        lacks_columns = named_columns(self.names, wanted) < len(set(wanted))
        if len(self.names) == 1 and lacks_columns and not self.is_headless:
            raise ValueError(
                f"its header reads as the one column {self.names[0][:60]!r}; name the "
                "separator with --separator"
            )
        self._named = len(self.names)
        self._match_width(margins.sample)

    def _match_width(self, rows: Sequence[Sequence[str]]) -> None:
        """Allow for separators that end the header alone, or every row but the header."""
        widths = collections.Counter(map(len, rows)).most_common(1)
        width = widths[0][0] if widths else len(self.names)
        surplus = [row[len(self.names) :] for row in rows if len(row) == width]
        if not any(map(str.strip, itertools.chain(self.names[width:], *surplus))):
            self.names[:] = (self.names + [""] * width)[:width]

    def batches(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Read every column as text; only those at the positions must be valid UTF-8."""
        names = list(map(str, range(len(self.names))))
        types = dict.fromkeys(names, pa.binary()) | {names[i]: pa.string() for i in positions}
        self._schema = pa.schema(types)
        self._types = ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
        size = min(max(_BLOCK_BYTES, _COLUMN_BYTES * len(names)), _MOST_BYTES)
        text = self._rest
        try:
            while more := self._stream.read(size):
                text += more
                table, end = self._take_rows(text, len(text) - _TAIL_BYTES)
                yield from table.to_batches()
                text = text[end:]
        except UnicodeError:
            raise _wrong_encoding(self._encoding) from None
        table, end = self._take_rows(text, len(text) - _TAIL_BYTES)
        tail = text[end:] + b"\n"
        rows, starts = _split(tail.decode(errors="surrogateescape"), self.separator)
        if starts[-1] == len(tail) and not any("\n" in cell for cell in rows[-1]):
            tail = tail[: starts[len(rows) - self._margins.footer_length(rows)]]
        last = self._take_rows(tail, len(tail))[0]
        yield from pa.concat_tables([table, last]).combine_chunks().to_batches()

    def _take_rows(self, text: bytes, limit: int) -> tuple[pa.Table, int]:
        """Parse the rows that end by a limit; return them, and where they end."""
        table = None
        if self._rows_are_lines:  # as in most files, whose quotes then need no following
            end = text.rfind(b"\n", 0, max(limit, 0)) + 1
            with contextlib.suppress(ValueError):
                table = self._parse(text, end)
            n_lines = np.count_nonzero(np.frombuffer(text, np.uint8, end) == ord("\n"))
            last = table and table.columns[-1][-1].cast(pa.binary()).as_py()
            is_whole = table is not None and len(table) == n_lines and b"\n" not in (last or b"")
            is_short = limit - end <= _BLOCK_BYTES and (end > 0 or limit < len(text))
            self._rows_are_lines = is_whole and is_short
        if table is None or not self._rows_are_lines:
            end = self._follow_quotes(text, limit)
            table = self._parse(text, end)
        self._done += len(table)
        return table, end

    def _follow_quotes(self, text: bytes, limit: int) -> int:
        """Return where the last row to end by a limit does; refuse a quote that swallows rows."""
        codes = np.frombuffer(text, np.uint8)
        end, stray, opened = follow_quotes(codes, limit, ord(self.separator), len(self.names))
        is_long = limit - end > _BLOCK_BYTES
        if stray < 0 and (is_long or limit == len(text)):
            stray = opened
        if stray < 0 and not is_long:
            return end + (text[end - 1 : end + 1] == b"\r\n")
        row = self._done + len(self._parse(text, end)) + 1
        if stray < 0:
            raise ValueError(f"row {row} is longer than {_BLOCK_BYTES >> 20} MB")
        name = self.names[min(text.count(self.separator.encode(), end, stray), len(self.names) - 1)]
        raise ValueError(
            f"a quote is not closed in column {name!r} of row {row}, so it swallows what "
            f"follows: {text[stray : stray + 60].decode(errors='replace')!r}"
        )

    def _parse(self, text: bytes, end: int) -> pa.Table:
        if not end:
            return self._schema.empty_table()
        ragged = []

        def on_ragged(row: Any) -> str:
            if not row.text.replace(self.separator, "").strip():
                return "skip"
            ragged.append(row)
            return "error"

        reading = ReadCsv(use_threads=False, block_size=end + 1, column_names=self._schema.names)
        parsing = ParseOptions(delimiter=self.separator, ignore_empty_lines=False)
        parsing.invalid_row_handler = on_ragged
        source = pa.BufferReader(pa.py_buffer(text)[:end])
        try:
            table = read_csv(source, reading, parsing, self._types)
        except pa.ArrowInvalid as error:
            for row in ragged:
                raise self._ragged(row.number, row.actual_columns, row.text) from None
            raise _wrong_encoding(self._encoding) if "UTF8" in str(error) else error from None
        for j in range(self._named, table.num_columns):
            if (row := pc.index(pc.match_substring_regex(table[j], r"\S"), True).as_py()) >= 0:
                raise self._ragged(row + 1, j + 1, table[j][row].as_py().decode(errors="replace"))
        return table

    def _ragged(self, row: int, cells: int, text: str) -> ValueError:
        return ValueError(
            f"row {self._done + row} has {cells} cells but the header has {self._named} (separator "
            f"{self.separator!r}): {text[:80]!r}. If it is a note at the end, skip it with --footer"
        )
