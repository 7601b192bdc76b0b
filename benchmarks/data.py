"""The tables that the benchmarks run on."""

import functools
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb import datasets
from fastcmb.scaling.workloads import resample, with_dictionaries

#: The public tasks: file in ``FASTCMB_DATA``, separator, target, and columns to leave out.
TASKS = {
    "bank": ("bank-additional-full", ";", "y", []),
    "bank without duration": ("bank-additional-full", ";", "y", ["duration"]),
    "bank-full": ("bank-full", ";", "y", []),
    "Cell2Cell": ("cell2celltrain", ",", "Churn", ["CustomerID", "ServiceArea"]),
    "Telco": ("telco-churn", ",", "Churn", ["customerID"]),
    "Caravan": ("caravan", ",", "Purchase", []),
    "MLC churn": ("mlc-churn", ",", "churn", []),
}


def task(name):
    """Return a public task as a pandas table with categorical text, and 0/1 labels."""
    import pandas as pd

    file, separator, target, unused = TASKS[name]
    path = _public(f"{file}.csv.gz")
    frame = pd.read_csv(path, sep=separator, na_values=[" "]).drop(columns=unused)
    labels = frame.pop(target).str.lower().eq("yes").to_numpy(np.int64)
    return categorical(frame), labels


#: Larger public sets: Parquet files in ``FASTCMB_DATA``, with the label in ``y``.
LARGER = (
    "adult",
    "airline-satisfaction",
    "amazon-access",
    "coupon",
    "flights",
    "magic",
    "online-shoppers",
    "taiwan-default",
)


def larger(name):
    """Return one of the larger sets, as `task` does."""
    import pandas as pd

    frame = pd.read_parquet(_public(f"{name}.parquet"))
    labels = frame.pop("y").to_numpy(np.int64)
    return categorical(frame), labels


def _public(file):
    if "FASTCMB_DATA" not in os.environ:
        raise FileNotFoundError(f"set FASTCMB_DATA to a folder that holds {file}")
    return Path(os.environ["FASTCMB_DATA"], file)


def categorical(frame):
    """Give a pandas table's text columns the categorical type."""
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))


def split_labels(table):
    """Return a table's features, and its ``y`` as 0/1."""
    labels = pc.equal(table["y"].cast(pa.string()), "yes").to_numpy().astype(np.int64)
    return table.drop_columns("y"), labels


@functools.cache
def _bank():
    return datasets.load_bank()


def bank(rows=None, strings=False, part=None):
    """Return the bank data, resampled to ``rows``; ``part`` is one side of an 80/20 split."""
    table = _bank() if strings else with_dictionaries(_bank())
    if part:
        held_out = np.random.default_rng(0).random(table.num_rows) < 0.2
        table = table.filter(held_out if part == "test" else ~held_out)
    return split_labels(table if rows is None else resample(table, rows))


def generated(rows, features, classes=2, seed=0, is_deep=False):
    """Return a float64 matrix without repeated rows; ten features and one pair carry signal.

    If it ``is_deep``, three more do so only together.
    """
    random = np.random.default_rng(seed)
    matrix = random.standard_normal((features, rows)).T
    signal = (
        np.sin(matrix[:, :10] * 1.5).sum(1) * 0.5
        + (matrix[:, 0] > 0) * matrix[:, 1]
        + random.logistic(size=rows)
    )
    if is_deep:
        signal += np.tanh(matrix[:, 10:13].prod(1))
    edges = np.quantile(signal, [0.85] if classes == 2 else np.arange(1, classes) / classes)
    return matrix, np.searchsorted(edges, signal)


def with_nulls(table, share):
    """Make that share of every column null."""
    random = np.random.default_rng(2)
    rows = np.arange(table.num_rows)
    return pa.table(
        [
            column.take(pa.array(rows, mask=random.random(len(rows)) < share))
            for column in table.columns
        ],
        table.column_names,
    )


def in_chunks(table, rows):
    """Copy a table into separate chunks of that many rows."""
    return pa.Table.from_batches(
        batch.take(np.arange(len(batch))) for batch in table.to_batches(rows)
    )


def paper_sample(seed=0):
    """Return the t-SNE paper's 8,516 complete, undersampled rows, split 70/30."""
    from sklearn.model_selection import train_test_split

    X, y = bank(strings=True)
    X = X.drop_columns("default").to_pandas()
    complete = ~X.eq("unknown").any(axis=1).to_numpy()
    yes, no = (np.flatnonzero(complete & (y == k)) for k in (1, 0))
    rows = np.concatenate([yes, np.random.default_rng(seed).choice(no, len(yes), replace=False)])
    return train_test_split(X.iloc[rows], y[rows], test_size=0.3, random_state=seed)
