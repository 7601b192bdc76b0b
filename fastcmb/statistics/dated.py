"""Show a learner the training rows with each date as the days before the ``as_of`` day."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.arrays import value_type
from fastcmb.columns.binner import Binner
from fastcmb.columns.days import Day, date_in
from fastcmb.columns.features import Feature
from fastcmb.columns.frames import Frame, Source, as_table, join, open_source
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.spec import TIMESTAMP, ColumnSpec
from fastcmb.columns.spelling import quote
from fastcmb.statistics.plain import findings_of

_HEAD_ROWS = 200_000  # of a stream, which say what its columns hold


def day_column(as_of: Any, names: Sequence[str]) -> str | None:
    """Return the column that ``as_of`` names, if it names one."""
    return as_of if isinstance(as_of, str) and as_of in names else None


def _date_specs(
    frames: Sequence[Frame], names: Sequence[str], options: FeatureOptions
) -> dict[str, ColumnSpec]:
    """Find which of the named columns hold dates, and how they are written."""
    table = join(frames)
    kinds = {name: value_type(table.schema.field(name).type) for name in names}
    possible = [
        name for name, kind in kinds.items() if storage.is_text(kind) or storage.unit_of(kind)
    ]
    specs = findings_of(table.select(possible), options).readable if possible and len(table) else []
    return {spec.name: spec for spec in specs if spec.unit == TIMESTAMP}


@dataclasses.dataclass(frozen=True)
class Dated:
    """A fit's day, its date columns, and the names of all its input columns.

    Once it is known, ``latest`` has each column's `Feature.latest`.
    """

    day: Day
    specs: dict[str, ColumnSpec]
    columns: tuple[str, ...]
    latest: dict[str, float | None] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(
        cls, as_of: Any, source: Source, names: Sequence[str], options: FeatureOptions
    ) -> tuple["Dated", Source]:
        """Look at the rows; return the source too, since a stream must be started again."""
        column = day_column(as_of, names)
        if not column and not (date := date_in(as_of)):
            raise ValueError(
                f"as_of is {as_of!r}, which is no date and not among {quote(names, 20)}"
            )
        if source.rows is None:
            frames = iter(source.frames(source.names))
            head = []
            for frame in frames:
                head.append(frame)
                if sum(own.num_rows for own in head) >= _HEAD_ROWS:
                    break
            source = open_source(itertools.chain(head, frames))
        else:
            head = list(source.frames(names))
        declared = frozenset([column] if column else ())
        specs = _date_specs(
            head, names, dataclasses.replace(options, numeric=options.numeric | declared)
        )
        if column and column not in specs:
            raise ValueError(f"the as_of column {column!r} must hold dates")
        day = Day(specs.pop(column)) if column else Day(date=date, is_assumed=True)
        if not specs:
            raise ValueError(
                "as_of is given, but no feature holds dates; for digits such as 20240131, give "
                "their date format"
            )
        return cls(day, specs, tuple(names)), source

    @property
    def names(self) -> list[str]:
        """The columns that may be features."""
        column = self.day.column
        return [name for name in self.columns if not column or name != column.name]

    def options(self, options: FeatureOptions) -> FeatureOptions:
        """Return options for the days, to which the missing values among dates do not apply."""
        missing = {name: words for name, words in options.missing.items() if name not in self.specs}
        return dataclasses.replace(
            options, missing=missing, numeric=options.numeric | set(self.specs)
        )

    def on(self, as_of: Any) -> "Dated":
        """Count from another date, if ``as_of`` now is one."""
        date = None if day_column(as_of, self.columns) or as_of is None else date_in(as_of)
        is_same = date in (None, self.day.date)
        return self if is_same else dataclasses.replace(self, day=Day(date=date))

    def source(self, source: Source) -> Source:
        """Return a source whose date columns hold days."""
        features = {
            name: Feature(spec, (), in_days=True, latest=self.latest.get(name))
            for name, spec in self.specs.items()
        }

        def read(positions: list[int], wanted: list[str]) -> Iterator[Frame]:
            own = [source.names[i] for i in positions]
            dates = [name for name in own if name in self.specs]
            binner = Binner([features[name] for name in dates], day=self.day)
            needed = list(dict.fromkeys([*own, *binner.names]))
            tables, parts = itertools.tee(map(as_table, source.frames(needed)))
            typed = binner.typed(part.select(binner.names) for part in parts)
            for table, part in zip(tables, typed, strict=True):
                for name, days in zip(dates, binner.values([part]), strict=True):
                    table = table.set_column(needed.index(name), name, pa.array(days))
                yield table.select(own).rename_columns(wanted)

        return dataclasses.replace(source, read=read)
