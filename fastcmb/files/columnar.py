"""Parquet and Arrow IPC, which carry their own types."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastcmb.columns.arrays import decoded, period_starts
from fastcmb.columns.frames import parts_of
from fastcmb.files.opened import OpenFile

_BATCH_CELLS = 6 << 20
_LARGE_GROUP = 1 << 21


def _batch_rows(columns: Sequence[int]) -> int:
    return min(max(_BATCH_CELLS // max(len(columns), 1), 1 << 11), 1 << 17)


def _plain(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Decode run ends, and pandas' periods, which Arrow knows only once pandas has said so."""
    for j, field in enumerate(batch.schema):
        about = field.metadata or {}
        if about.get(b"ARROW:extension:name") == b"pandas.period" and field.type == pa.int64():
            starts = period_starts(batch.column(j), about[b"ARROW:extension:metadata"])
            batch = batch.set_column(j, field.name, starts)
        elif field.type != pa.uuid() and (column := decoded(own := batch.column(j))) is not own:
            batch = batch.set_column(j, field.name, column)
    return batch


class ParquetFile(OpenFile):
    """An open Parquet file. Text that it stores as a dictionary is read as one."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._metadata = pq.read_metadata(stream)
        self.schema = self._open().schema_arrow
        self.names = self.schema.names
        self.rows = self._metadata.num_rows

    def _open(self, **options: Any) -> pq.ParquetFile:
        # Spark's INT96 times would wrap round after the year 2262 as nanoseconds.
        common = {"pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
        return pq.ParquetFile(self._stream, metadata=self._metadata, **common, **options)

    def batches(
        self, positions: Sequence[int], groups: Sequence[int] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Read only these columns, of some row groups on this thread or of all on Arrow's."""
        names = [self.names[i] for i in positions]
        buffered = 0 if groups else 1 << 20
        file = self._open(read_dictionary=self._repetitive(names), buffer_size=buffered)
        for group in groups or range(file.num_row_groups):
            size = _batch_rows(positions)
            for batch in file.iter_batches(size, [group], names, use_threads=not groups):
                yield _plain(batch.select(names))

    def parts(self, positions: Sequence[int]) -> list[Iterator[pa.RecordBatch]]:
        """Split by row group, unless they are so large that a thread's results would pile up."""
        count = self._metadata.num_row_groups
        if count < 2 or self._metadata.num_rows > _LARGE_GROUP * count:
            return super().parts(positions)
        return [self.batches(positions, [group]) for group in range(count)]

    def _repetitive(self, names: Sequence[str]) -> list[str]:
        """List the text columns that take under two bytes a row, and so have few values."""
        if not self._metadata.num_row_groups:
            return []
        group = self._metadata.row_group(0)
        wanted = set(names)
        chunks = map(group.column, range(group.num_columns))
        return [
            chunk.path_in_schema
            for chunk in chunks
            if chunk.path_in_schema in wanted
            and chunk.physical_type == "BYTE_ARRAY"
            and chunk.total_uncompressed_size < 2 * chunk.num_values
        ]


class IpcFile(OpenFile):
    """An open Arrow IPC file or stream."""

    def __init__(self, stream: Any, is_file: bool) -> None:
        self._stream = stream
        self._is_file = is_file
        self._reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
        self.schema = self._reader.schema
        self.names = self.schema.names

    def batches(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Read only these columns, checked: the kernels trust a batch's offsets."""
        batches = self._reader
        at = list(positions)
        if self._is_file:
            fields = sorted(set(positions))
            options = pa.ipc.IpcReadOptions(included_fields=fields)
            reader = pa.ipc.open_file(self._stream, options=options)
            batches = map(reader.get_batch, range(reader.num_record_batches))
            at = [fields.index(i) for i in positions]
        size = _batch_rows(positions)
        for batch in batches:
            picked = batch.select(at)
            picked.validate(full=True)
            yield from parts_of(_plain(picked), size)
