"""Why a row got its score: the points of each term or feature, and the reasons in words."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fastcmb.columns.arrays import coded
from fastcmb.columns.binner import Binner
from fastcmb.columns.features import Feature
from fastcmb.columns.frames import Frame
from fastcmb.kernels.cursor import ROW
from fastcmb.kernels.layout import GRID
from fastcmb.kernels.memory import address_of
from fastcmb.kernels.terms import credit_rows, explain_rows, rank_rows
from fastcmb.table import wording
from fastcmb.table.layout import cells_of, for_crediting, lay_out
from fastcmb.table.parts import Profile, Term
from fastcmb.table.planes import Planes
from fastcmb.table.shares import divide

if TYPE_CHECKING:
    from fastcmb.table.vote_table import VoteTable


class _TermValues:
    """A value for each cell of each term: float64 points, or int32 ranks."""

    def __init__(
        self, binner: Binner, terms: Sequence[Term], values: Sequence[np.ndarray], dtype: type
    ) -> None:
        self._binner = binner
        self._layout = lay_out(list(map(cells_of, terms, values)), dtype)
        self._record = self._layout.record(binner)

    def of(self, top: int, frame: Frame, n_jobs: int | None) -> np.ndarray:
        """Return each term's value for each row or, with ``top``, that many of the largest."""
        layout = self._layout
        out = np.empty((top or len(layout.terms), frame.num_rows), layout.values.dtype)
        kernel = rank_rows if top else explain_rows
        table = address_of(self._record)
        width = 2 * len(self._binner.features) + 4 * len(layout.terms)
        n_slots = layout.n_slots + top
        self._binner.run(kernel, frame, lambda row: (table, out, row), width, n_jobs, n_slots)
        return out


def term_names(features: Sequence[Feature], terms: Sequence[Term]) -> list[str]:
    """Name each term after its features; no name is ``base`` or is used twice."""
    return _distinct((" & ".join(features[j].name for j in own.features) for own in terms), "term")


def _distinct(wanted: Iterable[str], kind: str) -> list[str]:
    names: dict[str, None] = {"base": None}
    for first in wanted:
        others = (f"{first} ({kind}{f' {i}' * (i > 1)})" for i in itertools.count(1))
        names[next(own for own in itertools.chain([first], others) if own not in names)] = None
    return list(names)[1:]


class Explainer:
    """Gives the points of each term, or each feature, for one class."""

    def __init__(
        self, points: Callable[[Frame, int | None], np.ndarray], names: list[str], base: float
    ) -> None:
        self._points = points
        self._base = base
        self._schema = pa.schema([(name, pa.float64()) for name in (*names, "base")])

    @classmethod
    def by_term(cls, table: "VoteTable", output: int) -> "Explainer":
        """Give each term's points as they are stored."""
        points = [term.points[..., output] for term in table.terms]
        values = _TermValues(table.binner, table.terms, points, np.float64)
        names = term_names(table.features, table.terms)
        return cls(functools.partial(values.of, 0), names, table.base[output])

    @classmethod
    def by_feature(cls, table: "VoteTable", output: int) -> "Explainer":
        """Give each feature's shares of its terms' points; the base takes the terms' means."""
        binner = table.binner
        means, shares = divide(table.terms, table.profile.terms if table.profile else None, output)
        layout = for_crediting(binner, table.terms, shares)
        ends = layout.terms["first_axis"][layout.n_large :]
        targets = np.split(layout.axes["feature"] * ROW, ends)[1:]
        room = layout.n_slots + 2 * len(table.features)
        planes = Planes(layout, [own.tolist() for own in targets], 1, room)
        record = layout.record(binner, **planes.fields)

        def points(frame: Frame, n_jobs: int | None) -> np.ndarray:
            out = np.empty((len(binner.features), frame.num_rows))
            at = address_of(record)
            width = 4 * layout.work + 2 * len(out)
            binner.run(
                credit_rows, frame, lambda row: (at, out, row), width, n_jobs, planes.n_slots
            )
            return out

        names = _distinct((own.name for own in table.features), "feature")
        return cls(points, names, table.base[output] + means * GRID)

    def explain(self, frames: Iterable[Frame], n_jobs: int | None) -> pa.Table:
        """Return a column for each name, and the base."""
        batches = []
        for frame in frames:
            columns = [*self._points(frame, n_jobs), np.full(frame.num_rows, self._base)]
            batches.append(pa.record_batch(list(map(pa.array, columns)), self._schema))
        return pa.Table.from_batches(batches, self._schema)


