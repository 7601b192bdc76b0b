"""From any table to its features' bins."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns.days import HOW_TO_SAY, OPEN_ENDED, Day, day_numbers
from fastcmb.columns.features import Feature
from fastcmb.columns.frames import Frame, Matrix, is_plain_matrix, locate, open_source, rows_of
from fastcmb.columns.scanner import Columns, Scanner, divide, new_epoch
from fastcmb.columns.spec import require
from fastcmb.columns.spelling import folded_characters
from fastcmb.columns.text_reader import TextReader
from fastcmb.kernels import threads
from fastcmb.kernels.bins import BINNER, bin_rows, search_cuts, value_rows
from fastcmb.kernels.lanes import SMALL_TABLE
from fastcmb.kernels.layout import FEATURE, search_tree
from fastcmb.kernels.memory import address_of, filled
from fastcmb.kernels.patterns import hash_rows
from fastcmb.kernels.respelling import respell
from fastcmb.kernels.vocabulary import Vocabularies


@functools.cache
def _fold_table(exact: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return where each character's folded form starts, and the bytes of those forms."""
    text = np.frombuffer(f"\0{folded_characters(exact)}\0".encode(), np.uint8)
    marks = np.flatnonzero(text == 0)[1:]
    ends = np.append(0, marks - np.arange(len(marks)))
    return ends.astype(np.int32), np.delete(text, marks)


