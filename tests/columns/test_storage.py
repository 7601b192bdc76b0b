import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from fastcmb import CMBClassifier
from tests.builders import nominal, numeric, table_of

INTEGERS = [pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
OTHERS = [
    pa.float16(),
    pa.float32(),
    pa.float64(),
    pa.decimal128(22, 2),
    pa.decimal256(50, 20),
    pa.string(),
    pa.string_view(),
]


def same(table, *columns):
    first, *rest = (table.score({"a": column}) for column in columns)
    for scores in rest:
        np.testing.assert_array_equal(scores, first)
    return first


@pytest.mark.parametrize("kind", INTEGERS + OTHERS)
@pytest.mark.parametrize("feature", [numeric("a", [0, 1, 99.5]), nominal("a", ["0", "1", "100"])])
def test_every_type_of_number(kind, feature):
    values = pa.array([0, 1, None, 100, 2] * 7)
    typed = (values.cast(pa.float64()) if kind == pa.float16() else values).cast(kind)
    encoded = (
        []
        if kind in (pa.float16(), pa.string_view())
        else [typed.dictionary_encode(), pc.run_end_encode(typed)]
    )
    assert len(set(same(table_of([feature]), values, typed, *encoded))) == 5


@pytest.mark.parametrize(
    "kind", [pa.decimal32(9, 3), pa.decimal64(12, 3), pa.decimal128(38, 3), pa.decimal128(38, 25)]
)
def test_decimals_land_on_the_same_float(kind):
    texts = [f"{i / 1000:.3f}" for i in range(-4900, -4800)]
    same(
        table_of([numeric("a", texts)]),
        list(map(float, texts)),
        pa.array(map(Decimal, texts), kind),
    )


def test_times_in_every_unit_and_zone():
    days = [dt.datetime(1960, 1, 1), None, dt.datetime(2024, 3, 1), dt.datetime(2024, 3, 2)]
    cut = dt.datetime(2024, 3, 1, tzinfo=dt.UTC).timestamp() * 1e6
    table, stamps = (
        table_of([numeric("a", [0, cut], unit="timestamp")]),
        pa.array(days, pa.timestamp("s")),
    )
    kinds = [
        *map(pa.timestamp, ("ms", "us", "ns")),
        pa.timestamp("ms", "Asia/Tokyo"),
        pa.date32(),
        pa.date64(),
        pa.string(),
    ]
    scores = same(
        table,
        stamps,
        *map(stamps.cast, kinds),
        ["1960-01-01", "", "2024-03-01T09:00+09:00", "2024-03-01T00:00:01Z"],
    )
    assert len(set(scores)) == 4
    assert table.score_one({"a": dt.date(2024, 3, 1)}) == scores[2]
    with pytest.raises(TypeError, match="should hold dates"):
        table.score({"a": [1.5]})


def test_every_kind_of_missing():
    for feature in (
        numeric("a", [1], missing=("?", "-1")),
        nominal("a", ["x"], missing=("?", "-1")),
    ):
        inside = pa.DictionaryArray.from_arrays(
            pa.array([0], pa.int8()), pa.array([None], pa.string())
        )
        table = table_of([feature])
        scores = same(
            table,
            pa.nulls(1),
            [np.nan],
            [" "],
            [" ? "],
            [-1],
            ["-1.0"],
            inside,
            pa.array([None], pa.int64()),
        )
        assert (
            scores[0]
            == table.base[0] + table.terms[0].points[feature.missing_bin, 0]
            == table.score_one({"a": -1})
        )


def test_a_new_word_among_numbers_is_an_error():
    table = table_of([numeric("a", [1])])
    with pytest.raises(ValueError, match=r"'a'.*'lots'"):
        table.score({"a": ["1", "lots"]})
    with pytest.raises(ValueError, match=r"'a'.*'lots'"):
        table.score_one({"a": "lots"})


def test_int8_dictionaries_whose_union_is_large():
    words = [f"w{i}" for i in range(300)]
    chunks = [
        pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), words[i : i + 100])
        for i in (200, 0, 100)
    ]
    same(table_of([nominal("a", words)]), words[200:] + words[:200], pa.chunked_array(chunks))


def test_large_integer_codes_are_exact():
    codes = [2**63 + 1, 2**63 + 2, 2**53 + 1, 2**53]
    X = {"a": pa.array(codes, pa.uint64())}
    model = CMBClassifier(nominal=["a"]).fit(X, [0, 1, 0, 1])
    assert (
        model.predict(X).tolist()
        == model.predict({"a": list(map(str, codes))}).tolist()
        == [0, 1, 0, 1]
    )


def test_what_readers_turn_categories_into():
    assert (
        len(
            set(
                same(
                    table_of([nominal("a", ["No", "Yes"])]),
                    ["yes", " NO "],
                    [True, False],
                    ["TRUE", "false"],
                    [1, 0],
                )
            )
        )
        == 2
    )
    same(table_of([nominal("a", ["false", "true"])]), [True, False], ["yes", "no"])
    same(table_of([nominal("a", ["007", "1.50"])]), ["007", "1.50"], [7, 1.5])
    same(table_of([nominal("a", ["no", "yes"])]), ["Y"], ["yes"])
    assert len(set(table_of([nominal("a", ["007", "7"])]).score({"a": ["007", "7"]}))) == 2


def test_pandas_types_of_their_own():
    days = pd.Series(pd.to_datetime(["1960-01-01", None, "2024-03-01"] * 1000))
    table = table_of([numeric("a", [0], unit="timestamp")])
    same(
        table,
        days,
        days.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        days.dt.to_period("M"),
        days.astype("category"),
    )
    words = pd.Series(["x", None, "".join(["y", "y"]), np.nan, "yy"] * 1000, dtype=object)
    same(
        table_of([nominal("a", ["x", "yy"])]),
        words.tolist(),
        words,
        words.astype("string[python]"),
        words.astype("category"),
    )
    same(
        table_of([numeric("a", [1])]),
        [0, 2],
        pd.Series([0, 2], dtype="Sparse[int]"),
        pd.Index([0, 2]),
    )
