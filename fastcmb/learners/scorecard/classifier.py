"""The scorecard estimator."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self, cast

import numpy as np

from fastcmb.columns.options import resolve_column
from fastcmb.columns.spec import BOOLEAN, NOMINAL
from fastcmb.columns.spelling import FALSE_WORDS, key_of
from fastcmb.learners.base import TableClassifier, by_class, estimator
from fastcmb.learners.population import class_factors
from fastcmb.learners.scorecard.evidence import binned
from fastcmb.learners.scorecard.pieces import Binned
from fastcmb.learners.scorecard.rows import Rows
from fastcmb.learners.scorecard.tidy import Blend, tidy
from fastcmb.learners.scorecard.training import Training
from fastcmb.statistics.inference import Observed, infer
from fastcmb.statistics.survey import batches_of, survey

_EVIDENT = 3  # the log Bayes factor at which a feature alone plainly has an effect


@estimator
class ScorecardClassifier(TableClassifier):
    """A table of points, fitted to give probabilities as good as those of boosted trees.

    Each feature is cut into fine bins whose points are smoothed as much as its own evidence calls
    for, so there is nothing to tune. Pairs of features get a term where the evidence supports one.

    Parameters
    ----------
    ordinal, nominal, numeric, missing_values, exact_categories, decimal, date_format, n_jobs
        As in `CMBClassifier`, and so are ``as_of`` and ``positive``.
    max_pairs : int, default=30
        The most pair terms; 0 gives a plain scorecard. Pairs times classes stay under 1,057.
    monotone : dict, optional
        +1 or -1 for each numeric or ordinal column with which the score may only rise or fall.
    base_rate : float or dict, optional
        The positive class's share of the real population, if the training rows are an
        undersampled extract. With more than two classes, each class's share.
    threshold : float, optional
        Predict the positive class above this probability, in place of the likeliest class.
    random_state : int, default=0
        Seeds the choice of the rows on which large data is screened for pairs.

    Attributes
    ----------
    table_ : VoteTable
    classes_ : ndarray
    n_features_in_ : int
    feature_names_in_ : ndarray

    Examples
    --------
    >>> from fastcmb import ScorecardClassifier, datasets
    >>> data = datasets.make_campaign(20_000)
    >>> table = ScorecardClassifier(monotone={"calls": -1}).fit(data, "y").table_
    >>> table.score(data).shape
    (20000,)
    """

    positive: Any = None
    max_pairs: int = 30
    monotone: Mapping[Any, int] | None = None
    base_rate: float | Mapping[Any, float] | None = None
    threshold: float | None = None
    random_state: Any = 0

    _learner = "scorecard"
    _link = "logistic"
    _whole_numbers = cast(tuple[str, ...], ("max_pairs",))

    def fit(self, X: Any, y: Any, sample_weight: Any = None, counts: Any = None) -> Self:
        """Fit, with the arguments of `CMBClassifier.fit`. A stream is held in memory.

        Weights and copies of a row say what it is worth, and add nothing to what is known.
        ``counts`` are separate customers, and do.
        """
        source, names = self._in_days(*self._open_training(X, y, sample_weight, counts))
        for name in self._whole_numbers:
            if not isinstance(most := getattr(self, name), Integral) or most < 0:
                raise ValueError(f"{name} must be a whole number from 0, not {most!r}")
        options = self._options(names)
        batches = [own.with_weight() for own in batches_of(source, names, y, sample_weight, counts)]
        summary = by_class(survey(batches, options, self.n_jobs))
        self._refuse_strays(summary)
        positive = self._positive_of(summary)
        findings = infer(summary, options)
        n_classes = len(summary.labels)
        reweighting = class_factors(self.base_rate, summary.labels, summary.masses, positive)
        directions = self._directions(
            self._dated.columns if self._dated else names, findings.columns, n_classes
        )
        rows = Rows(batches, findings.columns, summary.labels, self.n_jobs)
        data, shifts = binned(rows, directions)
        training = self._train(data, n_classes, positive)
        blend = self._blend(training, n_classes, positive)
        base, features, terms = tidy(blend, names)
        if self.base_rate is not None:
            shifts = np.log(reweighting * summary.masses / training.masses)
        shift = (
            shifts[positive] - shifts[1 - positive] if n_classes == 2 else shifts - shifts.mean()
        )
        base = (base + shift).round(3)
        as_new = blend.as_new and blend.as_new._replace(sums=blend.as_new.sums + shift)
        used = {feature.name for feature in features}
        alone = {
            own.spec.name: found for own, found in zip(rows.columns, training.alone, strict=True)
        }
        for name in (spec.name for spec in findings.specs if spec.name not in used):
            is_redundant = alone[name] > _EVIDENT
            findings.left_out[name] = (
                "adds nothing to the others" if is_redundant else "no effect found"
            )
        self._set_table(
            summary, findings, features, terms, base, y, reweighting, directions, as_new
        )
        self._remember_columns(source, names)
        return self

    def _train(self, data: Binned, n_classes: int, positive: int) -> Training:
        training = Training(data, n_classes, positive, self.n_jobs)
        training.run(int(self.max_pairs), self.random_state)
        return training

    def _blend(self, training: Training, n_classes: int, positive: int) -> Blend:
        """Return what the table is made of, given its scorecard."""
        return Blend(training)

    def _directions(
        self, names: Sequence[str], columns: Sequence[Observed], n_classes: int
    ) -> dict[str, int]:
        signs = {} if self.monotone is None else self.monotone
        if not isinstance(signs, Mapping) or not set(signs.values()) <= {-1, 0, 1}:
            raise ValueError(f"monotone must map columns to +1 or -1, not {self.monotone!r}")
        used = (column for column, sign in signs.items() if sign)
        directions = {resolve_column(own, names, "monotone"): int(signs[own]) for own in used}
        if directions and n_classes > 2:
            raise ValueError("monotone needs exactly two classes")
        for column in (own.spec for own in columns if own.spec.name in directions):
            words = column.categories if column.kind == BOOLEAN else None
            if column.kind == NOMINAL or (words and key_of(words[0]) not in FALSE_WORDS):
                raise ValueError(
                    f"monotone names {column.name!r}, whose categories have no order: "
                    "declare it ordinal"
                )
        return directions
