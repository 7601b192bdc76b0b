"""The metrics of one set of held-out rows."""

import numpy as np

from fastcmb.evaluation.curve import Curve, ratio


def confusion_matrix(
    truth: np.ndarray, decisions: np.ndarray, n_classes: int, worth: np.ndarray | None = None
) -> np.ndarray:
    """Count rows by true class (rows) and decided class (columns)."""
    if n_classes == 2 and worth is None:  # counting bytes is several times faster than binning them
        both = np.count_nonzero(truth & decisions.view(np.uint8))
        true = np.count_nonzero(truth)
        decided = np.count_nonzero(decisions)
        return np.array([[len(truth) - true - decided + both, decided - both], [true - both, both]])
    cells = truth.astype(np.intp) * n_classes + decisions
    return np.bincount(cells, worth, n_classes**2).reshape(n_classes, n_classes)


def decision_metrics(confusion: np.ndarray, positive: int) -> dict[str, float]:
    """Return the metrics of decisions; all but accuracy and macro F1 are the positive class's."""
    right = confusion.diagonal().tolist()
    true = confusion.sum(1).tolist()
    decided = confusion.sum(0).tolist()
    rows = sum(true)
    hits = right[positive]
    positives = true[positive]
    calls = decided[positive]
    f1 = [ratio(2 * a, b + c) for a, b, c in zip(right, true, decided, strict=True) if b + c]
    return {
        "accuracy": sum(right) / rows,
        "precision": ratio(hits, calls),
        "recall": ratio(hits, positives),
        "specificity": ratio(rows - positives - calls + hits, rows - positives),
        "fpr": ratio(calls - hits, rows - positives),
        "fnr": ratio(positives - hits, positives),
        "f1": ratio(2 * hits, positives + calls),
        "macro_f1": sum(f1) / len(f1),
        "called": calls / rows,
    }


def score_metrics(
    truth: np.ndarray,
    scores: np.ndarray,
    positive: int,
    probabilities: bool,
    worth: np.ndarray | None = None,
) -> dict[str, float]:
    """Return the metrics of scores: the positive class's ``(rows,)``, or ``(rows, classes)``.

    With more than two classes, AUC is the mean of each class against the rest, log loss and Brier
    score cover all classes, and the others are about the positive class.
    """
    columns = {positive: scores} if scores.ndim == 1 else dict(enumerate(scores.T))
    curves = {k: Curve.of(truth == k, column, worth) for k, column in columns.items()}
    curve = curves[positive]
    areas = [area for each in curves.values() if not np.isnan(area := each.auc())]
    gain = float(curve.gain(0.1))
    metrics = {
        "auc": ratio(sum(areas), len(areas), np.nan),
        "average_precision": curve.average_precision(),
        "lift_area": curve.lift_area(),
        "gain_at_10": gain,
        "lift_at_10": gain * 10,
    }
    if probabilities:
        if scores.ndim == 1:
            metrics["log_loss"] = curve.log_loss()
        else:
            right = np.maximum(scores[np.arange(len(truth)), truth], np.finfo(float).eps)
            metrics["log_loss"] = -float(np.average(np.log(right), weights=worth))
        metrics["brier"] = sum(each.brier() for each in curves.values())
        means, rates = curve.groups()
        metrics["calibration_error"] = float(np.abs(means - rates).mean())
    return metrics
