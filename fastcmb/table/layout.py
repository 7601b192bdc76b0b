"""Terms as flat arrays. Scoring, one row, explanations and CUDA all read this one layout."""

import collections
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastcmb.columns.binner import Binner
from fastcmb.kernels.byte_lanes import BYTE_TABLE
from fastcmb.kernels.lanes import SMALL_TABLE
from fastcmb.kernels.layout import AXIS, TERM, hash_table
from fastcmb.kernels.memory import address_of, filled
from fastcmb.kernels.terms import TABLE, add_offsets
from fastcmb.table.parts import Term, in_steps, is_coarse, offsets_of

#: A term is spelled out for every bin if it then has no more values, which saves its maps.
_MOST_SPELLED_OUT = 1 << 16
_FEW_CUTS = 2


@dataclass(frozen=True)
class Layout:
    """`TERM` and `AXIS` records, maps from bins to offsets, and a row of values for each cell.

    The terms after the first ``n_large`` suit the byte-wide kernel, and read no bins of their own.
    """

    terms: np.ndarray
    axes: np.ndarray
    maps: np.ndarray
    values: np.ndarray
    n_large: int

    @property
    def n_slots(self) -> int:
        """The rows of bins that a kernel holds at once."""
        return int(self.axes["slot"].max(initial=0)) + 1

    @property
    def work(self) -> int:
        """About how many lookups a row takes; a small term costs half of one."""
        return (int(self.terms["n_axes"][: self.n_large].sum()) + len(self.terms)) // 2

    def offsets(self, index: int) -> np.ndarray:
        """Return the offset of each bin of an axis."""
        n_bins, at, stride = (self.axes[name][index] for name in ("n_bins", "map", "stride"))
        return np.arange(n_bins) * stride if at < 0 else self.maps[at : at + n_bins]

    def record(self, binner: Binner, **fields: int) -> np.ndarray:
        """Return the `TABLE` record, which is good while this layout and the binner live."""
        is_binned = np.repeat(self.terms["has_few_cuts"] == 0, self.terms["n_axes"])
        depths = binner.layout[0]["depth"][self.axes["feature"][is_binned]]
        has_offsets = (self.terms["n_axes"] != 1).any() or (self.axes["map"] >= 0).any()
        return filled(
            TABLE,
            binner=binner.address(bool((depths >= 0).any())),
            terms=address_of(self.terms),
            axes=address_of(self.axes),
            maps=address_of(self.maps),
            values=address_of(self.values),
            outputs=self.values.shape[1],
            n_slots=self.n_slots,
            add_offsets=add_offsets.address if has_offsets else 0,
            **{"n_terms": len(self.terms), **fields},
        )


class Cells(NamedTuple):
    """A term's features with each bin's offset, its ``cells x outputs`` values, and any keys."""

    axes: Sequence[tuple[int, np.ndarray]]
    values: np.ndarray
    keys: np.ndarray | None = None


def lay_out(terms: Sequence[Cells], dtype: type, outputs: int = 1, n_small: int = 0) -> Layout:
    """Flatten terms, in order."""
    uses = collections.Counter(j for term in terms for j, _ in term.axes)
    slots: dict[int, int] = {}
    fields: dict[str, list[int]] = collections.defaultdict(list)
    maps = []
    mapped = n_kept = 0
    for axes, *_ in terms:
        for j, offsets in axes:
            fields["reads"].append(j not in slots)
            if j not in slots:  # bins that one lookup consumes share slot 0
                is_kept = len(axes) > 1 or uses[j] > 1
                n_kept += is_kept
                slots[j] = n_kept * is_kept
            stride = int(offsets[1])
            is_even = (offsets == np.arange(len(offsets)) * stride).all()
            is_even &= stride == 1 or len(axes) > 1
            fields["feature"].append(j)
            fields["n_bins"].append(len(offsets))
            fields["slot"].append(slots[j])
            fields["stride"].append(stride)
            fields["map"].append(-1 if is_even else mapped)
            if not is_even:
                maps.append(offsets)
                mapped += len(offsets)
    n_axes = np.array([len(term.axes) for term in terms], int)
    n_cells = np.array([len(term.values) for term in terms], int)
    first_axes = n_axes.cumsum() - n_axes
    starts = n_cells.cumsum() - n_cells
    padding = np.zeros((SMALL_TABLE, outputs), np.int32)
    records = filled(TERM, first_axis=first_axes, n_axes=n_axes, start=starts, n_cells=n_cells)
    for record, term in zip(records, terms, strict=True):
        if term.keys is not None:
            pairs, record["shift"] = hash_table(term.keys)
            record["keys"] = mapped
            maps.append(pairs)
            mapped += len(pairs)
    return Layout(
        records,
        filled(AXIS, **fields)[: len(fields["slot"])],
        np.concatenate([*maps, padding[:, 0]], dtype=np.int32),
        np.concatenate([*(term.values for term in terms), padding], dtype=dtype),
        len(terms) - n_small,
    )


