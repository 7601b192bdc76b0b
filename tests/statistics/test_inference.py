import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fastcmb import CMBClassifier
from fastcmb.statistics.summary import MOST_CATEGORIES


def fit(values, **options):
    y = np.arange(len(values)) % 3 == 0
    return CMBClassifier(min_correlation=0, **options).fit({"a": values}, y).table_


NUMBERS = [str(i / 2) for i in range(60)]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, 2, 3, 4], "numeric"),
        ([5.5, 7, 7, None], "boolean"),
        (["x", " X", "y", "Y "], "boolean"),
        ([True, False, None, True], "boolean"),
        (["1", "2", "3", "4"], "nominal"),
        (NUMBERS, "numeric"),
        ([*NUMBERS, "007"] * 2, "nominal"),
        ([dt.date(2020, 1, day) for day in range(1, 9)], "numeric"),
        ([dt.timedelta(day) for day in range(8)], "numeric"),
        (np.arange(8).astype("m8[D]"), "numeric"),
        (pd.cut(pd.Series(range(9)), 3), "nominal"),
        (["yes", "TRUE", "no", "False"], "boolean"),
        ([1.5, "2", None, *range(30)], "numeric"),
    ],
)
def test_kinds(values, kind):
    assert fit(values).features[0].kind == fit(values[::-1]).features[0].kind == kind


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ([3, 3, None], "constant"),
        ([None] * 3, "empty"),
        ([" ", "", ""], "empty"),
        ([f"id{i}" for i in range(99)], "nearly unique"),
    ],
)
def test_useless_columns_are_left_out_and_reported(values, reason):
    table = fit(values)
    assert reason in table.left_out["a"]
    assert table.score({"a": values}).tolist() == [0.5] * len(values)


def test_stray_words_are_reported_and_remembered():
    table = fit([*NUMBERS, " ", "n/k", "N/K "])
    assert [word.lower() for word in table.stray_words["a"]] == ["n/k"]
    assert table.score({"a": ["n/k"]}) == table.score({"a": [None]})


def test_letter_case_can_matter():
    assert fit(["a", "A", "b", "a"], exact_categories=True).features[0].kind == "nominal"


def test_past_the_cap_numbers_stay_and_words_go():
    rows = np.arange(2 * MOST_CATEGORIES + 600_000) % (MOST_CATEGORIES + 9)
    text, y = pa.array(rows).cast(pa.string()), rows > 100_000
    words = pa.compute.binary_join_element_wise("w", text, "")
    table = CMBClassifier().fit(pa.table({"number": text, "word": words}), y).table_
    assert "distinct values" in table.left_out["word"]
    np.testing.assert_allclose(
        table.features[0].cuts, CMBClassifier().fit({"number": rows}, y).table_.features[0].cuts
    )


def test_batches_may_differ_in_type():
    parts = [[None, None], [1, 2], ["3", " "], [4.5, 9]]
    y = [0, 1, 0, 0, 1, 0, 1, 1]
    streamed = CMBClassifier().fit((pa.table({"a": part}) for part in parts), y).table_
    assert (
        streamed.features[0].cuts
        == CMBClassifier()
        .fit({"a": [None, None, 1, 2, 3, None, 4.5, 9]}, y)
        .table_.features[0]
        .cuts
    )
