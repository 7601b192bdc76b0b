"""Count sampled rows by cell and class, and add up their points."""

import numpy as np

from fastcmb.kernels.jit import kernel


@kernel
def add_rows(
    cells: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each row's weight to ``cells x classes``, and its cell's points to ``outputs x rows``."""
    for i in range(len(cells)):
        out[cells[i], classes[i]] += weights[i]
    for k in range(len(points)):
        for i in range(len(cells)):
            sums[k, i] += points[k, cells[i]]
