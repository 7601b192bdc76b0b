"""Open any kind of table as a series of frames, copying nothing that is already Arrow."""

import functools
import itertools
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from fastcmb.columns.arrays import to_arrow
from fastcmb.columns.device import device_columns
from fastcmb.columns.spelling import quote

_OBJECT_CELLS = 1 << 21  # Python objects are copied into Arrow this many at a time


@dataclass(slots=True)
class Matrix:
    """Columns of a numeric NumPy matrix, read in place; it answers the calls that a table does."""

    array: np.ndarray
    positions: tuple[int, ...]
    names: tuple[str, ...]

    @property
    def num_rows(self) -> int:
        """The number of rows."""
        return len(self.array)

    @property
    def schema(self) -> pa.Schema:
        """The names and the one type of the columns."""
        return _uniform_schema(self.names, self.array.dtype)

    def column(self, index: int) -> pa.Array:
        """Return one column as Arrow."""
        return pa.array(self.array[:, self.positions[index]])

    def select(self, indices: Sequence[int]) -> "Matrix":
        """Keep some columns."""
        positions = tuple(self.positions[i] for i in indices)
        return Matrix(self.array, positions, tuple(self.names[i] for i in indices))

    def slice(self, start: int, length: int) -> "Matrix":
        """Keep a range of rows."""
        return Matrix(self.array[start : start + length], self.positions, self.names)


Frame: TypeAlias = Any  # a pyarrow Table or RecordBatch, or a Matrix


@functools.lru_cache(16)
def _uniform_schema(names: tuple[str, ...], dtype: np.dtype[Any]) -> pa.Schema:
    kind = pa.from_numpy_dtype(dtype)
    return pa.schema([(name, kind) for name in names])


@functools.lru_cache(16)
def positional_names(count: int) -> tuple[str, ...]:
    """Name the columns of a matrix, as scikit-learn does."""
    return tuple(f"x{i}" for i in range(count))


@dataclass(frozen=True)
class Source:
    """A table that has been recognised but not yet read.

    ``rows`` is None for a stream. A table ``on_device`` gives one frame: a list of `DeviceColumn`.
    """

    names: Sequence[str]
    rows: int | None
    read: Callable[[list[int], list[str]], Iterable[Frame]]
    named: bool = True
    on_device: bool = False

    def frames(
        self, wanted: Sequence[str], names: Sequence[str] | None = None, on_device: bool = False
    ) -> Iterable[Frame]:
        """Read the wanted columns, in that order; ``names`` stand in for the source's own."""
        if self.on_device and not on_device:
            raise TypeError(
                "the columns are on the GPU, where only score and CMB's fit read them, "
                'with device="cuda"'
            )
        return self.read(locate(self.names if names is None else names, wanted), list(wanted))

    def table(
        self, wanted: Sequence[str] | None = None, names: Sequence[str] | None = None
    ) -> pa.Table:
        """Read the wanted columns (default: all) into one Arrow table."""
        wanted = (names or self.names) if wanted is None else wanted
        parts = [as_table(frame) for frame in self.frames(wanted, names)]
        if not parts:
            return pa.table({name: pa.nulls(0) for name in wanted})
        return (
            parts[0] if len(parts) == 1 else pa.concat_tables(parts, promote_options="permissive")
        )


def as_table(frame: Frame) -> pa.Table:
    """Turn a frame into an Arrow table; only a matrix in row order is copied."""
    if isinstance(frame, Matrix):
        return pa.table([frame.column(j) for j in range(len(frame.names))], list(frame.names))
    return frame if isinstance(frame, pa.Table) else pa.Table.from_batches([frame])


def without_views(table: pa.Table) -> pa.Table:
    """Store string views as large strings: Arrow cannot pick rows out of views in every release."""
    for j, kind in enumerate(table.schema.types):
        plain: pa.DataType = pa.large_string()
        if pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():
            plain = pa.dictionary(kind.index_type, plain)
        elif kind != pa.string_view():
            continue
        table = table.set_column(j, table.field(j).name, table.column(j).cast(plain))
    return table


def filter_rows(frame: Frame, mask: np.ndarray) -> Frame:
    """Keep the rows where ``mask`` is true."""
    if isinstance(frame, Matrix):
        return Matrix(frame.array[mask], frame.positions, frame.names)
    return without_views(as_table(frame)).filter(mask)


