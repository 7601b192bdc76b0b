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


def _paired(
    batches: Iterator[pa.RecordBatch],
    used: Sequence[str],
    fields: dict[str, pa.Field],
    keep: Sequence[str],
    widest: dict[str, pa.DataType],
) -> Iterator[Pair]:
    """Split batches into the columns to use, whose untyped ones have ``fields``, and to keep."""
    for batch in batches:
        features = batch.select(used)
        if not fields.keys().isdisjoint(used):
            schema = pa.schema([fields.get(field.name, field) for field in features.schema])
            features = pa.record_batch(features.columns, schema)
        kept = batch.select(keep)
        for j, name in enumerate(keep):
            if name in fields and separator_of(fields[name]) == "":  # a sheet marks its numbers
                kept = kept.set_column(j, name, pa.compute.replace_substring(kept[j], TYPED, ""))
            elif name in widest:
                kept = kept.set_column(j, name, kept[j].cast(widest[name]))
        yield features, kept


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
            self._first = self._open(self.files[0], self.notes.append)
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
                is_first = file == self.files[0]
                opened = self._first if is_first else self._open(file, self.notes.append)
                names = self._names(opened, file)
                wanted = [*keep, *used]
                found = match_header(names, keep) + match_header(names, used)
            positions = dict(zip(wanted, found, strict=True))
            stored = {name: at for name, at in positions.items() if at < len(opened.names)}
            folders = partitions_of(file, self._path)
            constants = {key: folders[names[positions[key]]] for key in wanted if key not in stored}
            untyped = constants if opened.separator is None else wanted
            fields = {name: untyped_field(name, opened.separator or "") for name in untyped}
            for batches in opened.parts(list(stored.values())):
                columns = self._columns(opened, file, batches, stored, constants)
                yield _paired(columns, used, fields, keep, widest)

    def batches(self, used: Sequence[str], keep: Sequence[str] = ()) -> Iterator[Pair]:
        """Yield the batches of all the `parts`."""
        for part in self.parts(used, keep):
            yield from part

    def _widest(self, keep: Sequence[str]) -> dict[str, pa.DataType]:
        """Return a type that holds every file's values, for kept columns where they differ."""
        kinds: dict[str, set[pa.DataType]] = {name: set() for name in keep}
        for file in self.files if keep and len(self.files) > 1 and not self.untyped else ():
            with self._naming(file):
                opened = self._open(file, lambda _: None)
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
        self,
        opened: OpenFile,
        file: str,
        batches: Iterator[pa.RecordBatch],
        stored: dict[str, int],
        constants: dict[str, str | None],
    ) -> Iterator[pa.RecordBatch]:
        """Yield the columns by the names wanted; a file without rows still gives their types."""
        positions = list(stored.values())
        if opened.separator is None:
            empty = pa.RecordBatch.from_pylist([], opened.schema).select(positions)
        else:
            empty = pa.record_batch([pa.array([], pa.string())] * len(stored), list(stored))
            batches = (batch.select(positions) for batch in self._customers(opened, file, batches))
        with self._naming(file):
            for batch in itertools.chain([next(batches, empty)], batches):
                batch = batch.rename_columns(list(stored)) if stored else batch
                for name, value in constants.items():
                    column = pa.repeat(pa.scalar(value, pa.string()), len(batch))
                    batch = batch.append_column(name, column)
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
            return self._open(file, lambda _: None).batches([])

        return without_totals(filled(), None if _is_pipe(file) else again, self.notes.append)

    def _names(self, opened: OpenFile, file: str) -> list[str]:
        partitions = partitions_of(file, self._path)
        return [*opened.names, *(key for key in partitions if key not in opened.names)]

    def _open(self, file: str, note: Callable[[str], None]) -> OpenFile:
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
        return reader(_decompressed(stream, compression), self._wanted, self._options, note)

    @contextlib.contextmanager
    def _naming(self, file: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError, *_DAMAGE) as error:
            raise ValueError(f"{'standard input' if file == '-' else file}: {error}") from None
