"""The scorecard estimator."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from fastcmb.columns import labels
from fastcmb.columns.kinds import BOOLEAN, NOMINAL, Observed, decide_kinds
from fastcmb.columns.options import FeatureOptions, resolve_column
from fastcmb.columns.spelling import FALSE_WORDS, key_of, quote
from fastcmb.columns.summary import Summary
from fastcmb.columns.survey import Batch, batches_of, survey
from fastcmb.learners.base import TableClassifier, by_class, check_range, estimator, target_name
from fastcmb.learners.scorecard.axes import Axis, axis_of
from fastcmb.learners.scorecard.pieces import Binned, padded
from fastcmb.learners.scorecard.tidy import tidy
from fastcmb.learners.scorecard.training import Training
from fastcmb.table.engine import Engine
from fastcmb.table.profile import profile_of
from fastcmb.table.vote_table import VoteTable


@estimator
class ScorecardClassifier(TableClassifier):
    """A table of points, fitted to give probabilities as good as those of boosted trees.

    Each feature is cut into fine bins whose points are smoothed as much as its own evidence calls
    for, so there is nothing to tune. Pairs of features get a term where the evidence supports one.

    Parameters
    ----------
    ordinal, nominal, numeric, missing_values, exact_categories, positive, n_jobs
        As in `CMBClassifier`.
    max_pairs : int, default=30
        The most pair terms; 0 gives a plain scorecard.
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit, with the arguments of `CMBClassifier.fit`. A stream is held in memory."""
        source, names = self._open_training(X, y, sample_weight)
        if not isinstance(self.max_pairs, Integral) or self.max_pairs < 0:
            raise ValueError(
                f"max_pairs must be a whole number of 0 or more, not {self.max_pairs!r}"
            )
        options = FeatureOptions.of(self, names)
        batches = list(batches_of(source, names, y, sample_weight))
        summary = by_class(survey(batches, options, self.n_jobs))
        findings = decide_kinds(summary, options)
        about = self._about(summary, findings)
        positive, count = summary.labels.index(about["positive"]), len(summary.labels)
        scored = [positive] if count == 2 else list(range(count))
        lift = self._population(summary, positive) / summary.masses
        directions = self._directions(names, findings.columns, count)
        sample = [part._replace(rows=part.table()) for part in summary.sample]
        mass = summary.masses.sum()
        axes = [
            axis_of(findings, j, sample, mass, options.exact, directions.get(column.name, 0))
            for j, column in enumerate(findings.columns)
        ]
        training = Training(
            _bin(batches, axes, summary.labels, self.n_jobs), summary.masses, scored, self.n_jobs
        )
        training.run(int(self.max_pairs), self.random_state)
        base, features, terms = tidy(training, [axis.feature for axis in axes])
        base += np.log(lift[scored] / (lift[1 - positive] if count == 2 else lift.mean()))
        used = {feature.name for feature in features}
        left_out = findings.left_out | {
            column.name: "no effect found" for column in findings.columns if column.name not in used
        }
        sample = [part._replace(weights=part.weights * lift[part.groups]) for part in sample]
        # Checking the table measures the profile, so it keeps none of the sampled rows.
        self.table_ = VoteTable(
            link="logistic",
            base=base.round(3),
            features=features,
            terms=terms,
            left_out=left_out,
            profile=lambda table: profile_of(table, sample, findings, summary.rows, mass),
            learner="scorecard",
            target=target_name(y),
            **about,
        )
        self.classes_ = labels.class_array(summary.labels, y)
        self._remember_columns(source, names)
        return self

    def _population(self, summary: Summary, positive: int) -> np.ndarray:
        """Return the weight that each class would have in the real population."""
        rates, classes = self.base_rate, summary.labels
        if rates is None:
            return summary.masses
        if isinstance(rates, Real) and len(classes) == 2:
            rates = {classes[positive]: float(rates), classes[1 - positive]: 1 - float(rates)}
        shares = (
            {labels.find_class(classes, label): rate for label, rate in rates.items()}
            if isinstance(rates, Mapping)
            else {}
        )
        if set(shares) != set(range(len(classes))):
            raise ValueError(
                "base_rate must be a number for two classes, or give the share of each "
                f"of {quote(classes)}"
            )
        for rate in shares.values():
            check_range("base_rate", rate, 1e-9, 1 - 1e-9)
        if not np.isclose(sum(shares.values()), 1):
            raise ValueError("the shares in base_rate must add up to 1")
        return np.array([shares[k] for k in range(len(classes))]) * summary.masses.sum()

    def _directions(
        self, names: Sequence[str], columns: Sequence[Observed], n_classes: int
    ) -> dict[str, int]:
        if not isinstance(self.monotone, Mapping | None) or not set(
            (self.monotone or {}).values()
        ) <= {-1, 0, 1}:
            raise ValueError(f"monotone must map columns to +1 or -1, not {self.monotone!r}")
        directions = {
            resolve_column(column, names, "monotone"): int(sign)
            for column, sign in (self.monotone or {}).items()
            if sign
        }
        if directions and n_classes > 2:
            raise ValueError("monotone needs exactly two classes")
        for column in columns:
            is_pair = (
                column.kind == BOOLEAN
                and column.categories
                and key_of(column.categories[0]) not in FALSE_WORDS
            )
            if column.name in directions and (column.kind == NOMINAL or is_pair):
                raise ValueError(
                    f"monotone names {column.name!r}, whose categories have no order: "
                    "declare it ordinal"
                )
        return directions


def _bin(
    batches: Sequence[Batch], axes: Sequence[Axis], classes: list[Any], n_jobs: int | None
) -> Binned:
    """Put every row in its bins: a byte each, or four for a feature with many categories."""
    rows = sum(batch.frame.num_rows for batch in batches)
    codes = np.zeros(padded(rows), np.uint8)
    weights = None if batches[0].weights is None else np.zeros(padded(rows))
    bins: dict[int, np.ndarray] = {}
    for dtype in (np.uint8, np.int32):
        chosen = [
            j for j, axis in enumerate(axes) if (axis.feature.n_bins > 256) == (dtype is np.int32)
        ]
        if not chosen:
            continue
        engine, out, done = (
            Engine([axes[j].feature for j in chosen]),
            np.zeros((len(chosen), padded(rows)), dtype),
            0,
        )
        positions = {name: i for i, name in enumerate(batches[0].frame.schema.names)}
        for batch in batches:
            frame = batch.frame.select([positions[feature.name] for feature in engine.features])
            engine.bins(frame, n_jobs, out[:, done : done + frame.num_rows])
            done += frame.num_rows
        bins |= zip(chosen, out, strict=True)
    coder, done = labels.LabelCoder(), 0
    for batch in batches:
        part = slice(done, done := done + batch.frame.num_rows)
        codes[part] = coder.positions(batch.labels, classes)
        if weights is not None:
            weights[part] = labels.read_weights(batch.weights)
    return Binned(axes, [bins[j] for j in range(len(axes))], codes, weights, rows)
