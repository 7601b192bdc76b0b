"""Lay out a layout's small terms for the byte-wide kernel."""

import collections
from collections.abc import Sequence

import numpy as np

from fastcmb.kernels import planes
from fastcmb.kernels.byte_lanes import BYTE_TABLE, has_byte_lanes
from fastcmb.kernels.cursor import ROW
from fastcmb.kernels.memory import address_of, filled
from fastcmb.table.layout import Layout

_BINS_A_STEP = 16  # a step costs as much as looking up so many bins


class Planes:
    """The `PLANES` record of a layout, and what it refers to.

    ``fields`` are for the `TABLE` record. They are empty if there are no small terms, or if the CPU
    has no byte lanes and must add them like the others.

    Parameters
    ----------
    layout : Layout
    targets : sequence
        For each small term, where the sums of each column of its values start.
    stride : int
        The distance between neighbouring rows' sums.
    room : int
        The first slot that is free. The kernel needs ``n_slots`` in all.
    """

    def __init__(
        self, layout: Layout, targets: Sequence[Sequence[int]], stride: int, room: int
    ) -> None:
        small = layout.terms[layout.n_large :]
        self.fields: dict[str, int] = {}
        self.n_slots = room
        if not len(small) or not has_byte_lanes():
            return
        slots = np.unique(layout.axes["slot"][small["first_axis"][0] :])
        self._bins_at = {slot: i * planes.BINS_BYTES for i, slot in enumerate(slots.tolist())}
        self._steps: list[tuple[int, int, int]] = []
        self._maps: list[tuple[int, int, int]] = []
        self._planes: list[tuple[int, int]] = []
        self._tables = bytearray()
        self._totals: dict[tuple[int, int], int] = {}
        self._biases: dict[int, int] = collections.defaultdict(int)
        terms = []
        for term, own in zip(small, targets, strict=True):
            starts = len(self._steps), len(self._maps), len(self._planes)
            axes = range(term["first_axis"], term["first_axis"] + term["n_axes"])
            first = sum(self._add_axis(layout.axes["slot"][a], layout.offsets(a)) for a in axes)
            self._add_points(layout.values[term["start"] :][: term["n_cells"]], own)
            terms.append((first, term["n_cells"], *starts))
        terms.append((0, 0, len(self._steps), len(self._maps), len(self._planes)))
        totals = [(sums, 8 * byte, self._biases.pop(sums, 0)) for sums, byte in self._totals]
        totals += [(sums, 0, bias) for sums, bias in self._biases.items() if bias]
        self._arrays = {
            "slots": slots,
            "terms": np.array(terms, planes.SMALL_TERM),
            "steps": np.array(self._steps, planes.STEP),
            "maps": np.array(self._maps, planes.MAP),
            "planes": np.array(self._planes, planes.PLANE),
            "totals": np.array(totals, planes.TOTAL),
            "tables": np.frombuffer(self._tables + bytes(BYTE_TABLE), np.uint8),
        }
        self._record = filled(
            planes.PLANES,
            n_features=len(slots),
            n_terms=len(small),
            n_totals=len(totals),
            room=room,
            stride=stride,
            **{name: address_of(array) for name, array in self._arrays.items()},
        )
        self.fields = {
            "n_terms": layout.n_large,
            "planes": address_of(self._record),
            "add_planes": planes.add_planes.address,
        }
        self.n_slots += self._total_at(len(totals)) // (4 * ROW) + 1

    def _total_at(self, index: int) -> int:
        return len(self._bins_at) * planes.BINS_BYTES + index * planes.TOTAL_BYTES

    def _table(self, entries: np.ndarray) -> int:
        start = len(self._tables)
        self._tables += entries.astype(np.uint8).tobytes()
        return start

    def _add_axis(self, slot: int, offsets: np.ndarray) -> int:
        """Add what gives each bin its offset, but for a constant, which is returned."""
        bins = self._bins_at[slot]
        rises = offsets[1:] - offsets[:-1]
        (cuts,) = rises.nonzero()
        if len(cuts) * _BINS_A_STEP >= len(offsets) + _BINS_A_STEP:
            self._maps.append((bins, self._table(offsets), len(offsets)))
            return 0
        self._steps += [(bins, cut, rises[cut]) for cut in cuts]
        return int(offsets[0])

    def _add_points(self, values: np.ndarray, targets: Sequence[int]) -> None:
        lowest = values.min(0)
        parts = (values - lowest).astype("<i8").view(np.uint8).reshape(len(values), -1, 8)
        for sums, bias in zip(targets, lowest.tolist(), strict=False):
            self._biases[sums] += bias
        for k, byte in np.argwhere(parts.any(0)).tolist():
            total = self._totals.setdefault((targets[k], byte), len(self._totals))
            self._planes.append((self._table(parts[:, k, byte]), self._total_at(total)))
