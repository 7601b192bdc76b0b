import contextlib
import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import fastcmb
from fastcmb.scaling.result import Measurement, Scaling
from tests.builders import contacts, three_ways


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, campaign):
    monkeypatch.chdir(tmp_path)
    rows = campaign[:6000].append_column("customer_id", pa.array(np.arange(6000) // 2))
    pyarrow.csv.write_csv(
        rows.append_column("day", pa.array(np.arange(6000).astype("datetime64[D]")[::-1] + 19_000)),
        "in.csv",
    )
    return tmp_path


def test_fit_show_score_drift_and_judge(cli):
    status, out, said = cli(
        "fit",
        "in.csv",
        "--target",
        "Y",
        "--ignore",
        "day",
        "--monotone",
        "calls=-1",
        "--budget",
        "10%",
        "-o",
        "m.json",
    )
    assert (status, out) == (0, "") and "Positive class: yes" in said and "'customer_id'" in said
    assert fastcmb.load("m.json").learner == "scorecard"
    assert "last_outcome = bought" in cli("show", "m.json")[1]
    assert cli("show", "m.json", "--sql", "sqlite")[1].strip() == fastcmb.load("m.json").to_sql(
        "sqlite"
    )
    assert cli("score", "m.json", "in.csv")[1].count('"yes"') == pytest.approx(600, rel=0.15)
    assert (
        max(row["psi"] for row in json.loads(cli("drift", "m.json", "in.csv", "--json")[1])) < 0.001
    )
    assert "(score)" in cli("drift", "m.json", "in.csv")[1]
    assert "saved scorecard" in cli("evaluate", "in.csv", "--target", "y", "--model", "m.json")[1]


def test_a_boosted_table_from_fit_to_show(cli):
    X, y, _ = three_ways(20_000)
    X.assign(y=y).to_csv("in.csv", index=False)
    learning = ["in.csv", "--target", "y", "--model", "boosted", "--max-terms", "40"]
    assert "Fitted boosted" in cli("fit", *learning, "-o", "m.json")[2]
    count = sum(term.is_deep for term in fastcmb.load("m.json").terms)
    assert 0 < count <= 40 and f"{count} deep terms" in cli("show", "m.json")[1]
    assert cli("score", "m.json", "in.csv", "--reasons", "2")[1].count("\n") == 20_001
    assert "Use boosted" in cli("evaluate", *learning, "--model", "scorecard", "--folds", "3")[1]


def test_days_counts_and_failing_drift(cli):
    contacts("2024-07-01", 5000).drop(columns="day").assign(n=2).to_csv("july.csv", index=False)
    contacts("2024-12-15", 900).to_csv("later.csv", index=False)
    learning = ["july.csv", "--target", "y", "--count", "n", "--as-of", "2024-07-01"]
    assert "10,000 rows" in cli("fit", *learning, "-o", "m.json")[2]
    assert "of 10,000" in cli("evaluate", *learning)[1]
    for words in (
        "score m.json later.csv --reasons 1",
        "drift m.json later.csv --fail-above 0.25",
        "show m.json --sql duckdb",
        "evaluate later.csv --target y --model m.json",
    ):
        status, _, said = cli(*words.split())
        assert status == 1 and "--as-of" in said
        assert cli(*words.split(), "--as-of", "2024-12-15")[0] == 0
    status, out, said = cli(
        *["drift", "m.json", "later.csv", "--fail-above", "0.25", "--as-of", "2025-03-01"]
    )
    assert status == 1 and "large" in out and "'last_contact'" in said
    contacts("2024-12-15", 20).to_csv("few.csv", index=False)
    status, out, _ = cli(
        *["drift", "m.json", "few.csv", "--fail-above", "0.25", "--as-of", "2024-12-15"]
    )
    assert status == 0 and "large" in out


@pytest.mark.parametrize(
    ("options", "scheme"),
    [
        ([], "stratified"),
        (["--group", "customer_id"], "grouped"),
        (["--time", "day"], "forward"),
        (["--forward"], "forward"),
    ],
)
def test_evaluate(options, scheme, cli):
    found = json.loads(
        cli("evaluate", "in.csv", "--target", "y", "--json", "--cost", 1, "--value", 8, *options)[1]
    )
    assert list(found["models"]) == ["cmb", "scorecard"] and scheme in found["scheme"]
    assert (
        found["positive"] == "yes"
        and found["plan"]["profit"] > 0
        and found["models"]["scorecard"]["holdout"]["auc"] > 0.7
    )


def test_the_demo_ends_with_a_report(cli, folder):
    status, out, _ = cli("demo", "--rows", 20_000)
    assert status == 0 and "made-up" in out and "held-out AUC" in out
    assert "generated campaign" in (folder / "fastcmb-demo.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit none.csv --target y -o m.json", "no file"),
        ("fit in.csv --target sale -o m.json", "'sale'"),
        ("fit in.csv --target y --ignore nope -o m.json", "'nope'"),
        ("fit in.csv --target y -o in.csv", "also an input"),
        ("fit in.csv --target y --cost 1 -o m.json", "value per sale"),
        ("fit in.csv --target y --model cmb --max-pairs 2 -o m.json", "max_pairs"),
        ("fit in.csv --target y -o no/m.json", "folder does not exist"),
        ("score in.csv in.csv", "not JSON"),
        ("evaluate in.csv --target y --model forest", "unknown model"),
    ],
)
def test_errors_are_one_line(words, message, cli):
    status, out, said = cli(*words.split())
    assert (status, out, said.count("\n")) == (1, "", 1) and message in said


