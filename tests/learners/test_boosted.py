import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

import fastcmb
from benchmarks.simulations import customers, outcomes
from fastcmb import BoostedTableClassifier, ScorecardClassifier, progress
from fastcmb.learners.boosted import crosses
from tests.builders import contacts, shops, three_ways


def fit(X, y, *weights, **settings):
    return BoostedTableClassifier(**settings).fit(X, y, *weights).table_


def n_deep(table):
    return sum(term.is_deep for term in table.terms)


@pytest.fixture(scope="module", params=[three_ways, shops])
def case(request):
    return request.param, fit(*request.param(30_000)[:2])


def test_it_closes_most_of_the_scorecards_gap_and_is_calibrated(case):
    make, table = case
    X, y, truth = make(50_000, 1)
    card = ScorecardClassifier().fit(*make(30_000)[:2]).table_
    best, ours, plain = (log_loss(y, own) for own in (truth, table.score(X), card.score(X)))
    assert ours - best < 0.45 * (plain - best)
    assert np.abs(np.subtract(*fastcmb.Curve.of(y, table.score(X)).groups())).mean() < 0.015
    assert any(term.combinations is not None for term in table.terms) == (make is shops)


def test_threads_and_the_order_of_rows_and_columns_change_nothing(case):
    make, table = case
    X, y, _ = make(30_000)
    for other in (fit(X, y, n_jobs=1), fit(X, y, n_jobs=3), fit(X.iloc[::-1, ::-1], y[::-1])):
        np.testing.assert_allclose(other.score(X), table.score(X), rtol=0, atol=1e-9)


