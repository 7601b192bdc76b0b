"""Read training files."""

import contextlib
import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns import storage
from fastcmb.columns.frames import without_views
from fastcmb.columns.spelling import key_of, spell
from fastcmb.files.options import MISSING_WORDS, ReadOptions
from fastcmb.files.reading import Batch, DataFile
from fastcmb.jobs.overlap import ahead


class TrainingFile:
    """A file with labels, and the model settings put in the file's own spelling of its columns.

    ``verbatim`` columns, such as a customer's number, are read but never rewritten.
    ``needed`` columns, such as weights, are read like features even if they are to be ignored.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        target: str,
        ignore: Sequence[str] = (),
        options: ReadOptions | None = None,
        settings: Mapping[str, Any] | None = None,
        verbatim: Sequence[str] = (),
        needed: Sequence[str] = (),
    ) -> None:
        self.data = data = DataFile(path, [target], options)
        self.target, self.settings = data.resolve([target])[0], dict(settings or {})
        unused = set(data.resolve([ignore] if isinstance(ignore, str) else ignore, once=False)) - {
            self.target,
            *data.resolve(needed),
        }
        for key in ("nominal", "numeric", "ordinal", "monotone", "missing_values"):
            if isinstance(value := self.settings.get(key), Mapping):
                self.settings[key] = dict(
                    zip(data.resolve(list(value)), value.values(), strict=True)
                )
            elif value and key != "missing_values":
                self.settings[key] = data.resolve([value] if isinstance(value, str) else value)
        self._kept = [self.target, *data.resolve(verbatim)]
        if len({*self._kept, *data.resolve(needed)}) < len(self._kept) + len(needed):
            raise ValueError("the target, weight, group and time must be different columns")
        self.names = [name for name in data.names if name not in unused and name not in self._kept]
        as_text = {*(self.settings.get("nominal") or ()), *(self.settings.get("ordinal") or ())}
        self._readings = {
            name: storage.Reading(name, True) if name in as_text else None for name in self.names
        }
        given, extra = (
            self.settings.get("missing_values") or [],
            MISSING_WORDS if data.untyped else (),
        )
        self._missing = (
            []
            if isinstance(given, Mapping)
            else list(map(spell, [given] if isinstance(given, str) else given))
        )
        self.settings["missing_values"] = (
            {name: [*given.get(name, ()), *extra] for name in self.names}
            if isinstance(given, Mapping)
            else [*self._missing, *extra]
        )

    def batches(self) -> Generator[pa.RecordBatch, None, None]:
        """Yield the features, then the labels and the verbatim columns, reading ahead."""
        batches = ahead(self.data.batches(self._readings, self._kept, self._missing))
        with contextlib.closing(batches), contextlib.closing(self.data):
            yield from self._labelled(batches)

    def _labelled(self, batches: Iterator[Batch]) -> Iterator[pa.RecordBatch]:
        done = 0
        for features, kept in batches:
            columns = kept.columns
            if self.data.untyped:
                columns[0] = text_labels(columns[0])
            if columns[0].null_count:
                row = done + pc.index(columns[0].is_null(), True).as_py() + 1
                raise ValueError(
                    f"{self.target!r} has missing labels, the first in data row {row:,}; "
                    "leave those rows out"
                )
            done += len(kept)
            fields = [
                *features.schema,
                *map(pa.field, self._kept, (column.type for column in columns)),
            ]
            yield pa.record_batch([*features.columns, *columns], pa.schema(fields))

    def table(self) -> pa.Table:
        """Read everything."""
        return join(list(self.batches()))


def text_labels(column: pa.Array) -> pa.Array:
    """Clean a text file's labels: no outer spaces, ``1.0`` as ``1``, and missing words as null."""
    encoded = column.dictionary_encode()
    words = pc.replace_substring_regex(
        pc.ascii_trim(encoded.dictionary, " "), r"^(-?\d+)\.0+$", r"\1"
    )
    gaps = pc.is_in(
        pc.ascii_lower(words), pa.array([key_of(word) for word in MISSING_WORDS], words.type)
    )
    return pc.if_else(gaps, None, words).take(encoded.indices)


def join(batches: Sequence[pa.RecordBatch | pa.Table]) -> pa.Table:
    """Join batches, which may come from files that store a column in different ways."""
    tables = [pa.table(batch) for batch in batches]
    if any(not table.schema.equals(tables[0].schema) for table in tables):
        tables = [_decoded(without_views(table)) for table in tables]
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise ValueError(f"the files disagree on a column's type: {error}") from None


def _decoded(table: pa.Table) -> pa.Table:
    return table.cast(
        pa.schema([field.with_type(storage.value_type(field.type)) for field in table.schema])
    )
