import json

import numpy as np
import pyarrow as pa
import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

import fastcmb


def test_identifiers_and_suspects(campaign, random):
    rows, y = len(campaign), campaign["y"].to_numpy() == "yes"
    added = {
        "serial": np.arange(rows) * 1000 + random.integers(0, 900, rows),
        "shuffled": random.permutation(rows) * 8 + 3,
        "CustomerID": random.integers(0, rows // 2, rows),
        "email": [f"{i}@example.org" for i in range(rows)],
        "cents_paid": random.lognormal(14, 1, rows).astype(int),
        "minutes": random.exponential(1 + 6 * y),
    }
    leaks = fastcmb.check_leaks(
        pa.table(dict(zip(campaign.column_names, campaign.columns, strict=True)) | added), "y"
    )
    assert list(leaks.identifiers) == ["serial", "shuffled", "CustomerID", "email"]
    assert list(leaks.suspects) == ["minutes"] and "--ignore minutes" in leaks.messages()[0]


def test_the_bank_data_falls_on_its_last_fifth(bank):
    evaluation = fastcmb.evaluate(bank, "y", ignore=["duration"])
    assert evaluation.best == "scorecard" and not evaluation.leaks.suspects
    assert (
        evaluation.holdouts["scorecard"].metrics["auc"]
        < evaluation.results["scorecard"].metrics["auc"] - 0.05
    )
    assert "expect the lower figure" in evaluation.verdict()[1]


def test_own_models_many_classes_and_sorted_labels():
    evaluation = fastcmb.evaluate(
        *load_iris(return_X_y=True), {"bayes": GaussianNB(), "cmb": fastcmb.CMBClassifier()}
    )
    assert (
        evaluation.plan is None and not evaluation.holdouts and "sorted by label" in str(evaluation)
    )
    assert json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))["best"] == "bayes"


def test_a_saved_model_on_a_later_campaign(scorecard):
    later = fastcmb.datasets.make_campaign(5000, seed=9)
    y = later["y"].cast(pa.string()).to_numpy() == "yes"
    (result,) = fastcmb.evaluate_saved(scorecard, later, y).results.values()
    assert result.metrics["auc"] == fastcmb.Curve.of(y, scorecard.score(later)).auc()
    with pytest.raises(ValueError, match="'maybe'"):
        fastcmb.evaluate_saved(scorecard, later, np.where(y, "maybe", "no"))
