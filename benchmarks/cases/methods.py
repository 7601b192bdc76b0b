"""t-SNE + SVM against openTSNE's own fit and transform, on the paper's sample."""

import numpy as np
import openTSNE
import pandas as pd
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fastcmb import TSNESVMClassifier

from .. import data, peers
from ..registry import OURS, case


def _sample(rows):
    train, test, y, _ = data.paper_sample()
    dummies = StandardScaler().fit_transform(pd.get_dummies(pd.concat([train, test])))
    return (
        train[:rows],
        test[:rows],
        y[:rows],
        dummies[: len(train)][:rows],
        dummies[len(train) :][:rows],
    )


def _default_fit(dummies, y):
    embedding = openTSNE.TSNE(n_jobs=peers.THREADS, random_state=0).fit(dummies)
    return embedding, SVC().fit(np.array(embedding), y)


@case("t-SNE + SVM fit", 5_961, {"openTSNE": 2})
def _fit(rows):
    train, _, y, dummies, _ = _sample(rows)
    TSNESVMClassifier(n_iter=3).fit(train[:200], y[:200])  # compile
    return {
        OURS: lambda: TSNESVMClassifier().fit(train, y),
        "openTSNE and SVC": lambda: _default_fit(dummies, y),
    }


@case("t-SNE + SVM score", 2_555, {"openTSNE": 100})
def _score(rows):
    train, test, y, dummies, new = _sample(None if rows == 2_555 else rows)
    model, (embedding, svm) = TSNESVMClassifier().fit(train, y), _default_fit(dummies, y)
    return {
        OURS: lambda: model.predict_proba(test),
        "openTSNE and SVC": lambda: svm.predict(np.array(embedding.transform(new))),
    }
