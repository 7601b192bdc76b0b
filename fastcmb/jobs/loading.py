"""Read training files."""

import contextlib
import os
from collections.abc import Generator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns.days import date_in
from fastcmb.columns.frames import join
from fastcmb.columns.options import FeatureOptions, listed
from fastcmb.columns.spec import ColumnSpec
from fastcmb.columns.spelling import ERRORS, GAP_WORDS
from fastcmb.columns.text_reader import TextReader
from fastcmb.files.margins import named_columns
from fastcmb.files.options import ReadOptions
from fastcmb.files.reading import DataFile
from fastcmb.jobs.overlap import ahead
from fastcmb.statistics.plain import plain_types


class TrainingFile:
    """A file with labels, and the model settings put in the file's own spelling of its columns.

    ``verbatim`` columns, such as a customer's number, are read but are no features.
    ``needed`` columns, such as weights, are read like features even if they are to be ignored, and
    so is the column that ``as_of`` names.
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
        self.target = data.resolve([target])[0]
        self.settings = dict(settings or {})
        unused = set(data.resolve(listed(ignore), once=False)) - set(data.resolve(needed))
        as_of = self.settings.get("as_of")
        self.day = None
        if isinstance(as_of, str) and (named_columns(data.names, [as_of]) or not date_in(as_of)):
            self.day = self.settings["as_of"] = data.resolve([as_of])[0]
            unused.discard(self.day)
        for key in ("nominal", "numeric", "ordinal", "monotone", "missing_values"):
            if isinstance(value := self.settings.get(key), Mapping):
                names = data.resolve(list(value))
                self.settings[key] = dict(zip(names, value.values(), strict=True))
            elif value and key != "missing_values":
                self.settings[key] = data.resolve(listed(value))
        self._kept = [self.target, *data.resolve(verbatim)]
        if len({*self._kept, *data.resolve(needed)}) < len(self._kept) + len(needed):
            raise ValueError("the target, weight, count, group and time must be different columns")
        self.names = [name for name in data.names if name not in unused and name not in self._kept]
        for key in ("decimal", "date_format"):
            self.settings[key] = self.settings.get(key) or getattr(options, key, None)

    def resolve(self, column: Any) -> Any:
        """Return the file's spelling of an argument that may name a column."""
        return self.data.resolve([column])[0] if isinstance(column, str) else column

    def batches(self, *weights: str | None) -> Generator[pa.RecordBatch, None, None]:
        """Yield the features, then the labels and the verbatim columns, reading ahead.

        The columns of ``weights`` are read as numbers.
        """
        decimal = self.settings["decimal"]
        readers = {
            name: TextReader([ColumnSpec(name, decimal=decimal)]) for name in weights if name
        }
        done = 0
        with contextlib.closing(ahead(self.data.batches(self.names, self._kept))) as batches:
            for batch, kept in batches:
                for name, reader in readers.items():
                    numbers = pa.table(reader.read(batch.select([name])))[0].combine_chunks()
                    batch = batch.set_column(self.names.index(name), name, numbers)
                labels = text_labels(kept[0]) if self.data.untyped else kept[0]
                if labels.null_count:
                    row = done + pc.index(labels.is_null(), True).as_py() + 1
                    raise ValueError(
                        f"{self.target!r} has missing labels, the first in data row {row:,}; "
                        "leave those rows out"
                    )
                done += len(kept)
                for name, column in zip(self._kept, [labels, *kept.columns[1:]], strict=True):
                    batch = batch.append_column(name, column)
                yield batch

    def table(self, *weights: str | None) -> pa.Table:
        """Read all the `batches`."""
        return join(list(self.batches(*weights)))

    def without(self, rows: Any, *columns: Any) -> Any:
        """Drop the columns that arguments name, but not the day's."""
        return rows.drop_columns([name for name in named(*columns) if name != self.day])

    def times(self, rows: pa.Table, time: Any) -> Any:
        """Parse the column that orders the rows, if ``time`` names one."""
        if not isinstance(time, str):
            return time
        conventions = {key: self.settings[key] for key in ("decimal", "date_format")}
        declared = FeatureOptions(numeric=frozenset([time]), **conventions)
        return plain_types(rows.select([time]), declared)[0][time]


def named(*arguments: Any) -> list[str]:
    """Return those of some arguments that name a column."""
    return [own for own in arguments if isinstance(own, str)]


def text_labels(column: pa.Array) -> pa.Array:
    """Clean a text file's labels: no outer spaces, ``1.0`` as ``1``, and missing words as null."""
    encoded = column.dictionary_encode()
    trimmed = pc.utf8_trim_whitespace(encoded.dictionary)
    words = pc.replace_substring_regex(trimmed, r"^(-?\d+)[.,]0+$", r"\1")
    gaps = pc.is_in(pc.ascii_lower(words), pa.array([*GAP_WORDS, *ERRORS], words.type))
    return pc.if_else(gaps, None, words).take(encoded.indices)
