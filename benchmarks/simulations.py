"""The scorecard on data whose truth is known: ``python -m benchmarks.simulations``.

Each case gives one figure for a seed, and the mean over seeds must stay within its bounds. Unless a
case says otherwise, there are ten standard normal features, of which three have an effect.
"""

import argparse
import functools
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from fastcmb import Curve, ScorecardClassifier

EFFECTS = np.array([0.8, -0.6, 0.4])


class Case(NamedTuple):
    """A measurement, the bounds of its mean, and how many seeds a quick check needs."""

    measure: object
    low: float
    high: float
    seeds: int


CASES = {}


def case(name, low=0, high=np.inf, seeds=1):
    """Register a function of a random generator."""
    return lambda measure: CASES.setdefault(name, Case(measure, low, high, seeds)).measure


def outcomes(random, log_odds):
    """Draw an outcome for each row."""
    return random.random(len(log_odds)) < expit(log_odds)


def customers(random, rows, base, features=10, coarse=False):
    """Draw features, of two values each if ``coarse``, and their outcomes."""
    X = random.standard_normal((rows, features))
    X = np.sign(X) if coarse else X
    return X, outcomes(random, base + (X[:, :3] * EFFECTS).sum(1))


def fit(X, y, weights=None, **settings):
    """Return the table of a fit."""
    return ScorecardClassifier(**settings).fit(X, y, weights).table_


def n_pairs(table):
    """Count a table's pair terms."""
    return sum(len(term.features) == 2 for term in table.terms)


def effect(table, X, j, low, high):
    """Return the mean change in log odds as one feature goes from low to high."""
    ends = [table.raw_score(np.where(np.arange(X.shape[1]) == j, end, X)) for end in (low, high)]
    return (ends[1] - ends[0]).mean()


def _against_plain(random, rows, base, metric, refit, **shape):
    X, y = customers(random, rows, base, **shape)
    test, truth = customers(random, 200_000, base, **shape)
    return [metric(truth, table.score(test)) for table in (fit(X, y), refit(X, y))]


@case("False terms: share of fits to 5,000 rows of noise with a pair", high=0.05, seeds=40)
def _noise(random, rows=5000, features=10):
    X = random.standard_normal((rows, features))
    return n_pairs(fit(X, random.random(rows) < random.choice([0.05, 0.2, 0.5]))) > 0


case("False terms: the same, 50,000 rows", high=0.05, seeds=20)(lambda r: _noise(r, 50_000))
case("False terms: the same, 60 features", high=0.05, seeds=20)(lambda r: _noise(r, features=60))


@case("False terms: pairs beside one true pair", high=0.5, seeds=10)
def _beside(random):
    X = random.standard_normal((5000, 10))
    return n_pairs(fit(X, outcomes(random, 0.8 * X[:, 0] * X[:, 1] + X[:, 2] - 1))) - 1


@case("False terms: deviation of the scores of noise weighted by money", high=0.01, seeds=4)
def _money(random):
    X = random.standard_normal((20_000, 10))
    amounts = random.lognormal(4, 1.5, len(X)).round(random.choice([0, 2]))
    return fit(X, random.random(len(X)) < 0.1, amounts).score(X).std()


@case("Effects: a true 1.6, over two deviations", 1.45, 1.7, seeds=3)
def _slope(random):
    X, y = customers(random, 20_000, -2)
    return effect(fit(X, y), X, 0, -1, 1)


@case("Effects: a true 0.5, beside an XOR among 8 flags", 0.45, 0.55)
def _flags(random):
    X = random.integers(0, 2, (60_000, 8))
    return effect(fit(X, outcomes(random, 2 * (X[:, 0] ^ X[:, 1]) + X[:, 2] / 2 - 1)), X, 2, 0, 1)


@case("Effects: AUC of an XOR among 60 features (the truth has 0.73)", 0.71, 1)
def _xor(random):
    X = random.standard_normal((40_000, 60))
    a, b = X.T[random.choice(60, 2, replace=False)] > 0
    y = outcomes(random, 2.0 * (a ^ b) - 1)
    return roc_auc_score(y[20_000:], fit(X[:20_000], y[:20_000]).score(X[20_000:]))


