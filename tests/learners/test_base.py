"""What both learners promise."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastcmb import BoostedTableClassifier, CMBClassifier, ScorecardClassifier

X = {"a": [1.0, 2, 3, 7, 8, 9] * 10}
Y = [0, 0, 0, 1, 1, 1] * 10


@parametrize_with_checks([CMBClassifier(), ScorecardClassifier(), BoostedTableClassifier()])
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


def test_pipeline_search_and_pickle(learner, campaign):
    frame = campaign.slice(0, 3000).to_pandas()
    y = frame.pop("y")
    search = GridSearchCV(learner(), {"threshold": [0.2, 0.9]}, scoring="f1_macro", cv=3).fit(
        frame, y
    )
    assert (
        search.best_params_["threshold"] in (0.2, 0.9)
        and len(set(search.cv_results_["mean_test_score"])) == 2
    )
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(search)).predict_proba(frame), search.predict_proba(frame)
    )
    assert (
        make_pipeline(StandardScaler(), learner()).fit(pd.DataFrame(X), Y).score(pd.DataFrame(X), Y)
        == 1
    )


@pytest.mark.parametrize(
    "pair",
    [
        ("no", "yes"),
        (False, True),
        (-1, 2**40),
        (0.0, 1.0),
        (0.5, 1.5),
        (b"a", b"b"),
        (dt.date(2020, 1, 1), dt.date(2021, 1, 1)),
        (Decimal("1.10"), Decimal("2.00")),
    ],
)
@pytest.mark.parametrize(
    "container", [list, pd.Series, pa.array, pl.Series, lambda y: pd.Series(y, dtype="category")]
)
def test_labels_of_any_type(learner, pair, container):
    y = [pair[k] for k in Y]
    model = learner().fit(X, container(y))
    assert model.classes_.tolist() == list(pair)
    assert model.predict(X).tolist() == y


@pytest.mark.parametrize(
    ("labels", "given", "positive"),
    [
        (["Yes", " yes", "no"], None, "Yes"),
        ([True, True, False], None, True),
        (["stay", "stay", "churn"], None, "churn"),
        ([1, 1, 0], "0", 0),
        ([True, True, False], "no", False),
    ],
)
def test_the_positive_class(learner, labels, given, positive):
    data = {"a": [1, 2, 9] * 20}
    model = learner(positive=given).fit(data, [labels[0]] * 2 + labels[2:] + labels * 19)
    assert model.table_.positive == positive
    np.testing.assert_array_equal(
        model.predict_proba(data)[:, list(model.classes_).index(positive)], model.table_.score(data)
    )
    assert model.predict(data)[2] == labels[2]


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, (X, [1] * 60), "one class"),
        ({}, (X, [None, *Y[1:]]), "missing labels"),
        ({}, (X, [np.nan, *Y[1:]]), "missing labels"),
        ({}, (X, Y[1:]), "60 rows but the length of y is 59"),
        ({}, (X, np.arange(60) / 7), "continuous"),
        ({}, (X, "y"), r"absent.*'y'"),
        ({}, ({"a": []}, []), "no rows"),
        ({}, (pd.DataFrame([[1, 2]] * 60, columns=["a", "a"]), Y), r"duplicate.*'a'"),
        ({}, ({"a": [[1]] * 60}, Y), "'a' has the nested type"),
        ({}, (X, Y, [-1] * 60), "not negative"),
        ({}, (X, Y, [np.nan] * 60), "finite"),
        ({}, (X, Y, ["x"] * 60), "must hold numbers"),
        ({}, (X, Y, [0] * 60), "zero"),
        ({}, (X, Y, [1] * 3), "length of sample_weight"),
        ({"ordinal": {"a": [1, 2, 3, 7, 8]}}, (X, Y), r"'a' holds '9'.*declared"),
        ({"nominal": ["b"]}, (X, Y), r"nominal.*'b'"),
        ({"positive": 7}, (X, Y), "positive class 7"),
        ({"threshold": 2}, (X, Y), "threshold"),
        ({"threshold": 0.3}, (X, [0, 1, 2] * 20), "two classes"),
    ],
)
def test_bad_input_is_named(learner, options, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learner(**options).fit(*arguments)


def test_weights_repeat_rows(learner, campaign, random):
    rows, weights = campaign.slice(0, 1500), random.integers(0, 4, 1500)
    repeated = learner().fit(rows.take(np.arange(1500).repeat(weights)), "y").predict_proba(rows)
    weighted = (
        learner().fit(rows.append_column("w", pa.array(weights)), "y", "w").predict_proba(rows)
    )
    np.testing.assert_allclose(weighted, repeated, atol=1e-9)
