"""Walk a table in cache-sized blocks of rows, pulling its chunks from an Arrow C stream."""

import numpy as np

from fastcmb.kernels.jit import inline, inner
from fastcmb.kernels.lanes import STORED_TYPES
from fastcmb.kernels.memory import Record, call, layout, pointer, record

BLOCK = 2048

# How values are stored. The first ten are positions in STORED_TYPES.
INT32, INT64, UINT64, FLOAT64 = map(STORED_TYPES.index, ("int32", "int64", "uint64", "float64"))
BOOL, STRING, LARGE_STRING, STRING_VIEW, NULL = range(len(STORED_TYPES), len(STORED_TYPES) + 5)

#: One column of the current chunk. Its value is the stored one ``* multiplier / divisor``.
#: Column ``j`` is record ``2 * j``; if it has a dictionary, that is record ``2 * j + 1``.
COLUMN = layout(
    "stored width stride has_dictionary nanoseconds length offset validity data text buffers",
    "multiplier divisor",
)

#: The fields of a cursor that are set for each table.
PLACE = "stream base columns block epoch rows start count done"

#: Scratch buffers of a cursor, each of `BLOCK` 64-bit items.
SCRATCH = "raw bits numbers codes starts lengths groups weights"

#: A place in a table: the block is ``count`` rows from row ``start`` of the chunk, and ``done``
#: rows came before it. ``array`` is room for an ArrowArray. ``epoch`` changes with the table.
#: Without a stream the table is a matrix, whose columns' ``data`` count from ``base``.
CURSOR = layout(f"{PLACE} n_columns readers {SCRATCH} array")

#: The structures of the Arrow C data interface.
ARROW_ARRAY = layout(
    "length null_count offset n_buffers n_children buffers children dictionary release private"
)
_ARROW_STREAM = layout("get_schema get_next get_last_error release private")


@inline
def column_at(cursor: Record, index: int) -> Record:
    """Return a column of the current chunk."""
    return record(cursor.columns, COLUMN, 2 * index)


@inline
def smaller(a: int, b: int) -> int:
    """Return the smaller of two integers; ``min`` takes far longer to compile."""
    return a if a < b else b


@inner
def _describe(column: Record, array: Record) -> None:
    if column.stored == NULL:
        column.length = array.length
        return
    buffers = pointer(array.buffers, np.int64)
    column.length, column.offset = array.length, array.offset
    column.validity = buffers[0] if array.null_count else 0
    column.data = buffers[1]
    if column.stored == STRING_VIEW:
        column.text = array.buffers + 16
        column.buffers = array.n_buffers - 3
    elif column.stored >= STRING:
        column.text = buffers[2]


@inner
def next_block(cursor: Record) -> bool:
    """Move to the next block; at the end, release the last chunk and return False."""
    cursor.start += cursor.count
    cursor.done += cursor.count
    chunk = record(cursor.array, ARROW_ARRAY, 0)
    while cursor.start >= cursor.rows:
        if not cursor.stream:
            return False
        if chunk.release:
            call(chunk.release, cursor.array, 0)
        if call(record(cursor.stream, _ARROW_STREAM, 0).get_next, cursor.stream, cursor.array):
            raise OSError("Arrow could not export a chunk of the table")
        if not chunk.release:
            return False
        children = pointer(chunk.children, np.int64)
        for j in range(cursor.n_columns):
            column = column_at(cursor, j)
            array = record(children[j], ARROW_ARRAY, 0)
            _describe(column, array)
            if column.has_dictionary:
                entries = record(cursor.columns, COLUMN, 2 * j + 1)
                _describe(entries, record(array.dictionary, ARROW_ARRAY, 0))
        cursor.start, cursor.rows = 0, chunk.length
    cursor.count = smaller(cursor.block, cursor.rows - cursor.start)
    return True