def test_threads_change_no_byte_where_the_rows_are_sharded(tmp_path):
    X, y, _ = three_ways(140_001)
    for n_jobs in (1, 3):
        fit(X, y, n_jobs=n_jobs, max_terms=40).save(tmp_path / str(n_jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.mark.parametrize(("features", "strength"), [(12, 0), (20, 1)])
def test_many_wide_features_keep_their_own_effects(features, strength, random):
    X = random.integers(0, 150, (60_000, features))
    effects = random.normal(0, 0.4, (features, 150))
    log_odds = effects[np.arange(features), X].sum(1) - 1
    X = np.column_stack([X, random.integers(0, 8, len(X))])
    log_odds += strength * random.normal(size=(150, 8))[X[:, 0], X[:, -1]]
    y = outcomes(random, log_odds)
    ours, card = (
        model(nominal=list(range(features + 1))).fit(X[:40_000], y[:40_000]).table_
        for model in (BoostedTableClassifier, ScorecardClassifier)
    )
    gain = log_loss(y[40_000:], card.score(X[40_000:])) - log_loss(
        y[40_000:], ours.score(X[40_000:])
    )
    assert gain >= 0.01 * strength and len(ours.features) >= features


def test_the_commonest_combinations_are_those_with_most_customers(monkeypatch):
    X, y, _ = shops(30_000)
    rows = X.drop(columns="spend").assign(y=y).value_counts().reset_index()
    monkeypatch.setattr(crosses, "MOST_COMBINATIONS", 1500)
    table = fit(rows, "y", None, "count")
    (cross,) = (term for term in table.terms if term.is_deep and term.combinations is not None)
    listed, others = (
        own.sum(0) for own in np.split(table.profile.terms[table.terms.index(cross)], [-1])
    )
    assert 1450 < cross.n_cells <= 1501
    assert listed[1] / listed.sum() == pytest.approx(others[1] / others.sum(), abs=0.04)


def test_it_is_an_ordinary_table(case, tmp_path):
    make, table = case
    X = make(20_000, 2)[0]
    scores = table.score(X)
    table.save(tmp_path / "a.json")
    for other in (fastcmb.load(tmp_path / "a.json"), pickle.loads(pickle.dumps(table))):
        np.testing.assert_array_equal(other.score(X), scores)
        assert other.importances() == table.importances()
    assert [table.score_one(row) for row in X[:20].to_dict("records")] == scores[:20].tolist()
    np.testing.assert_array_equal(
        np.sum(table.explain(X, "feature").columns, 0), table.raw_score(X)
    )
    assert max(table.drift(X)["psi"].to_pylist()) < 0.05
    assert table.reasons(X)["reason_1"][scores.argmax()].as_py()
    assert "deep terms" in str(table) and str(table).count("\n") < 600


def test_new_rows_do_not_drift_from_those_that_a_cross_knows():
    table = fit(*shops(9000)[:2])
    assert n_deep(table) and table.drift(shops(9000, 1)[0])["psi"][-1].as_py() < 0.01
    few = shops(500, 2)[0]
    assert max(table.drift(few)["psi"].to_pylist()) < 0.1
    assert max(table.drift(few.assign(shop=few.shop.str[:2]))["psi"].to_pylist()) > 1


@pytest.mark.parametrize("rows", [30, 500, 3000])
def test_on_small_data_it_is_the_scorecard(rows, random):
    X, y = customers(random, rows, 0)
    np.testing.assert_array_equal(
        fit(X, y).score(X), ScorecardClassifier().fit(X, y).table_.score(X)
    )


@pytest.mark.parametrize("how", ["plain", "copies", "amounts"])
def test_noise_gets_no_deep_terms(how, random):
    X, y = shops(6000)[0].assign(more=random.normal(size=6000)), random.random(6000) < 0.1
    rows = np.arange(6000).repeat(np.where(y & (how == "copies"), 9, 1))
    weights = random.lognormal(4, 1.5, 6000) if how == "amounts" else None
    assert not n_deep(fit(X.iloc[rows], y[rows], weights))


@pytest.mark.parametrize("how", ["row number", "jitter", "join", "exact"])
def test_repeated_customers_are_not_learnt_by_heart(how, random):
    def draw(rows):
        X = pd.DataFrame(random.zipf(1.3, (rows, 6)) % 60).add_prefix("c").astype(str) + "k"
        X[["a", "b"]] = random.normal(size=(rows, 2))
        return X.assign(extra=random.integers(0, 8, rows)), outcomes(random, X.a.to_numpy() - 2)

    (X, y), (test, truth) = draw(12_000), draw(20_000)
    rows = np.arange(len(y)).repeat(random.integers(1, 6, len(y)) * (y | (how == "join")) + 1)
    X = X.iloc[rows].copy()
    if how == "jitter":
        X[["a", "b"]] += random.normal(0, 0.05, (len(X), 2))
    elif how == "exact":
        X = X.assign(a=X.a.round(), b=0)
    else:
        X["extra"] = random.integers(0, 8, len(X)) if how == "join" else random.permutation(len(X))
    ours, card = (
        log_loss(truth, model(base_rate=y.mean()).fit(X, y[rows]).table_.score(test))
        for model in (BoostedTableClassifier, ScorecardClassifier)
    )
    assert ours < card + 0.003


def test_counts_are_evidence(random):
    X = random.integers(0, 2, (60_000, 5))
    truth = expit(X[:, :4].sum(1) % 2 - 1.5)
    rows = pd.DataFrame(X).add_prefix("x").assign(y=random.random(len(X)) < truth)
    table = fit(rows.value_counts().reset_index(), "y", None, "count")
    assert np.abs(table.score(X) - truth).mean() < 0.02


def test_base_rate_undoes_undersampling(random):
    X, y, _ = three_ways(40_000)
    keep = y | (random.random(len(y)) < 0.3)
    table = fit(X[keep], y[keep], base_rate=y.mean())
    assert n_deep(table) and table.score(X).mean() == pytest.approx(y.mean(), abs=0.015)


@pytest.mark.parametrize("make", [three_ways, shops])
def test_monotone_holds_in_every_row(make):
    X, y, _ = make(20_000)
    signs = {"a": -1, "c": 1, "d": 1} if make is three_ways else {"spend": 1}
    y = y | (X.b * X.c * (X.kind < "x") > 0.5).to_numpy() if make is three_ways else y
    table = fit(X, y, monotone=signs)
    assert n_deep(table)
    for name, sign in signs.items():
        scores = [table.raw_score(X[:500].assign(**{name: x})) for x in np.linspace(-3, 3, 60)]
        assert (sign * np.diff(scores, axis=0)).min() >= 0


@pytest.mark.parametrize("make", [three_ways, shops])
def test_three_classes(make, random):
    X, _, chances = make(60_000)
    truth = softmax(np.log(chances / (1 - chances))[:, None] * [1, 0, -0.5], 1)
    y = (truth.cumsum(1) < random.random((len(X), 1))).sum(1)
    ours, card = (
        model().fit(X[:40_000], y[:40_000]).predict_proba(X[40_000:])
        for model in (BoostedTableClassifier, ScorecardClassifier)
    )
    best, loss, plain = (log_loss(y[40_000:], own) for own in (truth[40_000:], ours, card))
    assert loss - best < 0.45 * (plain - best)
    assert ours.mean(0) == pytest.approx(truth.mean(0), abs=0.01)


@pytest.mark.parametrize("as_of", [None, "2024-07-01"])
def test_dates_enter_deep_terms_only_as_days(as_of):
    rows = contacts("2024-07-01").drop(columns="day").join(three_ways(20_000)[0][["a", "b"]])
    rows["y"] ^= (rows.a * rows.b > 0) & (rows.last_contact < "2024-04-01")
    table = fit(rows, "y", as_of=as_of)
    deep = {table.features[j].name for term in table.terms if term.is_deep for j in term.features}
    assert ("last_contact" in deep) == bool(as_of)


def test_max_terms_and_progress(capsys, monkeypatch):
    clock = iter(range(0, 10**6, 20))
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    X, y, _ = three_ways(20_000)
    assert 0 < n_deep(fit(X, y, max_terms=30)) <= 30
    assert "fitted: 30 of 30 terms" in capsys.readouterr().err
    assert not n_deep(fit(X, y, max_terms=0)) and n_deep(fit(X, y, max_terms=30, verbose=False))
    assert not capsys.readouterr().err
    with pytest.raises(ValueError, match="max_terms"):
        fit(X, y, max_terms=-1)
