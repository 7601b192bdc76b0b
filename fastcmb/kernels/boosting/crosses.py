"""What the rows of a combination say about one more, and the sums of a small regression."""

import numpy as np

from fastcmb.kernels.jit import kernel
from fastcmb.kernels.memory import layout

#: The weight of a combination's rows, and of the hits among them: found, and expected.
TALLY = layout("", "weight hits expected")


@kernel
def tally_rows(
    cells: np.ndarray, weights: np.ndarray, is_hit: np.ndarray, chances: np.ndarray, out: np.ndarray
) -> None:
    """Add the rows to their cells' `TALLY`."""
    for i in range(len(cells)):
        tally = out[cells[i]]
        tally.weight += weights[i]
        tally.hits += weights[i] * is_hit[i]
        tally.expected += weights[i] * chances[i]


@kernel
def read_tallies(
    cells: np.ndarray,
    each: np.ndarray,
    is_hit: np.ndarray,
    chances: np.ndarray,
    tallies: np.ndarray,
    prior_hits: float,
    prior_misses: float,
    out: np.ndarray,
) -> None:
    """Write what the others in each row's cell show, without one customer of weight ``each``.

    The rows of ``out`` get their odds over those expected, and one more than their weight. The last
    cell is for combinations that are not listed, and shows nothing.
    """
    for i in range(out.shape[1]):
        tally = tallies[cells[i]]
        is_listed = cells[i] < len(tallies) - 1
        weight = (tally.weight - each[i]) * is_listed
        hits = (tally.hits - each[i] * is_hit[i]) * is_listed
        expected = (tally.expected - each[i] * chances[i]) * is_listed
        more = (hits + prior_hits) * (weight - expected + prior_misses)
        out[0, i] = more / ((expected + prior_hits) * (weight - hits + prior_misses))
        out[1, i] = weight + 1


def _products(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """Add ``left @ right.T`` to ``out``. BLAS would make the last digits depend on its threads."""
    for start in range(0, left.shape[1], 1024):
        for a in range(len(left)):
            x = left[a, start : start + 1024]
            for b in range(len(right)):
                y = right[b, start : start + 1024]
                total = np.float32(0)
                for i in range(len(x)):
                    total += x[i] * y[i]
                out[a, b] += total


add_products = kernel(_products, fastmath={"reassoc"})
