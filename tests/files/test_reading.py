"""A file as people really save it gives the clean file's result, or a message naming the cause."""

import bz2
import datetime as dt
import gzip
import lzma
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import fastcmb
from fastcmb import ReadOptions
from fastcmb.files.reading import DataFile
from tests.builders import numeric, table_of

HEADER = ["id", "spend", "visits", "joined", "plan", "note", "y"]
_RANDOM = np.random.default_rng(0)
ROWS = [
    [
        f"{i:05}",
        round(float(_RANDOM.normal(1200 + 400 * (i % 3 == 0), 500)), 2),
        int(_RANDOM.integers(0, 4)) + (i % 3 == 0),
        dt.date(2023, 1, 1) + dt.timedelta(int(_RANDOM.integers(0, 200)) + 60 * (i % 3 == 0)),
        str(_RANDOM.choice(["basic", "café", "gold"] + ["gold"] * 2 * (i % 3 == 0))),
        "",
        "yes" if i % 3 == 0 else "no",
    ]
    for i in range(240)
]
ROWS[5][1] = ROWS[6][4] = None
TYPED = pa.table(list(zip(*ROWS, strict=True)), HEADER)


def text(separator=",", header=HEADER, **cells):
    def line(row):
        return [
            cells.get("blank", "") if v is None else cells.get(name, str)(v)
            for name, v in zip(HEADER, row, strict=True)
        ]

    return "".join(separator.join(row) + "\n" for row in [header, *map(line, ROWS)])


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def outcome(path, tmp_path, **options):
    table = fastcmb.fit_file(path, "y", "cmb", options=ReadOptions(**options)).table
    return scores(table, path, tmp_path, **options)


def scores(table, path, tmp_path, **options):
    fastcmb.score_file(
        table, path, tmp_path / "out.parquet", keep=["id"], options=ReadOptions(**options)
    )
    found = pq.read_table(tmp_path / "out.parquet")
    assert found["id"].equals(TYPED["id"])
    return found["score"].to_numpy()


@pytest.fixture(scope="module")
def clean():
    table = fastcmb.CMBClassifier().fit(TYPED.drop_columns("id"), "y").table_
    assert table.feature_names == ["spend", "visits", "joined", "plan"]
    return table


SAME = {
    "clean": text(),
    "tabs": text("\t"),
    "pipes": text("|"),
    "decimal commas": text(";", spend=german),
    "thousands": text(spend=lambda v: f'"{v:,.2f}"'),
    "spaced thousands": text(";", spend=lambda v: german(v).replace(".", "\u00a0")),
    "currency": text(spend=lambda v: f'"${v:,.2f}"'),
    "bom": "\ufeff" + text(),
    "crlf": text().replace("\n", "\r\n"),
    "cr": text().replace("\n", "\r"),
    "no last line end": text().rstrip(),
    "title": "Spring campaign\n\n" + text(),
    "padded title": "y,,,,,,\n,,,,,,\n" + text(),
    "empty rows": text().replace("\n00007", "\n\n,,,,,,\n  \n , ,,,,,\n00007") + ",,,,,,\n",
    "quoted newlines": text(note=lambda _: '"two\nlines, ""quoted"""'),
    "trailing separator": text().replace("\n", ",\n"),
    "header case": text(header=[f" {name.upper()} " for name in HEADER]),
    "spaces": text(", "),
    "cell case": text(
        plan=lambda v: f" {v.title()}", y=lambda v: str(_RANDOM.choice([v, v.upper(), f" {v}"]))
    ),
    "true": text(y=lambda v: "TRUE" if v == "yes" else "FALSE"),
    "yes and true": text(y=lambda v: str(_RANDOM.choice([v, "TRUE" if v == "yes" else "FALSE"]))),
    "two exports joined": text().replace("\n00100", "\n" + ",".join(HEADER) + "\n00100"),
    "a title that names the target": "Target:,y\n" + text(),
    "NA": text(blank="NA"),
    "day first": text(joined=lambda v: f"{v:%d/%m/%Y}"),
    "month first": text(joined=lambda v: f"{v.month}/{v.day}/{v:%y} 12:00 AM"),
    "month names": text(joined=lambda v: f'"{v:%B %d, %Y}"'),
    "short month names": text(joined=lambda v: f"{v:%d-%b-%y}"),
}


