"""Tables and rows on which exported SQL must match the engine."""

import dataclasses
import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa

from fastcmb import ScorecardClassifier
from tests.builders import contacts, deep_case, nominal, numeric, random_case, table_of

WORDS = [
    "it's",
    'say "x"',
    "back\\slash\\",
    "École",
    "Straße",
    "'); DROP TABLE t; --",
    "日本",
    "${x} %s ?",
    "line\nbreak",
]
NAMES = ['a "quoted" name', "b`ack\\tick'", "größe; --"]


def _awkward():
    cuts = [
        -1e-300,
        0,
        0.1,
        1 / 3,
        4.857,
        np.nextafter(40.412165921, 0),
        40.412165921,
        1e22,
        1.2345e40,
    ]
    numbers = [
        None,
        np.nan,
        np.inf,
        -np.inf,
        999.0,
        *cuts,
        *np.nextafter(cuts[2:], np.inf),
        *np.nextafter(cuts[2:], 0),
    ]
    features = [
        numeric(NAMES[0], cuts, missing=("999",)),
        nominal(NAMES[1], WORDS, missing=("n/a",)),
        nominal(NAMES[2], ["kit", "X"]),
    ]
    words = [
        *WORDS,
        " IT'S ",
        "ÉCOLE",
        "e\u0301cole\u00a0",
        "STRASSE",
        "Zürich",
        "\tit's",
        "N/A",
        " ",
        None,
        "new",
    ]
    columns = [
        (values * 60)[:120]
        for values in (numbers, words, ["KIT", "\u212ait", "K\u0130T", "x", None, "x\u00a0", "y"])
    ]
    return table_of(features, [(0, 1), (2, 1)]), pa.table(columns, NAMES)


def _retyped():
    noon = dt.datetime(2024, 3, 1, 12)
    cut = noon.replace(tzinfo=dt.UTC).timestamp() * 1e6
    features = [
        nominal("flag", ["no", "yes"]),
        nominal("code", ["1", "20"]),
        nominal("real", ["1", "2.5"]),
        nominal("exact", ["a", "A"], exact=True),
        numeric("text", [5], missing=("NA",)),
        numeric("seen", [cut], unit="timestamp"),
        numeric("day", [cut], unit="timestamp"),
    ]
    columns = {
        "flag": [True, False, None, True],
        "code": [1, 20, 3, None],
        "real": [1.0, 2.5, np.nan, 3.0],
        "exact": ["a", "A", " A", "b"],
        "text": ["5", " 5.5 ", " ", "na"],
        "seen": [noon, noon + dt.timedelta(milliseconds=5), None, noon.replace(year=1960)],
        "day": [noon.date(), dt.date(2024, 3, 2), None, None],
    }
    return table_of(features), pa.table(columns)


def _other_storage():
    day = dt.datetime(2024, 3, 1)
    features = [
        nominal("decimal", ["1", "2.5", "100"]),
        nominal("float", ["0.1", "1000000"]),
        nominal("large", ["10000000", "12345678901", "0.0001"]),
        nominal("midnight", ["2024-03-01", "2024-03-01 09:30:00.500000"]),
        nominal("padded", ["2134", "1.5", "007"]),
        numeric("text", [5]),
        numeric("flag", [0.5, 3]),
        numeric("day", [day.replace(tzinfo=dt.UTC).timestamp() * 1e6], unit="timestamp"),
    ]
    columns = {
        "decimal": pa.array(map(Decimal, ["1", "2.5", "100", "10"]), pa.decimal128(9, 2)),
        "float": pa.array([0.1, 1e6, 0.2, None], pa.float32()),
        "large": [1e7, 12345678901.0, 1e-4, 5.0],
        "midnight": [day, day + dt.timedelta(0, 34200.5), day.replace(hour=1), None],
        "padded": ["02134", "1.50", "7", "1e1"],
        "text": ["", "NA", "#DIV/0!", "5.5"],
        "flag": [True, False, None, True],
        "day": ["", "2024-03-01", "2024-03-01T09:00:00+09:00", "2024-03-01 00:00:01"],
    }
    return table_of(features), pa.table(columns)


def _version_1():
    table, rows = _other_storage()
    specs = [dataclasses.replace(spec, legacy=True) for spec in table.binner.specs]
    return table.with_specs(spec for spec in specs if spec.name != "float"), rows


def _deep():
    table, rows = random_case(0, 200)
    return table_of(table.features, [(0, 1, 2), (3, 2, 1, 0)]), rows


def _dated(as_of, day):
    def case():
        train = contacts("2024-07-01", 6000)
        train.y ^= (train.spend > 60) & (train.last_contact < "2024-03-01")
        table = ScorecardClassifier(as_of=as_of).fit(train, "y").table_
        rows = pa.table(contacts(day, 200))
        columns = {"last_contact": pa.timestamp("us"), "spend": pa.float64(), "day": pa.date32()}
        rows = rows.select(list(columns)).cast(pa.schema(columns))
        return table.as_of(day) if as_of and as_of not in ("day", day) else table, rows

    return case


CASES = {
    "deep": lambda: deep_case(1, 200),
    "deep, three classes": lambda: deep_case(2, 100, 5, 5, 3),
    "days before a column": _dated("day", "2024-12-15"),
    "days before the fit's date": _dated("2024-07-01", "2024-07-01"),
    "days before another date": _dated("2024-07-01", "1969-12-15"),
    "late calendar dates": _dated(None, "2024-09-01"),
    "other storage": _other_storage,
    "version 1 matching": _version_1,
    "three and four features": _deep,
    "pairs": lambda: random_case(2, 300, 20, 9),
    "classes": lambda: random_case(1, 100, classes=3),
    "awkward text and cuts": _awkward,
    "other column types": _retyped,
    "wide": lambda: (
        table_of([numeric(f"x{j}", [0]) for j in range(1100)], link="logistic"),
        pa.table({f"x{j}": pa.array([j % 3 - 1], pa.int32()) for j in range(1100)}),
    ),
}
