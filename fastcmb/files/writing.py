"""Write batches to CSV, Parquet or Arrow IPC. A file appears whole or not at all."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.atomic import replacing
from fastcmb.columns import storage
from fastcmb.columns.arrays import decoded
from fastcmb.columns.spelling import printable
from fastcmb.files.paths import AnyPath, format_of

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-][\d.,]*\d[\d.,]*([eE][+-]?\d+)? *$"
_ROW_GROUP = 1 << 19


def _as_text_cells(column: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run; numbers stay as they are."""
    column = decoded(column)
    if pa.types.is_dictionary(column.type):
        return _as_text_cells(column.dictionary).take(column.indices)
    if not storage.is_text(column.type):
        return column
    column = column.cast(pa.string())
    risky = pc.match_substring_regex(column, _FORMULA)
    if not risky.true_count:
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, _SIGNED_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)


class _Writer:
    """Opens on the first batch, whose schema the others are cast to."""

    def __init__(self, stream: Any, kind: str, closing: contextlib.ExitStack) -> None:
        self._stream = stream
        self._kind = kind
        self._closing = closing
        self._is_terminal = stream.isatty()
        self._writer: Any = None
        self._waiting: list[pa.RecordBatch] = []

    def write(self, batch: pa.RecordBatch) -> None:
        if self._kind in ("csv", "tsv"):
            import pyarrow.csv

            for field in batch.schema:
                storage.check_flat(field.name, field.type)
            names = [f"'{own}" if own[:1] in "=+-@\t\r" else own for own in batch.schema.names]
            batch = pa.record_batch(list(map(_as_text_cells, batch.columns)), names)
            options = pyarrow.csv.WriteOptions(batch_size=1 << 13)
            options.include_header = self._writer is None
            options.delimiter = "," if self._kind == "csv" else "\t"
            self._writer = sink = pa.BufferOutputStream()
            pyarrow.csv.write_csv(batch, sink, options)
            text = sink.getvalue()
            if self._is_terminal:
                text = printable(text.to_pybytes().decode(), keep="\t\n").encode()
            self._stream.write(text)
            return
        if self._writer is None:
            fields = (f.with_type(pa.string()) if f.type == pa.null() else f for f in batch.schema)
            self._schema = pa.schema(fields)
            self._writer = self._closing.enter_context(self._open(self._schema))
        self._waiting.append(batch if batch.schema == self._schema else self._conformed(batch))
        is_full = sum(map(len, self._waiting)) >= _ROW_GROUP or len(self._waiting) > 1000
        if is_full or self._kind != "parquet":
            self.flush()

    def _conformed(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        for first, now in zip(self._schema, batch.schema, strict=True):
            if storage.is_text(now.type) and not storage.is_text(first.type):
                raise ValueError(
                    f"column {now.name!r} is {first.type} in the first file but text in a "
                    "later one; write CSV to keep both as they are"
                )
        return batch.cast(self._schema)

    def flush(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.Table.from_batches(self._waiting))
            self._waiting = []
            # Start the disk on it now, so that the final sync has little left to wait for.
            with contextlib.suppress(AttributeError, OSError):  # not a file, or not Linux
                os.posix_fadvise(self._stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _open(self, schema: pa.Schema) -> Any:
        if self._kind != "parquet":
            writer = pa.ipc.new_file if self._kind == "arrow" else pa.ipc.new_stream
            return writer(self._stream, schema)
        import pyarrow.parquet as pq

        # Floats and IDs gain nothing from a dictionary or from compression, and both are slow.
        coded = [field.name for field in schema if pa.types.is_dictionary(field.type)]
        texts = {field.name for field in schema if storage.is_text(field.type)} - set(coded)
        codecs = {name: "snappy" if name in texts else "none" for name in schema.names}
        options = {"use_dictionary": coded, "write_statistics": False, "write_batch_size": 1 << 14}
        return pq.ParquetWriter(self._stream, schema, compression=codecs, **options)


def format_to_write(path: AnyPath, format: str | None = None) -> tuple[str, str | None]:
    """Return the format and compression to write, from ``format`` or the path's ending."""
    name = format or os.fspath(path)
    kind, compression = format_of(name)
    is_device = os.path.exists(name) and not os.path.isfile(name) and not os.path.isdir(name)
    if kind is None and not format and (name == "-" or is_device):
        kind = "csv"
    allowed = (None, "gz", "zst", "bz2") if kind in ("csv", "tsv") else (None,)
    if kind in (None, "xlsx") or compression not in allowed:
        raise ValueError(
            f"cannot write {name!r}: the output must end in .csv, .tsv (plain, .gz, .bz2 "
            "or .zst), .parquet, .arrow or .arrows"
        )
    return str(kind), compression


@contextlib.contextmanager
def open_output(
    path: AnyPath, format: str | None = None
) -> Iterator[Callable[[pa.RecordBatch], None]]:
    """Give a function that writes a batch; ``-`` is standard output."""
    kind, compression = format_to_write(path, format)
    with contextlib.ExitStack() as closing:
        stream: Any = sys.stdout.buffer if path == "-" else closing.enter_context(replacing(path))
        closing.callback(stream.flush)
        if stream.isatty() and (compression or kind not in ("csv", "tsv")):
            raise ValueError("only CSV and TSV can be written to a terminal; name a file with -o")
        if compression:
            own = open(os.dup(stream.fileno()), "wb")  # noqa: SIM115 - closed by the compressor
            codec = {"gz": "gzip", "zst": "zstd"}.get(compression, compression)
            stream = closing.enter_context(pa.CompressedOutputStream(own, codec))
        writer = _Writer(stream, kind, closing)
        yield writer.write
        writer.flush()
