"""t-SNE + SVM: 70/30 splits of the paper's balanced sample."""

import numpy as np
import openTSNE
import pandas as pd
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from fastcmb import TSNESVMClassifier

from .. import data, peers
from .protocol import figures

_PAPER = figures(accuracy=0.8607)


def run(sized):
    """Yield the protocol, the paper's figures, ours, and the likely cause of any gap."""

    def samples(seeds):
        for seed in range(seeds):
            train, test, y, truth = data.paper_sample(seed)
            yield seed, *sized(train, y), *sized(test, truth)

    def ours(features):
        return figures(
            accuracy=np.mean(
                [
                    TSNESVMClassifier(features=features, random_state=seed)
                    .fit(X, y)
                    .score(test, truth)
                    for seed, X, y, test, truth in samples(5)
                ]
            )
        )

    yield (
        "Scorecard points embedded (our default), five seeds",
        _PAPER,
        ours("points"),
        "Points put every feature on the scale of its effect.",
    )
    yield (
        "Standardised dummies, as described, five seeds",
        _PAPER,
        ours("dummies"),
        "Dummies that say little dominate the distances.",
    )
    ((_, X, y, test, truth),) = samples(1)
    dummies = pd.get_dummies(pd.concat([X, test])).to_numpy(float)
    for name, matrix, cause in (
        ("standardised", scale(dummies), "The leak does not explain the gap."),
        ("unstandardised", dummies, "`duration` then dominates: a likely cause, not a known one."),
    ):
        places = scale(
            np.array(
                openTSNE.TSNE(
                    n_iter=250, early_exaggeration_iter=125, n_jobs=peers.THREADS, random_state=0
                ).fit(matrix)
            )
        )
        accuracy = SVC(gamma=15).fit(places[: len(y)], y).score(places[len(y) :], truth)
        yield (
            f"**Leaks:** test rows embedded with the training rows, {name} dummies",
            _PAPER,
            figures(accuracy=accuracy),
            cause,
        )
