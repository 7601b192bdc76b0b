"""The scorecard against boosted trees."""

import numpy as np

from fastcmb import ScorecardClassifier, datasets

from .. import data, peers
from ..registry import OURS, case
from .cmb import one_record


def _table():
    return ScorecardClassifier().fit(*data.bank()).table_


@case("Scorecard score", 10_000_000, {"CatBoost": 8, "LightGBM": 50})
def _score(rows):
    table, (X, _) = _table(), data.bank(rows)
    return {OURS: lambda: table.score(X), **peers.tree_scorers(*data.bank(), X)}


@case("Scorecard score_one", 1, {"LightGBM": 2})
def _one(rows):
    return one_record(_table(), rows)


@case("Scorecard reasons", 50_000, {"LightGBM": 20})
def _reasons(rows):
    table, (X, _), (train, labels) = _table(), data.bank(rows), data.bank()
    booster = (
        peers.lightgbm()
        .fit(peers.matrix(train), labels, categorical_feature=peers.coded(train))
        .booster_
    )
    ready = peers.matrix(X)
    return {
        OURS: lambda: table.reasons(X),
        "LightGBM pred_contrib": lambda: booster.predict(ready, pred_contrib=True),
    }


@case("Scorecard fit, bank rows, which are copies", 1_000_000, {"LightGBM": 3})
def _fit(rows):
    return _fits(*data.bank(rows, part="train"))


def _fits(X, y):
    ready = peers.matrix(X)
    return {
        OURS: lambda: ScorecardClassifier().fit(X, y),
        "LightGBM": lambda: peers.lightgbm().fit(ready, y, categorical_feature=peers.coded(X)),
    }


@case("Scorecard fit, a generated campaign", 1_000_000, {"LightGBM": 10})
def _campaign(rows):
    return _fits(*data.split_labels(datasets.make_campaign(rows)))


def _generated(features, is_weighted=False):
    def build(rows):
        X, y = data.generated(rows, features)
        weights = np.random.default_rng(1).lognormal(size=rows) if is_weighted else None
        return {
            OURS: lambda: ScorecardClassifier().fit(X, y, weights),
            "LightGBM": lambda: peers.lightgbm().fit(X, y, weights),
        }

    return build


case("Scorecard fit, 20 generated features", 1_000_000, {"LightGBM": 10})(_generated(20))
case("Scorecard fit, the same with uneven weights", 1_000_000, {"LightGBM": 3})(
    _generated(20, True)
)
case("Scorecard fit, 20 generated features, ten times the rows", 10_000_000, {"LightGBM": 1})(
    _generated(20)
)
case("Scorecard fit, 1,000 generated features", 100_000, {"LightGBM": 1})(_generated(1000))
