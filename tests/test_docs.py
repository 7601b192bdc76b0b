"""The manual's examples run, and its links and reference lists are whole."""

import argparse
import gzip
import json
import re
import shlex
import subprocess
import sys
import urllib.error
import urllib.request

import pyarrow.parquet as pq
import pytest

import fastcmb
from fastcmb.cli.arguments import parser
from tests.builders import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """Return a page's code blocks; a word after the language keeps one for another test."""
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert "fastcmb" in names


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "docs/guide.md"], ids=lambda page: page.name
)
def test_commands_on_the_telco_file(page, real, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("telco.csv", "next-month.csv"):
        (tmp_path / name).write_bytes(gzip.decompress(real("telco-churn.csv.gz").read_bytes()))
    commands = [
        shlex.split(line, comments=True)
        for block in blocks(page, "sh")
        for line in block.splitlines()
        if line.startswith("fastcmb ")
    ]
    assert [cli(*words[1:])[0] for words in commands] == [0] * len(commands)
    assert (
        (tmp_path / "calls.csv")
        .read_text()
        .startswith('"customerID","score","decision","reason_1"')
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_every_name_and_option_is_documented():
    api, manual = (
        (ROOT / "docs" / name).read_text("utf-8") for name in ("api.md", "command-line.md")
    )
    assert not [name for name in fastcmb.__all__ if name not in api]
    (commands,) = (
        action.choices
        for action in parser()._actions
        if isinstance(action, argparse._SubParsersAction)
    )
    options = {
        action.option_strings[-1]
        for command in commands.values()
        for action in command._actions
        if action.option_strings
    }
    assert not [option for option in options if option not in manual]


def test_the_worker_pool(scorecard, campaign, tmp_path):
    scorecard.save(model := tmp_path / "model.json")
    for i in range(2):
        pq.write_table(campaign.slice(100 * i, 100), tmp_path / f"{i}.parquet")
    (out := tmp_path / "out").mkdir()
    subprocess.run(
        [
            sys.executable,
            ROOT / "examples/worker_pool.py",
            model,
            out,
            *sorted(tmp_path.glob("*.parquet")),
        ],
        check=True,
    )
    assert pq.read_table(out)["score"].to_pylist() == scorecard.score(campaign[:200]).tolist()


def test_the_endpoint(scorecard, campaign, tmp_path):
    scorecard.save(model := tmp_path / "model.json")
    record = campaign[:1].to_pylist()[0]
    with subprocess.Popen(
        [sys.executable, ROOT / "examples/endpoint.py", model, "0"], stdout=subprocess.PIPE
    ) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}"
            assert json.load(urllib.request.urlopen(url, json.dumps(record).encode())) == {
                "score": scorecard.score(campaign[:1])[0]
            }
            with pytest.raises(urllib.error.HTTPError) as refusal:
                urllib.request.urlopen(url, b"{}")
            assert "'age'" in json.load(refusal.value)["error"]
        finally:
            server.kill()
