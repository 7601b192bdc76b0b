import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics as theirs

from fastcmb import Curve, Rule
from fastcmb.evaluation import metrics

ROWS = st.lists(
    st.tuples(st.booleans(), st.sampled_from([0, 0.1, 0.5, 0.7, 1]) | st.floats(0, 1)),
    min_size=2,
    max_size=60,
)


def unzip(rows):
    y, scores = map(np.array, zip(*rows, strict=True))
    assume(0 < y.sum() < len(y))
    return y.astype(np.uint8), scores.astype(float)


@given(ROWS)
def test_two_classes_match_scikit_learn(rows):
    y, scores = unzip(rows)
    called = (scores > 0.4).view(np.uint8)
    confusion = metrics.confusion_matrix(y, called, 2)
    np.testing.assert_array_equal(confusion, theirs.confusion_matrix(y, called))
    found = metrics.score_metrics(y, scores, 1, True) | metrics.decision_metrics(confusion, 1)
    auc, specificity = theirs.roc_auc_score(y, scores), theirs.recall_score(y, called, pos_label=0)
    expected = {
        "auc": auc,
        "lift_area": y.mean() / 2 + (1 - y.mean()) * auc,
        "average_precision": theirs.average_precision_score(y, scores),
        "log_loss": theirs.log_loss(y, scores),
        "brier": theirs.brier_score_loss(y, scores),
        "accuracy": theirs.accuracy_score(y, called),
        "precision": theirs.precision_score(y, called, zero_division=0),
        "fnr": 1 - theirs.recall_score(y, called),
        "specificity": specificity,
        "fpr": 1 - specificity,
        "f1": theirs.f1_score(y, called),
        "macro_f1": theirs.f1_score(y, called, average="macro"),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_many_classes_match_scikit_learn(random):
    y, scores = random.integers(0, 3, 200, np.uint8), random.dirichlet([1, 1, 1], 200)
    found = metrics.score_metrics(y, scores, 2, True) | metrics.decision_metrics(
        metrics.confusion_matrix(y, scores.argmax(1), 3), 2
    )
    expected = [
        theirs.roc_auc_score(y, scores, multi_class="ovr"),
        theirs.log_loss(y, scores),
        theirs.f1_score(y, scores.argmax(1), average="macro"),
    ]
    assert [found["auc"], found["log_loss"], found["macro_f1"]] == pytest.approx(expected)


def test_lift_ignores_the_order_of_ties():
    y = np.arange(100) < 20
    assert Curve.of(y, np.ones(100)).lift([0.1, 0.5]) == pytest.approx([1, 1])
    assert (
        Curve.of(y, np.arange(100) < 40).lift(0.1)
        == Curve.of(y[::-1], np.arange(100) >= 60).lift(0.1)
        == 2.5
    )


@given(
    ROWS,
    st.sampled_from(
        [
            Rule(),
            Rule(max_fpr=0.3),
            Rule(budget=5),
            Rule(budget=0.25),
            Rule(cost=1, value=3),
            Rule(cost=1, value=9, budget=4),
        ]
    ),
)
def test_rules_find_the_best_threshold(rows, rule):
    y, scores = unzip(rows)

    def merit(threshold):
        called = scores > threshold
        hits, calls = y[called].sum(dtype=int), called.sum()
        budget = rule.budget * len(y) if isinstance(rule.budget, float) else rule.budget or np.inf
        if calls > budget or calls - hits > (rule.max_fpr or 1) * (y == 0).sum() + 1e-9:
            return -np.inf
        return (
            rule.value * hits - calls
            if rule.cost
            else 2 * hits / (calls + y.sum())
            if rule == Rule()
            else hits
        )

    assert merit(rule.threshold(Curve.of(y, scores))) == pytest.approx(
        max(map(merit, [-1, *scores]))
    )


@pytest.mark.parametrize("scores", [np.zeros((1, 4)), np.zeros((4, 2)), np.zeros(5), 0.5])
def test_a_curve_needs_one_score_for_each_row(scores):
    with pytest.raises(ValueError, match="one score for each row"):
        Curve.of([0, 1, 0, 1], scores)


@pytest.mark.parametrize("shape", [(), (3, 2), (1, 3)])
def test_decide_takes_only_the_shape_that_score_gives(shape, scorecard):
    with pytest.raises(ValueError, match="shape"):
        scorecard.decide(np.zeros(shape))