@case("Effects: log loss of a rule over 320 patterns in 2M rows", high=0.01)
def _rule(random):
    X = random.integers(0, [4, 4, 4, 5], (2_000_000, 4))
    y = (X * [1, 2, -1.5, 1]).sum(1) > 4.2
    return log_loss(y[:50_000], fit(X, y).score(X[:50_000]))


def _rare(change):
    def measure(random):
        X, y = customers(random, 2_000_000, -3, features=4)
        rows = change(X[:, 3])
        y[rows] = random.random(100) < 0.9
        return fit(X, y).score(X[rows]).mean()

    return measure


def _one_value(values, others=None):
    values[:] = values if others is None else others
    values[::20_000] = 1
    return slice(None, None, 20_000)


for _name, _change in {
    "a flag": lambda values: _one_value(values, 0),
    "one amount": _one_value,
    "the top amounts": lambda values: np.argpartition(values, -100)[-100:],
}.items():
    case(f"Effects: a true 0.9 for {_name}, on 100 of 2M rows", 0.75, 0.98)(_rare(_change))


@case("Calibration: mean error over the tenths", high=0.01, seeds=3)
def _calibration(random):
    table = fit(*customers(random, 20_000, -2))
    test, truth = customers(random, 200_000, -2)
    return np.abs(np.subtract(*Curve.of(truth, table.score(test)).groups())).mean()


@case("Calibration: mean score over the true rate, negatives 1 in 100 and weighted", 0.8, 1.25, 3)
def _sampled(random):
    X, y = customers(random, 200_000, -7.5)
    return _with_few_negatives(random, X, y).score(X).mean() / y.mean()


def _with_few_negatives(random, X, y):
    keep = y | (random.random(len(y)) < 0.01)
    return fit(X[keep], y[keep], np.where(y[keep], 1, 100))


@case("Weights: AUC lost with those negatives", -0.02, 0.02)
def _sampled_auc(random):
    refit = functools.partial(_with_few_negatives, random)
    return np.subtract(*_against_plain(random, 200_000, -7.5, roc_auc_score, refit))


@case("Copies: AUC lost with positives repeated 10 times", -0.01, 0.01)
def _oversampled(random, **shape):
    refit = functools.partial(_with_copies, random)
    return np.subtract(*_against_plain(random, 20_000, -4.5, roc_auc_score, refit, **shape))


def _with_copies(random, X, y):
    rows = np.append(np.flatnonzero(~y), random.choice(np.flatnonzero(y), 10 * y.sum()))
    return fit(X[rows], y[rows], base_rate=y.mean())


@case("Copies: the same fit's mean score over the true rate", 0.9, 1.1)
def _oversampled_rate(random):
    X, y = customers(random, 20_000, -4.5)
    return _with_copies(random, X, y).score(X).mean() / y.mean()


@case("Copies: log loss over the plain fit's, 250 rows repeated 50 times", 0.95, 1.05)
def _repeated(random, **shape):
    def refit(X, y):
        return fit(X.repeat(50, 0), y.repeat(50))

    return np.divide(*_against_plain(random, 250, -2, log_loss, refit, **shape)[::-1])


case("Copies: the first, on 10 flags", -0.01, 0.01)(lambda r: _oversampled(r, coarse=True))
case("Copies: the second, on 10 flags", 0.95, 1.05)(lambda r: _repeated(r, coarse=True))


@case("Weights: AUC lost with balanced classes, 1 positive in 1,000", -0.02, 0.02)
def _balanced(random):
    def refit(X, y):
        return fit(X, y, np.where(y, 1 / y.mean(), 1))

    return np.subtract(*_against_plain(random, 200_000, -7.5, roc_auc_score, refit))


def mean_of(chosen, seeds):
    """Return a case's mean figure over the first seeds."""
    return float(np.mean([chosen.measure(np.random.default_rng(seed)) for seed in range(seeds)]))


def main():
    """Print each case's mean beside its bounds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=5, help="times the quick check's seeds")
    times = parser.parse_args().times
    print("| Case | Seeds | Mean | Bounds |\n|---|---|---|---|")
    for name, chosen in CASES.items():
        seeds = chosen.seeds * times
        bounds = f"{chosen.low:g} to {chosen.high:g}"
        print(f"| {name} | {seeds} | {mean_of(chosen, seeds):.4f} | {bounds} |", flush=True)


if __name__ == "__main__":
    main()
