"""The boosted table's estimator."""

import numpy as np

from fastcmb.learners.base import estimator
from fastcmb.learners.boosted.training import BoostedTraining
from fastcmb.learners.scorecard.classifier import ScorecardClassifier
from fastcmb.learners.scorecard.pieces import Binned
from fastcmb.learners.scorecard.tidy import Blend
from fastcmb.learners.scorecard.training import Training, seed_of
from fastcmb.progress import Progress, ProgressLine


@estimator
class BoostedTableClassifier(ScorecardClassifier):
    """A scorecard with deep terms, for as long as held-out rows say that they help.

    A deep term is a small table over up to six features, or a cross: points for the combinations
    seen among features with many values. Where none helps, as on most small data, the table is
    that of `ScorecardClassifier`.

    Parameters
    ----------
    max_terms : int, default=600
        The most small tables. Scoring takes time in proportion.
    verbose : bool, default=True
        Whether a long fit shows its progress on standard error.
    random_state : int, default=0
        Seeds the choice of rows and features. The thread count changes nothing.

    The other parameters, and the attributes, are those of `ScorecardClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> from fastcmb import BoostedTableClassifier
    >>> X = np.random.default_rng(0).normal(size=(5000, 4))
    >>> y = X[:, 0] * X[:, 1] * X[:, 2] > 0.1
    >>> table = BoostedTableClassifier().fit(X, y).table_
    >>> table.importances()["feature"][-1].as_py()
    'x3'
    """

    max_terms: int = 600
    verbose: bool = True

    _learner = "boosted"
    _whole_numbers = ("max_pairs", "max_terms")

    def _blend(self, training: Training, n_classes: int, positive: int) -> Blend:
        def fit_scorecard(data: Binned) -> Training:
            return self._train(data, n_classes, positive)

        def line(action: str) -> Progress:
            return ProgressLine(action, "terms", 2) if self.verbose else lambda *_: None

        random = np.random.default_rng(seed_of(self.random_state))
        boosted = BoostedTraining(training, fit_scorecard, random, self.n_jobs)
        try:
            return boosted.run(int(self.max_terms), line("searched"), line("fitted"))
        finally:
            if self.verbose:
                ProgressLine.clear()
