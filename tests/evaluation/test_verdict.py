import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

import fastcmb
from benchmarks.simulations import customers
from fastcmb import Rule, ScorecardClassifier, datasets
from tests.builders import contacts

PRICES = Rule(cost=1, value=6)


@pytest.mark.parametrize("time", [None, True])
@pytest.mark.parametrize("coarse", [False, True])
def test_oversampled_noise_is_no_better_than_chance(coarse, time, random):
    X = customers(random, 5000, 0, 12, coarse)[0]
    y = random.random(5000) < 0.03
    rows = random.permutation(np.append(np.flatnonzero(~y), random.choice(np.flatnonzero(y), 4850)))
    models = {"scorecard": ScorecardClassifier(), "nearest": KNeighborsClassifier()}
    if time:  # as an extract has them, with the copies after the originals
        rows = np.append(np.arange(5000), rows[y[rows]][:1500])
    found = fastcmb.evaluate(X[rows], y[rows], models, time=time, holdout=False)
    assert all(abs(result.metrics["auc"] - 0.5) < 0.08 for result in found.results.values())
    assert "Copies share a fold" in str(found) and "Use " not in str(found)
    assert "better than chance" in found.verdict()[0] and not found.to_dict()["beats_chance"]


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_whole_amounts_on_coarse_noise_are_not_counts(share, random):
    X, y = random.integers(0, 5, (1000, 2)), random.random(1000) < share
    amounts = np.ceil(random.lognormal(4, 1.5, 1000))
    found = fastcmb.evaluate(X, y, ["scorecard"], sample_weight=amounts, holdout=False)
    in_cents = ScorecardClassifier().fit(X, y, amounts + 0.01).table_.score(X)
    assert not found.beats_chance and found.table.score(X) == pytest.approx(in_cents, abs=0.005)


def test_copies_drawn_at_random_show_on_coarse_features(random):
    X, y = random.integers(0, 4, (3000, 5)), random.random(3000) < 0.12
    rows = np.append(np.flatnonzero(~y), random.choice(np.flatnonzero(y), 2640))
    found = fastcmb.evaluate(X[rows], y[rows], ["scorecard"], holdout=False)
    assert "Copies share a fold" in str(found) and not found.beats_chance


@pytest.mark.parametrize("parts", [1, 3])
def test_weights_read_as_counts_are_announced(parts, random):
    X, y = customers(random, 30_000, -1, 4, coarse=True)
    rows = pd.DataFrame(X).add_prefix("x").assign(y=y, part=np.arange(len(y)) % parts)
    rows = rows.value_counts().reset_index().drop(columns="part")
    found = fastcmb.evaluate(rows, "y", ["scorecard"], sample_weight="count", holdout=False)
    assert "read as counts" in str(found) and found.results["scorecard"].metrics["auc"] > 0.72


def test_a_plan_that_breaks_its_budget_is_not_advised(random):
    X = random.standard_normal((6000, 2)) + np.linspace(0, 4, 6000)[:, None]
    y = X[:, 0] + random.logistic(size=6000) > 3
    line = fastcmb.evaluate(X, y, ["scorecard"], time=True, rule=Rule(budget=300)).verdict()[2]
    assert line.startswith("Its thresholds called") and "--top" in line
    with pytest.raises(ValueError, match="as a share"):
        fastcmb.evaluate(X, y, sample_weight=np.full(6000, 1 / 6000), rule=Rule(budget=300))


def test_copies_show_among_very_few_patterns(random):
    X, y = random.integers(0, 5, (5000, 2)), random.random(5000) < 0.03
    rows = np.append(np.flatnonzero(~y), np.flatnonzero(y).repeat(32))
    assert not fastcmb.evaluate(X[rows], y[rows], ["scorecard"], holdout=False).beats_chance