@pytest.mark.parametrize("name", SAME)
def test_text_variants(name, clean, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(SAME[name].encode())
    np.testing.assert_array_equal(scores(clean, path, tmp_path), clean.score(TYPED))
    np.testing.assert_allclose(outcome(path, tmp_path), clean.score(TYPED), atol=1e-9)


def _zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", text())


def _workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("data")
    for row in [["Spring campaign"], [], HEADER, *ROWS[:9], [], *ROWS[9:]]:
        sheet.append(row)
    book.save(path)


def _parts(path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for i in range(3):
        pq.write_table(TYPED.slice(80 * i, 80), path / f"part-{i}.parquet")


WRITERS = {
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(text().encode())),
    "a.csv.bz2": lambda path: path.write_bytes(bz2.compress(text().encode())),
    "a.tsv.xz": lambda path: path.write_bytes(lzma.compress(text("\t").encode())),
    "a.csv.zst": lambda path: path.write_bytes(pa.compress(text().encode(), "zstd", True)),
    "a.zip": _zipped,
    "a.xlsx": _workbook,
    "a.parquet": lambda path: pq.write_table(TYPED, path, row_group_size=100),
    "a.arrow": lambda path: pyarrow.feather.write_feather(TYPED, path, chunksize=50),
    "folder": _parts,
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(name, clean, tmp_path):
    WRITERS[name](tmp_path / name)
    path = tmp_path / name
    np.testing.assert_allclose(outcome(path, tmp_path), clean.score(TYPED), atol=1e-9)
    if name == "folder":
        np.testing.assert_array_equal(
            scores(clean, path / "*.parquet", tmp_path), clean.score(TYPED)
        )


def test_partition_columns(clean, tmp_path):
    pq.write_to_dataset(TYPED, tmp_path / "in", partition_cols=["plan", "visits"])
    for table in (clean, fastcmb.fit_file(tmp_path / "in", "y", "cmb").table):
        fastcmb.score_file(table, tmp_path / "in", tmp_path / "out.parquet", keep=["id"])
        np.testing.assert_allclose(
            pq.read_table(tmp_path / "out.parquet").sort_by("id")["score"],
            clean.score(TYPED),
            atol=1e-9,
        )


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_an_encoding_is_asked_for(encoding, clean, tmp_path):
    (path := tmp_path / "a.csv").write_text(text(), encoding)
    with pytest.raises(ValueError, match="--encoding"):
        outcome(path, tmp_path)
    np.testing.assert_allclose(
        outcome(path, tmp_path, encoding=encoding), clean.score(TYPED), atol=1e-9
    )


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (
            text(joined=lambda v: f"{v.day % 12 + 1}/{v.month}/2023"),
            "--date-format",
            {"date_format": "dmy"},
        ),
        (text(spend=lambda v: f'"{abs(round(v)) + 1000:,}"'), "--decimal", {"decimal": "."}),
        (text(";", spend=lambda v: f"{abs(v) / 1000 + 1:.3f}"), "--decimal", {"decimal": ","}),
    ],
    ids=["day or month", "comma", "point"],
)
def test_what_is_ambiguous_is_asked_for(content, message, options, tmp_path):
    (path := tmp_path / "a.csv").write_text(content, "utf-8")
    with pytest.raises(ValueError, match=message):
        outcome(path, tmp_path)
    assert len(outcome(path, tmp_path, **options)) == len(ROWS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.replace("\n00002,", "\n00002,extra,"), "row 4 has 8 cells"),
        (lambda t: t.replace("\n00000,", "\n", 1), "row 2 has 6 cells"),
        (lambda t: t + "Total,12\n", "has 2 cells"),
        (lambda t: t.replace(str(ROWS[9][3]), "2023-02-30"), "2023-02-30"),
        (lambda t: t.replace(str(ROWS[9][1]), '"12,5"'), "12,5"),
        (lambda t: t.replace("plan", "spend"), "duplicate"),
        (lambda t: t.replace(",yes", ",NA", 1), "missing labels"),
        (lambda t: "", "empty"),
    ],
)
def test_faults_are_named(change, message, tmp_path):
    (path := tmp_path / "a.csv").write_text(change(text()), "utf-8")
    with pytest.raises(ValueError, match=message):
        outcome(path, tmp_path)


