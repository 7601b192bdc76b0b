import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastcmb.columns.binner import Binner
from fastcmb.kernels.patterns import draw, number_hashes
from tests.builders import numeric

VALUES = st.sampled_from([0.0, -0.0, 1.0, 2.0, -1.0, 0.5, 1e300, np.nan, -np.nan])


@given(st.lists(st.tuples(VALUES, VALUES, VALUES), min_size=1, max_size=300))
def test_rows_share_a_number_just_when_they_are_equal(rows):
    binner = Binner([numeric(f"x{j}", []) for j in range(3)])
    numbers, firsts = number_hashes(binner.hashes(binner.frames(np.array(rows))[0]))
    known = {}
    expected = [known.setdefault(repr([x + 0.0 for x in row]), len(known)) for row in rows]
    assert numbers.tolist() == expected
    assert firsts.tolist() == [expected.index(i) for i in range(len(known))]


def test_a_draw_goes_by_content(random):
    hashes = random.integers(-(2**62), 2**62, 50_000)
    drawn = hashes[draw(hashes, 5000, 1)]
    assert set(drawn) == set(hashes[::-1][draw(hashes[::-1], 5000, 1)])
    assert 4700 < len(drawn) < 5300 and len(set(drawn) & set(hashes[draw(hashes, 5000, 2)])) < 700
