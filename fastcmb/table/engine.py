"""Lay a table out for the kernels, and run them over frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fastcmb.columns.frames import Frame
from fastcmb.columns.scanner import Columns, Scanner, divide, new_epoch, rows_of
from fastcmb.kernels import threads
from fastcmb.kernels.lanes import SMALL_TABLE
from fastcmb.kernels.layout import FEATURE, GRID, PAIR, PLAN, search_tree
from fastcmb.kernels.memory import address_of, aligned_zeros
from fastcmb.kernels.score import ROW, bin_rows, score_rows, sums_width, value_rows
from fastcmb.kernels.terms import term_rows
from fastcmb.kernels.vocabulary import Vocabularies
from fastcmb.table.parts import Feature, Term


@dataclass(frozen=True)
class Layout:
    """A table as the flat arrays of ``fastcmb.kernels.layout``, for any back end."""

    features: np.ndarray
    pairs: np.ndarray
    numbers: np.ndarray
    points: np.ndarray


def lay_out(features: Sequence[Feature], terms: Sequence[Term], base: np.ndarray) -> Layout:
    """Flatten a table. A pair absorbs its features' own terms, which then cost nothing."""
    tables: dict[tuple[int, ...], np.ndarray] = {}
    for term in terms:
        points = term.spread(term.points)
        tables[term.features] = (
            tables[term.features] + points if term.features in tables else points
        )
    paired = [key for key in tables if len(key) == 2]
    for first, second in paired:
        tables[first, second] = (
            tables[first, second]
            + np.expand_dims(tables.pop((first,), base[None] * 0), 1)
            + tables.pop((second,), 0)
        )
    slots = {j: slot for slot, j in enumerate(dict.fromkeys(j for key in paired for j in key))}
    blocks = [base[None], *(table.reshape(-1, len(base)) for table in tables.values())]
    starts = dict(zip(tables, np.cumsum([len(block) for block in blocks]).tolist(), strict=False))

    rows, numbers = [], list[float]()
    for j, feature in enumerate(features):
        tree = [] if feature.cuts is None else search_tree(feature.cuts)
        sentinels = feature.reading.sentinels if tree and feature.missing else []
        where = len(tree).bit_length() - 1, len(numbers), len(numbers) + len(tree), len(sentinels)
        bins = feature.missing_bin, feature.n_bins
        rows.append((*where, *bins, starts.get((j,), -1), slots.get(j, -1)))
        numbers += tree + sentinels
    pairs = [
        (a, b, features[b].n_bins, features[a].n_bins * features[b].n_bins, starts[a, b])
        for a, b in paired
    ]
    points = np.concatenate([*blocks, np.zeros((SMALL_TABLE, len(base)))]) / GRID
    return Layout(
        np.array(rows, FEATURE),
        np.array(pairs, PAIR),
        np.array(numbers + [0.0] * SMALL_TABLE, float),
        points.astype(np.int64),
    )


class _Bench:
    """One thread's scanner and scratch rows."""

    def __init__(self, engine: "Engine") -> None:
        self.scanner = Scanner(engine.columns, engine.vocabularies)
        sums = 8 * ROW * sums_width.py_func(engine.outputs)
        self._memory = aligned_zeros(
            sums + 4 * ROW * int((engine.layout.features["slot"] >= 0).sum())
        )
        self.sums = address_of(self._memory)
        self.kept = self.sums + sums


