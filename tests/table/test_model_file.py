import json
import os
import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import fastcmb
from fastcmb.table import model_file
from tests.builders import random_case

FIXTURES = Path(__file__).parent.parent / "fixtures"


def test_a_round_trip_is_exact(table, campaign, tmp_path):
    table.save(tmp_path / "a")
    for copy in (fastcmb.load(tmp_path / "a"), pickle.loads(pickle.dumps(table))):
        np.testing.assert_array_equal(copy.score(campaign), table.score(campaign))
        copy.save(tmp_path / "b")
        assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_many_classes_and_reformatting(tmp_path):
    table, data = random_case(2, 99, classes=3)
    table.save(tmp_path / "a")
    (tmp_path / "a").write_text(
        json.dumps(json.loads((tmp_path / "a").read_text()), indent=4), "utf-8-sig", newline="\r\n"
    )
    np.testing.assert_array_equal(fastcmb.load(tmp_path / "a").score(data), table.score(data))


def test_a_version_1_file_opens_whole(tmp_path):
    table, rows = (
        fastcmb.load(FIXTURES / "model-v1.json"),
        json.loads((FIXTURES / "model-v1-rows.json").read_text()),
    )
    assert table.score(rows).tolist() == [row["score"] for row in rows]
    assert table.reasons(rows, 1)["reason_1"].to_pylist() == [row["reason"] for row in rows]
    table.save(tmp_path / "a")
    saved = json.loads((tmp_path / "a").read_text())
    old = json.loads((FIXTURES / "model-v1.json").read_text())
    assert {key for key in old if saved[key] != old[key]} == {"version", "features", "sha256"}
    assert fastcmb.load(tmp_path / "a").features == table.features


def test_a_version_1_file_keeps_its_matching_and_its_drift(tmp_path):
    """The expected figures are those that release 0.2.0 gives."""
    expected = json.loads((FIXTURES / "model-v1-untidy-rows.json").read_text())
    fastcmb.load(FIXTURES / "model-v1-untidy.json").save(tmp_path / "a")
    for path in (FIXTURES / "model-v1-untidy.json", tmp_path / "a"):
        table = fastcmb.load(path)
        assert table.score(expected["columns"]).tolist() == expected["scores"]
        assert table.drift(expected["columns"]).to_pydict() == expected["drift"]
        rows = pa.table(expected["columns"]).to_pylist()
        assert list(map(table.score_one, rows)) == expected["scores"]


@pytest.mark.parametrize("name", ["model-v2", "model-v2-deep"])
def test_a_version_2_file_opens_whole(name, tmp_path):
    table = fastcmb.load(FIXTURES / f"{name}.json")
    rows = json.loads((FIXTURES / f"{name}-rows.json").read_text("utf-8"))
    assert table.score(rows).tolist() == [row["score"] for row in rows]
    assert table.reasons(rows, 1)["reason_1"].to_pylist() == [row["reason"] for row in rows]
    table.save(tmp_path / "a")
    saved = json.loads((tmp_path / "a").read_bytes())
    assert saved == json.loads((FIXTURES / f"{name}.json").read_bytes())


def test_a_binner_travels_alone(table, campaign):
    binner = pickle.loads(pickle.dumps(table.binner))
    frames = binner.frames(campaign)[0]
    np.testing.assert_array_equal(binner.bins(frames), table.binner.bins(frames))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: "[1]", "not a fastcmb model"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "newer"),
        (lambda text: text.replace('"base": [-', '"base": ['), "checksum"),
        (lambda text: text.replace('"sha256"', '"other"'), "damaged"),
    ],
)
def test_damage_is_refused(change, message, tmp_path):
    (tmp_path / "a").write_text(change((FIXTURES / "model-v1.json").read_text()))
    with pytest.raises(ValueError, match=message):
        fastcmb.load(tmp_path / "a")


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d["features"][0]["cuts"].reverse(),
        lambda d: d["features"][0]["cuts"].pop(),
        lambda d: d["terms"][0]["points"].pop(),
        lambda d: d["terms"][0]["groups"][0].__setitem__(0, -1),
        lambda d: d["terms"][0].update(features=["nothing"]),
        lambda d: d.update(base=[1e300]),
        lambda d: d.update(base=[0, 0]),
        lambda d: d["profile"]["features"].pop(),
        lambda d: d.pop("link"),
    ],
)
def test_parts_that_do_not_fit_are_refused_despite_a_checksum(change, tmp_path):
    document = json.loads((FIXTURES / "model-v1.json").read_text())
    del document["sha256"]
    change(document)
    (tmp_path / "a").write_text(json.dumps(document | {"sha256": model_file._checksum(document)}))
    with pytest.raises(ValueError, match="damaged"):
        fastcmb.load(tmp_path / "a")


def test_a_failed_save_keeps_the_old_file(table, tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    (tmp_path / "a").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        table.save(tmp_path / "a")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_table_is_immutable(table):
    with pytest.raises(AttributeError):
        table.threshold = 0.1
    with pytest.raises(ValueError, match="read-only"):
        table.terms[0].points[0] = 1
