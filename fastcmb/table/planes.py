"""Lay out a layout's small terms for the byte-wide kernel."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastcmb.kernels import planes
from fastcmb.kernels.byte_lanes import chunk_size
from fastcmb.kernels.cursor import ROW
from fastcmb.kernels.lanes import SMALL_TABLE
from fastcmb.kernels.memory import address_of, filled
from fastcmb.table.layout import Layout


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
        self._chunk = len(small) and chunk_size()
        if not self._chunk:
            return
        self._sources: dict[tuple[int, int], int] = {}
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
            terms.append((first, *starts))
        terms.append((0, len(self._steps), len(self._maps), len(self._planes)))
        totals = [(sums, 8 * byte, self._biases.pop(sums, 0)) for sums, byte in self._totals]
        totals += [(sums, 0, bias) for sums, bias in self._biases.items() if bias]
        self._arrays = {
            "sources": np.array(list(self._sources), planes.SOURCE),
            "terms": np.array(terms, planes.SMALL_TERM),
            "steps": np.array(self._steps, planes.STEP),
            "maps": np.array(self._maps, planes.MAP),
            "planes": np.array(self._planes, planes.PLANE),
            "totals": np.array(totals, planes.TOTAL),
            "tables": np.frombuffer(self._tables, np.uint8),
        }
        self._arrays["planes"]["total"] = self._total_at(self._arrays["planes"]["total"])
        self._record = filled(
            planes.PLANES,
            n_sources=len(self._sources),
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

    def _total_at(self, index: Any) -> Any:
        return len(self._sources) * planes.BINS_BYTES + index * planes.TOTAL_BYTES

    def _bins_at(self, slot: int, wrapped: int = -1) -> int:
        return self._sources.setdefault((slot, wrapped), len(self._sources)) * planes.BINS_BYTES

    def _table(self, entries: np.ndarray, size: int) -> int:
        """Store a table that is read up to a size; return where it starts."""
        whole = np.zeros(size + -size % self._chunk, np.uint8)
        whole[: len(entries)] = entries
        whole[self._chunk :] -= whole[: -self._chunk].copy()
        self._tables += whole.tobytes()
        return len(self._tables) - len(whole)

    def _add_axis(self, slot: int, offsets: np.ndarray) -> int:
        """Add what gives each bin its offset, but for a constant, which is returned."""
        is_wrapped = int(offsets[0] == offsets[-1] != offsets[-2])  # as missing values often are
        ordered = np.append(offsets[-1:], offsets[:-1]) if is_wrapped else offsets
        rises = ordered[1:] - ordered[:-1]
        (cuts,) = rises.nonzero()
        starts = range(0, len(offsets), self._chunk)
        if len(cuts) > len(starts):
            table = self._table(offsets, len(offsets))
            self._maps += [(self._bins_at(slot), table + start, start) for start in starts]
            return 0
        bins = self._bins_at(slot, len(offsets) - 1 if is_wrapped else -1)
        self._steps += [(bins, cut - is_wrapped, rises[cut]) for cut in cuts]
        return int(offsets[0])

    def _add_points(self, values: np.ndarray, targets: Sequence[int]) -> None:
        lowest = values.min(0)
        parts = (values - lowest).astype("<i8").view(np.uint8).reshape(len(values), -1, 8)
        for sums, bias in zip(targets, lowest.tolist(), strict=False):
            self._biases[sums] += bias
        for k, byte in np.argwhere(parts.any(0)).tolist():
            total = self._totals.setdefault((targets[k], byte), len(self._totals))
            self._planes.append((self._table(parts[:, k, byte], SMALL_TABLE), total))