def test_bench_stops_what_would_take_too_much_memory(cli):
    status, out, _ = cli("bench", "--model", "cmb", "--max-rows", 100_000, "--memory", 0.006)
    assert status == 0 and "cmb fit was not run on 100,000 rows" in out
    assert "cmb score was not run" not in out
    wide = fastcmb.profile_scaling(models=["cmb"], max_rows=100_000, memory=0.02).too_large
    assert wide["cmb fit"][:2] == (4000, 1000)


def test_bench(cli, folder):
    status, out, _ = cli(
        "bench",
        "in.csv",
        "--target",
        "y",
        "--model",
        "cmb",
        "--max-rows",
        3000,
        "--json",
        "--plot",
        "a.png",
    )
    found = json.loads(out)
    assert status == 0 and set(found["exponents"]["rows"]) == {"cmb fit", "cmb score", "cmb 5-fold"}
    assert {(point["axis"], point[point["axis"]]) for point in found["measurements"]} >= {
        ("rows", 1000),
        ("rows", 3000),
        ("threads", 1),
        ("features", 1000),
    }
    assert (folder / "a.png").read_bytes().startswith(b"\x89PNG")


def test_the_growth_exponent():
    scaling = Scaling(
        1e9,
        [Measurement("rows", "work", rows, 1, 1, rows**1.5, 1, 0.5, 0) for rows in (10, 100, 1000)],
    )
    assert scaling.exponents() == {"work": pytest.approx(1.5)} and "1.50" in str(scaling)


@pytest.mark.parametrize(
    "words",
    [
        ["score", "m.json", "odd.csv", "--keep", "a", "--reasons", "1"],
        ["show", "m.json", "--sql", "duckdb"],
    ],
)
def test_escapes_stay_text_on_a_terminal(words, folder):
    (folder / "odd.csv").write_text("a,y\n" + "x\x1b[2J,1\nz,0\n" * 20)
    fastcmb.fit_file("odd.csv", "y", "cmb").table.save("m.json")
    ours, theirs = os.openpty()
    shown = b""
    with subprocess.Popen([sys.executable, "-m", "fastcmb", *words], stdout=theirs) as command:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with an error
            while part := os.read(ours, 1 << 16):
                shown += part
    assert command.returncode == 0 and b"\x1b" not in shown and b"\\x1b[2" in shown
