import numpy as np
import pandas as pd
import pytest

from benchmarks.simulations import customers, fit, outcomes
from fastcmb import CMBClassifier, ScorecardClassifier, datasets


def aggregated(X, y):
    units, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    return units[:, :-1], units[:, -1] > 0, counts


@pytest.mark.parametrize("role", ["sample_weight", "counts"])
@pytest.mark.parametrize("model", [ScorecardClassifier, CMBClassifier])
def test_aggregated_rows_fit_as_the_customers_do(model, role, random):
    X, y = customers(random, 30_000, -3, features=9, coarse=True)
    patterns, labels, counts = aggregated(X, y)
    found = model().fit(patterns, labels, **{role: counts}).predict_proba(X)
    np.testing.assert_allclose(found, model().fit(X, y).predict_proba(X), atol=2e-3)


def test_counts_are_evidence_where_weights_are_not(random):
    X, y = random.normal(size=(60, 5)), random.random(60) < 0.5
    many = np.full(60, 1000)
    np.testing.assert_array_equal(fit(X, y, many).score(X), fit(X, y).score(X))
    counted = ScorecardClassifier().fit(X, y, counts=many).table_
    assert np.abs(counted.score(X) - y).mean() < 0.1 and counted.profile.rows == 60_000


def test_one_aggregated_row_is_no_stray_and_its_segment_no_identifier():
    rows = {"segment": [f"s{i}" for i in range(60)], "y": [0] * 59 + [1], "n": [500] * 60}
    table = ScorecardClassifier().fit(rows, "y", counts="n").table_
    assert table.score(rows)[-1] > 0.9
    with pytest.raises(ValueError, match="whole numbers"):
        ScorecardClassifier().fit(rows | {"n": [0.5] * 60}, "y", counts="n")


def test_weights_still_say_what_a_row_is_worth(random):
    segment = random.integers(0, 2, 40_000)
    y = random.random(40_000) < 0.2
    X = np.column_stack([segment, random.normal(size=40_000)])
    scores = fit(X, y, np.where(y & (segment == 1), 6.5, 1.0)).score(X)
    assert scores[segment == 0].mean() == pytest.approx(0.2, abs=0.015)
    assert scores[segment == 1].mean() == pytest.approx(1.3 / 2.1, abs=0.015)


def test_one_row_listed_very_often_teaches_no_more_than_once(random):
    X, y = customers(random, 10_000, -2)
    rows = np.append(np.arange(10_000), np.full(5000, y.argmax()))
    assert np.abs(fit(X[rows], y[rows]).score(X) - fit(X, y).score(X)).mean() < 0.02


def test_a_row_without_weight_is_not_there(random):
    x = random.normal(size=500).round(3)
    y = outcomes(random, x)
    found = fit({"x": [*x.astype(str), "broken"]}, [*y, True], [1] * 500 + [0])
    np.testing.assert_array_equal(found.score({"x": x}), fit({"x": x}, y).score({"x": x}))


@pytest.mark.parametrize("rows", [3000, 200_000])
def test_the_order_of_rows_and_columns_changes_nothing(rows, random):
    data = datasets.make_campaign(rows)
    table = fit(data, "y")
    other = fit(data.select(data.column_names[::-1]).take(random.permutation(rows)), "y")
    np.testing.assert_allclose(other.score(data), table.score(data), atol=1e-3)
    reverse = fit(data.select(data.column_names[::-1]), "y")
    assert sorted(str(reverse).splitlines()) == sorted(str(table).splitlines())
    assert reverse.reasons(data).equals(table.reasons(data))


def test_nor_does_it_for_a_matrix(random):
    X, y = customers(random, 150_000, -2, features=40)
    y ^= (X[:, 30] > 0) & (X[:, 7] > 1)
    np.testing.assert_array_equal(fit(X[:, ::-1], y).score(X[:, ::-1]), fit(X, y).score(X))


def test_a_redundant_feature_is_told_from_a_useless_one(random):
    x = random.integers(0, 2, 200_000)
    X = pd.DataFrame({"x": x, "echo": x ^ (random.random(len(x)) < 0.3), "noise": x[::-1]})
    left_out = fit(X, outcomes(random, 6.0 * x - 3)).left_out
    assert left_out == {"echo": "adds nothing to the others", "noise": "no effect found"}
