import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from fastcmb.columns.options import FeatureOptions
from fastcmb.kernels import sample
from fastcmb.statistics.sample import SAMPLE_ROWS
from fastcmb.statistics.summary import combine
from fastcmb.statistics.survey import Batch, survey


@given(
    st.integers(0, 99),
    st.sampled_from([40, 2048, 5001]),
    st.sampled_from([1, 2, 6, 9]),
    st.sampled_from([2, 30, 400]),
    st.booleans(),
)
def test_counts_and_moments_match_numpy(seed, rows, groups, words, weighted):
    random = np.random.default_rng(seed)
    group, codes = random.integers(0, groups, rows, np.int32), random.integers(0, words, rows)
    x, gaps = random.integers(0, words, rows) + 1e15, random.random(rows) < 0.2
    weights = random.random(rows) + 0.1 if weighted else np.ones(rows)
    data = pa.table({"x": pa.array(x, mask=gaps), "w": codes.astype(str)})
    batch = Batch(data, pa.array(group), pa.array(weights) if weighted else None)
    summary = combine(survey([batch], FeatureOptions(), labels=list(range(groups))))
    counts = np.zeros((words, groups))
    np.add.at(counts, (codes, group), weights)
    np.testing.assert_allclose(
        summary.weights, counts[summary.spellings.cast(pa.int64()).to_numpy()]
    )
    np.testing.assert_allclose(summary.masses, counts.sum(0))
    for k, found in enumerate(summary.moments[0]):
        own = (group == k) & ~gaps
        if own.any():
            steps = x[own] - found["origin"]
            sums = [weights[own] @ steps**power for power in range(3)]
            np.testing.assert_allclose(
                [found["weight"], found["first"], found["second"]], sums, atol=1e-7
            )
            assert (found["low"], found["high"], bool(found["varied"])) == (
                x[own].min(),
                x[own].max(),
                len(set(x[own])) > 2,
            )


def test_the_sample_is_bounded_even_and_the_same_in_pieces():
    limit = sample.priority_limit(SAMPLE_ROWS, 1_000_000)
    whole, _ = sample.pick(0, 1_000_000, limit)
    parts = [
        start + sample.pick(start, 250_000, limit)[0] for start in range(0, 1_000_000, 250_000)
    ]
    np.testing.assert_array_equal(np.concatenate(parts), whole)
    assert abs(len(whole) - SAMPLE_ROWS) < 20
    assert abs((whole % 2).mean() - 0.5) < 0.01
