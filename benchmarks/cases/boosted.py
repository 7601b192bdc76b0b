"""The boosted table against default CatBoost, which has 1,000 trees."""

import functools

import numpy as np
import pyarrow as pa

from fastcmb import BoostedTableClassifier
from fastcmb.scaling.workloads import resample

from .. import data, peers
from ..registry import OURS, SCALE, case

#: The bank data takes about 250 terms, and the airline's all 600.
_SETS = {"bank": data.task, "airline-satisfaction": data.larger}


@functools.cache
def _fitted(name):
    """Return the rows, our table, and CatBoost: on the same table, and on a matrix of codes."""
    X, y = _SETS[name](name)
    step = 1 if SCALE >= 0.1 else len(y) // 500
    X, y = X[::step], y[::step]
    rows = pa.table(X)
    forests = (
        peers.catboost(X).fit(peers.without_gaps(X), y),
        peers.catboost().fit(peers.matrix(rows), y),
    )
    return rows, y, BoostedTableClassifier(verbose=False).fit(X, y).table_, *forests


def _score(name, rows):
    train, _, table, forest, plain = _fitted(name)
    X = resample(train, rows)
    frame, ready = X.to_pandas(), np.asfortranarray(peers.matrix(X, np.float32))
    return {
        OURS: lambda: table.score(frame),
        "CatBoost, the same table": lambda: forest.predict_proba(frame, thread_count=peers.THREADS),
        "CatBoost, a ready matrix": lambda: plain.predict_proba(ready, thread_count=peers.THREADS),
    }


def _one(name, _rows):
    train, y, table, _, plain = _fitted(name)
    ready = peers.matrix(train)
    booster = peers.lightgbm().fit(ready, y, categorical_feature=peers.coded(train)).booster_
    record, row = train[:1].to_pylist()[0], ready[:1]
    return {
        OURS: lambda: table.score_one(record),
        "CatBoost": lambda: plain.predict_proba(row[0], thread_count=1),
        "LightGBM": lambda: booster.predict(row, num_threads=1),
    }


def _contributions(name, rows):
    from catboost import Pool

    train, _, table, _, plain = _fitted(name)
    X = resample(train, rows)
    pool = Pool(peers.matrix(X))
    return {
        OURS: lambda: table.explain(X, by="feature"),
        "CatBoost SHAP": lambda: plain.get_feature_importance(
            pool, "ShapValues", thread_count=peers.THREADS
        ),
    }


def _register(name, rows, targets, build):
    for chosen in _SETS:
        case(f"Boosted {name}, {chosen}", rows, targets)(lambda n, own=chosen: build(own, n))


_register("score", 10_000_000, {"CatBoost, the same": 20, "CatBoost, a ready": None}, _score)
_register("score_one", 1, {"CatBoost": 2, "LightGBM": 2}, _one)
_register("points by feature", 100_000, {"CatBoost": 100}, _contributions)


def _fit(rows):
    X, y = data.generated(rows, 20, is_deep=True)
    return {
        OURS: lambda: BoostedTableClassifier(verbose=False).fit(X, y),
        "LightGBM": lambda: peers.lightgbm().fit(X, y),
    }


case("Boosted fit, 20 generated features", 1_000_000, {"LightGBM": None})(_fit)
case("Boosted fit, ten times the rows", 10_000_000, {"LightGBM": None})(_fit)