@pytest.mark.parametrize("by_row", [False, True])
def test_look_alikes_keep_their_place_in_time(by_row, random):
    X, y = customers(random, 6000, -2, 8, coarse=True)
    rows = np.arange(6000).repeat(np.where(y, 5, 1))
    time = True if by_row else rows + 0.5
    scores = fastcmb.cross_validate(ScorecardClassifier(), X[rows], y[rows], time=time).scores
    assert np.isnan(scores[: len(rows) // 7]).all() and not np.isnan(scores[len(rows) // 5 :]).any()


def test_honest_rows_with_few_patterns_keep_their_folds(random):
    X, y = customers(random, 8000, -1, 6, coarse=True)
    ours, given = (
        fastcmb.cross_validate(ScorecardClassifier(), X, y, cv).scores
        for cv in (5, StratifiedKFold(5, shuffle=True, random_state=0))
    )
    np.testing.assert_array_equal(ours, given)


def test_models_within_noise_are_not_ranked(random):
    models = {"firm": LogisticRegression(C=0.1), "loose": LogisticRegression()}
    found = fastcmb.evaluate(*customers(random, 3000, -1), models)
    assert len(found.tied) == 1 and "less than their noise" in found.verdict()[0]
    assert (
        fastcmb.evaluate(datasets.make_campaign(8000), "y").verdict()[0].startswith("Use scorecard")
    )


@pytest.mark.parametrize("time", [None, True])
def test_every_figure_comes_from_the_same_decisions(time, campaign):
    found = fastcmb.evaluate(campaign, "y", ["scorecard"], time=time, rule=PRICES)
    figures = json.loads(json.dumps(found.to_dict()))
    plan, model = figures["plan"], figures["models"]["scorecard"]
    (_, wasted), (_, hits) = model["confusion"]
    assert (plan["calls"], plan["hits"], plan["profit"]) == (hits + wasted, hits, 5 * hits - wasted)
    assert plan["threshold"] == model["metrics"]["threshold"] and figures["hindsight"] is None
    assert figures["deciles"][0]["gain"] == pytest.approx(model["metrics"]["gain_at_10"])
    assert str(found).count(f"{plan['profit']:,.0f}") == 2


def test_a_saved_model_is_judged_by_its_own_threshold(scorecard, campaign):
    found = fastcmb.evaluate_saved(scorecard.replace(threshold=0.4), campaign, "y", rule=PRICES)
    assert (
        found.plan.threshold == 0.4 and found.plan.calls == (scorecard.score(campaign) > 0.4).sum()
    )
    assert found.hindsight.profit > found.plan.profit and "In hindsight" in found.verdict()[-1]
    assert "not fitted" not in str(found) and "held-out" not in str(found)


def test_weighted_metrics_match_scikit_learns(random):
    X, y = customers(random, 4000, -1)
    weights = random.lognormal(size=4000) * (random.random(4000) < 0.9)
    rows = np.arange(4000)
    result = fastcmb.cross_validate(
        LogisticRegression(), X, y, [(rows[:3000], rows[3000:])], sample_weight=weights
    )
    scores = (
        LogisticRegression().fit(X[:3000], y[:3000], weights[:3000]).predict_proba(X[3000:])[:, 1]
    )
    for key, metric, given in [
        ("auc", metrics.roc_auc_score, scores),
        ("average_precision", metrics.average_precision_score, scores),
        ("log_loss", metrics.log_loss, scores),
        ("f1", metrics.f1_score, scores > 0.5),
    ]:
        assert result.metrics[key] == pytest.approx(
            metric(y[3000:], given, sample_weight=weights[3000:])
        )
    with pytest.raises(ValueError, match="cannot be fitted with weights"):
        fastcmb.cross_validate(KNeighborsClassifier(), X, y, sample_weight=weights)


@pytest.mark.parametrize("role", ["sample_weight", "counts"])
def test_aggregated_rows_are_judged_as_their_customers(role, random):
    X, y = customers(random, 40_000, -2, 4, coarse=True)
    rows = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    summed = rows.value_counts().reset_index()
    whole, found = fastcmb.evaluate(rows, "y"), fastcmb.evaluate(summed, "y", **{role: "count"})
    assert found.plan.rows == 40_000 and len(found.results["cmb"].scores) == len(summed)
    for name, result in found.results.items():
        assert result.metrics["auc"] == pytest.approx(whole.results[name].metrics["auc"], abs=0.005)


@pytest.mark.parametrize("rule", [Rule(budget=0.1), PRICES])
@pytest.mark.parametrize("how", ["weight", "base_rate"])
def test_a_threshold_from_an_extract_suits_the_population(how, rule, random, tmp_path):
    X, y = customers(random, 200_000, -3)
    keep = y | (random.random(len(y)) < 0.1)
    rows = pd.DataFrame(X[keep]).add_prefix("x").assign(y=y[keep], w=np.where(y[keep], 1, 10))
    rows.to_csv(tmp_path / "in.csv", index=False)
    given = {"weight": "w"} if how == "weight" else {"base_rate": y.mean(), "ignore": ["w"]}
    table = fastcmb.fit_file(tmp_path / "in.csv", "y", rule=rule, **given).table
    called = table.decide(table.score(X)).mean()
    assert (
        called == pytest.approx(0.1, abs=0.01)
        if rule.budget
        else abs(table.threshold - 1 / 6) < 0.03
    )
    found = fastcmb.evaluate_file(tmp_path / "in.csv", "y", ["scorecard"], rule=rule, **given)
    assert found.plan.threshold == pytest.approx(table.threshold, abs=0.04)


@pytest.mark.parametrize("split", [{"time": "day"}, {"time": True}, {"groups": "who"}])
def test_fit_and_evaluate_split_as_told(split, tmp_path):
    rows = pd.concat([contacts(f"2024-{month:02}-01", 700, month) for month in range(1, 9)])
    rows.assign(who=np.arange(len(rows)) % 900).to_csv(tmp_path / "in.csv", index=False)
    given = {
        "as_of": "day",
        "ignore": [] if "groups" in split else ["who"],
        "rule": Rule(budget=0.2),
    }
    table = fastcmb.fit_file(tmp_path / "in.csv", "y", **given, **split).table
    assert (
        table.threshold
        != fastcmb.fit_file(tmp_path / "in.csv", "y", **given | {"ignore": ["who"]}).table.threshold
    )
    assert table.decide(table.score(rows)).mean() == pytest.approx(0.2, abs=0.04)
    found = fastcmb.evaluate_file(tmp_path / "in.csv", "y", **given, **split)
    assert found.beats_chance and found.table.feature_names == ["last_contact", "spend", "day"]
    with pytest.raises(ValueError, match="need a rule"):
        fastcmb.fit_file(tmp_path / "in.csv", "y", **split)
