import pytest

from benchmarks.simulations import CASES, mean_of


@pytest.mark.parametrize("name", CASES)
def test_the_scorecard_on_known_truth(name):
    case = CASES[name]
    assert case.low <= mean_of(case, case.seeds) <= case.high
