import contextlib
import csv
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import fastcmb

READERS = {
    "csv": pyarrow.csv.read_csv,
    "csv.gz": pyarrow.csv.read_csv,
    "parquet": pq.read_table,
    "arrow": pyarrow.feather.read_table,
}
COMMAND = [sys.executable, "-m", "fastcmb", "score"]


@pytest.fixture
def folder(tmp_path, monkeypatch, campaign, scorecard):
    monkeypatch.chdir(tmp_path)
    rows = campaign.append_column("id", pa.array(np.arange(len(campaign)) + 2**60))
    pq.write_table(rows, "in.parquet", row_group_size=1500)
    pyarrow.csv.write_csv(rows, "in.csv")
    scorecard.save("model.json")
    return tmp_path


@pytest.mark.parametrize("ending", READERS)
@pytest.mark.parametrize("source", ["in.parquet", "in.csv"])
def test_output(ending, source, folder, scorecard, campaign):
    summary = fastcmb.score_file(
        "model.json", source, f"out.{ending}", keep=["id", "job"], reasons=2
    )
    found = READERS[ending](f"out.{ending}")
    assert found.column_names == ["id", "job", "score", "decision", "reason_1", "reason_2"]
    np.testing.assert_array_equal(found["score"], scorecard.score(campaign))
    assert found["id"].cast(pa.int64())[-1].as_py() == 2**60 + len(campaign) - 1
    assert found["decision"].to_pylist() == [
        "yes" if score > 0.5 else "no" for score in found["score"].to_pylist()
    ]
    assert summary.missing["income"] == campaign["income"].null_count / summary.rows


@pytest.mark.parametrize("top", [1, 700, 10**6])
def test_the_call_list_breaks_ties_by_input_order(top, folder, campaign):
    table = fastcmb.CMBClassifier().fit(campaign, "y").table_
    fastcmb.score_file(table, "in.parquet", "out.parquet", keep=["id"], top=top, reasons=1)
    found, order = (
        pq.read_table("out.parquet"),
        np.argsort(-table.score(campaign), kind="stable")[:top],
    )
    np.testing.assert_array_equal(found["id"].to_numpy() - 2**60, order)
    assert (
        found["reason_1"].to_pylist()
        == table.reasons(campaign.take(order), 1)["reason_1"].to_pylist()
    )


@pytest.mark.parametrize("top", [None, 3])
def test_no_rows_still_give_a_header(top, folder):
    (folder / "empty.csv").write_text((folder / "in.csv").read_text().splitlines()[0])
    options = {"keep": ["id"], "reasons": 1, "top": top, "allow_empty": True}
    fastcmb.score_file("model.json", "empty.csv", "out.csv", **options)
    assert (folder / "out.csv").read_text() == '"id","score","decision","reason_1"\n'


def test_many_classes(folder, campaign):
    table = fastcmb.CMBClassifier().fit(campaign, "last_outcome").table_
    fastcmb.score_file(table, "in.csv", "out.parquet")
    assert pq.read_table("out.parquet").column_names == [
        "score",
        "decision",
        "score_bought",
        "score_declined",
        "score_never called",
    ]


def test_formulas_stay_text_and_numbers_stay_numbers(folder, campaign):
    cells = ["=1+1", "@SUM(A1)", " -2+3", "\tx", "-5", "+1.5e3", "plain"]
    pq.write_table(campaign[:7].append_column("=name", pa.array(cells)), "odd.parquet")
    fastcmb.score_file("model.json", "odd.parquet", "out.csv", keep=["=name"])
    found = [row[0] for row in csv.reader((folder / "out.csv").read_text().splitlines())]
    assert found == ["'=name", *(f"'{cell}" for cell in cells[:4]), *cells[4:]]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("age", lambda c: pa.nulls(len(c))),
        ("has_loan", lambda c: pa.compute.replace_substring(c, "yes", "ja")),
    ],
)
def test_a_broken_feed(name, change, folder, campaign):
    broken = campaign.set_column(campaign.column_names.index(name), name, change(campaign[name]))
    pq.write_table(broken, "broken.parquet")
    with pytest.raises(fastcmb.BrokenFeedError, match=name):
        fastcmb.score_file("model.json", "broken.parquet", "out.csv")
    assert not (folder / "out.csv").exists()
    assert fastcmb.score_file(
        "model.json", "broken.parquet", "out.csv", check_feed=False
    ).rows == len(campaign)
    pq.write_table(broken[:10], "few.parquet")
    assert fastcmb.score_file("model.json", "few.parquet", "out.csv").rows == 10


