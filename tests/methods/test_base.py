"""What every method promises."""

import json
import pickle
import sys

import numpy as np
import pyarrow.csv
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastcmb
from fastcmb import (
    BootstrapStackingClassifier,
    PowellVotingClassifier,
    ResponseEncoder,
    SubsetVotingClassifier,
    TSNESVMClassifier,
    XmCNNClassifier,
)

MEMBERS = [LogisticRegression(), GaussianNB()]
QUICK = {
    "tsne-svm": (lambda: TSNESVMClassifier(n_iter=90), None),
    "tsne-svm on dummies": (lambda: TSNESVMClassifier(features="dummies", n_iter=90), None),
    "stacking": (lambda: BootstrapStackingClassifier(n_estimators=15, min_samples_leaf=20), None),
    "powell": (PowellVotingClassifier, "catboost"),
    "powell with SMOTE": (
        lambda: PowellVotingClassifier(MEMBERS, resampling="smote", method="nelder-mead"),
        "imblearn",
    ),
    "powell undersampled": (
        lambda: PowellVotingClassifier(MEMBERS, resampling="undersample"),
        "imblearn",
    ),
    "subsets": (lambda: SubsetVotingClassifier(MEMBERS), None),
    "xmcnn": (lambda: XmCNNClassifier(max_epochs=5), "torch"),
    "dnn with SMOTE": (
        lambda: XmCNNClassifier(widths=(), max_epochs=3, resampling="smote"),
        "torch",
    ),
}


@pytest.fixture(params=QUICK)
def make(request):
    build, module = QUICK[request.param]
    if module:
        pytest.importorskip(module, reason="needs an extra")
    return build


def test_seeded_pickled_calibrated_and_the_same_in_any_batch(make, campaign):
    train, test = campaign[:4000], campaign[4000:7000]
    model, y = make().fit(train, "y"), test["y"].to_numpy() == "yes"
    found = model.predict_proba(test)
    assert fastcmb.Curve.of(y, found[:, 1]).auc() > 0.6
    assert found[:, 1].mean() == pytest.approx(y.mean(), abs=0.05)
    assert set(model.predict(test)) <= {"no", "yes"} and model.predict(test[:0]).shape == (0,)
    for other in (pickle.loads(pickle.dumps(model)), make().fit(train.to_pandas(), "y")):
        np.testing.assert_allclose(other.predict_proba(test.to_pandas()), found, atol=1e-12)
    np.testing.assert_allclose(
        np.vstack([model.predict_proba(test[i : i + 1]) for i in range(25)]), found[:25], atol=1e-12
    )


def test_shuffled_labels_give_chance(make, campaign, random):
    rows = campaign[:3000].drop_columns("y").append_column("town", [random.integers(0, 900, 3000)])
    result = fastcmb.cross_validate(
        make().set_params(nominal=["town"]), rows, random.random(3000) < 0.3, cv=2
    )
    assert result.metrics["auc"] == pytest.approx(0.5, abs=0.04)


@parametrize_with_checks(
    [
        TSNESVMClassifier(n_iter=60),
        BootstrapStackingClassifier(n_estimators=8),
        PowellVotingClassifier(MEMBERS),
        SubsetVotingClassifier(MEMBERS),
        ResponseEncoder(),
    ]
)
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize(
    ("name", "module"),
    [("tsne-svm", "numpy"), ("stacking", "numpy"), ("powell", "catboost"), ("xmcnn", "torch")],
)
def test_each_is_a_model_of_evaluate(name, module, campaign, cli, tmp_path):
    pytest.importorskip(module, reason="needs an extra")
    pyarrow.csv.write_csv(campaign[:500], tmp_path / "a.csv")
    status, out, _ = cli(
        "evaluate",
        tmp_path / "a.csv",
        "--target",
        "y",
        "--model",
        name,
        "--folds",
        2,
        "--no-holdout",
        "--json",
    )
    assert status == 0 and json.loads(out)["best"] == name


@pytest.mark.parametrize(
    ("model", "module", "extra"),
    [(XmCNNClassifier(), "torch", "deep"), (PowellVotingClassifier(), "catboost", "ensemble")],
)
def test_a_missing_extra_names_its_install_command(model, module, extra, campaign, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf'pip install ".\[{extra}\]"'):
        model.fit(campaign[:200], "y")


@pytest.mark.parametrize(
    "model",
    [
        TSNESVMClassifier(n_iter=30),
        BootstrapStackingClassifier(n_estimators=5),
        PowellVotingClassifier(MEMBERS[:1]),
    ],
)
def test_no_usable_feature_still_gives_a_row_for_each_row(model):
    assert model.fit({"a": [1.0] * 40}, [0, 1] * 20).predict({"a": [1.0, 2.0]}).shape == (2,)


def test_a_rare_class_is_neither_leaked_nor_allowed_to_starve_the_rest(random):
    X, y = random.normal(size=(600, 4)), np.arange(600) < 9
    assert BootstrapStackingClassifier(n_estimators=50).fit(X, y).predict_proba(
        random.normal(size=(600, 4))
    )[:, 1].mean() == pytest.approx(0.015, abs=0.007)
    assert len(TSNESVMClassifier(n_iter=30).fit(X, y).embedding_) > 200
