"""Open a file, a glob, a partitioned folder or a pipe as one table of batches."""

import bz2
import contextlib
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.files import headers
from fastcmb.files.options import ReadOptions
from fastcmb.files.paths import (
    COMPRESSIONS,
    files_of,
    format_of,
    partitions_of,
)

Readings = Mapping[str, storage.Reading | None]
Batch = tuple[pa.RecordBatch, pa.RecordBatch]


def _decompressed(stream: Any, compression: str | None) -> Any:
    if compression == "zip":
        archive = zipfile.ZipFile(stream)
        members = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not name.startswith("__MACOSX")
        ]
        if len(members) != 1:
            raise ValueError(f"the archive holds {len(members)} files, not one; unpack it")
        return archive.open(members[0])
    if compression in ("bz2", "xz"):
        return (bz2 if compression == "bz2" else lzma).open(stream)
    return pa.input_stream(stream, COMPRESSIONS[compression]) if compression else stream


class DataFile:
    """One or more data files, read once as a table.

    Parameters
    ----------
    path : path
        A CSV, TSV, Parquet, Arrow IPC or Excel file, a glob, a folder, or ``-``.
    wanted : list of str
        Columns known to be there. The header is the first row that names them.
    options : ReadOptions, optional

    Attributes
    ----------
    names : list of str
    untyped : bool
        Whether every cell is text.
    notes : list of str
        What was skipped: title rows, empty rows and columns without a name.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        wanted: Sequence[str],
        options: ReadOptions | None = None,
    ) -> None:
        self.files, self._wanted, self._options = files_of(path), wanted, options or ReadOptions()
        self._path = os.fspath(path)
        self.notes: list[str] = []
        with self._naming(self.files[0]):
            self._first = self._open(self.files[0])
            self.names = [name for name in self._names(self._first, self.files[0]) if name]
            headers.match(self.names, wanted)
        if unnamed := self._first.names.count(""):
            self.notes.append(f"skipped {unnamed} columns without a name")
        self.untyped: bool = self._first.untyped
        self.rows: int | None = self._first.rows if len(self.files) == 1 else None

    def close(self) -> None:
        """Stop reading, even from a pipe that has stalled."""
        self._first.close()

    def resolve(self, names: Sequence[str], once: bool = True) -> list[str]:
        """Return the file's own spelling of each name; with ``once``, it must be there once."""
        header = self.names if once else list(dict.fromkeys(self.names))
        return [header[i] for i in headers.match(header, names)]

    def parts(
        self, readings: Readings, keep: Sequence[str] = (), missing: Sequence[str] = ()
    ) -> Iterator[Iterator[Batch]]:
        """Yield runs of batches that different threads can read: files, and their row groups.

        A batch is the columns to use and, beside them, the columns to keep as they are.
        ``readings`` says how a model reads each column to use, or None if that is still open.
        """
        for file in self.files:
            with self._naming(file):
                opened = self._first if file == self.files[0] else self._open(file)
                names = self._names(opened, file)
                positions = {
                    name: at
                    for wanted in (keep, list(readings))
                    for name, at in zip(wanted, headers.match(names, wanted), strict=True)
                }
            stored = {name: at for name, at in positions.items() if at < len(opened.names)}
            constants = {
                name: partitions_of(file, self._path)[names[at]]
                for name, at in positions.items()
                if name not in stored
            }
            for batches in opened.parts(list(stored.values())):
                yield self._read(opened, file, batches, stored, constants, readings, keep, missing)

    def batches(
        self, readings: Readings, keep: Sequence[str] = (), missing: Sequence[str] = ()
    ) -> Iterator[Batch]:
        """Yield the batches of all the `parts`."""
        for part in self.parts(readings, keep, missing):
            yield from part

    def _read(
        self,
        opened: Any,
        file: str,
        batches: Generator[pa.RecordBatch, None, None],
        stored: dict[str, int],
        constants: dict[str, str | None],
        readings: Readings,
        keep: Sequence[str],
        missing: Sequence[str],
    ) -> Iterator[Batch]:
        loose = {
            name: reading
            for name, reading in readings.items()
            if opened.untyped or name in constants
        }
        if loose or opened.untyped:
            from fastcmb.files.cells import Cells, drop_filler_rows

            cells = Cells(self._options, opened.separator, loose, missing)
        empty = 0
        with self._naming(file), contextlib.closing(batches):
            for batch in _at_least_one(opened, batches, list(stored.values())):
                if opened.untyped:
                    rows, batch = (
                        len(batch),
                        drop_filler_rows(batch, opened.names).select(list(stored.values())),
                    )
                    empty += rows - len(batch)
                columns = dict(zip(stored, batch.columns, strict=True))
                columns |= {
                    name: pa.repeat(pa.scalar(value, pa.string()), len(batch))
                    for name, value in constants.items()
                }
                used = cells.rewrite(columns) if loose else columns
                fields = [
                    pa.field(
                        name, used[name].type, metadata=storage.UNTYPED if name in loose else None
                    )
                    for name in readings
                ]
                yield (
                    pa.record_batch([used[name] for name in readings], pa.schema(fields))
                    if readings
                    else batch.select([]),
                    pa.record_batch([columns[name] for name in keep], list(keep))
                    if keep
                    else batch.select([]),
                )
        if empty:
            self.notes.append(f"skipped {empty:,} empty rows or repeats of the header")

    def _names(self, opened: Any, file: str) -> list[str]:
        partitions = partitions_of(file, self._path)
        return [*opened.names, *(key for key in partitions if key not in opened.names)]

    def _open(self, file: str) -> Any:
        kind, compression = format_of(self._options.format or file)
        if kind is None and self._options.format:
            raise ValueError(f"unknown format {self._options.format!r}")
        kind = kind or ("parquet" if file != self._path and not compression else "csv")
        is_pipe = not os.path.isfile(file) or file == "-"
        stream: Any = (
            open(sys.stdin.fileno() if file == "-" else file, "rb", closefd=file != "-")  # noqa: SIM115
            if is_pipe
            else pa.OSFile(file)
        )
        if kind == "xlsx" or (is_pipe and (kind == "parquet" or compression == "zip")):
            stream = pa.BufferReader(stream.read())  # these formats keep their index at the end
        if kind in ("parquet", "arrow", "arrows"):
            from fastcmb.files.columnar import IpcFile, ParquetFile

            if kind == "parquet":
                return ParquetFile(stream)
            if is_pipe and stream.peek(6)[:6] == b"ARROW1":
                stream.read(8)  # the file format is the stream format between two markers
            return IpcFile(stream, not is_pipe and stream.read_at(6, 0) == b"ARROW1")
        reader: Callable[..., Any]
        if kind == "xlsx":
            from fastcmb.files.excel import ExcelFile as reader
        else:
            from fastcmb.files.delimited import DelimitedFile as reader
        return reader(
            _decompressed(stream, compression), self._wanted, self._options, self.notes.append
        )

    @contextlib.contextmanager
    def _naming(self, file: str) -> Iterator[None]:
        try:
            yield
        except (
            ValueError,
            OSError,
            EOFError,
            zlib.error,
            lzma.LZMAError,
            zipfile.BadZipFile,
            pa.ArrowException,
        ) as error:
            raise ValueError(f"{'standard input' if file == '-' else file}: {error}") from None


def _at_least_one(
    opened: Any, batches: Iterator[pa.RecordBatch], positions: list[int]
) -> Iterator[pa.RecordBatch]:
    """Yield a file's batches, or an empty one, so that a file without rows still gives types."""
    batch = None
    for batch in batches:
        yield batch
    if batch is None and opened.untyped:
        yield pa.record_batch([pa.array([], pa.string())] * len(opened.names), opened.names)
    elif batch is None:
        yield pa.RecordBatch.from_pylist([], opened.schema).select(positions)
