"""CSV and TSV. DuckDB finds the separator; Arrow parses, keeping every cell as text."""

import codecs
import contextlib
import csv
import io
import itertools
import os
import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastcmb.files.feed import Feed, Handle
from fastcmb.files.headers import find_header, named_columns
from fastcmb.files.opened import OpenFile
from fastcmb.files.options import ReadOptions

_HEAD_BYTES = 1 << 20
_HEAD_LINES = 100
_BLOCK_BYTES = 1 << 21


def _wrong_encoding(encoding: str) -> ValueError:
    return ValueError(
        f"it is not {encoding} text; name its encoding, such as --encoding cp1252 "
        "(Excel on Windows) or --encoding utf-16, or its format with --format"
    )


def _sniff_separator(lines: Sequence[str]) -> str:
    import duckdb

    quotes = itertools.accumulate(line.count('"') for line in lines)
    lines = lines[
        : max((i + 1 for i, count in enumerate(quotes) if count % 2 == 0), default=None)
    ]  # whole rows

    settings = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "threads": 1,
    }
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=dict(settings)) as database:
        path = os.path.join(folder, "head.csv")
        with open(path, "w", encoding="utf-8", newline="") as sample:
            sample.writelines(line.rstrip("\r\n") + "\n" for line in lines)
        literal = path.replace("'", "''")  # a bound parameter would import pandas
        query = (
            f"SELECT Delimiter FROM sniff_csv('{literal}', all_varchar=true, quote='\"', "
            "escape='\"', comment='', ignore_errors=true)"
        )
        try:
            return str(database.execute(query).fetchall()[0][0])
        except duckdb.Error:
            raise ValueError("its separator is not clear; name it with --separator") from None


class DelimitedFile(OpenFile):
    """An open text file whose header has been found."""

    untyped = True

    def __init__(
        self, stream: Any, wanted: Sequence[str], options: ReadOptions, note: Callable[[str], None]
    ) -> None:
        self._encoding, head = options.encoding, stream.read(_HEAD_BYTES)
        self._stream = Feed(head, stream)
        try:
            text = codecs.getincrementaldecoder(options.encoding)().decode(head).lstrip("\ufeff")
        except LookupError:
            raise ValueError(f"unknown encoding {options.encoding!r}") from None
        except UnicodeError:
            raise _wrong_encoding(options.encoding) from None
        if "\0" in text[:100]:
            raise _wrong_encoding(options.encoding)
        if not text.strip():
            raise ValueError("it is empty")
        lines = list(itertools.islice(io.StringIO(text, newline=""), _HEAD_LINES))
        self.separator: str = options.separator or _sniff_separator(lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        records: list[tuple[list[str], int]] = []
        with contextlib.suppress(csv.Error):  # a huge cell; the header is above it
            records.extend((cells, reader.line_num) for cells in reader)
        if not records:
            raise ValueError("its first line is not a header")
        at = find_header([cells for cells, _ in records], wanted)
        self.names, self._skip = [name.strip() for name in records[at][0]], records[at][1]
        self._is_bare = len(head) < _HEAD_BYTES and len(lines) == self._skip
        if len(self.names) == 1 and named_columns(self.names, wanted) < len(set(wanted)):
            raise ValueError(
                f"its header reads as the one column {self.names[0][:60]!r}; name the "
                "separator with --separator"
            )
        if titles := sum(any(map(str.strip, cells)) for cells, _ in records[:at]):
            note(f"skipped {titles} title rows above the header on line {self._skip}")

    def close(self) -> None:
        """Stop Arrow's reading ahead."""
        self._stream.abandon()

    def _checked(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Refuse a cell that holds whole rows, as one does after a quote that is never closed."""
        mark, cells = re.escape(self.separator), min(len(self.names) - 1, 30)
        row = rf"([^\r\n{mark}]*{mark}){{{cells}}}[^\r\n]*[\r\n]+"
        pattern = rf"^[^\r\n]*[\r\n]+({row}){{{1 if cells > 2 else 3},}}[^\r\n]*$"
        for name, column in zip(self.names, batch.columns, strict=True):
            text = bytes(column.buffers()[2] or b"")
            if (b"\n" in text or b"\r" in text) and len(
                found := column.filter(pc.match_substring_regex(column, pattern))
            ):
                raise ValueError(
                    f"a quote is not closed in column {name!r}, so this cell swallows "
                    f"later rows: {found[0].as_py()[:60]!r}"
                )
        return batch

    def batches(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Read every column as text."""
        if self._is_bare:
            return
        names = [str(i) for i in range(len(self.names))]
        types = dict.fromkeys(names, pa.binary()) | {names[i]: pa.string() for i in positions}
        ragged = []

        def judge(row: Any) -> str:
            if row.text.replace(self.separator, "").strip():
                ragged.append(row)
                return "error"
            return "skip"

        handle, released = Handle(self._stream), threading.Event()
        weakref.finalize(handle, released.set)
        try:
            reader = pyarrow.csv.open_csv(
                handle,
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=_BLOCK_BYTES,
                    skip_rows=self._skip,
                    column_names=names,
                    encoding=self._encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, invalid_row_handler=judge
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types, null_values=[""], strings_can_be_null=True
                ),
            )
            yield from map(self._checked, reader)
        except (pa.ArrowInvalid, UnicodeError) as error:
            if ragged:
                raise ValueError(
                    f"row {ragged[0].number} has {ragged[0].actual_columns} cells but the "
                    "header has "
                    f"{len(names)} (separator {self.separator!r}): {ragged[0].text[:80]!r}"
                ) from None
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                raise _wrong_encoding(self._encoding) from None
            if "straddl" in str(error):
                raise ValueError(
                    f"a quote is not closed, or a row is longer than {_BLOCK_BYTES >> 20} MB"
                ) from None
            raise
        finally:  # Arrow's thread aborts the process if Python exits before it lets go
            self._stream.abandon()
            handle = reader = None  # type: ignore[assignment]
            released.wait(1)
