"""Five folds with metrics, against scikit-learn's ``cross_validate`` on the same pandas table."""

import functools

from sklearn import model_selection
from sklearn.naive_bayes import GaussianNB

import fastcmb

from .. import data, peers
from ..registry import OURS, case

_METRICS = ["accuracy", "precision", "recall", "f1", "f1_macro", "roc_auc", "average_precision"]


def _theirs(model, X, y, n_jobs):
    folds = model_selection.StratifiedKFold(5, shuffle=True, random_state=0)
    return model_selection.cross_validate(
        model, X, y, cv=folds, scoring=_METRICS, n_jobs=n_jobs, error_score="raise"
    )


def _frame(rows):
    X, y = data.bank(None if rows == 41_188 else rows)
    return X.to_pandas(), y


def _cmb(rows):
    X, y = _frame(rows)
    bayes = functools.partial(_theirs, peers.encoded(GaussianNB()), X, y)
    return {
        OURS: lambda: fastcmb.cross_validate(fastcmb.CMBClassifier(), X, y),
        **{f"GaussianNB, n_jobs={n}": functools.partial(bayes, n) for n in {1, peers.THREADS}},
    }


case("CMB 5-fold, the bank data", 41_188, {"GaussianNB": 20})(_cmb)
case("CMB 5-fold", 5_000_000, {"GaussianNB": 20})(_cmb)


@case("Scorecard 5-fold", 1_000_000, {"LightGBM": 2})
def _scorecard(rows):
    X, y = _frame(rows)
    return {
        OURS: lambda: fastcmb.cross_validate(fastcmb.ScorecardClassifier(), X, y),
        "LightGBM, threads in each fit": lambda: _theirs(peers.lightgbm(), X, y, 1),
        "LightGBM, folds in parallel": lambda: _theirs(
            peers.lightgbm().set_params(n_jobs=1), X, y, peers.THREADS
        ),
    }
