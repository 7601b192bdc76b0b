"""Turn text into the numbers and times that a model expects."""

import threading
from collections.abc import Sequence

import pyarrow as pa

from fastcmb.columns import conventions, storage
from fastcmb.columns.arrays import decoded
from fastcmb.columns.conventions import Evidence, Parsed
from fastcmb.columns.frames import Frame
from fastcmb.columns.spec import ColumnSpec
from fastcmb.kernels import threads

_PIECE_ROWS = 1 << 18


def _parse(spec: ColumnSpec, cells: pa.Array) -> tuple[Parsed, pa.Array | None]:
    """Parse text; also give the position there of each row's cell, unless each has its own."""
    if pa.types.is_dictionary(cells.type):  # an entry that no row uses proves nothing
        used = cells.indices.dictionary_encode()
        entries = storage.as_text(spec, cells.dictionary).take(used.dictionary).fill_null("")
        return conventions.parse(spec, entries), used.indices
    cells = storage.as_text(spec, cells)
    if parsed := conventions.parse_plain(spec, cells):
        return parsed, None
    encoded = cells.dictionary_encode()
    return conventions.parse(spec, encoded.dictionary), encoded.indices


class TextReader:
    """Reads the frames of one input. Threads may share it.

    It remembers what the text has shown of its conventions, so that a late row that proves an
    early one misread is an error.
    """

    def __init__(self, specs: Sequence[ColumnSpec]) -> None:
        self._specs = specs
        self._evidence: dict[int, Evidence] = {}
        self._used: dict[int, str | None] = {}
        self._lock = threading.Lock()

    def read(self, frame: Frame, n_jobs: int | None = 1) -> Frame:
        """Convert the text in place of numbers, in a frame that holds the columns in order."""
        is_arrow = isinstance(frame, pa.Table | pa.RecordBatch)
        texts = storage.text_columns(self._specs, frame.schema) if is_arrow else []
        if not texts:
            return frame
        tasks = [
            (j, chunk[start : start + _PIECE_ROWS])
            for j in texts
            for chunk in _chunks(frame.column(j))
            for start in range(0, len(chunk), _PIECE_ROWS)
        ]
        workers = threads.thread_count(n_jobs) if frame.num_rows > 10_000 else 1
        pieces = threads.run(lambda task: _parse(self._specs[task[0]], task[1]), tasks, workers)
        with self._lock:
            for (j, _), (parsed, _) in zip(tasks, pieces, strict=True):
                _check_words(parsed)
                self._evidence.setdefault(j, Evidence()).add(parsed.evidence)
            used = self._settle(frame.schema)
        chunks: dict[int, list[pa.Array]] = {j: [] for j in texts}
        for (j, _), (parsed, indices) in zip(tasks, pieces, strict=True):
            values = storage.as_unit(parsed.values(used.get(j)), parsed.spec.unit)
            chunks[j].append(values if indices is None else values.take(indices))
        columns = list(frame.columns)
        for j, own in chunks.items():
            columns[j] = pa.chunked_array(own or [pa.nulls(0)])
        return pa.table(columns, frame.schema.names)

    def _settle(self, schema: pa.Schema) -> dict[int, str | None]:
        """Return the convention of each column that has a cell in doubt."""
        everyone = [(self._specs[j], evidence) for j, evidence in self._evidence.items()]
        for j, own in self._evidence.items():
            if own.doubt or own.problem:
                spec = self._specs[j]
                separator = storage.separator_of(schema.field(j))
                convention = conventions.settle(spec, own, everyone, separator)
                if self._used.setdefault(j, convention) != convention:
                    raise ValueError(
                        f"column {spec.name!r} holds {own.doubt!r}, which later rows show was "
                        f"misread; say how to read it with {conventions.remedy(spec)}"
                    )
        return dict(self._used)


def _check_words(parsed: Parsed) -> None:
    if parsed.words:
        raise ValueError(
            f"column {parsed.spec.name!r} should hold {storage.HOLDS[parsed.spec.unit]}, but holds "
            f"{parsed.words[0][:60]!r}. Correct it, or declare it as a missing value (--missing)"
        )


def _chunks(column: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    """Return a column's chunks, joined if they are many and small."""
    column = pa.chunked_array(decoded(column))
    if column.num_chunks * 10_000 > len(column) and not pa.types.is_dictionary(column.type):
        return [column.combine_chunks()]
    return list(column.chunks)
