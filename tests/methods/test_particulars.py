"""What is particular to each method."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import TargetEncoder
from sklearn.svm import SVC

import fastcmb
from fastcmb.methods.powell import best_weights


def test_placement_and_margins_match_scikit_learn(random):
    X = random.normal(size=(900, 7))
    model = fastcmb.TSNESVMClassifier(features="dummies", n_iter=75, max_samples=301).fit(
        X[:700], X[:700, 0] > 0.3
    )
    tiles = model._tiles.reshape(len(model._tiles), 7, -1)
    known = tiles.swapaxes(1, 2).reshape(-1, 7)[: len(model.embedding_)]
    rows = (X[700:] - X[:700].mean(0)) / X[:700].std(0)
    nearest = NearestNeighbors(n_neighbors=10).fit(known).kneighbors(rows, return_distance=False)
    places = model.embed(X[700:])
    assert np.bincount(model.embedded_classes_).tolist() == [150, 150]
    np.testing.assert_allclose(places, np.median(model.embedding_[nearest], 1))
    np.testing.assert_allclose(
        model.margins(places)[:, 0],
        SVC(gamma=15).fit(model.embedding_, model.embedded_classes_).decision_function(places),
        atol=1e-10,
    )
    assert len(fastcmb.plots.plot_embedding(model).collections) >= 3
    assert list(fastcmb.plots.plot_kl_divergence(model).lines[0].get_xdata()) == [25, 50, 75]


@pytest.mark.parametrize("copies", [6, 400])
def test_tsne_with_few_or_duplicate_rows(copies):
    X, y = {"a": ["p", "q"] * copies}, [0, 1] * copies
    assert fastcmb.TSNESVMClassifier(n_iter=75).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("method", ["powell", "nelder-mead"])
def test_weights_find_the_true_mixture(method, random):
    chances = random.random((2, 40_000))
    truth = (random.random(40_000) < [0.75, 0.25] @ chances).astype(int)
    weights = best_weights(np.stack([1 - chances, chances], -1), truth, method)
    assert (
        weights[0] / weights.sum() == pytest.approx(0.75, abs=0.02)
        and (weights >= 0).all()
        and (weights <= 5).all()
    )


def test_the_subset_search_drops_a_harmful_member(campaign):
    members = [
        ("a", LogisticRegression()),
        ("b", LogisticRegression(C=0.1)),
        ("wrong", DummyClassifier(strategy="constant", constant=1)),
    ]
    model = fastcmb.SubsetVotingClassifier(members, scoring="log_loss").fit(campaign, "y")
    assert model.chosen_ == ("a", "b") and len(model.search_) == 4


def test_response_encoding_is_cross_fitted(random):
    X, y = (
        pd.DataFrame({"town": random.integers(0, 700, 2000), "x": random.random(2000)}),
        random.integers(0, 2, 2000),
    )
    encoder = fastcmb.ResponseEncoder(nominal=["town"])
    assert (
        roc_auc_score(y, encoder.fit_transform(X, y)[:, 2])
        < 0.55
        < 0.7
        < roc_auc_score(y, encoder.transform(X)[:, 2])
    )
    assert encoder.get_feature_names_out().tolist() == ["x", "town_0", "town_1"]
    np.testing.assert_allclose(
        encoder.transform(X)[:, 2:], TargetEncoder().fit(X[["town"]], y).transform(X[["town"]])
    )
    np.testing.assert_allclose(
        encoder.transform({"town": [-1], "x": [None]}), [[X.x.mean(), 1 - y.mean(), y.mean()]]
    )


def test_planted_features_outrank_noise(random, capsys):
    pytest.importorskip("torch", reason="needs the deep extra")
    X = pd.DataFrame(random.normal(size=(4000, 10))).assign(
        kind=random.choice(list("pqr"), 4000), noise=random.choice(list("pqrs"), 4000), same=1
    )
    y = 2 * X[2] - 2 * X[7] + 3 * (X.kind == "p") > random.logistic(size=4000)
    model = fastcmb.XmCNNClassifier(verbose=True).fit(X, y)
    assert (
        set(np.argsort(model.feature_importances_)[-3:]) == {2, 7, 10}
        and model.feature_importances_[12] == 0
    )
    assert len(model.history_) < 100 and model.history_[-1]["learning_rate"] < 1e-3
    assert "epoch 2: validation loss" in capsys.readouterr().err