class Binner:
    """Reads the features of any table. It is immutable, and threads may share it.

    Parameters
    ----------
    features : sequence of Feature
    columns : sequence of str, optional
        Every input column of the fit, in order. A matrix is matched to them by position.
    day : Day, optional
        What the features that are ``in_days`` count back from.

    Attributes
    ----------
    specs, names : list
        The columns that a frame must hold, in order: the features', then any that has the day.
    """

    def __init__(
        self, features: Sequence[Feature], columns: Sequence[str] = (), day: Day | None = None
    ) -> None:
        self.features = tuple(features)
        self.specs = [feature.spec for feature in features]
        self._dated = [j for j, feature in enumerate(features) if feature.in_days]
        require(day or not self._dated, "a feature in days needs a day")
        self.day = day if self._dated else None
        days = [self.day.column] if self.day and self.day.column else []
        self.specs += days
        self.names = [spec.name for spec in self.specs]
        self.columns = tuple(columns or self.names)
        require(len(set(self.names)) == len(self.names), "two features have one name")
        self._positions = tuple(locate(self.columns, self.names))
        self._columns = self._binned = Columns(self.specs)
        if self.day:
            self._binned = Columns([feature.binned_spec for feature in features])
            dates = [*(self.specs[j] for j in self._dated), *days]
            self._dates = Binner(list(map(Feature.finest, dates)))
        self._idle: list[Scanner] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Binner, (self.features, self.columns, self.day)

    @threads.Shared
    def layout(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the `FEATURE` records and the numbers that they refer to, for any back end."""
        records = np.zeros(len(self.features), FEATURE)
        numbers: list[float] = []
        for record, feature in zip(records, self.features, strict=True):
            tree = [] if feature.cuts is None else search_tree(feature.cuts)
            sentinels = feature.binned_spec.sentinels if tree else []
            record["depth"] = len(tree).bit_length() - 1
            record["tree"] = len(numbers)
            record["sentinels"] = len(numbers) + len(tree)
            record["n_sentinels"] = len(sentinels)
            record["missing"] = feature.missing_bin
            numbers += tree + sentinels
        return records, np.array(numbers + [0.0] * SMALL_TABLE)

    @threads.Shared
    def _record(self) -> np.ndarray:
        features, numbers = self.layout
        return filled(BINNER, features=address_of(features), numbers=address_of(numbers))

    def address(self, searches: bool) -> int:
        """Return where the `BINNER` record is, for a kernel that ``searches`` some cuts or not."""
        if searches:
            self._record["search"] = search_cuts.address
        return address_of(self._record)

    @threads.Shared
    def _vocabularies(self) -> Vocabularies:
        vocabularies = Vocabularies([feature.cuts is None for feature in self.features])
        for j, (feature, spec) in enumerate(zip(self.features, self.specs, strict=False)):
            if spec.categories is None:
                continue
            bins = {key: feature.bins_by_code[code] for key, code in spec.codes.items()}
            if not spec.legacy:  # with the spellings of training, most text needs only one look
                words = (word for word in spec.categories if not word.isascii())
                bins |= {word: feature.bins_by_code[spec.code_of(word)] for word in words}
            folds = None if spec.legacy else (respell.address, *_fold_table(spec.exact))
            vocabularies.fix(j, bins, feature.missing_bin + 1, not spec.exact, folds)
        return vocabularies

    def frames(self, X: Any, on_device: bool = False) -> tuple[Iterable[Frame], int | None]:
        """Open a table as frames of the features' columns; give its rows, unless a stream."""
        if isinstance(X, pa.RecordBatch | pa.Table):
            try:
                return [X.select(self.names)], X.num_rows
            except KeyError:
                pass  # the general path names what is absent or there twice
        if is_plain_matrix(X) and X.shape[1] == len(self.columns):
            return [Matrix(X, self._positions, self.names)], len(X)
        source = open_source(X)
        is_numbered = list(source.names) == list(map(str, range(len(self.columns))))
        if source.named and not (is_numbered and set(self.names).isdisjoint(source.names)):
            self.check_day(source.names)
            frames = source.frames(self.names, None, on_device)
        else:
            source.check_width(len(self.columns))
            frames = source.frames(self.names, self.columns, on_device)
        return frames if isinstance(frames, list) else self.typed(frames), source.rows

    def check_day(self, names: Sequence[str]) -> None:
        """Refuse columns that lack the one with the day."""
        if self.day and self.day.column and self.day.column.name not in names:
            raise ValueError(
                f"dates are counted back from {self.day}, which is absent; add it, or {HOW_TO_SAY}"
            )

    def _in_days(self, frame: Frame, day: Day) -> Frame:
        """Replace dates by the days before the day, and leave out the column that has it."""
        dates = self._dates.values([frame.select(locate(self.names, self._dates.names))], 1)
        for j, own in zip(self._dated, dates, strict=False) if day.is_assumed else ():
            if ((own > (self.features[j].latest or np.inf)) & (own < OPEN_ENDED)).any():
                problem = f"{self.names[j]!r} holds dates later than the fit's day, {day}"
                raise ValueError(f"{problem}; {HOW_TO_SAY}")
        dates = day_numbers(dates)
        today = dates[-1] if day.column else day.number
        if day.column and not np.isnan(dates[:, np.isnan(today)]).all():
            raise ValueError(f"dates are counted back from {day}, which is missing in some rows")
        columns = [frame.column(j) for j in range(len(self.features))]
        for j, own in zip(self._dated, dates, strict=False):
            columns[j] = pa.array(np.subtract(today, own, out=own))
        return pa.table(columns, self.names[: len(columns)])

    def typed(self, frames: Iterable[Frame], n_jobs: int | None = 1) -> Iterable[Frame]:
        """Parse any text that stands for numbers in the frames of one input."""
        reader = TextReader(self.specs)
        for frame in frames:
            yield reader.read(frame, n_jobs) if self._columns.storage_of(frame).has_text else frame

    def run(
        self,
        kernel: Callable[..., None],
        frame: Frame,
        arguments: Callable[[int], tuple[Any, ...]],
        width: int,
        n_jobs: int | None,
        n_slots: int = 0,
    ) -> None:
        """Run a kernel over ranges of rows, with the ``arguments`` for each range's first row.

        ``width`` is the work in a row, in cells, and ``n_slots`` the scratch rows that it needs.
        """
        held = self._columns.storage_of(frame)
        if held.has_text:
            frame = TextReader(self.specs).read(frame, n_jobs)
            held = self._columns.storage_of(frame)
        epoch = new_epoch()
        vocabularies = self._vocabularies  # built before the threads start, so only once

        def scan(task: tuple[int, int]) -> None:
            try:
                scanner = self._idle.pop()
            except IndexError:
                scanner = Scanner(self._binned, vocabularies)
            if n_slots > scanner.n_slots:
                scanner.reserve(n_slots)
            part = rows_of(frame, *task)
            part = self._in_days(part, self.day) if self.day else part
            own = self._binned.storage_of(part) if self.day else held
            scanner.run(kernel, part, own, epoch, *arguments(task[0]))
            self._idle.append(scanner)

        tasks, workers = divide(frame.num_rows, width, n_jobs)
        if len(tasks) == 1:
            scan(tasks[0])
        else:
            threads.run(scan, tasks, workers)

    def bins(self, frames: Sequence[Frame], n_jobs: int | None = None, pad: int = 1) -> np.ndarray:
        """Return ``features x rows`` bins, as bytes if they fit, padded to a multiple of rows."""
        is_narrow = all(feature.n_bins <= 256 for feature in self.features)
        rows = -(-sum(frame.num_rows for frame in frames) // pad) * pad
        out = np.zeros((len(self.features), rows), np.uint8 if is_narrow else np.int32)
        searches = any(feature.cuts is not None for feature in self.features)
        return self._fill(bin_rows, searches, frames, out, n_jobs)

    def values(
        self, frames: Sequence[Frame], n_jobs: int | None = None, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return ``features x rows`` floats: numbers, NaN if missing, and categories' bins."""
        shape = (len(self.features), sum(frame.num_rows for frame in frames))
        out = np.empty(shape) if out is None else out.reshape(shape)
        return self._fill(value_rows, False, frames, out, n_jobs)

    def hashes(self, frames: Sequence[Frame], n_jobs: int | None = None) -> np.ndarray:
        """Return a 64-bit hash of each row's `values`."""
        out = np.empty((1, sum(frame.num_rows for frame in frames)), np.int64)
        return self._fill(hash_rows, False, frames, out, n_jobs)[0]

    def _fill(
        self, kernel: Any, searches: bool, frames: Sequence[Frame], out: Any, n_jobs: int | None
    ) -> np.ndarray:
        address = self.address(searches)
        done = 0

        def arguments(row: int) -> tuple[int, np.ndarray, int]:
            return address, out, done + row

        for frame in self.typed(frames, n_jobs):
            self.run(kernel, frame, arguments, 2 * len(self.features), n_jobs)
            done += frame.num_rows
        return out
