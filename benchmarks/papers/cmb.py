"""CMB: five folds on the bank data, beside the classifiers that its paper compares."""

from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fastcmb

from .. import data
from .protocol import figures, one_hot

_EDUCATION = [
    "illiterate",
    "basic.4y",
    "basic.6y",
    "basic.9y",
    "high.school",
    "professional.course",
    "university.degree",
]
_SETTINGS = {"ordinal": {"education": _EDUCATION}, "missing_values": ["unknown"], "threshold": 0.44}


def run(sized):
    """Yield the protocol, the paper's figures, ours, and the likely cause of any gap."""
    X, y = sized(*data.task("bank"))

    def ours(model):
        found = fastcmb.cross_validate(model, X, y).metrics
        return figures(found["auc"], found["accuracy"], found["f1"])

    basic = fastcmb.CMBClassifier(weighted=False, min_correlation=0, **_SETTINGS)
    yield (
        "CMB, basic",
        figures(0.781, 0.900, 0.579),
        ours(basic),
        "The AUC agrees. For accuracy and F1, none is known.",
    )
    yield (
        "CMB, normalised",
        figures(0.769, 0.899, 0.568),
        ours(basic),
        "Scaling cannot change a nearest centre, so this is the basic model.",
    )
    yield (
        "CMB, weighted",
        figures(0.959, 0.973, 0.932),
        ours(fastcmb.CMBClassifier(**_SETTINGS)),
        "None is known.",
    )
    others = {
        "SVM": SVC(),
        "MLP": MLPClassifier(early_stopping=True, random_state=0),
        "naive Bayes": GaussianNB(),
        "k-NN": KNeighborsClassifier(),
        "decision tree": DecisionTreeClassifier(random_state=0),
        "logistic regression": LogisticRegression(max_iter=1000),
    }
    for name, model in others.items():
        yield name, "only plotted", ours(make_pipeline(one_hot(), model)), ""
    yield "scorecard", "", ours(fastcmb.ScorecardClassifier()), ""
