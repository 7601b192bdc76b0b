"""XmCNN: its own data is private, so 70/30 splits of the bank data and Caravan stand in."""

from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

from fastcmb import SubsetVotingClassifier, XmCNNClassifier
from fastcmb.methods.xmcnn import paper_variants

from .. import data
from .protocol import figures, judged, split

_PAPER = {
    "DNN": (0.8715, 0.8143),
    "CNN(3)": (0.8899, 0.8352),
    "CNN(4)": (0.8915, 0.8376),
    "CNN(5)": (0.8918, 0.8387),
    "XmCNN": (0.9018, 0.8502),
}
_CAUSE = "Other data: not comparable."


def run(sized):
    """Yield the protocol, the paper's figures, ours with macro F1, and the cause of any gap."""

    def ours(model):
        return judged(truth, model.fit(train, labels).predict_proba(test)[:, 1], "macro")

    train, test, labels, truth = split(*sized(*data.task("bank")), 0.3)
    yield "XmCNN on the bank data", figures(None, *_PAPER["XmCNN"]), ours(XmCNNClassifier()), _CAUSE
    train, test, labels, truth = split(*sized(*data.task("Caravan")), 0.3)
    for name, model in paper_variants().items():
        yield f"{name} on Caravan", figures(None, *_PAPER[name]), ours(model), _CAUSE
    yield (
        "XmCNN on Caravan, SMOTE on training rows",
        figures(None, *_PAPER["XmCNN"]),
        ours(XmCNNClassifier(resampling="smote")),
        _CAUSE,
    )
    classical = {
        "RF": RandomForestClassifier(),
        "SVM": CalibratedClassifierCV(SVC(), cv=3),
        "GBM": GradientBoostingClassifier(),
        "XGBoost": XGBClassifier(),
        "LightGBM": LGBMClassifier(verbose=-1),
    }
    for members in (None, list(classical.items())):
        found = ours(vote := SubsetVotingClassifier(members))
        yield f"Best of 26 soft votes on Caravan: {', '.join(vote.chosen_)}", "", found, ""
