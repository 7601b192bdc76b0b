import numpy as np
import pyarrow as pa
import pytest

from fastcmb import CMBClassifier, datasets


def by_feature(table, rows):
    return {row["feature"]: row for row in table.drift(rows).to_pylist()}


def test_like_rows_are_stable_and_changes_are_found(table):
    rows = datasets.make_campaign(20_000, seed=5)
    assert max(table.drift(rows.to_reader(999))["psi"].to_pylist()) < 0.02
    rows = rows.set_column(0, "age", pa.nulls(len(rows))).set_column(
        5, "job", pa.array(["office", "pilot"] * 10_000)
    )
    found = by_feature(table, rows)
    assert (found["age"]["missing"], found["job"]["unseen"]) == (1, 0.5)
    assert 1 < found["age"]["psi"] < np.inf and found["(score)"]["psi"] > 0.02
    assert found["income"]["training_missing"] == pytest.approx(0.1, abs=0.01)


def test_the_index_by_hand():
    table = CMBClassifier().fit({"a": ["x", "y"] * 50}, [0, 1] * 50).table_
    assert by_feature(table, {"a": ["x"] * 8 + ["y"] * 2})["a"]["psi"] == pytest.approx(
        0.3 * np.log(1.6) - 0.3 * np.log(0.4)
    )