class Engine:
    """Scores and bins frames that hold the features' columns in order. Threads may share it."""

    def __init__(
        self,
        features: Sequence[Feature],
        terms: Sequence[Term] = (),
        base: np.ndarray | None = None,
    ) -> None:
        self.features = features
        self.layout = layout = lay_out(features, terms, np.zeros(1) if base is None else base)
        self.outputs = layout.points.shape[1]
        self.columns = Columns([feature.reading for feature in features])
        self.vocabularies = Vocabularies([feature.cuts is None for feature in features])
        for j, feature in enumerate(features):
            if feature.cuts is None:
                unseen = feature.missing_bin + 1
                self.vocabularies.fix(j, feature.bins_by_key, unseen, not feature.exact)
        fields = (
            address_of(layout.features),
            len(features),
            address_of(layout.pairs),
            len(layout.pairs),
        )
        self._plan = np.array(
            [(*fields, address_of(layout.numbers), address_of(layout.points), self.outputs)],
            PLAN,
        )
        self._address = address_of(self._plan)
        self._width = (len(features) + 2 * len(layout.pairs) + 1) * self.outputs
        self._idle: list[_Bench] = []

    def score(
        self,
        frame: Frame,
        out: np.ndarray,
        logistic: bool,
        n_jobs: int | None,
        gaps: np.ndarray | None = None,
    ) -> None:
        """Fill ``out``; add each feature's counts of missing and unseen values to ``gaps``."""
        target, step = address_of(out), 8 * self.outputs

        def work(bench: _Bench, part: Frame, epoch: int, start: int) -> np.ndarray | None:
            counts = None if gaps is None else np.zeros(gaps.shape, np.int64)
            at = 0 if counts is None else address_of(counts)
            bench.scanner.run(
                score_rows,
                part,
                epoch,
                self._address,
                bench.sums,
                bench.kept,
                at,
                logistic,
                target + start * step,
            )
            return counts

        for counts in self._spread(work, frame, self._width, n_jobs):
            if gaps is not None:
                gaps += counts

    def bins(
        self, frame: Frame, n_jobs: int | None = None, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the ``features x rows`` bins, as bytes if they all fit in one."""
        if out is None:
            narrow = all(feature.n_bins <= 256 for feature in self.features)
            out = np.empty((len(self.features), frame.num_rows), np.uint8 if narrow else np.int32)
        target, stride, width = address_of(out), out.strides[0], out.itemsize

        def work(bench: _Bench, part: Frame, epoch: int, start: int) -> None:
            bench.scanner.run(
                bin_rows, part, epoch, self._address, target + start * width, stride, width
            )

        self._spread(work, frame, 2 * len(self.features), n_jobs)
        return out

    def values(
        self, frame: Frame, n_jobs: int | None = None, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return ``features x rows`` floats: numbers, NaN if missing, and categories' bins."""
        values = np.empty((len(self.features), frame.num_rows)) if out is None else out

        def work(bench: _Bench, part: Frame, epoch: int, start: int) -> None:
            bench.scanner.run(
                value_rows,
                part,
                epoch,
                self._address,
                address_of(values) + 8 * start,
                values.strides[0],
            )

        self._spread(work, frame, len(self.features), n_jobs)
        return values

    def terms(
        self, frame: Frame, terms: np.ndarray, top: int, out: np.ndarray, n_jobs: int | None
    ) -> None:
        """Fill the rows of ``out`` with each `TERM`'s values, or with the ``top`` largest."""

        def work(bench: _Bench, part: Frame, epoch: int, start: int) -> None:
            scratch = np.empty(ROW * (len(self.features) + top), np.int32)
            target = address_of(out) + start * out.itemsize
            bench.scanner.run(
                term_rows,
                part,
                epoch,
                self._address,
                address_of(terms),
                len(terms),
                address_of(scratch),
                top,
                target,
                out.strides[0],
            )

        self._spread(work, frame, 2 * len(self.features) + 4 * len(terms), n_jobs)

    def _spread(
        self,
        work: Callable[[_Bench, Frame, int, int], np.ndarray | None],
        frame: Frame,
        width: int,
        n_jobs: int | None,
    ) -> list[np.ndarray | None]:
        epoch = new_epoch()

        def run(task: tuple[int, int]) -> np.ndarray | None:
            try:
                bench = self._idle.pop()
            except IndexError:
                bench = _Bench(self)
            result = work(bench, rows_of(frame, *task), epoch, task[0])
            self._idle.append(bench)
            return result

        return threads.run(run, *divide(frame.num_rows, width, n_jobs))
