"""Why a row got its score: the points of each term, and the reasons in words."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from fastcmb.columns.arrays import coded
from fastcmb.columns.binner import Binner
from fastcmb.columns.features import Feature
from fastcmb.columns.frames import Frame
from fastcmb.kernels.memory import address_of
from fastcmb.kernels.terms import explain_rows, rank_rows
from fastcmb.table import wording
from fastcmb.table.layout import cells_of, lay_out
from fastcmb.table.parts import Profile, Term


class _TermValues:
    """A value for each cell of each term: float64 points, or int32 ranks."""

    def __init__(
        self, binner: Binner, terms: Sequence[Term], values: Sequence[np.ndarray], dtype: type
    ) -> None:
        self._binner = binner
        self._layout = lay_out(list(map(cells_of, terms, values)), dtype)
        self._record = self._layout.record(binner)

    def of(self, frame: Frame, top: int, n_jobs: int | None) -> np.ndarray:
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
        self, binner: Binner, terms: Sequence[Term], points: Sequence[np.ndarray], base: float
    ) -> None:
        self._values = _TermValues(binner, terms, points, np.float64)
        self._base = base
        names = [*term_names(binner.features, terms), "base"]
        self._schema = pa.schema([(name, pa.float64()) for name in names])

    def explain(self, frames: Iterable[Frame], n_jobs: int | None) -> pa.Table:
        """Return a column for each term, and the base."""
        batches = []
        for frame in frames:
            columns = [*self._values.of(frame, 0, n_jobs), np.full(frame.num_rows, self._base)]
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
            axes = map(wording.describe_axis, features, groups, gain.shape)
            phrases += map(wording.all_of, itertools.product(*axes))
            finer.append(Term(term.features, np.zeros((*gain.shape, 1)), tuple(groups)))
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
            ranks = self._values.of(frame, top, n_jobs)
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
