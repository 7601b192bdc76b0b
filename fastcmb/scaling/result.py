"""The figures of a scaling profile, as a table, as data and as a plot."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from fastcmb.table.grid import Grid

_AXES = ("rows", "threads", "features")


@dataclass(frozen=True)
class Measurement:
    """One timing. ``axis`` says what was varied, and ``bandwidth`` is a share of the machine's."""

    axis: str
    work: str
    rows: int
    threads: int
    features: int
    seconds: float
    rows_per_second: float
    bandwidth: float
    peak_bytes: int


@dataclass(frozen=True, repr=False)
class Scaling:
    """The result of `profile_scaling`. Printing it gives the table."""

    bytes_per_second: float
    measurements: list[Measurement]
    #: For each work that would not fit in the memory allowed, its rows, features and bytes.
    too_large: dict[str, tuple[int, int, int]] = field(default_factory=dict)

    def series(self, axis: str) -> dict[str, list[Measurement]]:
        """Return each work's measurements along ``rows``, ``threads`` or ``features``."""
        found: dict[str, list[Measurement]] = {}
        for point in self.measurements:
            if point.axis == axis:
                found.setdefault(point.work, []).append(point)
        return found

    def exponents(self, axis: str = "rows") -> dict[str, float]:
        """Fit time to a power of the axis, over the three largest sizes; 1 is linear."""
        exponents = {}
        for work, points in self.series(axis).items():
            if len(points) > 1:
                sizes, times = np.log([(getattr(p, axis), p.seconds) for p in points[-3:]]).T
                exponents[work] = float(np.polyfit(sizes, times, 1)[0])
        return exponents

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain data."""
        exponents = {axis: self.exponents(axis) for axis in ("rows", "features")}
        return asdict(self) | {"exponents": exponents}

    def plot(self, axes: Sequence[Any]) -> None:
        """Draw the rate against rows, threads and features on three Matplotlib axes."""
        for ax, axis in zip(axes, _AXES, strict=True):
            for work, points in self.series(axis).items():
                sizes = [getattr(p, axis) for p in points]
                ax.plot(sizes, [p.rows_per_second for p in points], marker="o", label=work)
            ax.set(xlabel=axis, xscale="linear" if axis == "threads" else "log", yscale="log")
            ax.grid(alpha=0.25)
        axes[0].set_ylabel("rows a second")
        axes[0].legend(fontsize="small")

    def _grid(self, axis: str) -> Grid:
        growth = self.exponents(axis) if axis != "threads" else {}
        rows = []
        for work, points in self.series(axis).items():
            for p in points:
                name = work if p is points[0] else ""
                counts = [f"{n:,.0f}" for n in (p.rows, p.threads, p.features, p.rows_per_second)]
                memory = [f"{p.bandwidth:.1%}", f"{p.peak_bytes / 1e6:,.1f}"]
                exponent = f"{growth[work]:.2f}" if work in growth and p is points[-1] else ""
                rows.append([name, *counts, *memory, exponent])
        return Grid([f"by {axis}", *_AXES, "rows/s", "of bandwidth", "peak MB", "exponent"], rows)

    def __repr__(self) -> str:
        speed = self.bytes_per_second / 1e9
        parts = [f"Memory bandwidth, reading on every thread: {speed:.1f} GB/s."]
        parts += [self._grid(axis).text() for axis in _AXES if self.series(axis)]
        parts += [
            f"{work} was not run on {rows:,} rows of {features:,} features: it needs about "
            f"{size / 1e9:.2g} GB (--memory)."
            for work, (rows, features, size) in self.too_large.items()
        ]
        return "\n\n".join(parts)
