import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import log_loss, roc_auc_score

import fastcmb
from fastcmb import ScorecardClassifier, datasets


def pairs(table):
    return [
        {table.features[j].name for j in term.features}
        for term in table.terms
        if len(term.features) == 2
    ]


def test_it_finds_the_pair_and_is_calibrated(scorecard):
    assert {"age", "channel"} in pairs(scorecard)
    fresh = datasets.make_campaign(100_000, seed=1)
    means, rates = fastcmb.Curve.of(
        fresh["y"].cast("string").to_numpy() == "yes", scorecard.score(fresh)
    ).groups()
    np.testing.assert_allclose(means, rates, atol=0.015)


def test_the_thread_count_changes_nothing(tmp_path):
    data = datasets.make_campaign(300_000)
    for n_jobs in (1, 3):
        ScorecardClassifier(n_jobs=n_jobs).fit(data, "y").save(tmp_path / str(n_jobs))
    assert (tmp_path / "1").read_text() == (tmp_path / "3").read_text()


def test_max_pairs(campaign):
    assert not pairs(ScorecardClassifier(max_pairs=0).fit(campaign, "y").table_)
    assert len(pairs(ScorecardClassifier(max_pairs=1).fit(campaign, "y").table_)) == 1


def test_a_pure_interaction(random):
    X = random.integers(0, 2, (50_000, 5))
    y = X[:, 0] ^ X[:, 3]
    assert log_loss(y, ScorecardClassifier().fit(X, y).predict_proba(X)) < 0.05


@pytest.mark.parametrize("direction", [1, -1])
def test_monotone_holds_in_pairs_too(direction, random):
    X = pd.DataFrame(
        {
            "a": random.normal(size=20_000),
            "g": random.choice(["p", "q", "r"], 20_000),
            "b": random.normal(size=20_000),
        }
    )
    y = random.logistic(size=20_000) < direction * (
        np.sin(3 * X.a) + X.a * np.where(X.g == "p", 2, -0.3) + X.a * (X.b > 0)
    )
    table = ScorecardClassifier(monotone={"a": direction}).fit(X, y).table_
    assert any("a" in pair for pair in pairs(table))
    grid = X[:200].loc[np.arange(200).repeat(300)].assign(a=np.tile(np.linspace(-4, 4, 300), 200))
    assert (direction * np.diff(table.score(grid).reshape(200, 300)) >= 0).all()
    with pytest.raises(ValueError, match="no order"):
        ScorecardClassifier(monotone={"g": 1}).fit(X, y)


def test_base_rate_undoes_undersampling(campaign, random):
    y = campaign["y"].to_numpy() == "yes"
    extract = campaign.filter(y | (random.random(len(y)) < 0.15))
    assert ScorecardClassifier().fit(extract, "y").table_.score(campaign).mean() > 2 * y.mean()
    assert ScorecardClassifier(base_rate=y.mean()).fit(extract, "y").table_.score(
        campaign
    ).mean() == pytest.approx(y.mean(), abs=0.01)
    with pytest.raises(ValueError, match="base_rate"):
        ScorecardClassifier(base_rate=1.5).fit(extract, "y")


def test_missing_values_and_sentinels_have_their_own_points(random):
    x = random.choice([999.0, np.nan, *range(20)], 20_000, p=[0.6, 0.2, *[0.01] * 20])
    chance = np.where(x == 999, 0.05, np.where(np.isnan(x), 0.8, 0.4))
    table = ScorecardClassifier().fit({"a": x}, random.random(len(x)) < chance).table_
    np.testing.assert_allclose(
        table.score({"a": [999, None, 10, 19]}), [0.05, 0.8, 0.4, 0.4], atol=0.06
    )
    assert len(table.features[0].cuts) < 15


def test_many_categories_shrink_to_neutral(random):
    effects, codes = random.normal(size=50_000), np.append(random.integers(1, 50_000, 300_000), 0)
    y = random.random(len(codes)) < expit(effects[codes] - 1)
    table = ScorecardClassifier(nominal=["a"]).fit({"a": codes}, y).table_
    points = table.explain({"a": np.arange(50_001)})["a"].to_numpy()
    assert np.corrcoef(points[:-1], effects)[0, 1] > 0.6
    assert points[-1] == 0 and abs(points[0]) < 0.8 and table.features[0].n_bins < 256


@pytest.mark.parametrize(
    ("X", "y", "expected"),
    [
        (
            {"a": np.arange(1000), "copy": np.arange(1000)},
            np.arange(1000) >= 500,
            np.arange(1000) >= 500,
        ),
        ({"a": [7] * 100}, [0, 0, 0, 1] * 25, 0.25),
        ({"a": [-1e300, 1e300] * 500}, [0, 1] * 500, [0, 1] * 500),
    ],
)
def test_degenerate_data_converges(X, y, expected):
    assert np.abs(ScorecardClassifier().fit(X, y).table_.score(X) - expected).mean() < 0.02


def test_two_rows():
    low, high = ScorecardClassifier().fit({"a": [1, 2]}, [0, 1]).table_.score({"a": [1, 2]})
    assert 0.05 < low <= 0.5 <= high < 0.95


def test_noise_earns_almost_nothing(random):
    X, y = random.normal(size=(5000, 30)), random.random(5000) < 0.1
    assert ScorecardClassifier().fit(X, y).table_.score(X).std() < 0.015


def test_copies_of_rows_and_the_scale_of_weights_add_no_evidence(campaign):
    rows, fresh = campaign.slice(0, 12_000), campaign.slice(12_000)
    y = fresh["y"].to_numpy() == "yes"
    once = roc_auc_score(y, ScorecardClassifier().fit(rows, "y").table_.score(fresh))
    for data, weights in (
        (rows.take(np.arange(12_000).repeat(20)), None),
        (rows, np.full(12_000, 1e4)),
        (rows, np.full(12_000, 1e-6)),
    ):
        assert roc_auc_score(
            y, ScorecardClassifier().fit(data, "y", weights).table_.score(fresh)
        ) == pytest.approx(once, abs=0.006)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_small_public_data_with_two_or_more_classes(load):
    found = fastcmb.cross_validate(ScorecardClassifier(), *load(return_X_y=True)).metrics
    assert found["auc"] > 0.985 and found["log_loss"] < 0.2


def test_the_bank_data(bank):
    assert fastcmb.cross_validate(ScorecardClassifier(), bank, "y").metrics["auc"] > 0.9451


@pytest.mark.parametrize("flag", ["Y", 1.0])
def test_a_flag_that_is_set_or_blank(flag):
    X = {"a": [flag, None] * 100}
    assert ScorecardClassifier().fit(X, [1, 0] * 100).predict(X).tolist() == [1, 0] * 100
