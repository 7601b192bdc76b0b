"""The search for pairs, and the tidying of what it and the single features found."""

import numpy as np
import pytest
from scipy.special import logit

from benchmarks.simulations import outcomes
from fastcmb.learners.scorecard.axes import number_axis
from fastcmb.learners.scorecard.pairs import PairSearch
from fastcmb.learners.scorecard.partners import partners
from fastcmb.learners.scorecard.pieces import Binned, Drawn
from fastcmb.learners.scorecard.tidy import Blend, tidy
from fastcmb.learners.scorecard.training import Training
from fastcmb.table.vote_table import VoteTable
from tests.builders import numeric

ROWS = 16_000


def trained(X, y, max_pairs):
    axes = [
        number_axis(numeric(f"x{j}", []).spec, x.copy(), np.array([0, 1, ROWS]), None, 0)
        for j, x in enumerate(X.T)
    ]
    bins = [
        np.searchsorted(a.feature.cuts, x).astype(np.uint8) for a, x in zip(axes, X.T, strict=True)
    ]
    data = Binned(axes, bins, y.astype(np.uint8), np.arange(ROWS))
    training = Training(data, 2)
    training.run(max_pairs, 0)
    return data, training


@pytest.mark.parametrize(("most", "expected"), [(30, [{0, 1}, {2, 3}]), (1, [{0, 1}])])
def test_the_search_takes_the_true_pairs_strongest_first(most, expected, random):
    X = random.normal(size=(ROWS, 6))
    y = outcomes(random, np.sign(X[:, 0] * X[:, 1]) + 0.5 * np.sign(X[:, 2] * X[:, 3]) + X[:, 4])
    data, training = trained(X, y, 0)
    (fit,) = training.fits
    taken = set()
    assert PairSearch(fit, taken, most, Drawn(data, ROWS, 0)).add(0.7) == len(expected)
    assert [{piece.by, piece.along} for piece in fit.pairs] == expected == sorted(taken, key=min)


def test_partners_are_found_outside_the_strongest(random):
    X = random.normal(size=(ROWS, 50))
    data, _ = trained(X, outcomes(random, np.sign(X[:, 1] * X[:, 40])), 0)
    assert partners(data.axes, Drawn(data, ROWS, 0), 1, list(range(50)), 32)[0] == 40


def test_tidying_keeps_the_fit_in_fewer_bins(random):
    X = random.normal(size=(ROWS, 4))
    data, training = trained(X, outcomes(random, (X[:, 0] > 0) * X[:, 1] + 2 * (X[:, 2] > 1)), 30)
    names = ["x3", "x2", "x1", "x0"]
    base, features, terms = tidy(Blend(training), names)
    table = VoteTable((0, 1), 1, "logistic", base, features, terms)
    strengths = training.strengths()
    errors = table.raw_score(dict(zip(names, X.T[::-1], strict=True))) - logit(
        strengths[1] / strengths.sum(0)
    )
    assert np.abs(errors).mean() < 0.05
    assert table.feature_names == [name for name in names if name in table.feature_names]
    assert sum(own.n_bins for own in features) < sum(a.feature.n_bins for a in data.axes) / 3
    assert all((term.points.round(3) - term.points).max() < 1e-9 for term in terms)
