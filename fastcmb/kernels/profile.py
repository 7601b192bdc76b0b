"""Count sampled rows by cell and class, and add up their points."""

import numpy as np

from fastcmb.kernels.jit import kernel


@kernel
def add_entries(table: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """Add each row's entry of a table to ``out``."""
    for i in range(len(places)):
        out[i] += table[places[i]]


@kernel
def add_rows(
    cells: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each row's weight to ``cells x classes``, and its cell's points to ``rows x outputs``."""
    for i in range(len(cells)):
        out[cells[i], classes[i]] += weights[i]
    if points.shape[1] == 1:  # as usual, and far quicker than a loop of one turn
        for i in range(len(cells)):
            sums[i, 0] += points[cells[i], 0]
        return
    for i in range(len(cells)):
        for k in range(points.shape[1]):
            sums[i, k] += points[cells[i], k]
