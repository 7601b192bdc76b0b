"""Why a row got its score: the points of each term, and the reasons in words."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from fastcmb.columns.arrays import coded
from fastcmb.columns.frames import Frame
from fastcmb.kernels.lanes import SMALL_TABLE
from fastcmb.kernels.memory import address_of
from fastcmb.kernels.terms import TERM
from fastcmb.table import wording
from fastcmb.table.engine import Engine
from fastcmb.table.parts import Feature, Profile, Term


class _TermValues:
    """A value for each cell of each term, laid out for the kernel."""

    def __init__(self, engine: Engine, terms: Sequence[Term], values: Sequence[np.ndarray]) -> None:
        self._engine, self._arrays = engine, list[np.ndarray]()
        rows = []
        for term, table in zip(terms, values, strict=True):
            axes = [
                (j, self._hold((group * step).astype(np.int32)), len(group))
                for j, group, step in zip(
                    term.features, term.groups, (table[0].size, 1), strict=False
                )
            ]
            rows.append(
                (
                    *axes[0],
                    *(axes[1] if len(axes) == 2 else (-1, 0, 0)),
                    self._hold(table.ravel()),
                    table.size,
                )
            )
        self._terms = np.array(rows, TERM)

    def _hold(self, array: np.ndarray) -> int:
        self._arrays.append(np.concatenate([array, np.zeros(SMALL_TABLE, array.dtype)]))
        return address_of(self._arrays[-1])

    def of(self, frame: Frame, top: int, n_jobs: int | None) -> np.ndarray:
        out = np.empty((top or len(self._terms), frame.num_rows), np.int32 if top else np.float64)
        self._engine.terms(frame, self._terms, top, out, n_jobs)
        return out


def term_names(features: Sequence[Feature], terms: Sequence[Term]) -> list[str]:
    """Name each term after its features; no name is ``base`` or is used twice."""
    names: dict[str, None] = {"base": None}
    for term in terms:
        name = " & ".join(features[j].name for j in term.features)
        while name in names:
            name += " (term)"
        names[name] = None
    return list(names)[1:]


class Explainer:
    """Gives the points of each term for one class."""

    def __init__(
        self, engine: Engine, terms: Sequence[Term], points: Sequence[np.ndarray], base: float
    ) -> None:
        self._values, self._base = _TermValues(engine, terms, points), base
        self._schema = pa.schema(
            [(name, pa.float64()) for name in [*term_names(engine.features, terms), "base"]]
        )

    def explain(self, frames: Iterable[Frame], n_jobs: int | None) -> pa.Table:
        """Return a column for each term, and the base."""
        batches = [
            pa.record_batch(
                [
                    *map(pa.array, self._values.of(frame, 0, n_jobs)),
                    pa.array(np.full(frame.num_rows, self._base)),
                ],
                self._schema,
            )
            for frame in frames
        ]
        return pa.Table.from_batches(batches, self._schema)


class Reasoner:
    """Ranks every cell of every term by how far it lifts a score above the term's average.

    A row's reasons are then its highest ranks, and a rank is an index into one dictionary.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        terms: Sequence[Term],
        points: Sequence[np.ndarray],
        profile: Profile,
    ) -> None:
        # Give each category its own bin, so that a reason names the row's value and not its group.
        single = [_one_category_a_bin(feature) for feature in features]
        finer, gains, phrases = [], [], []
        for term, table, weights in zip(terms, points, profile.terms, strict=True):
            shares = weights.sum(-1) / weights.sum()
            gain = np.round(table - (table * shares).sum(), 11)
            groups = [
                group[single[j][1]] for j, group in zip(term.features, term.groups, strict=True)
            ]
            if len(groups) == 1 and features[term.features[0]].cuts is None:
                gain, groups = gain[groups[0]], [np.arange(len(groups[0]))]
            axes = [
                wording.describe_axis(single[j][0], group, size)
                for j, group, size in zip(term.features, groups, gain.shape, strict=True)
            ]
            phrases += (
                axes[0]
                if len(axes) == 1
                else [wording.both(a, b) for a in axes[0] for b in axes[1]]
            )
            finer.append(Term(term.features, np.zeros((*gain.shape, 1)), tuple(groups)))
            gains.append(gain)
        flat = np.concatenate([np.zeros(0), *(gain.ravel() for gain in gains)])
        raising = np.argsort(-flat, kind="stable")[: np.count_nonzero(flat > 0)][::-1]
        ranks = np.zeros(len(flat), np.int32)
        ranks[raising] = np.arange(1, len(raising) + 1)
        parts = np.split(ranks, np.cumsum([gain.size for gain in gains], dtype=np.intp))
        tables = [part.reshape(gain.shape) for part, gain in zip(parts, gains, strict=False)]
        self._values = _TermValues(Engine([feature for feature, _ in single]), finer, tables)
        words: dict[str, None] = {}
        for i in raising:
            phrase = phrases[i]
            while phrase in words:  # pandas and Polars need distinct entries
                phrase += " "
            words[phrase] = None
        self._words = pa.array(words, pa.string())

    def reasons(self, frames: Iterable[Frame], top: int, n_jobs: int | None) -> pa.Table:
        """Return ``top`` dictionary columns; a row with fewer reasons has nulls."""
        schema = pa.schema(
            [(f"reason_{i + 1}", pa.dictionary(pa.int32(), pa.string())) for i in range(top)]
        )
        batches = []
        for frame in frames:
            ranks = self._values.of(frame, top, n_jobs)
            ranks -= 1
            batches.append(pa.record_batch([coded(row, self._words) for row in ranks], schema))
        return pa.Table.from_batches(batches, schema)


def _one_category_a_bin(feature: Feature) -> tuple[Feature, np.ndarray]:
    """Return the feature with a bin for each category, and each new bin's old one."""
    if feature.categories is None:
        return feature, np.arange(feature.n_bins)
    words = tuple((word,) for group in feature.categories for word in group)
    return dataclasses.replace(feature, categories=words), np.repeat(
        np.arange(feature.n_bins), [*map(len, feature.categories), 1, 1]
    )
