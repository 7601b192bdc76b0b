"""Open any kind of table as a series of frames, copying nothing that is already Arrow."""

import functools
import itertools
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from fastcmb.columns.arrays import decoded, to_arrow, value_type
from fastcmb.columns.device import device_columns
from fastcmb.columns.spelling import quote

_OBJECT = np.dtype(object)
_OBJECT_CELLS = 1 << 21  # Python objects are copied into Arrow this many at a time


@dataclass(slots=True)
class Matrix:
    """Columns of a numeric NumPy matrix, read in place; it answers the calls that a table does."""

    array: np.ndarray
    positions: tuple[int, ...]
    names: Sequence[str]

    @property
    def num_rows(self) -> int:
        """The number of rows."""
        return len(self.array)

    @property
    def placing(self) -> tuple[Any, ...]:
        """All that says where a cell is, and how it is stored."""
        return self.array.dtype, self.array.strides, self.positions

    @property
    def schema(self) -> pa.Schema:
        """The names and the one type of the columns."""
        kind = pa.from_numpy_dtype(self.array.dtype)
        return pa.schema([(name, kind) for name in self.names])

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


def rows_of(frame: Frame, start: int, stop: int) -> Frame:
    """Slice a frame, unless the range is all of it."""
    return frame if stop - start == frame.num_rows else frame.slice(start, stop - start)


def parts_of(frame: Frame, step: int) -> Iterator[Frame]:
    """Slice a frame into runs of rows. Arrow would overrun the end of one without columns."""
    for start in range(0, frame.num_rows, step):
        yield rows_of(frame, start, min(start + step, frame.num_rows))


def positional_names(count: int) -> list[str]:
    """Name the columns of a matrix, as scikit-learn does."""
    return [f"x{i}" for i in range(count)]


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

    def check_width(self, count: int) -> None:
        """Refuse columns that go by position and are not this many, in scikit-learn's words."""
        if len(self.names) != count:
            problem = f"X has {len(self.names)} features, but fastcmb is expecting {count} features"
            raise ValueError(f"{problem} as input")

    def called(self, names: Sequence[str]) -> "Source":
        """Give columns that go by position these names."""
        if self.named:
            return self
        self.check_width(len(names))
        return replace(self, names=names, named=True)

    def table(self, wanted: Sequence[str] | None = None) -> pa.Table:
        """Read the wanted columns (default: all) into one Arrow table."""
        wanted = self.names if wanted is None else wanted
        parts = [as_table(frame) for frame in self.frames(wanted)]
        if not parts:
            return pa.table({name: pa.nulls(0) for name in wanted})
        return parts[0] if len(parts) == 1 else join(parts)


def as_table(frame: Frame) -> pa.Table:
    """Turn a frame into an Arrow table; only a matrix in row order is copied."""
    if isinstance(frame, Matrix):
        return pa.table([frame.column(j) for j in range(len(frame.names))], list(frame.names))
    return frame if isinstance(frame, pa.Table) else pa.Table.from_batches([frame])


def selectable(table: pa.Table) -> pa.Table:
    """Store columns so that Arrow can pick rows from them, and join their chunks.

    It cannot in every release for string views and run ends, nor once dictionaries together
    outgrow their indices.
    """
    columns = list(map(decoded, table.columns))
    for j, column in enumerate(columns):
        kind = column.type
        if pa.types.is_dictionary(kind):
            entries = pa.large_string() if kind.value_type == pa.string_view() else kind.value_type
            codes = kind.index_type if column.num_chunks < 2 else pa.int32()
            columns[j] = column.cast(pa.dictionary(codes, entries))
        elif kind == pa.string_view():
            columns[j] = column.cast(pa.large_string())
    fields = map(pa.Field.with_type, table.schema, (column.type for column in columns))
    return pa.table(columns, pa.schema(fields)) if columns else table


def join(frames: Sequence[Frame]) -> pa.Table:
    """Join frames, which may store a column in different ways."""
    tables = list(map(as_table, frames))
    if any(not table.schema.equals(tables[0].schema) for table in tables):
        tables = [_undictionaried(selectable(table)) for table in tables]
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise ValueError(f"the parts of the data disagree on a column's type: {error}") from None


def _undictionaried(table: pa.Table) -> pa.Table:
    return table.cast(pa.schema([f.with_type(value_type(f.type)) for f in table.schema]))


