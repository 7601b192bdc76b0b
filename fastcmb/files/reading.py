"""Open a file, a glob, a partitioned folder or a pipe as one table of batches."""

import bz2
import contextlib
import itertools
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from fastcmb.columns.arrays import value_type
from fastcmb.columns.spelling import TYPED, quote
from fastcmb.columns.storage import separator_of, untyped_field
from fastcmb.files.margins import match_header, named_columns
from fastcmb.files.opened import OpenFile
from fastcmb.files.options import ReadOptions
from fastcmb.files.paths import COMPRESSIONS, AnyPath, files_of, format_of, partitions_of
from fastcmb.files.rows import without_fillers, without_totals

Pair = tuple[pa.RecordBatch, pa.RecordBatch]

_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def _is_pipe(file: str) -> bool:
    return file == "-" or not os.path.isfile(file)


def _decompressed(stream: Any, compression: str | None) -> Any:
    if compression == "zip":
        archive = zipfile.ZipFile(stream)
        members = [name for name in archive.namelist() if not name.endswith("/")]
        members = [name for name in members if not name.startswith("__MACOSX")]
        if len(members) != 1:
            raise ValueError(f"the archive holds {len(members)} files, not one; unpack it")
        return archive.open(members[0])
    if compression in ("bz2", "xz"):
        return (bz2 if compression == "bz2" else lzma).open(stream)
    return pa.input_stream(stream, COMPRESSIONS[compression]) if compression else stream


