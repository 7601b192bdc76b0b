"""Parquet and Arrow IPC, which carry their own types."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastcmb.columns.scanner import parts_of
from fastcmb.files.opened import OpenFile

_BATCH_CELLS = 6 << 20
_LARGE_GROUP = 1 << 21


def _batch_rows(columns: Sequence[int]) -> int:
    return min(max(_BATCH_CELLS // max(len(columns), 1), 1 << 11), 1 << 17)


class ParquetFile(OpenFile):
    """An open Parquet file. Text that it stores as a dictionary is read as one."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._metadata = stream, pq.read_metadata(stream)
        self.schema = self._metadata.schema.to_arrow_schema()
        self.names, self.rows = self.schema.names, self._metadata.num_rows

    def batches(
        self, positions: Sequence[int], groups: Sequence[int] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Read only these columns, of some row groups on this thread or of all on Arrow's."""
        names = [self.names[i] for i in positions]
        file = pq.ParquetFile(
            self._stream,
            metadata=self._metadata,
            read_dictionary=self._repetitive(names),
            buffer_size=0 if groups else 1 << 20,
            pre_buffer=False,
        )
        for group in groups or range(file.num_row_groups):
            for batch in file.iter_batches(
                _batch_rows(positions), [group], names, use_threads=not groups
            ):
                yield batch.select(names)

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
        group, wanted = self._metadata.row_group(0), set(names)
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
        self._stream, self._is_file = stream, is_file
        self._reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
        self.schema = self._reader.schema
        self.names = self.schema.names

    def batches(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Read only these columns, checked: the kernels trust a batch's offsets."""
        batches, at = self._reader, list(positions)
        if self._is_file:
            fields = sorted(set(positions))
            reader = pa.ipc.open_file(
                self._stream, options=pa.ipc.IpcReadOptions(included_fields=fields)
            )
            batches, at = (
                map(reader.get_batch, range(reader.num_record_batches)),
                [fields.index(i) for i in positions],
            )
        size = _batch_rows(positions)
        for batch in batches:
            picked = batch.select(at)
            picked.validate(full=True)
            yield from parts_of(picked, size)
