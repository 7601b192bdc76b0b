"""Sum one row's points over many terms."""

import numpy as np

from fastcmb.kernels.jit import inline, kernel
from fastcmb.kernels.layout import cell_of
from fastcmb.kernels.memory import layout

#: The terms that use a feature: ``count`` of them, from ``first`` on. From ``offsets`` on, each
#: bin has its offset in each of them.
USES = layout("first count offsets")

_cell_of = inline(cell_of)


@kernel
def sum_row(
    features: np.ndarray,
    uses: np.ndarray,
    offsets: np.ndarray,
    terms: np.ndarray,
    maps: np.ndarray,
    values: np.ndarray,
    work: np.ndarray,
) -> int:
    """Return the first output's sum.

    ``work`` has a zero for each term, each feature's bin, and then room for every output's sum.
    """
    for j in range(len(features)):
        feature = features[j]
        first = np.uint64(feature.first)  # unsigned, so no sign is tested
        row = np.uint64(feature.offsets + work[len(terms) + j] * feature.count)
        for i in range(np.uint64(feature.count)):
            work[uses[first + i]] += offsets[row + i]
    for t in range(len(terms)):
        term = terms[t]
        if term.shift:
            work[t] = _cell_of(maps, term.keys, term.shift, work[t])
        work[t] += term.start
    sums = work[len(terms) + len(features) :]
    for k in range(len(sums)):
        total = 0
        for t in range(len(terms)):
            total += values[np.uint64(work[t]), k]
        sums[k] = total
    return sums[0]