class Reasoner:
    """Ranks every cell of every term by how far it lifts a score above the term's average.

    A row's reasons are then its highest ranks, and a rank is an index into one dictionary.
    """

    def __init__(
        self, binner: Binner, terms: Sequence[Term], points: Sequence[np.ndarray], profile: Profile
    ) -> None:
        # Give each category its own bin, so that a reason names the row's value and not its group.
        split = list(map(_one_category_a_bin, binner.features))
        finest = [feature for feature, _ in split]
        finer = []
        gains = []
        phrases: list[str] = []
        for term, table, weights in zip(terms, points, profile.terms, strict=True):
            shares = weights.sum(-1) / weights.sum()
            gain = np.round(table - (table * shares).sum(), 11)
            groups = [own[split[j][1]] for j, own in zip(term.features, term.groups, strict=True)]
            if len(groups) == 1 and finest[term.features[0]].cuts is None:
                gain = gain[groups[0]]
                groups = [np.arange(len(gain))]
            if len(groups) == 1 and (late := finest[term.features[0]].late_bin) is not None:
                gain[groups[0][late]] *= shares[groups[0][late]] > 0  # a neutral date is no reason
            features = [finest[j] for j in term.features]
            finer.append(dataclasses.replace(term, points=gain[..., None], groups=tuple(groups)))
            phrases += wording.describe_cells(features, finer[-1], gain.ravel() > 0)
            gains.append(gain)
        flat = np.concatenate([np.zeros(0), *(gain.ravel() for gain in gains)])
        raising = np.flatnonzero(flat > 0).tolist()
        gain_of = flat.tolist()
        raising.sort(key=lambda i: (-gain_of[i], phrases[i]))  # ties go by words, not by columns
        raising.reverse()
        ranks = np.zeros(len(flat), np.int32)
        ranks[raising] = np.arange(1, len(raising) + 1)
        parts = np.split(ranks, np.cumsum([gain.size for gain in gains], dtype=np.intp))
        tables = [part.reshape(gain.shape) for part, gain in zip(parts, gains, strict=False)]
        self._values = _TermValues(Binner(finest, day=binner.day), finer, tables, np.int32)
        words: dict[str, None] = {}
        for i in raising:
            phrase = phrases[i]
            while phrase in words:  # pandas and Polars need distinct entries
                phrase += " "
            words[phrase] = None
        self._words = pa.array(words, pa.string())

    def reasons(self, frames: Iterable[Frame], top: int, n_jobs: int | None) -> pa.Table:
        """Return ``top`` dictionary columns; a row with fewer reasons has nulls."""
        kind = pa.dictionary(pa.int32(), pa.string())
        schema = pa.schema([(f"reason_{i + 1}", kind) for i in range(top)])
        batches = []
        for frame in frames:
            ranks = self._values.of(top, frame, n_jobs)
            ranks -= 1
            batches.append(pa.record_batch([coded(row, self._words) for row in ranks], schema))
        return pa.Table.from_batches(batches, schema)


def _one_category_a_bin(feature: Feature) -> tuple[Feature, np.ndarray]:
    """Return the feature with a bin for each category, and each new bin's old one."""
    if feature.cuts is not None:
        return feature, np.arange(feature.n_bins)
    order = np.argsort(feature.bins_by_code, kind="stable")
    bins = tuple(np.argsort(order)[:-2].tolist())
    return Feature(feature.spec, bins=bins), np.take(feature.bins_by_code, order)