def cells_of(term: Term, values: np.ndarray, outputs: int = 1) -> Cells:
    """Pair a term with values held like its points. One over a single feature needs no map."""
    if len(term.features) > 1:
        return Cells(term.offsets, values.reshape(-1, outputs), term.keys)
    return _spelled_out(term.features, term.by_bin(values).reshape(-1, outputs))


def _spelled_out(features: Sequence[int], values: np.ndarray) -> Cells:
    shape = values.shape[:-1]
    axes = list(zip(features, offsets_of(list(map(np.arange, shape)), shape), strict=True))
    return Cells(axes, values.reshape(-1, values.shape[-1]))


def _is_small(term: Term) -> bool:
    """Say whether a term of several features is quickest to add with a byte for each row."""
    has_few = term.n_cells <= SMALL_TABLE and max(map(len, term.groups)) <= BYTE_TABLE
    is_worth = len(term.features) > 2 or is_coarse(in_steps(term.points))
    return has_few and is_worth and term.combinations is None


def for_scoring(binner: Binner, terms: Sequence[Term], base: np.ndarray) -> Layout:
    """Lay out int64 points on the grid, in as few lookups as give the same sums.

    A term that is spelled out absorbs its features' own terms, and the first absorbs the base.
    Every feature is read, so that its gaps can be counted.
    """
    singles = {j: np.zeros((f.n_bins, len(base)), np.int64) for j, f in enumerate(binner.features)}
    for term in terms:
        if len(term.features) == 1:
            singles[term.features[0]] += term.by_bin(in_steps(term.points))
    deeper: list[Cells] = []
    small: list[Cells] = []
    for term in terms:
        if len(term.features) == 1:
            continue
        is_small = _is_small(term)
        is_long = math.prod(map(len, term.groups)) * len(base) > _MOST_SPELLED_OUT
        if is_small or is_long or term.combinations is not None:
            (small if is_small else deeper).append(cells_of(term, in_steps(term.points), len(base)))
            continue
        points = term.by_bin(in_steps(term.points))
        for axis, j in enumerate(term.features):
            np.moveaxis(points, axis, -2)[...] += singles.pop(j, 0)
        deeper.append(_spelled_out(term.features, points))
    cells = [_spelled_out([j], points) for j, points in singles.items()] + deeper
    cells = cells or [Cells([], np.zeros((1, len(base)), np.int64))]
    cells[0] = cells[0]._replace(values=cells[0].values + in_steps(base))
    layout = lay_out(cells + small, np.int64, len(base), len(small))
    if len(base) == 1:
        for t, j in enumerate(singles):
            cuts = binner.features[j].cuts
            has_few = cuts is not None and len(cuts) <= _FEW_CUTS
            layout.terms["has_few_cuts"][t] = has_few and layout.axes["slot"][t] == 0
    return layout


def for_crediting(binner: Binner, terms: Sequence[Term], shares: Sequence[np.ndarray]) -> Layout:
    """Lay out each term's ``cells x features`` shares, in steps of the grid."""
    width = max((len(term.features) for term in terms), default=1)
    singles = [np.zeros((feature.n_bins, width), np.int64) for feature in binner.features]
    deeper: list[Cells] = []
    small: list[Cells] = []
    for term, own in zip(terms, shares, strict=True):
        values = np.zeros((term.n_cells, width), np.int64)
        values[:, : len(term.features)] = own
        if len(term.features) == 1:
            singles[term.features[0]] += term.by_bin(values)
        elif own.any():
            (small if _is_small(term) else deeper).append(cells_of(term, values, width))
    cells = [_spelled_out([j], values) for j, values in enumerate(singles)]
    return lay_out(cells + deeper + small, np.int64, width, len(small))
