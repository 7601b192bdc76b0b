import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcmb import BoostedTableClassifier, CMBClassifier, ScorecardClassifier, datasets
from fastcmb.kernels.layout import GRID
from fastcmb.table.parts import Term
from fastcmb.table.shares import divide
from tests import reference
from tests.builders import numeric, table_of


@given(st.integers(0, 999), st.lists(st.integers(2, 3), min_size=1, max_size=4), st.booleans())
def test_shares_are_shapley_values(seed, shape, as_cross):
    random = np.random.default_rng(seed)
    points, weights = random.normal(size=shape), random.random(shape) + 0.1
    term = Term(tuple(range(len(shape))), points[..., None])
    masses = weights[..., None]
    if as_cross and len(shape) > 1:
        term = Term(term.features, np.append(points, 0)[:, None], term.groups, term.positions)
        masses = np.append(weights, 0)[:, None]
    mean, (_, shares) = divide([term, term], [masses, masses], 0)
    assert mean * GRID == pytest.approx(2 * np.average(points, weights=weights), abs=1e-4)
    expected = [reference.shapley(points, weights, cell) for cell in np.ndindex(*shape)]
    np.testing.assert_allclose(shares[: points.size] * GRID, expected, atol=1e-4)


@pytest.mark.parametrize("model", [CMBClassifier, ScorecardClassifier, BoostedTableClassifier])
def test_importance_is_the_mean_size_of_a_features_points(model, random):
    X = random.normal(size=(6000, 5))
    y = X[:, 0] * X[:, 1] * X[:, 2] * 2 + X[:, 3] * (1 + X[:, 0]) > random.logistic(size=6000)
    weights = random.uniform(1, 2, 6000)
    table = model().fit(X, y, weights).table_
    found, points = table.importances().to_pydict(), table.explain(X, by="feature")
    sizes = [np.average(np.abs(points[name]), weights=weights) for name in found["feature"]]
    assert found["importance"] == pytest.approx(sizes, abs=1e-3) and sizes == sorted(sizes)[::-1]
    mean = np.average(table.raw_score(X), weights=weights)
    assert points["base"][0].as_py() == pytest.approx(mean, abs=0.01)


def test_information_value():
    rows = datasets.make_campaign(5000).select(["last_outcome", "y"]).to_pandas()
    shares = rows.value_counts().unstack().pipe(lambda counts: counts / counts.sum()).to_numpy()
    (found,) = ScorecardClassifier().fit(rows, "y").table_.importances()["information_value"]
    assert found.as_py() == pytest.approx((np.diff(shares) * np.diff(np.log(shares))).sum(), 0.05)


def test_a_feature_named_base_and_an_unknown_way():
    table = table_of([numeric("base", [0])])
    assert table.explain({"base": [1]}, "feature").column_names == ["base (feature)", "base"]
    with pytest.raises(ValueError, match="by must be"):
        table.explain({"base": [1]}, "column")
