"""Place new rows in an embedding, and evaluate an RBF support vector machine there."""

import numpy as np

from fastcmb.kernels.jit import inner, kernel
from fastcmb.kernels.lanes import LANES, broadcast, count, load, store, total
from fastcmb.kernels.link import exp

#: Training rows are held in tiles, ``dimensions x TILE``, so that four vectors work at once.
TILE = 4 * LANES


@inner
def _insert(keys: np.ndarray, values: np.ndarray, last: int, key: float, value: int) -> None:
    """Put an item in a sorted list that ends at ``last``, after any equal ones."""
    while last and keys[last - 1] > key:
        keys[last] = keys[last - 1]
        values[last] = values[last - 1]
        last -= 1
    keys[last] = key
    values[last] = value


@kernel
def place_rows(
    rows: np.ndarray,
    tiles: np.ndarray,
    embedding: np.ndarray,
    nearest: np.ndarray,
    which: np.ndarray,
    distances: np.ndarray,
    out: np.ndarray,
) -> None:
    """Put each float32 row at the median of its nearest training rows in the embedding.

    ``nearest`` and ``which`` are scratch for each neighbour, and ``distances`` for a `TILE`.
    Among equally near rows the first win.
    """
    k = len(nearest)
    for row in range(len(rows)):
        nearest[:] = np.inf
        which[:] = 0
        for t in range(len(tiles)):
            tile = tiles[t]
            a = b = c = d = broadcast(0, np.float32)
            for dimension in range(rows.shape[1]):
                x = rows[row, dimension]
                p = load(tile, dimension * TILE) - x
                q = load(tile, dimension * TILE + LANES) - x
                r = load(tile, dimension * TILE + 2 * LANES) - x
                s = load(tile, dimension * TILE + 3 * LANES) - x
                a += p * p
                b += q * q
                c += r * r
                d += s * s
            bar = nearest[k - 1]
            if count(a < bar) | count(b < bar) | count(c < bar) | count(d < bar):
                for i, part in enumerate((a, b, c, d)):
                    store(distances, i * LANES, part)
                for i in range(TILE):
                    if distances[i] < nearest[k - 1] and t * TILE + i < len(embedding):
                        _insert(nearest, which, k - 1, np.float64(distances[i]), t * TILE + i)
        for axis in range(2):
            for i in range(k):
                _insert(nearest, which, i, embedding[which[i], axis], which[i])
            out[row, axis] = (nearest[(k - 1) // 2] + nearest[k // 2]) / 2


@kernel
def rbf_sums(
    places: np.ndarray, vectors: np.ndarray, gamma: float, terms: np.ndarray, out: np.ndarray
) -> None:
    """Sum each support vector's coefficient times its kernel with each place.

    ``vectors`` has three rows, padded to whole vectors: both coordinates, and the coefficients.
    ``terms`` is scratch for one such row.
    """
    for row in range(len(places)):
        x = places[row, 0]
        y = places[row, 1]
        for i in range(len(terms)):
            across = vectors[0, i] - x
            up = vectors[1, i] - y
            terms[i] = exp(-gamma * (across * across + up * up))
        sums = broadcast(0, np.float64)
        for i in range(0, len(terms), LANES):
            sums += load(terms, i) * load(vectors[2], i)
        out[row] = total(sums)
