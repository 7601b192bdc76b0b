"""CMB against the same formula in Polars, naive Bayes and boosted trees."""

import numpy as np
from sklearn.naive_bayes import GaussianNB

from fastcmb import CMBClassifier
from fastcmb.scaling.workloads import read_bytes

from .. import data, peers
from ..registry import OURS, case

ROWS = 10_000_000


def _table():
    return CMBClassifier().fit(*data.bank()).table_


@case("CMB score, dictionary columns", ROWS, {"Polars": 6, "GaussianNB": 40, "reading": 0.5})
def _score(rows):
    table, (X, y) = _table(), data.bank(rows)
    ready, used = peers.matrix(X), X.select(table.feature_names)
    bayes = GaussianNB().fit(ready[:100_000], y[:100_000])
    return {
        OURS: lambda: table.score(X),
        **peers.polars_scorers(table, X),
        "GaussianNB": lambda: bayes.predict_proba(ready),
        "reading the bytes": lambda: read_bytes(used),
    }


@case("CMB score, dictionary columns, into a reused output", ROWS, {"reading": None})
def _score_into(rows):
    table, (X, _), out = _table(), data.bank(rows), np.empty(rows)
    used = X.select(table.feature_names)
    return {OURS: lambda: table.score(X, out), "reading the bytes": lambda: read_bytes(used)}


@case("CMB score, plain strings", ROWS, {"Polars": 4})
def _score_strings(rows):
    table, (X, _) = _table(), data.bank(rows, strings=True)
    return {OURS: lambda: table.score(X), **peers.polars_scorers(table, X)}


@case("CMB fit", ROWS, {"GaussianNB": 20})
def _fit(rows):
    X, y = data.bank(rows)
    ready = peers.matrix(X)
    return {
        OURS: lambda: CMBClassifier().fit(X, y),
        "GaussianNB": lambda: GaussianNB().fit(ready, y),
    }


def _against_clean(name, change):
    @case(f"CMB score, {name}", ROWS, {"clean": 1 / 1.5})
    def _score(rows):
        table, (X, _) = _table(), data.bank(rows)
        changed = change(X)
        return {OURS: lambda: table.score(changed), "clean": lambda: table.score(X)}

    @case(f"CMB fit, {name}", ROWS, {"clean": 1 / 1.5})
    def _fit(rows):
        X, y = data.bank(rows)
        changed = change(X)
        return {
            OURS: lambda: CMBClassifier().fit(changed, y),
            "clean": lambda: CMBClassifier().fit(X, y),
        }


_against_clean("10% nulls", lambda X: data.with_nulls(X, 0.1))
_against_clean("64k-row chunks", lambda X: data.in_chunks(X, 1 << 16))


@case("CMB score, small batch", 1_000, {"": 3})
def _batch(rows):
    table, (X, _) = _table(), data.bank(rows)
    batch = X.to_batches()[0]
    return {
        OURS: lambda: table.score(batch),
        **peers.polars_scorers(table, X),
        **peers.tree_scorers(*data.bank(), X),
    }


def one_record(table, rows):
    """Return the calls that score one record."""
    X, _ = data.bank(rows)
    record, trees = X.to_pylist()[0], peers.tree_scorers(*data.bank(), X)
    return {OURS: lambda: table.score_one(record), "LightGBM": trees["LightGBM"]}


@case("CMB score_one", 1, {"LightGBM": 2})
def _one(rows):
    return one_record(_table(), rows)


@case("CMB fit, then score", 1_000, {"GaussianNB": None})
def _small_fit(rows):
    X, y = data.bank(rows)
    ready = peers.matrix(X)
    return {
        OURS: lambda: CMBClassifier().fit(X, y).table_.score(X),
        "GaussianNB fit and score": lambda: GaussianNB().fit(ready, y).predict_proba(ready),
    }


@case("CMB fit and predict, the bank data (paper: 0.45 to 0.81 s on a Core i7 laptop)", 41_188)
def _paper(rows):
    X, y = data.bank(strings=True)
    X, y = X.slice(0, rows), y[:rows]
    return {OURS: lambda: CMBClassifier().fit(X, y).predict(X)}