def locate(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Find each wanted column; refuse one that is absent or there twice."""
    if names == wanted and len(set(names)) == len(names):
        return list(range(len(names)))
    positions = {name: i for i, name in enumerate(names)}
    if absent := [name for name in wanted if name not in positions]:
        raise ValueError(
            f"columns absent from the data: {quote(absent, 20)}; it has {quote(names, 20)}"
        )
    if len(positions) < len(names):
        counts = Counter(names)
        if twice := dict.fromkeys(name for name in wanted if counts[name] > 1):
            raise ValueError(f"duplicate column names: {quote(twice)}")
    return [positions[name] for name in wanted]


def is_a(data: Any, library: str, name: str) -> bool:
    """Test for a class of an optional library without importing the library."""
    return isinstance(data, getattr(sys.modules.get(library), name, ()))


def open_source(data: Any) -> Source:
    """Recognise a table: Arrow, pandas, Polars, NumPy, a dict of columns or a stream of these."""
    if isinstance(data, Source):
        return data
    if isinstance(data, pa.Table | pa.RecordBatch):
        own = data.schema.names
        return Source(own, data.num_rows, lambda at, names: [_pick(data, own, at, names)])
    if isinstance(data, np.ndarray):
        return _from_numpy(data)
    if is_a(data, "pandas", "DataFrame"):
        # Making a Series of each column takes longer than scoring a thousand rows of them all.
        column = getattr(data, "_get_column_array", lambda i: data.iloc[:, i])
        return _from_columns(list(map(str, data.columns.tolist())), len(data), column)
    if is_a(data, "polars", "DataFrame"):
        return Source(data.columns, len(data), functools.partial(_read_polars, data))
    if (found := device_columns(data)) is not None:
        names = (
            list(map(str, data))
            if isinstance(data, Mapping)
            else list(positional_names(len(found)))
        )
        return Source(
            names,
            found[0].rows,
            lambda at, _: [[found[i] for i in at]],
            isinstance(data, Mapping),
            True,
        )
    if hasattr(data, "tocsr"):
        raise TypeError("sparse input is not supported: pass a dense table")
    if isinstance(data, Mapping):
        columns = list(data.values())
        if any(
            isinstance(column, str | bytes) or not hasattr(column, "__len__") for column in columns
        ):
            raise TypeError(
                "a dict must hold columns, not single values; use score_one for one record"
            )
        if len(lengths := {len(column) for column in columns}) > 1:
            raise ValueError(f"the columns have different lengths: {quote(sorted(lengths))}")
        return _from_columns(list(map(str, data)), max(lengths, default=0), columns.__getitem__)
    if hasattr(data, "__arrow_c_stream__") and not is_a(data, "pandas", "Series"):
        stream = (
            data
            if isinstance(data, pa.RecordBatchReader)
            else pa.RecordBatchReader.from_stream(data)
        )
        own = stream.schema.names
        return Source(own, None, lambda at, names: (_pick(b, own, at, names) for b in stream))
    if hasattr(data, "__arrow_c_array__"):
        return open_source(pa.record_batch(data))
    if isinstance(data, Iterator):
        return _from_parts(data)
    if isinstance(data, list | tuple) and data:
        if hasattr(data[0], "columns"):
            return _from_parts(iter(data))
        if isinstance(data[0], Mapping):
            fields = dict.fromkeys(itertools.chain.from_iterable(data))
            return open_source({name: [row.get(name) for row in data] for name in fields})
        return _from_numpy(np.array(data, dtype=object))
    if hasattr(data, "__array__") or isinstance(data, list | tuple):
        return _from_numpy(np.asarray(data))
    raise TypeError(
        "expected a table (Arrow, pandas, Polars, NumPy, a dict of columns or a stream of "
        f"record batches), not {type(data).__name__}"
    )


def _pick(frame: Frame, own: list[str], positions: list[int], names: list[str]) -> Frame:
    if names == own and positions == sorted(positions):
        return frame
    picked = frame.select(positions)
    return picked if [own[i] for i in positions] == names else picked.rename_columns(names)


def _read_polars(data: Any, positions: list[int], names: list[str]) -> list[Frame]:
    if not positions:
        return [pa.table({"": pa.nulls(len(data))}).select([])]
    whole = len(positions) == data.width and positions == sorted(positions)
    table = pa.table(data if whole else data[:, positions])
    return [table if whole and data.columns == names else table.rename_columns(names)]


def is_plain_matrix(data: Any) -> bool:
    """Say whether something is a NumPy matrix that the kernels read in place."""
    return (
        type(data) in (np.ndarray, np.memmap)
        and data.ndim == 2
        and data.dtype.char in "bBhHiIlLqQfd"
        and data.dtype.isnative
    )


def _from_numpy(array: np.ndarray) -> Source:
    if fields := array.dtype.names:
        return _from_columns(fields, len(array), lambda i: array[fields[i]])
    if array.ndim != 2:
        raise ValueError(
            f"Expected 2D array, got {array.ndim}D array instead. Reshape your data with "
            "reshape(-1, 1) for a single feature or reshape(1, -1) for a single row."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    names = list(positional_names(array.shape[1]))
    array = array if isinstance(array, np.ma.MaskedArray) else np.asarray(array)
    if not is_plain_matrix(array):
        return Source(
            names, len(array), _from_columns(names, len(array), lambda i: array[:, i]).read, False
        )
    return Source(
        names, len(array), lambda at, names: [Matrix(array, tuple(at), tuple(names))], False
    )


def _from_columns(names: Sequence[str], rows: int, column: Callable[[int], Any]) -> Source:
    def read(positions: list[int], wanted: list[str]) -> Iterator[Frame]:
        columns = [column(i) for i in positions]
        if not columns:
            yield pa.table({"": pa.nulls(rows)}).select([])
            return
        copied = sum(getattr(values, "dtype", None) == np.object_ for values in columns)
        step = max(_OBJECT_CELLS // copied, 1 << 14) if copied else rows
        for start in range(0, max(rows, 1), max(step, 1)):
            parts = columns
            if step < rows:
                parts = [
                    getattr(values, "iloc", values)[start : start + step] for values in columns
                ]
            yield pa.Table.from_arrays(list(map(to_arrow, parts, wanted)), wanted)

    return Source(names, rows, read)


def _from_parts(parts: Iterator[Any]) -> Source:
    sources = map(open_source, parts)
    first = next(sources, None)
    if first is None:
        raise ValueError("the stream holds no batches")

    def read(positions: list[int], wanted: list[str]) -> Iterator[Frame]:
        own = [first.names[i] for i in positions]
        for source in itertools.chain([first], sources):
            yield from source.read(locate(source.names, own), wanted)

    return Source(first.names, None, read, first.named)
