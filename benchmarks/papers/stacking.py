"""Response encoding and stacking: an 80/20 split of the bank data, without ``duration``."""

from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from fastcmb import BootstrapStackingClassifier, ResponseEncoder

from .. import data, peers
from .protocol import one_hot, split


def run(sized):
    """Yield the protocol, the article's figures, ours, and the likely cause of any gap."""
    X, y = sized(*data.task("bank without duration"))
    train, test, labels, truth = split(X.drop(columns="pdays"), y, 0.2)
    balanced = {"class_weight": "balanced", "random_state": 0}
    baselines = {
        "k-NN": KNeighborsClassifier(50),
        "logistic regression": LogisticRegression(max_iter=1000, **balanced),
        "SGD, log loss": SGDClassifier("log_loss", alpha=0.01, **balanced),
        "SGD, hinge loss": SGDClassifier("hinge", alpha=0.01, **balanced),
        "random forest": RandomForestClassifier(
            min_samples_leaf=10, n_jobs=peers.THREADS, **balanced
        ),
        "XGBoost": XGBClassifier(max_depth=4, learning_rate=0.1),
        "AdaBoost": AdaBoostClassifier(random_state=0),
    }

    def auc(model):
        return f"{roc_auc_score(truth, model.fit(train, labels).predict_proba(test)[:, 1]):.3f}"

    for name, model in baselines.items():
        plain, encoded = (
            auc(CalibratedClassifierCV(make_pipeline(*steps, model), cv=3))
            for steps in ([one_hot()], [ResponseEncoder(), StandardScaler()])
        )
        yield (
            f"{name}, calibrated",
            "best, with response encoding" if name == "XGBoost" else "not given",
            f"AUC {plain} one-hot, {encoded} response-encoded",
            "",
        )
    yield "bootstrap stacking", "not given", f"AUC {auc(BootstrapStackingClassifier())}", ""