def _as_kept(batch: pa.RecordBatch, widest: dict[str, pa.DataType]) -> pa.RecordBatch:
    """Give columns that are passed through their ``widest`` types, and their text as written."""
    for j, field in enumerate(batch.schema):
        if separator_of(field) == "":  # a sheet marks its numbers
            text = pa.compute.replace_substring(batch[j], TYPED, "")
            batch = batch.set_column(j, field.name, text)
        elif field.name in widest:
            batch = batch.set_column(j, field.name, batch[j].cast(widest[field.name]))
    return batch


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
        What was skipped: titles, footers, empty rows and the like.
    """

    def __init__(
        self, path: AnyPath, wanted: Sequence[str], options: ReadOptions | None = None
    ) -> None:
        self.files = files_of(path)
        self._wanted = wanted
        self._options = options or ReadOptions()
        self._path = os.fspath(path)
        self.notes: list[str] = []
        with self._naming(self.files[0]):
            self._first = self._open(self.files[0], self.notes)
            self.names = [name for name in self._names(self._first, self.files[0]) if name]
            if self._first.is_headless and not named_columns(self.names, wanted):
                raise ValueError(
                    f"it has no header: its first row, {quote(self.names, 5)}, is like the others; "
                    "name the columns with --columns"
                )
            match_header(self.names, wanted)
        if unnamed := self._first.names.count(""):
            self.notes.append(f"skipped {unnamed} columns without a name")
        self.untyped = self._first.separator is not None
        self.rows = self._first.rows if len(self.files) == 1 else None

    def resolve(self, names: Sequence[str], once: bool = True) -> list[str]:
        """Return the file's own spelling of each name; with ``once``, it must be there once."""
        header = self.names if once else list(dict.fromkeys(self.names))
        return [header[i] for i in match_header(header, names)]

    def parts(self, used: Sequence[str], keep: Sequence[str] = ()) -> Iterator[Iterator[Pair]]:
        """Yield runs of batches that different threads can read: files, and their row groups.

        A batch is the columns to use and, beside them, the columns to keep as they are.
        """
        widest = self._widest(keep)
        for file in self.files:
            with self._naming(file):
                opened = self._first if file == self.files[0] else self._open(file, self.notes)
                names = self._names(opened, file)
                found = match_header(names, keep) + match_header(names, used)
            wanted = dict(zip([*keep, *used], found, strict=True))
            for batches in opened.parts([at for at in wanted.values() if at < len(opened.names)]):
                named = self._columns(opened, file, batches, wanted)
                yield ((own.select(used), _as_kept(own.select(keep), widest)) for own in named)

    def batches(self, used: Sequence[str], keep: Sequence[str] = ()) -> Iterator[Pair]:
        """Yield the batches of all the `parts`."""
        for part in self.parts(used, keep):
            yield from part

    def _widest(self, keep: Sequence[str]) -> dict[str, pa.DataType]:
        """Return a type that holds every file's values, for kept columns where they differ."""
        kinds: dict[str, set[pa.DataType]] = {name: set() for name in keep}
        for file in self.files if keep and len(self.files) > 1 and not self.untyped else ():
            with self._naming(file):
                opened = self._open(file, [])
                positions = match_header(self._names(opened, file), keep)
                for name, at in zip(keep, positions, strict=True):
                    if opened.separator is None and at < len(opened.names):
                        kinds[name].add(value_type(opened.schema.types[at]))
        widest = {}
        for name in (name for name in keep if len(kinds[name]) > 1):
            schemas = [pa.schema([(name, kind)]) for kind in kinds[name]]
            with contextlib.suppress(pa.ArrowException):  # CSV can hold them; other writers refuse
                widest[name] = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        return widest

    def _columns(
        self, opened: OpenFile, file: str, batches: Iterator[pa.RecordBatch], wanted: dict[str, int]
    ) -> Iterator[pa.RecordBatch]:
        """Yield the columns by the names wanted; a file without rows still gives their types."""
        names = self._names(opened, file)
        folders = partitions_of(file, self._path)
        stored = {name: at for name, at in wanted.items() if at < len(opened.names)}
        constants = {name: folders[names[wanted[name]]] for name in wanted if name not in stored}
        positions = list(stored.values())
        if opened.separator is None:
            empty = pa.RecordBatch.from_pylist([], opened.schema).select(positions)
        else:
            schema = pa.schema(untyped_field(name, opened.separator) for name in stored)
            empty = pa.RecordBatch.from_pylist([], schema)
            batches = (batch.select(positions) for batch in self._customers(opened, file, batches))
        with self._naming(file):
            for batch in itertools.chain([next(batches, empty)], batches):
                batch = batch.rename_columns(list(stored)) if stored else batch
                if stored and opened.separator is not None:
                    batch = pa.record_batch(batch.columns, schema)
                for name, value in constants.items():
                    column = pa.repeat(pa.scalar(value, pa.string()), len(batch))
                    batch = batch.append_column(untyped_field(name, opened.separator or ""), column)
                yield batch

    def _customers(
        self, opened: OpenFile, file: str, batches: Iterator[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """Drop the rows of an untyped file that are not the table's own."""

        def filled() -> Iterator[pa.RecordBatch]:
            skipped = 0
            for batch in batches:
                yield (kept := without_fillers(batch, opened.names))
                skipped += len(batch) - len(kept)
            if skipped:
                self.notes.append(f"skipped {skipped:,} empty rows or repeats of the header")

        def again() -> Iterator[pa.RecordBatch]:
            return self._open(file, []).batches([])

        return without_totals(filled(), None if _is_pipe(file) else again, self.notes)

    def _names(self, opened: OpenFile, file: str) -> list[str]:
        partitions = partitions_of(file, self._path)
        return [*opened.names, *(key for key in partitions if key not in opened.names)]

    def _open(self, file: str, notes: list[str]) -> OpenFile:
        kind, compression = format_of(self._options.format or file)
        if kind is None and self._options.format:
            raise ValueError(f"unknown format {self._options.format!r}")
        kind = kind or ("parquet" if file != self._path and not compression else "csv")
        is_pipe = _is_pipe(file)
        source = sys.stdin.fileno() if file == "-" else file
        stream: Any = open(source, "rb", closefd=file != "-") if is_pipe else pa.OSFile(file)  # noqa: SIM115
        if kind == "xlsx" or (is_pipe and (kind == "parquet" or compression == "zip")):
            stream = pa.BufferReader(stream.read())  # these formats keep their index at the end
        if kind in ("parquet", "arrow", "arrows"):
            from fastcmb.files.columnar import IpcFile, ParquetFile

            if kind == "parquet":
                return ParquetFile(stream)
            if is_pipe and stream.peek(6)[:6] == b"ARROW1":
                stream.read(8)  # the file format is the stream format between two markers
            is_file = not is_pipe and stream.read(6) == b"ARROW1"
            return IpcFile(stream if is_pipe else pa.OSFile(file), is_file)
        reader: Callable[..., Any]
        if kind == "xlsx":
            from fastcmb.files.excel import ExcelFile as reader
        else:
            from fastcmb.files.delimited import DelimitedFile as reader
        return reader(_decompressed(stream, compression), self._wanted, self._options, notes)

    @contextlib.contextmanager
    def _naming(self, file: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError, *_DAMAGE) as error:
            raise ValueError(f"{'standard input' if file == '-' else file}: {error}") from None
