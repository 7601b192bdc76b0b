"""Place new rows in an embedding, and evaluate an RBF support vector machine there."""

import numpy as np

from fastcmb.kernels.jit import inner, kernel
from fastcmb.kernels.lanes import LANES, count, load, spread, store, total
from fastcmb.kernels.link import exp
from fastcmb.kernels.memory import Pointer, pointer

#: Training rows are held in tiles, ``dimensions x TILE``, so that four vectors work at once.
TILE = 4 * LANES


@inner
def _insert(keys: Pointer, values: Pointer, last: int, key: float, value: int) -> None:
    """Put an item in a sorted list that ends at ``last``, after any equal ones."""
    while last and keys[last - 1] > key:
        keys[last], values[last] = keys[last - 1], values[last - 1]
        last -= 1
    keys[last], values[last] = key, value


@kernel
def place_rows(
    rows_at: int,
    n_rows: int,
    dimensions: int,
    tiles_at: int,
    n_known: int,
    embedding_at: int,
    k: int,
    scratch: int,
    out: int,
) -> None:
    """Put each float32 row at the median of its ``k`` nearest training rows in the embedding.

    ``scratch`` has ``2 * k + TILE`` items of eight bytes. Among equally near rows the first win.
    """
    rows, tiles, embedding = (
        pointer(rows_at, np.float32),
        pointer(tiles_at, np.float32),
        pointer(embedding_at, np.float64),
    )
    nearest, which, found = (
        pointer(scratch, np.float64),
        pointer(scratch + 8 * k, np.int64),
        pointer(scratch + 16 * k, np.float32),
    )
    places = pointer(out, np.float64)
    for row in range(n_rows):
        for i in range(k):
            nearest[i], which[i] = np.inf, 0
        for first in range(0, n_known, TILE):
            a = b = c = d = spread(0, np.float32)
            for dimension in range(dimensions):
                x, at = rows[row * dimensions + dimension], first * dimensions + dimension * TILE
                p, q = load(tiles, at) - x, load(tiles, at + LANES) - x
                r, s = load(tiles, at + 2 * LANES) - x, load(tiles, at + 3 * LANES) - x
                a, b, c, d = a + p * p, b + q * q, c + r * r, d + s * s
            bar = nearest[k - 1]
            if count(a < bar) | count(b < bar) | count(c < bar) | count(d < bar):
                store(found, 0, a)
                store(found, LANES, b)
                store(found, 2 * LANES, c)
                store(found, 3 * LANES, d)
                for i in range(TILE):
                    if found[i] < nearest[k - 1] and first + i < n_known:
                        _insert(nearest, which, k - 1, np.float64(found[i]), first + i)
        for axis in range(2):
            for i in range(k):
                _insert(nearest, which, i, embedding[2 * which[i] + axis], which[i])
            places[2 * row + axis] = (nearest[(k - 1) // 2] + nearest[k // 2]) / 2


@kernel
def rbf_sums(
    places_at: int,
    n_rows: int,
    vectors_at: int,
    n_vectors: int,
    gamma: float,
    scratch: int,
    out: int,
) -> None:
    """Sum each support vector's coefficient times its kernel with each place.

    ``vectors`` has three rows, padded to whole vectors: both coordinates, and the coefficients.
    """
    places, vectors, terms = (
        pointer(places_at, np.float64),
        pointer(vectors_at, np.float64),
        pointer(scratch, np.float64),
    )
    for row in range(n_rows):
        x, y, sums = places[2 * row], places[2 * row + 1], spread(0, np.float64)
        for i in range(n_vectors):
            across, up = vectors[i] - x, vectors[n_vectors + i] - y
            terms[i] = exp(-gamma * (across * across + up * up))
        for i in range(0, n_vectors, LANES):
            sums = sums + load(terms, i) * load(vectors, 2 * n_vectors + i)
        pointer(out, np.float64)[row] = total(sums)
