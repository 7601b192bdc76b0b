import numpy as np
import pyarrow as pa
import pytest
from sklearn import model_selection
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_info

import fastcmb
from fastcmb import CMBClassifier, Rule, cross_validate


@pytest.mark.parametrize(
    "cv", [5, model_selection.KFold(3), model_selection.ShuffleSplit(1, random_state=0)], ids=str
)
def test_one_pass_is_separate_fits(cv, campaign):
    rare = pa.array(
        [9 if i == 17 else None if i % 5 == 0 else i % 2 for i in range(len(campaign))]
    )  # Boolean in one fold only
    rows = campaign.append_column("rare", rare).append_column(
        "once", pa.array(["x" if i == 3 else "y" for i in range(len(campaign))])
    )
    model, y, expected = (
        CMBClassifier(min_correlation=0),
        rows["y"].to_numpy(),
        np.full(len(rows), np.nan),
    )
    splitter = model_selection.StratifiedKFold(5, shuffle=True, random_state=0) if cv == 5 else cv
    for train, test in splitter.split(y, y):
        expected[test] = model.fit(rows.take(train), "y").table_.score(rows.take(test))
    np.testing.assert_allclose(cross_validate(model, rows, "y", cv).scores, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("load", "model"),
    [
        (load_breast_cancer, GaussianNB()),
        (load_iris, GaussianNB()),
        (load_breast_cancer, make_pipeline(StandardScaler(), LinearSVC())),
    ],
)
def test_any_classifier_matches_scikit_learn(load, model):
    X, y = load(return_X_y=True, as_frame=True)
    scoring = {
        "auc": "roc_auc_ovr" if y.nunique() > 2 else "roc_auc",
        "accuracy": "accuracy",
        "macro_f1": "f1_macro",
    }
    expected = model_selection.cross_validate(
        model,
        X,
        y,
        scoring=scoring,
        cv=model_selection.StratifiedKFold(5, shuffle=True, random_state=0),
    )
    result = cross_validate(model, X.assign(label=y), "label")
    for key in scoring:
        assert (result.metrics[key], result.spread[key]) == pytest.approx(
            (expected[f"test_{key}"].mean(), expected[f"test_{key}"].std())
        )
    assert ("log_loss" in result.metrics) == hasattr(model, "predict_proba")
    assert result.baseline["accuracy"] == pytest.approx(y.value_counts(normalize=True).max())


def spy(y, **options):
    """Return, for each fit, the rows that it trained on and scored, and its threads."""
    seen = []

    class Spy(ClassifierMixin, BaseEstimator):
        def __init__(self, n_jobs=-1):
            self.n_jobs = n_jobs

        def fit(self, X, y):
            self.classes_, self.rows_ = np.unique(y), X[:, 0]
            return self

        def predict(self, X):
            seen.append(
                (
                    self.rows_,
                    X[:, 0],
                    max([self.n_jobs, *(pool["num_threads"] for pool in threadpool_info())]),
                )
            )
            return self.classes_[X[:, 0] % 2]

    cross_validate(Spy(), np.arange(len(y))[:, None], y, n_jobs=2, **options)
    return seen


def test_groups_time_and_threads(random):
    y, groups, days = (
        random.integers(0, 2, 600),
        random.integers(0, 400, 600),
        random.integers(0, 30, 600),
    )
    for train, test, threads in spy(y, groups=groups.astype(str)):
        assert not set(groups[train]) & set(groups[test]) and threads == 1
    splits = spy(y, time=days.astype("datetime64[D]"), groups=groups)
    assert len(splits) == 5
    for train, test, _ in splits:
        assert days[train].max() < days[test].min() and not set(groups[train]) & set(groups[test])
    assert all(train.max() < test.min() for train, test, _ in spy(y, time=True))


def test_a_threshold_is_chosen_inside_the_training_rows(random):
    y = random.integers(0, 2, 300)
    (_, held_out, _), (inner_train, inner_test, _) = spy(
        y, cv=[(np.arange(200), np.arange(200, 300))], rule=Rule()
    )
    assert (
        {*inner_train, *inner_test} == set(range(200))
        and not set(inner_train) & set(inner_test)
        and held_out.min() == 200
    )


def test_shuffled_labels_give_chance(learner, campaign, random):
    y = random.permutation(campaign["y"].to_numpy())
    rows = campaign.drop_columns("y").append_column(
        "town", pa.array(random.integers(0, 4000, len(y)).astype(str)).cast(pa.string())
    )
    result = cross_validate(learner(nominal=["town"]), rows, y, rule=Rule())
    assert result.metrics["auc"] == pytest.approx(0.5, abs=0.02)
    assert result.metrics["precision"] == pytest.approx((y == "yes").mean(), abs=0.02)
    assert ("log_loss" in result.metrics) == (learner is fastcmb.ScorecardClassifier)


def test_the_positive_class_can_be_the_first(learner, campaign):
    yes, no = (
        cross_validate(learner(), campaign, "y", positive=label, rule=Rule(budget=2000))
        for label in ("yes", "no")
    )
    assert no.metrics["auc"] == pytest.approx(yes.metrics["auc"], abs=1e-3)
    assert no.metrics["called"] == pytest.approx(0.1, abs=0.04) and no.metrics["precision"] > 0.9
