"""However a table is spelled, and by whichever route it is fitted and scored, the scores agree."""

import csv
import datetime as dt
import re
import tempfile
import unicodedata
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import event, given, settings
from hypothesis import strategies as st

import fastcmb

ROWS = 90
SWAP = str.maketrans(",.", ".,")
NUMBERS = {
    "typed": lambda x: x,
    "plain": repr,
    "thousands": lambda x: f"{x:,}".removesuffix(".0"),
    "decimal comma": lambda x: f"{x:,}".removesuffix(".0").translate(SWAP),
    "euros": lambda x: f"{x:,.3f} €".translate(SWAP),
    "accounting": lambda x: f"$({-x:,.3f})" if x < 0 else f"${x:,.3f}",
    "trailing minus": lambda x: f"USD {abs(x)}{'-' * (x < 0)}",
}
DATES = {
    "typed": lambda day: day,
    **{
        form: lambda day, form=form: day.strftime(form)
        for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d%b%Y", "%b %d %Y 12:00AM")
    },
}
WORDS = {
    "as is": str,
    "capitals": str.upper,
    "decomposed": lambda word: unicodedata.normalize("NFD", word) + "\u00a0",
}
SPELLINGS = st.tuples(
    *(st.sampled_from(list(forms)) for forms in (NUMBERS, DATES, WORDS)),
    st.sampled_from([None, "NA", "#N/A"]),
)
DOUBTFUL = re.compile(r"\D*[1-9]\d?\d?[.,]\d{3}\D*|((0\d|1[012])/){2}\d+")
FILES = ("csv", "tsv", "xlsx", "parquet")
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame}


def generate(seed):
    random = np.random.default_rng(seed)
    y = random.random(ROWS) < 0.4
    scale, digits = ((1, 3), (1000, 0), (1000, 2))[seed % 3]
    latest = (12, 28)[seed % 4 > 0]  # without a day above 12, nothing proves the order
    columns = {
        "amount": ((random.normal(2, 3, ROWS) + 4 * y) * scale).round(digits).tolist(),
        "born": [
            dt.date(
                1950 + 20 * k + random.integers(25),
                random.integers(1, 13),
                random.integers(1, latest + 1),
            )
            for k in y.tolist()
        ],
        "town": [
            ["München", "Łódź", "São Paulo", "Straße"][random.integers(3) + k] for k in y.tolist()
        ],
    }
    for values in columns.values():
        values[random.integers(1, ROWS)] = None
    return columns, y.astype(int).tolist()


def spelled(columns, spelling):
    *names, gap = spelling
    writers = [forms[name] for forms, name in zip((NUMBERS, DATES, WORDS), names, strict=True)]
    gaps = [None if name == "typed" else gap for name in names]
    return {
        name: [own if value is None else write(value) for value in values]
        for (name, values), write, own in zip(columns.items(), writers, gaps, strict=True)
    }


def save(columns, path):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    if path.suffix == ".parquet":
        pq.write_table(pa.table(columns), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, delimiter="," if path.suffix == ".csv" else "\t").writerows(rows)
    return path


def fit(columns, y, model, route, folder):
    if route in FILES:
        table = fastcmb.fit_file(
            save(columns | {"y": y}, folder / f"fit.{route}"), "y", model
        ).table
    else:
        learner = fastcmb.CMBClassifier if model == "cmb" else fastcmb.ScorecardClassifier
        table = learner().fit(FRAMES[route](columns), y).table_
    table.save(folder / "model.json")
    return fastcmb.load(folder / "model.json")


def score(table, columns, route, folder):
    if route == "one-row file":
        return score(table, {name: values[:1] for name, values in columns.items()}, "csv", folder)
    if route == "score_one":
        return [table.score_one(row) for row in pa.table(columns).to_pylist()[:10]]
    if route == "sql":
        return np.ravel(duckdb.from_arrow(pa.table(columns)).select(table.to_sql()).fetchall())
    if route in FRAMES:
        return table.score(FRAMES[route](columns))
    fastcmb.score_file(
        table, save(columns, folder / f"new.{route}"), folder / "out.parquet", check_feed=False
    )
    return pq.read_table(folder / "out.parquet")["score"].to_numpy()


@settings(max_examples=400)
@given(
    st.integers(0, 999),
    st.sampled_from(["cmb", "scorecard"]),
    SPELLINGS,
    st.sampled_from([*FILES, *FRAMES]),
    st.none() | SPELLINGS,
    st.sampled_from([*FILES, *FRAMES, "score_one", "sql", "one-row file"]),
)
def test_the_same_scores_or_an_error_naming_the_cause(
    seed, model, spelling, route, later, later_route
):
    columns, y = generate(seed)
    later = later or spelling
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = fit(columns, y, model, "polars", folder).score(columns)
        try:
            table = fit(spelled(columns, spelling), y, model, route, folder)
        except ValueError as error:
            # Only text that proves nothing may be refused.
            assert re.search(r"'(amount|born)' holds .*say which with --", str(error))
            assert seed % 4 == 0 or seed % 3 < 2
            return event("the fit asks for a convention")
        np.testing.assert_allclose(table.score(columns), expected, atol=1e-9)
        try:
            found = score(table, spelled(columns, later), later_route, folder)
        except (ValueError, duckdb.Error) as error:
            assert re.search(
                r"'(amount|born)' holds .* with --|cannot read (amount|born)", str(error)
            )
            assert later_route == "sql" or later[:2] != spelling[:2]
            return event("scoring names the cause")
    # Text in another convention that has two readings and proves neither must get the stored one.
    rows = pa.table(spelled(columns, later)).to_pylist()[: len(found)]
    is_doubtful = [
        later[:2] != spelling[:2] and any(map(DOUBTFUL.fullmatch, map(str, row.values())))
        for row in rows
    ]
    can_prove = later_route not in ("score_one", "one-row file") and seed % 4 and seed % 3 == 2
    judged = ~np.array(is_doubtful) | bool(can_prove)
    np.testing.assert_allclose(np.array(found)[judged], expected[: len(found)][judged], atol=1e-9)
    return event("the same scores")
