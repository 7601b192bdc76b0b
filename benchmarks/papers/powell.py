"""The Powell-weighted vote: an 80/20 split of Cell2Cell."""

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn.linear_model import LogisticRegression

from fastcmb import PowellVotingClassifier
from fastcmb.methods.powell import best_weights

from .. import data
from .protocol import figures, judged, one_hot, split

_PAPER = figures(accuracy=0.841, f1=0.834)
_CAUSE = "See the last row."


def run(sized):
    """Yield the protocol, the paper's figures, ours, and the likely cause of any gap."""
    X, y = sized(*data.task("Cell2Cell"))
    train, test, labels, truth = split(X, y, 0.2)

    def fitted(**settings):
        return PowellVotingClassifier(calibrate=False, **settings).fit(train, labels)

    model = fitted()
    yield (
        "Powell, no resampling (our default)",
        "",
        judged(truth, model.predict_proba(test)[:, 1]),
        "",
    )
    for name, votes in zip(model.estimators_, model.member_probabilities(test), strict=True):
        yield f"its member {name}", "", judged(truth, votes[:, 1]), ""
    yield (
        "Powell, undersampled",
        "",
        judged(truth, fitted(resampling="undersample").predict_proba(test)[:, 1]),
        "",
    )
    model = fitted(resampling="smote")
    votes, held_out = model.member_probabilities(test)[..., 1], model.out_of_fold_
    yield (
        "Powell, SMOTE on training rows",
        _PAPER,
        judged(truth, np.average(votes, 0, model.weights_)),
        _CAUSE,
    )
    rivals = {
        "Nelder-Mead": (
            0.829,
            0.805,
            np.average(votes, 0, best_weights(held_out, labels, "nelder-mead")),
        ),
        "hard vote": (0.820, 0.798, (votes > 0.5).mean(0)),
        "uniform soft vote": (0.808, 0.803, votes.mean(0)),
        "logistic stacking": (
            0.837,
            0.828,
            LogisticRegression().fit(held_out[..., 1].T, labels).predict_proba(votes.T)[:, 1],
        ),
    }
    for name, (accuracy, f1, chances) in rivals.items():
        yield (
            f"the same members, {name}",
            figures(accuracy=accuracy, f1=f1),
            judged(truth, chances),
            _CAUSE,
        )
    train, test, labels, truth = split(
        *SMOTE(random_state=0).fit_resample(one_hot().fit_transform(X), y), 0.2
    )
    cause = (
        "Test rows are blends of training rows. The paper says that it resampled training "
        "rows only, so this is a likely cause, not a known one."
    )
    yield (
        "**Leaks:** Powell, SMOTE before the split",
        _PAPER,
        judged(truth, fitted(cv=2).predict_proba(test)[:, 1]),
        cause,
    )
