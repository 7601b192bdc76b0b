"""Walk a table in cache-sized blocks of rows, pulling its chunks from an Arrow C stream."""

import numpy as np

from fastcmb.kernels.jit import inline, inner, run_step
from fastcmb.kernels.lanes import LANES
from fastcmb.kernels.memory import Record, call, layout, pointer, record, smaller
from fastcmb.kernels.stored import NULL, STRING, STRING_VIEW

BLOCK = 2048
#: Items between two rows of scratch. The slack takes the padding of a last vector, and keeps rows
#: from falling on the same cache sets.
ROW = BLOCK + LANES

#: One column of the current chunk. Its value is the stored one ``* multiplier / divisor``, and
#: ``read`` is the step for its type. Column ``j`` is record ``2 * j``; if it has a dictionary,
#: that is record ``2 * j + 1``.
COLUMN = layout(
    "read stored width stride has_dictionary nanoseconds length offset validity data text buffers",
    "multiplier divisor",
)

#: What one thread knows about one column: the numbers that mean missing, the codes of recent
#: spellings and integers, and ``table``, the codes of the dictionary that the last six identify.
READER = layout(
    "sentinels n_sentinels vocabulary spellings tries entries words integers "
    "table epoch data text offset length validity"
)

#: Scratch buffers of a cursor, each of `BLOCK` 64-bit items; ``array`` is for an ArrowArray.
SCRATCH = "raw bits numbers codes starts lengths groups weights array"

#: A place in a table: the block is ``count`` rows from row ``start`` of the chunk, and ``done``
#: rows came before it. ``epoch`` changes with the table. Without a stream the table is a matrix,
#: whose columns' ``data`` count from ``base``. A step that opens a block of numbers says where
#: they are in ``values``, ``stored`` and ``width``.
CURSOR = layout(
    "stream base columns n_columns readers block epoch rows start count done "
    f"open_values values stored width slots {SCRATCH}"
)

#: The structures of the Arrow C data interface.
_ARROW_ARRAY = layout(
    "length null_count offset n_buffers n_children buffers children dictionary release private"
)
_ARROW_STREAM = layout("get_schema get_next get_last_error release private")


@inline
def open_cursor(address: int) -> Record:
    """Return the cursor at an address, before its first block."""
    cursor = record(address, CURSOR, 0)
    cursor.start = cursor.count = cursor.done = 0
    return cursor


@inline
def read_column(cursor: Record, index: int, out: int) -> None:
    """Write a block's int32 codes of categories to ``out``, or open its numbers."""
    column = record(cursor.columns, COLUMN, 2 * index)
    run_step(column.read, cursor, index, out, 0)


@inner
def _describe(column: Record, array: Record) -> None:
    if column.stored == NULL:
        column.length = array.length
        return
    buffers = pointer(array.buffers, np.int64)
    column.length = array.length
    column.offset = array.offset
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
    chunk = record(cursor.array, _ARROW_ARRAY, 0)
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
            column = record(cursor.columns, COLUMN, 2 * j)
            array = record(children[j], _ARROW_ARRAY, 0)
            _describe(column, array)
            if column.has_dictionary:
                entries = record(cursor.columns, COLUMN, 2 * j + 1)
                _describe(entries, record(array.dictionary, _ARROW_ARRAY, 0))
        cursor.start = 0
        cursor.rows = chunk.length
    cursor.count = smaller(cursor.block, cursor.rows - cursor.start)
    return True
