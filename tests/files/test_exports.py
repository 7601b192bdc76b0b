"""The same 300 made-up customers, as different programs and people save them."""

import csv
import datetime as dt
import subprocess
import sys
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import fastcmb
from fastcmb import ReadOptions
from fastcmb.files import delimited
from tests.builders import ROOT

EXPORTS = ROOT / "tests/fixtures/exports"
CLEAN = (EXPORTS / "clean.csv").read_text()
HEADER, *LINES = CLEAN.splitlines()
TYPED = pyarrow.csv.read_csv(EXPORTS / "clean.csv")


def fit(path, **options):
    return fastcmb.fit_file(
        path, "bought", "cmb", min_correlation=0, options=ReadOptions(**options)
    )


@pytest.fixture(scope="module")
def clean():
    table = fit(EXPORTS / "clean.csv").table
    assert table.feature_names == ["region", "balance", "born"]
    return table


@pytest.fixture
def score(clean, tmp_path):
    def call(source, keep=("customer",), **options):
        if isinstance(source, str):
            (tmp_path / "in.csv").write_bytes(source.encode())
            source = tmp_path / "in.csv"
        output = tmp_path / "out.parquet"
        summary = fastcmb.score_file(
            clean, source, output, keep=keep, options=ReadOptions(**options)
        )
        return pq.read_table(output), " ".join(summary.notes)

    return call


def assert_clean(rows, table):
    assert rows["customer"].equals(TYPED["customer"])
    np.testing.assert_array_equal(rows["score"], table.score(TYPED))


AS_CLEAN = {
    "currency-code.csv": "",
    "description-row.csv": "describes the columns",
    "dictionary-sheet.xlsx": "",
    "footer.csv": "footer of 2 rows",
    "sas-dates.csv": "",
    "title-semicolons.csv": "title",
    "total-row.csv": "totals",
    "trailing-minus.csv": "",
    "trailing-separator.csv": "",
    "two-digit-years.csv": "",
    "warehouse-times.csv": "",
}


@pytest.mark.parametrize("name", AS_CLEAN)
def test_a_file_fits_and_scores_as_the_clean_one(name, clean, score):
    rows, notes = score(EXPORTS / name)
    assert_clean(rows, clean)
    assert AS_CLEAN[name] in notes
    own = fit(EXPORTS / name).table
    assert [(f.cuts, f.categories) for f in own.features] == [
        (f.cuts, f.categories) for f in clean.features
    ]


@pytest.mark.parametrize(
    ("name", "message", "options"),
    [
        ("no-header.csv", "no header.*--columns", {"columns": HEADER.split(",")}),
        ("tabs-named.xls", "not a workbook.*--format tsv", {"format": "tsv"}),
    ],
)
def test_a_message_names_the_option_that_reads_the_file(name, message, options, clean, score):
    for call in (fit, score):
        with pytest.raises(ValueError, match=message):
            call(EXPORTS / name)
    assert_clean(score(EXPORTS / name, **options)[0], clean)


TOTAL = "Total,,957647.39,,\n"
MARGINS = {
    "dashes": CLEAN.replace("\n", "\n--------,------,-------,----,------\n", 1),
    "one rule": CLEAN.replace("\n", "\n" + "=" * 40 + "\n", 1),
    "units": CLEAN.replace("\n", "\n,,EUR,date,1 = yes\n", 1),
    "separator on the header": CLEAN.replace("\n", ",\n", 1),
    "row count": CLEAN + "\n(300 rows affected)\n",
    "footer at once": CLEAN + "Exported on March 3, 2024\n",
    "padded footer": CLEAN + ",,,,\nConfidential,,,,\n",
    "total and footer": CLEAN + "\n" + TOTAL + "\nCampaign export\n",
    "total by another name": CLEAN + "All,,957647.39,,\n",
    "rounded total": CLEAN + 'Summe,,"957,647",,\n',
    "tabs and commas": CLEAN.replace(",", "\t").replace("\n", "\ta, b, c, d, e, f, g\n"),
    "title with commas": "North, south, east and west, 2024\n" + CLEAN.replace(",", ";"),
}


