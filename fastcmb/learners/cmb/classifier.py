"""The class membership-based classifier."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from fastcmb.columns import labels
from fastcmb.columns.frames import Source
from fastcmb.columns.spec import NOMINAL
from fastcmb.columns.spelling import quote
from fastcmb.learners.base import TableClassifier, by_class, check_range, estimator
from fastcmb.learners.cmb.membership import membership, votes
from fastcmb.learners.cmb.reduced_table import ReducedTable
from fastcmb.statistics.inference import infer
from fastcmb.statistics.summary import Summary, combine
from fastcmb.statistics.survey import batches_of, survey
from fastcmb.table.gpu import on_gpu


@estimator
class CMBClassifier(TableClassifier):
    """The class membership-based classifier, as published.

    Each feature votes for the class whose centre is nearest, or in which its category is most
    frequent. A score is the weighted share of the votes; it is not a probability.

    Parameters
    ----------
    ordinal : dict, optional
        The levels of each ordered column, lowest first.
    nominal : list, optional
        Columns whose values are all categories, numbers and words such as NA included.
    numeric : list, optional
        Columns of text that are really numbers, however few their values.
    missing_values : list or dict, optional
        Values that mean missing, in every column or by column. Null, NaN and blank always do.
    exact_categories : bool, default=False
        Whether letter case tells categories apart.
    decimal : {".", ","}, optional
        The decimal mark of numbers held as text, where the text does not prove it.
    date_format : str, optional
        Likewise ``"dmy"``, ``"mdy"`` or a ``strptime`` pattern, for dates.
    as_of : str or date, optional
        Read each date as the days before this day: a date, or the name of a column of dates.
        Without it a date is calendar time, and has no effect past the training range.
    positive : label, optional
        The class to score. By default yes, true or 1, else the rarest label.
    weighted : bool, default=True
        Weigh each vote by its feature's coefficient, or all alike.
    min_correlation : float, default=0.01
        Leave out numeric, ordinal and Boolean features less correlated with the class than this.
    threshold : float, optional
        Predict the positive class above this share of the vote, in place of the largest share.
    device : {"cpu", "cuda"}, default="cpu"
        Where to fit and score.
    n_jobs : int, optional
        The number of threads; by default, as many as the process may use.

    Attributes
    ----------
    table_ : VoteTable
    classes_ : ndarray
    n_features_in_ : int
    feature_names_in_ : ndarray

    Examples
    --------
    >>> from fastcmb import CMBClassifier
    >>> X = {"age": [59, 39, 59, 41], "status": ["married", "single", "married", "divorced"]}
    >>> model = CMBClassifier().fit(X, ["no", "yes", "no", "yes"])
    >>> model.predict({"age": [38], "status": ["single"]}).tolist()
    ['yes']
    """

    positive: Any = None
    weighted: bool = True
    min_correlation: float = 0.01
    threshold: float | None = None
    device: str = "cpu"

    #: A share of the vote is not a probability.
    gives_probabilities = False
    _learner = "cmb"
    _link = "identity"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn's accuracy check has two features, and two votes cannot reach its bar.
        tags.classifier_tags.poor_score = True
        return tags

    @property
    def merges_summaries(self) -> bool:
        """Whether `fit_summaries` of a pass on the CPU is all that `fit` does."""
        return self.device == "cpu" and self.as_of is None and type(self).fit is CMBClassifier.fit

    def fit(self, X: Any, y: Any, sample_weight: Any = None, counts: Any = None) -> Self:
        """Fit in one pass over the rows.

        Parameters
        ----------
        X : table
            Arrow, pandas, Polars, NumPy, a dict of columns, or a stream of record batches.
        y : array-like or str
            The labels, or the name of the column of ``X`` that holds them.
        sample_weight : array-like or str, optional
            Each row's weight, or the name of the column that holds it.
        counts : array-like or str, optional
            Likewise, the number of customers that each row of aggregated data stands for.
        """
        source, names = self._in_days(*self._open_training(X, y, sample_weight, counts))
        self.fit_summaries(self._survey(source, names, y, sample_weight, counts, 0), y)
        self._remember_columns(source, names)
        self._allowed: list[Any] | None = None
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, counts: Any = None
    ) -> Self:
        """Add rows to the fit; the model is the one that `fit` gives on all rows so far.

        It can predict once it has seen two classes. ``classes`` is optional: if given, any
        other label is an error. A batch that is refused leaves the model as it was.
        """
        earlier: list[Summary] = getattr(self, "_seen", [])
        source, names = self._open_training(X, y, sample_weight, counts)
        if earlier:
            names = earlier[0].names
            source = source.called(self._dated.columns if self._dated else names)
            source = self._dated.source(source) if self._dated else source
        else:
            source, names = self._in_days(source, names)
        first_row = sum(summary.lines for summary in earlier)
        summaries = earlier + self._survey(source, names, y, sample_weight, counts, first_row)
        if not summaries:
            return self
        summary = combine(summaries)
        allowed = getattr(self, "_allowed", None) if classes is None else list(classes)
        seen = labels.classes_of(summary.labels, summary.masses.tolist())
        for label in seen:
            if allowed is not None and labels.find_class(allowed, label) is None:
                known = quote(allowed)
                raise ValueError(f"y holds {label!r}, which is not among the classes {known}")
        waiting = self.positive is not None and labels.find_class(seen, self.positive) is None
        if len(seen) > 1 and not waiting:
            self.fit_summaries([summary], y, is_final=False)
        if not earlier:
            self._remember_columns(source, names)
        self._seen = [summary]
        self._allowed = allowed
        return self

    def _survey(
        self,
        source: Source,
        names: list[str],
        y: Any,
        sample_weight: Any,
        counts: Any,
        first_row: int,
    ) -> list[Summary]:
        options = self._options(names)
        if on_gpu(self.device) and counts is None:
            from fastcmb.learners.cmb.gpu_survey import survey_on_gpu

            return survey_on_gpu(source, names, y, sample_weight, options, self.n_jobs, first_row)
        batches = batches_of(source, names, y, sample_weight, counts)
        return survey(batches, options, self.n_jobs, first_row)

    def fit_summaries(
        self, summaries: Sequence[Summary], y: Any = None, is_final: bool = True
    ) -> Self:
        """Fit from the statistics of separate parts of the rows, such as folds or partitions."""
        summary = by_class(summaries)
        self._refuse_strays(summary, is_final)
        check_range("min_correlation", self.min_correlation, 0, 1)
        positive = self._positive_of(summary)
        findings = infer(summary, self._options(summary.names), gaps_count=False)
        members = []
        for member in membership(findings.columns, summary.masses):
            if member.feature.kind == NOMINAL or member.coefficient >= self.min_correlation:
                members.append(member)
            else:
                reason = f"correlation {member.coefficient:.2g}, under {self.min_correlation:g}"
                findings.left_out[member.feature.name] = reason
        base, terms = votes(members, len(summary.labels), self.weighted, positive)
        features = [member.feature for member in members]
        self._set_table(summary, findings, features, terms, base, y)
        self.n_features_in_ = len(self.table_.columns)
        self._seen = [summary]
        self._members = members
        return self

    def reduced_table(self, normalized: bool = False) -> ReducedTable:
        """Return the paper's reduced table; ``normalized`` scales centres to 0..1 (Eq. 3)."""
        check_is_fitted(self)
        return ReducedTable.of(self._members, self.table_.classes, normalized)
