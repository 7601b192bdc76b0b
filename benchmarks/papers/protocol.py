"""What the protocols share."""

from sklearn import metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def one_hot():
    """Return the usual preparation of a pandas table."""
    text = (
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        make_column_selector(dtype_exclude="number"),
    )
    return make_column_transformer(text, remainder=make_pipeline(SimpleImputer(), StandardScaler()))


def split(X, y, test_size):
    """Return training rows, test rows, and their labels."""
    return train_test_split(X, y, test_size=test_size, stratify=y, random_state=0)


def figures(auc=None, accuracy=None, f1=None):
    """Write the figures that are known."""
    return ", ".join(
        f"{name} {value:.3f}"
        for name, value in (("AUC", auc), ("accuracy", accuracy), ("F1", f1))
        if value is not None
    )


def judged(y, chances, average="binary"):
    """Write the figures of probabilities, deciding at one half."""
    return figures(
        metrics.roc_auc_score(y, chances),
        metrics.accuracy_score(y, chances > 0.5),
        metrics.f1_score(y, chances > 0.5, average=average),
    )
