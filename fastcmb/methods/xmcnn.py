"""The explainable multiple-filter convolutional network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.utils.validation import check_is_fitted

from fastcmb.columns.frames import Frame
from fastcmb.extras import need
from fastcmb.kernels.threads import thread_count
from fastcmb.learners.base import check_range, estimator
from fastcmb.methods.balance import hold_out, resample
from fastcmb.methods.base import Calibration, PreparedClassifier


def _torch_code() -> Any:
    need("torch", "deep")
    from fastcmb.methods import network

    return network


@estimator
class XmCNNClassifier(PreparedClassifier):
    """A CancelOut layer, parallel convolutional blocks of several widths, and five dense layers.

    The paper gives no dense widths, dropout rate or pool size (2 here), so those are ours. So are
    the shorter patience and larger batches; its own are 30 epochs, 500 in all, and 64 rows.

    Parameters
    ----------
    widths : tuple of int, default=(3, 4, 5)
        A block of 32, 16 and 8 filters for each. One width is the paper's single-filter network,
        and none its plain DNN.
    cancel_out : bool, default=True
    dense : tuple of int, default=(256, 128, 64, 32, 16)
    dropout : float, default=0.2
    learning_rate : float, default=0.001
        Adam's; it halves after ``halving_patience`` epochs without a better validation loss.
    batch_size, max_epochs, patience, halving_patience : int
        Training stops after ``patience`` such epochs, and keeps the best one.
    validation_fraction : float, default=0.15
    resampling : {None, "undersample", "smote"}, default=None
        Applied to the training rows only; the validation rows then calibrate the output.
    device : {"cpu", "cuda"}, default="cpu"
    verbose : bool, default=False
        Report each epoch on standard error.
    random_state : int, default=0
    ordinal, nominal, numeric, missing_values, exact_categories, decimal, date_format, n_jobs
        As in `CMBClassifier`.

    Attributes
    ----------
    history_ : list of dict
    feature_importances_ : ndarray
    """

    widths: Sequence[int] = (3, 4, 5)
    cancel_out: bool = True
    dense: Sequence[int] = (256, 128, 64, 32, 16)
    dropout: float = 0.2
    learning_rate: float = 1e-3
    batch_size: int = 256
    max_epochs: int = 100
    patience: int = 6
    halving_patience: int = 2
    validation_fraction: float = 0.15
    resampling: str | None = None
    device: str = "cpu"
    verbose: bool = False

    def _fit(self, frames: Sequence[Frame], truth: np.ndarray, seed: int) -> None:
        check_range("dropout", self.dropout, 0, 0.95)
        check_range("validation_fraction", self.validation_fraction, 0.01, 0.5)
        for name in ("batch_size", "max_epochs", "patience"):
            check_range(name, getattr(self, name), 1, 1e6)
        code = _torch_code()
        matrix = self._dummies(*frames)
        train, held = hold_out(truth, self.validation_fraction, seed)
        layers = tuple(self.widths), tuple(self.dense), bool(self.cancel_out)
        self._shape = (matrix.shape[1], len(self.classes_), *layers)
        validation = matrix[held], truth[held]
        with code.running_on(self.device, thread_count(self.n_jobs)):
            rows = resample(matrix[train], truth[train], self.resampling, seed)
            network = code.Network(*self._shape)
            self._weights, self.history_ = code.train(network, rows, validation, self, seed)
        self._calibration = None
        if self.resampling:
            self._calibration = Calibration(self._logits(matrix[held]), truth[held])

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        code = _torch_code()
        with code.running_on(self.device, thread_count(self.n_jobs)):
            return code.score(code.Network(*self._shape), self._weights, matrix, self.device)

    def _probabilities(self, frame: Frame) -> np.ndarray:
        logits = self._logits(self._dummies(frame))
        return self._calibration(logits) if self._calibration else softmax(logits, 1)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each input column's share of the open CancelOut gates; its widest gate speaks for it."""
        check_is_fitted(self)
        if "gates" not in self._weights:
            raise AttributeError("feature_importances_ needs cancel_out=True")
        preparation = self.preparation_
        widest = np.zeros(self.n_features_in_)
        names = self._dated.columns if self._dated else preparation.columns
        columns = np.array([names.index(name) for name in preparation.names], np.intp)
        gates = expit(self._weights["gates"][: len(preparation.owners)])
        np.maximum.at(widest, columns[preparation.owners], gates)
        return widest / (widest.sum() or 1)


def paper_variants(**settings: Any) -> dict[str, XmCNNClassifier]:
    """Return the five networks that the paper compares, by name."""
    variants = {"DNN": XmCNNClassifier(widths=(), cancel_out=False, **settings)}
    for width in (3, 4, 5):
        variants[f"CNN({width})"] = XmCNNClassifier(widths=(width,), cancel_out=False, **settings)
    return variants | {"XmCNN": XmCNNClassifier(**settings)}