def test_a_stray_cell_leaves_numbers_numeric_and_is_reported(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        text().replace(f"{ROWS[9][1]},{ROWS[9][2]}", f"{ROWS[9][1]},?"), "utf-8"
    )
    table = fastcmb.fit_file(path, "y", "cmb").table
    assert (table.features[1].kind, table.stray_words["visits"]) == ("numeric", ("?",))


def test_a_row_with_only_an_id_is_kept(clean, tmp_path):
    (path := tmp_path / "a.csv").write_text(text() + "99999,,,,,,\n", "utf-8")
    assert fastcmb.score_file(clean, path, tmp_path / "out.csv").written == len(ROWS) + 1


@pytest.mark.parametrize(
    ("name", "target", "identifier"),
    [
        ("bank-additional-full", "y", None),
        ("bank-full", "y", None),
        ("cell2celltrain", "Churn", "CustomerID"),
        ("telco-churn", "Churn", "customerID"),
        ("caravan", "Purchase", None),
        ("mlc-churn", "churn", None),
    ],
)
def test_public_files_score_alike_from_csv_pandas_and_sql(name, target, identifier, real, tmp_path):
    import duckdb
    import pandas as pd

    path = real(f"{name}.csv.gz")
    fitted = fastcmb.fit_file(path, target)
    assert [n for n, why in fitted.table.left_out.items() if "identifier" in why] == [
        identifier
    ] * bool(identifier)
    assert list(fitted.leaks.suspects) == ["duration"] * name.startswith("bank")
    fastcmb.score_file(fitted.table, path, tmp_path / "out.parquet")
    expected, typed = (
        pq.read_table(tmp_path / "out.parquet")["score"],
        duckdb.read_csv(str(path), sample_size=-1),
    )
    np.testing.assert_array_equal(fitted.table.score(typed), expected)
    np.testing.assert_array_equal(
        fitted.table.score(pd.read_csv(path, sep=";" if "bank" in name else ",")),
        expected,
    )
    numbered = duckdb.from_arrow(pa.table(typed).append_column("row", [np.arange(len(expected))]))
    np.testing.assert_allclose(
        np.ravel(
            numbered.query("t", f"SELECT {fitted.table.to_sql()} FROM t ORDER BY row").fetchall()
        ),
        expected,
        rtol=0,
        atol=1e-12,
    )


def test_a_quote_that_is_never_closed_drops_no_rows(clean, tmp_path):
    (path := tmp_path / "a.csv").write_text(text().replace(",no\n00101", ',"no\n00101'), "utf-8")
    with pytest.raises(ValueError, match="quote is not closed in column 'y'"):
        scores(clean, path, tmp_path)


def test_one_columns_decimal_comma_settles_anothers_point(tmp_path):
    (path := tmp_path / "a.tsv").write_text("a\tb\n84.300\t5,9\n")
    table = table_of([numeric("a", [1000]), numeric("b", [6])])
    fastcmb.score_file(table, path, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["score"][0].as_py() == table.score_one(
        {"a": 84300, "b": 5.9}
    )


def test_numbers_after_a_long_run_of_one_word(tmp_path):
    lines = [f"unknown,{i % 2}" for i in range(250_000)] + [
        f'"${i:,}.50",{i % 2}' for i in range(1000, 1400)
    ]
    (path := tmp_path / "a.csv").write_text("\n".join(["a,y", *lines]))
    assert fastcmb.fit_file(path, "y", "cmb", min_correlation=0).table.features[0].kind == "numeric"


def test_files_that_disagree_on_a_kept_column(clean, tmp_path):
    (folder := tmp_path / "env=test" / "in").mkdir(parents=True)
    pq.write_table(TYPED.set_column(0, "id", TYPED["id"].cast(pa.int64())), folder / "a.parquet")
    pq.write_table(TYPED, folder / "b.parquet")
    with pytest.raises(ValueError, match="'id' is int64 in the first file"):
        scores(clean, folder, tmp_path)
    assert DataFile(folder, ["y"]).names == HEADER