@pytest.mark.parametrize("name", MARGINS)
def test_what_surrounds_the_rows_is_skipped(name, clean, score):
    assert_clean(score(MARGINS[name])[0], clean)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + "Total,,100.5,,\n",  # a company of that name
        CLEAN + "\nC0300,,,,\n",
        CLEAN.replace("\n", "\nC9999,west,NA,,no\n", 1),
    ],
)
def test_an_odd_customer_is_kept(text, score):
    assert len(score(text)[0]) == 301


def test_a_footer_that_looks_like_a_broken_row_has_a_way_out(clean, score):
    with pytest.raises(ValueError, match=r"row 302 has 2 cells.*--footer"):
        score(CLEAN + "TRAILER,300\n")
    assert_clean(score(CLEAN + "TRAILER,300\n", footer=1)[0], clean)


def test_totals_in_a_pipe(clean, tmp_path):
    clean.save(tmp_path / "m.json")
    command = [sys.executable, "-m", "fastcmb", "score", tmp_path / "m.json", "-"]
    done = subprocess.run(command, input=CLEAN + TOTAL, capture_output=True, text=True, check=True)
    assert len(done.stdout.splitlines()) == 301 and "totals" in done.stderr


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ((EXPORTS / "open-quote.csv").read_text(), 300),
        (CLEAN.replace("\nC0007", '\n"C0007').replace("\nC0008", '\n"C0008'), 9),
        (CLEAN.replace("\nC0200", '\n"C0200').replace("\nC0201", '\nC0201"'), 202),
        (CLEAN.removesuffix("yes\n") + '"yes', 301),
        (CLEAN.removesuffix("yes\n") + '"yes\n\n', 301),
    ],
)
@pytest.mark.parametrize("block", [1 << 21, 4096])
def test_a_stray_quote_is_an_error_naming_the_row(text, row, block, score, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block * 4)
    monkeypatch.setattr(delimited, "_TAIL_BYTES", block // 8)
    with pytest.raises(ValueError, match=rf"quote is not closed.* row {row},"):
        score(text)


@pytest.mark.parametrize("shift", range(9))
def test_quoted_line_ends_are_exact_wherever_a_block_ends(shift, score, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 2000 + shift)
    monkeypatch.setattr(delimited, "_COLUMN_BYTES", 0)
    monkeypatch.setattr(delimited, "_TAIL_BYTES", 100)
    note = 'a\r\n"b"\r\n\r\nc, 5" disk'
    quoted = note.replace('"', '""')
    text = f"{HEADER},note\r\n" + "".join(f'{line},"{quoted}"\r\n' for line in LINES)
    rows, notes = score(text, keep=["note"])
    assert rows["note"].to_pylist() == [note] * 300 and not notes


def test_a_class_of_one_row_is_never_fitted_silently():
    frame = pd.read_csv(EXPORTS / "description-row.csv")[["region", "bought"]]
    with pytest.raises(ValueError, match="'Whether they bought' has just one row"):
        fastcmb.ScorecardClassifier().fit(frame, "bought")
    with pytest.warns(UserWarning, match="just one row"):
        fastcmb.CMBClassifier(positive="yes").fit(frame, "bought", np.full(301, 2.5))


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def test_typed_cells_are_never_read_again(tmp_path):
    rows = [
        [1.234 + i % 7, f"{i % 5},5", "8.500" if i == 3 else 1.125 + i % 3, i % 2]
        for i in range(60)
    ]
    path = workbook(tmp_path / "a.xlsx", [["a", "b", "c", "bought"], *rows])
    table = fit(path).table
    expected = [
        [a, float(b.replace(",", ".")), 8500 if c == "8.500" else c, y] for a, b, c, y in rows
    ]
    typed = fastcmb.CMBClassifier(min_correlation=0).fit(pd.DataFrame(expected), "3").table_
    assert [f.cuts for f in table.features] == [f.cuts for f in typed.features]
    fastcmb.score_file(table, path, tmp_path / "out.parquet", keep=["a"])
    assert pq.read_table(tmp_path / "out.parquet")["a"][0].as_py() == "1.234"


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#N/A", "#REF!"])
def test_a_spreadsheets_error_is_missing_in_both_its_forms(error, clean, score, tmp_path):
    rows = list(csv.reader(CLEAN.splitlines()))
    rows[5][1] = rows[6][2] = rows[7][3] = error
    text = "".join(",".join(row) + "\n" for row in rows)
    expected = score(text.replace(error, ""))[0]
    assert score(text)[0].equals(expected) and score(workbook(tmp_path / "a.xlsx", rows))[0].equals(
        expected
    )


@pytest.mark.parametrize("ending", ["arrows", "arrow", "feather", "csv.lz4", "txt", "pq"])
def test_other_documented_formats(ending, clean, score, tmp_path):
    path = tmp_path / f"a.{ending}"
    if ending == "pq":
        pq.write_table(TYPED, path)
    elif ending in ("txt", "csv.lz4"):
        with pa.output_stream(path) as stream:
            stream.write(CLEAN.encode())
    else:
        with (pa.ipc.new_stream if ending == "arrows" else pa.ipc.new_file)(
            path, TYPED.schema
        ) as writer:
            writer.write_table(TYPED, 70)
    assert_clean(score(path)[0], clean)


@pytest.mark.parametrize(
    ("log", "name"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
)
@pytest.mark.parametrize("source", ["", "data", "**/*.parquet"])
def test_a_table_with_a_log_is_refused_by_name(log, name, source, score, tmp_path):
    for file in (log, "data/a.parquet"):
        (tmp_path / "t" / file).parent.mkdir(parents=True)
        pq.write_table(TYPED, tmp_path / "t" / file)
    with pytest.raises(ValueError, match=name):
        score(tmp_path / "t" / source)


@pytest.mark.parametrize("pattern", ["*", "**/*.parquet", "**"])
def test_a_glob_skips_hidden_files(pattern, clean, score, tmp_path):
    (folder := tmp_path / "_staging" / "t" / "_temporary").mkdir(parents=True)
    (folder.parent / "_SUCCESS").touch()
    for place in (folder, folder.parent):
        pq.write_table(TYPED, place / "a.parquet")
    assert_clean(score(folder.parent / pattern)[0], clean)


def test_sparks_last_day_is_exact(clean, score, tmp_path):
    rows = TYPED[:2].set_column(
        3, "born", pa.array([dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1)])
    )
    pq.write_table(
        rows, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    found = score(tmp_path / "a.parquet", keep=["born"])[0]
    assert found["born"].equals(rows["born"])
    np.testing.assert_array_equal(found["score"], clean.score(rows))


def test_uuids_and_periods_in_a_process_without_pandas(tmp_path, cli):
    frame = TYPED.to_pandas()
    frame["born"] = pd.to_datetime(frame["born"]).dt.to_period("D")
    ids = [uuid.UUID(int=2**127 + i) for i in range(300)]
    rows = pa.table(frame).set_column(0, "customer", pa.array([i.bytes for i in ids], pa.uuid()))
    pq.write_table(rows, path := tmp_path / "a.parquet")
    table = fit(path).table
    assert table.features[2].cuts == fit(EXPORTS / "clean.csv").table.features[2].cuts
    assert cli("evaluate", path, "--target", "bought", "--model", "cmb")[0] == 0
    table.save(tmp_path / "m.json")
    command = [
        sys.executable,
        "-m",
        "fastcmb",
        "score",
        tmp_path / "m.json",
        path,
        "--keep",
        "customer",
    ]
    found = pyarrow.csv.read_csv(pa.BufferReader(subprocess.check_output(command)))
    assert found["customer"].to_pylist() == list(map(str, ids))
    np.testing.assert_array_equal(found["score"], table.score(TYPED))


def test_a_kept_column_that_widens_in_a_later_file(score, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name, ids in (("a", pa.array([1], pa.int32())), ("b", pa.array([2**40]))):
        pq.write_table(TYPED[:1].set_column(0, "customer", ids), folder / f"{name}.parquet")
    assert score(folder)[0]["customer"].to_pylist() == [1, 2**40]


def test_months_as_numbers_order_the_folds(tmp_path, cli):
    lines = [f"{line},{200801 + i % 12}" for i, line in enumerate(LINES)]
    (path := tmp_path / "a.csv").write_text("\n".join([f"{HEADER},month", *lines]))
    status, out, _ = cli(
        "evaluate", path, "--target", "bought", "--time", "month", "--model", "cmb"
    )
    assert status == 0 and "forward in time" in out