def filter_rows(frame: Frame, mask: np.ndarray) -> Frame:
    """Keep the rows where ``mask`` is true."""
    if isinstance(frame, Matrix):
        return Matrix(frame.array[mask], frame.positions, frame.names)
    return selectable(as_table(frame)).filter(mask)


def locate(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Find each wanted column; refuse one that is absent or there twice."""
    if names == wanted and len(set(names)) == len(names):
        return list(range(len(names)))
    positions = {name: i for i, name in enumerate(names)}
    if absent := [name for name in wanted if name not in positions]:
        has = quote(names, 20)
        raise ValueError(f"columns absent from the data: {quote(absent, 20)}; it has {has}")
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
        return _from_pandas(data)
    if is_a(data, "polars", "DataFrame"):
        return Source(data.columns, len(data), functools.partial(_read_polars, data))
    if (found := device_columns(data)) is not None:
        named = isinstance(data, Mapping)
        names = list(map(str, data)) if named else positional_names(len(found))
        return Source(names, found[0].rows, lambda at, _: [[found[i] for i in at]], named, True)
    if hasattr(data, "tocsr"):
        raise TypeError("sparse input is not supported: pass a dense table")
    if isinstance(data, Mapping):
        return _from_dict(data)
    if hasattr(data, "__arrow_c_stream__") and not is_a(data, "pandas", "Series"):
        is_reader = isinstance(data, pa.RecordBatchReader)
        stream = data if is_reader else pa.RecordBatchReader.from_stream(data)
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


def _from_dict(data: Mapping[Any, Any]) -> Source:
    columns = list(data.values())
    if any(isinstance(own, str | bytes) or not hasattr(own, "__len__") for own in columns):
        raise TypeError("a dict must hold columns, not single values; use score_one for one record")
    if len(lengths := {len(column) for column in columns}) > 1:
        raise ValueError(f"the columns have different lengths: {quote(sorted(lengths))}")
    return _from_columns(list(map(str, data)), max(lengths, default=0), columns.__getitem__)


def _pick(frame: Frame, own: list[str], positions: list[int], names: list[str]) -> Frame:
    if names == own and positions == sorted(positions):
        return frame
    picked = frame.select(positions)
    return picked if [own[i] for i in positions] == names else picked.rename_columns(names)


def _from_pandas(data: Any) -> Source:
    labels = data.columns.tolist()

    def column(j: int) -> Any:
        return data[labels[j]] if data.columns.is_unique else data.iloc[:, j]

    return _from_columns(list(map(str, labels)), len(data), column)


def _read_polars(data: Any, positions: list[int], names: list[str]) -> list[Frame]:
    if not positions:
        return [_table([], [], len(data))]
    whole = len(positions) == data.width and positions == sorted(positions)
    data = data if whole else data[:, positions]
    try:
        table = pa.table(data)
    except pa.ArrowInvalid:  # some column has a type that Arrow lacks
        table = _table(data.get_columns(), names, len(data))
    return [table if data.columns == names else table.rename_columns(names)]


def is_plain_matrix(data: Any) -> bool:
    """Say whether something is a NumPy matrix that the kernels read in place."""
    is_matrix = type(data) in (np.ndarray, np.memmap) and data.ndim == 2
    return is_matrix and data.dtype.char in "bBhHiIlLqQfd" and data.dtype.isnative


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
    names = positional_names(array.shape[1])
    array = array if isinstance(array, np.ma.MaskedArray) else np.asarray(array)
    if is_plain_matrix(array):
        return Source(names, len(array), lambda at, own: [Matrix(array, tuple(at), own)], False)
    return _from_columns(names, len(array), array.T.__getitem__, named=False)


def _from_columns(names: Sequence[str], rows: int, column: Any, named: bool = True) -> Source:
    def read(positions: list[int], wanted: list[str]) -> Iterable[Frame]:
        columns = [column(i) for i in positions]
        copied = sum(getattr(values, "dtype", None) is _OBJECT for values in columns)
        step = max(_OBJECT_CELLS // copied, 1 << 14) if copied else rows
        if step >= rows:
            return [_table(columns, wanted, rows)]
        sliceable = [getattr(values, "iloc", values) for values in columns]
        parts = ([own[at : at + step] for own in sliceable] for at in range(0, rows, step))
        return (_table(part, wanted, step) for part in parts)

    return Source(names, rows, read, named)


def _table(columns: list[Any], names: list[str], rows: int) -> pa.Table:
    if not columns:
        return pa.table({"": pa.nulls(rows)}).select([])
    return pa.Table.from_arrays(list(map(to_arrow, columns, names)), names)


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
