"""Score frames on the CPU."""

import numpy as np

from fastcmb.columns.binner import Binner
from fastcmb.columns.frames import Frame
from fastcmb.kernels import score
from fastcmb.kernels.link import link_step
from fastcmb.kernels.memory import address_of
from fastcmb.table.layout import Layout
from fastcmb.table.planes import Planes

_NO_GAPS = np.zeros((0, 2), np.int64)


class Engine:
    """Scores frames that hold the features' columns in order. Threads may share it."""

    def __init__(self, binner: Binner, layout: Layout) -> None:
        self.binner = binner
        self.outputs = layout.values.shape[1]
        self.layout = layout
        has_few_cuts = layout.terms["has_few_cuts"]
        add_points = score.add_one_output if self.outputs == 1 else score.add_many_outputs
        room = layout.n_slots + 2 * score.sums_width(self.outputs)
        targets = [range(self.outputs)] * (len(layout.terms) - layout.n_large)
        self._planes = Planes(layout, targets, self.outputs, room)
        self._record = layout.record(
            binner,
            add_points=0 if has_few_cuts.all() else add_points.address,
            add_few_cuts=score.add_few_cuts.address if has_few_cuts.any() else 0,
            **self._planes.fields,
        )
        self._address = address_of(self._record)
        self._n_slots = self._planes.n_slots
        self._width = layout.work * self.outputs + layout.n_slots

    def score(
        self, frame: Frame, out: np.ndarray, logistic: bool, n_jobs: int | None, gaps: bool = False
    ) -> list[np.ndarray]:
        """Fill ``out``. With ``gaps``, count each feature's missing and unseen, range by range."""
        link = link_step(logistic, self.outputs)
        flat = out if out.ndim == 1 else np.reshape(out, -1)
        counts = []

        def arguments(row: int) -> tuple[int, int, np.ndarray, np.ndarray, int]:
            own = _NO_GAPS
            if gaps:
                counts.append(own := np.zeros((len(self.binner.features), 2), np.int64))
            return self._address, link, own, flat, row

        self.binner.run(score.score_rows, frame, arguments, self._width, n_jobs, self._n_slots)
        return counts