def test_a_long_tail_of_categories_is_not_a_broken_feed(tmp_path, random):
    old, new = (
        pa.table({"town": random.zipf(1.2, 3000).astype(str), "y": random.random(3000) < 0.3})
        for _ in range(2)
    )
    pq.write_table(new, tmp_path / "new.parquet")
    table = fastcmb.CMBClassifier(nominal=["town"]).fit(old, "y").table_
    assert (
        fastcmb.score_file(table, tmp_path / "new.parquet", tmp_path / "out.csv").unseen["town"]
        > 0.15
    )


def test_an_output_that_is_an_input_is_refused(folder):
    (folder / "link.csv").symlink_to("in.csv")
    for data, output in (
        ("in.csv", "./in.csv"),
        ("in.csv", "link.csv"),
        ("*.parquet", "next.parquet"),
        (".", "next.csv"),
    ):
        with pytest.raises(ValueError, match="input"):
            fastcmb.score_file("model.json", data, output)


def only_the_old_output(folder):
    return (folder / "out.csv").read_text() == "old" and len(list(folder.iterdir())) == 4


def test_a_bad_row_leaves_the_old_output(folder, cli):
    (folder / "out.csv").write_text("old")
    header, body = (folder / "in.csv").read_text().split("\n", 1)
    (folder / "in.csv").write_text(f"{header}\n{body * 4}old{body[2:]}")
    status, _, message = cli("score", "model.json", "in.csv", "-o", "out.csv")
    assert (
        (status, message.count("\n")) == (1, 1)
        and "'age'" in message
        and only_the_old_output(folder)
    )


def test_a_full_disk_leaves_the_old_output(folder):
    (folder / "out.csv").write_text("old")
    done = subprocess.run(
        [
            "sh",
            "-c",
            'ulimit -f 20; PYTHONDONTWRITEBYTECODE=1 exec "$@"',
            "sh",
            *COMMAND,
            "model.json",
            "in.csv",
            "-o",
            "out.csv",
        ],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr and only_the_old_output(folder)


@pytest.mark.parametrize("kill", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_kill_leaves_the_old_output(kill, folder):
    (folder / "out.csv").write_text("old")
    header, body = (folder / "in.csv").read_bytes().split(b"\n", 1)
    with subprocess.Popen(
        [*COMMAND, "model.json", "-", "-o", "out.csv"],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under nohup
    ) as job:
        job.stdin.write(header + b"\n" + body * 6)
        job.stdin.flush()
        for _ in range(600):
            if len(os.listdir()) > 4:
                break
            time.sleep(0.1)
        job.send_signal(kill)
        assert job.wait(60) != 0
    assert (folder / "out.csv").read_text() == "old"
    assert kill == signal.SIGKILL or only_the_old_output(folder)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_in_a_pipe(ending, folder, scorecard, campaign):
    done = subprocess.run(
        [*COMMAND, "model.json", "-", "--format", ending],
        input=(folder / f"in.{ending}").read_bytes(),
        capture_output=True,
        check=True,
    )
    np.testing.assert_array_equal(
        pyarrow.csv.read_csv(pa.BufferReader(done.stdout))["score"], scorecard.score(campaign)
    )
    assert b"20,000 rows" in done.stderr


def test_an_error_on_a_stalled_pipe_lets_python_exit(folder):
    header, body = (folder / "in.csv").read_bytes().split(b"\n", 1)
    code = (
        "import fastcmb\ntry: fastcmb.score_file('model.json', '-', 'out.csv')\nexcept "
        "ValueError as error: print(error)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as job:
        with contextlib.suppress(BrokenPipeError):
            job.stdin.write(header + b"\nold" + body[2:] + body * 5)
        assert job.wait(120) == 0 and b"'old'" in job.stdout.read()


def test_weights_with_decimal_commas_and_a_budget_among_tied_votes(tmp_path):
    lines = [
        f"{i % 2};{i % 3 // 2};{1 + i % 4},5;{int(i % 6 == 5 and i % 7 > 0)}" for i in range(600)
    ]
    (path := tmp_path / "a.csv").write_text("\n".join(["a;b;w;y", *lines]))
    assert fastcmb.fit_file(path, "y", "cmb", weight="w").table.profile.scores.sum() == 600 * 3
    table = fastcmb.fit_file(path, "y", "cmb", ignore=["w"], rule=fastcmb.Rule(budget=50)).table
    assert table.threshold >= table.score_one({"a": 1, "b": 1})  # 100 rows share that score
