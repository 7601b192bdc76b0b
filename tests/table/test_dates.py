import datetime
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastcmb
from fastcmb import CMBClassifier, ScorecardClassifier
from tests.builders import contacts

JULY, DECEMBER = "2024-07-01", "2024-12-15"
MODELS = [ScorecardClassifier, CMBClassifier]


@pytest.fixture(scope="module")
def table():
    return ScorecardClassifier(as_of="day").fit(contacts(JULY), "y").table_


@pytest.mark.parametrize("model", [*MODELS, fastcmb.BootstrapStackingClassifier])
@pytest.mark.parametrize("as_text", [False, True])
def test_dates_fit_as_their_days_would(model, as_text):
    def in_days(rows):
        days = (rows.day - rows.last_contact.dt.floor("D")).dt.days
        return rows.assign(last_contact=days).drop(columns="day")

    def written(rows):
        dates = {name: rows[name].dt.strftime("%d/%m/%Y") for name in ("day", "last_contact")}
        return rows.assign(**dates) if as_text else rows

    train, later = contacts("2024-07-13", 3000), contacts(DECEMBER, 500)
    found = model(as_of="day").fit(written(train), "y")
    expected = model().fit(in_days(train), "y").predict_proba(in_days(later))
    np.testing.assert_array_equal(found.predict_proba(written(later)), expected)
    assert list(found.feature_names_in_) == ["last_contact", "spend", "day"]


def test_every_route_gives_one_score(table, tmp_path):
    rows = contacts(DECEMBER, 300)
    scores = table.score(rows)
    assert scores.mean() == pytest.approx(table.score(contacts(JULY)).mean(), abs=0.03)
    table.save(tmp_path / "a.json")
    table.as_of(DECEMBER).save(tmp_path / "b.json")
    without = rows.drop(columns="day")
    for other, data in [
        (fastcmb.load(tmp_path / "a.json"), rows),
        (fastcmb.load(tmp_path / "b.json"), without),
        (pickle.loads(pickle.dumps(table)), iter(pa.table(rows).to_batches(70))),
        (table.as_of(datetime.date(2024, 12, 15)), without),
        (table.as_of(np.datetime64("2024-12-15T18:00")), without),
        (table.as_of("run"), without.assign(run=DECEMBER)),
        (table, rows.drop(columns="y").to_numpy(object)),
    ]:
        np.testing.assert_array_equal(other.score(data), scores)
    assert [table.score_one(row) for row in pa.table(rows).to_pylist()] == scores.tolist()
    assert table.drift(rows)["psi"].to_numpy().max() < 0.25


def test_reasons_count_days(table):
    first = table.reasons(contacts(DECEMBER))["reason_1"].to_pandas().dropna()
    assert first.str.fullmatch(r"last_contact (\d+ to )?\d+ days? ago( or less)?").mean() > 0.15
    assert "days before the column 'day'" in str(table)


def test_a_needed_day_is_never_assumed(table):
    rows = contacts(DECEMBER, 100)
    with pytest.raises(ValueError, match=r"'day', which is absent.*as_of"):
        table.score(rows.drop(columns="day"))
    with pytest.raises(ValueError, match="'day', which is absent"):
        table.score_one({"last_contact": None, "spend": 1})
    with pytest.raises(ValueError, match="missing in some rows"):
        table.score(rows.assign(day=rows.day.shift()))
    fixed = ScorecardClassifier(as_of=JULY).fit(contacts(JULY).drop(columns="day"), "y")
    np.testing.assert_array_equal(fixed.table_.as_of(DECEMBER).score(rows), table.score(rows))
    with pytest.raises(ValueError, match="later than the fit's day"):
        fixed.predict(rows)


@pytest.mark.parametrize(
    ("as_of", "columns", "message"),
    [
        ("when", [], "no date and not among"),
        ("03/04/2024", [], "year-month-day"),
        ("spend", [], "must hold dates"),
        (7, [], "a date or the name"),
        ("day", ["last_contact"], "no feature holds dates"),
    ],
)
def test_a_bad_day_is_named(as_of, columns, message):
    with pytest.raises(ValueError, match=message):
        ScorecardClassifier(as_of=as_of).fit(contacts(JULY, 300).drop(columns=columns), "y")


def test_missing_numbers_are_not_days():
    rows = contacts(JULY, 3000)
    plain, declared = (
        ScorecardClassifier(as_of="day", missing_values=words).fit(rows, "y").predict_proba(rows)
        for words in (None, [5])
    )
    np.testing.assert_array_equal(declared, plain)


def test_batches_fit_as_the_whole_does():
    rows = contacts(JULY, 3000)
    parts = CMBClassifier(as_of="day").partial_fit(rows[:900], "y").partial_fit(rows[900:], "y")
    stream = CMBClassifier(as_of="day").fit(iter([rows[:900], rows[900:]]), "y")
    whole = CMBClassifier(as_of="day").fit(rows, "y").predict_proba(rows)
    for model in (parts, stream):
        np.testing.assert_allclose(model.predict_proba(rows), whole)


@pytest.mark.parametrize("open_ended", [False, True])
def test_calendar_dates_past_the_training_range_are_neutral(open_ended):
    rows, later = contacts(JULY), contacts("2025-07-01")
    if open_ended:
        rows.loc[:500, ["last_contact", "y"]] = pd.Timestamp("2199-12-31"), False
    table = ScorecardClassifier().fit(rows, "y").table_
    assert not table.explain(later)["last_contact"][later.last_contact.argmax()].as_py()
    assert table.score(later).mean() == pytest.approx(rows.y.mean(), abs=0.04)
    assert not open_ended or table.score(rows[:500]).max() < 0.05
    assert "last_contact >" not in str(table.reasons(later)["reason_1"].unique().to_pylist())
    with pytest.raises(ValueError, match="calendar time"):
        table.as_of(DECEMBER)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("odd", ["2199-12-31", "2026-06-01"])
def test_one_odd_date_does_not_widen_the_range(model, odd):
    rows = contacts(JULY).drop(columns="day")
    last = rows.last_contact.max()
    rows.loc[7, "last_contact"] = pd.Timestamp(odd)
    assert model().fit(rows, "y").table_.features[0].latest == last.timestamp() * 1e6
    with pytest.raises(ValueError, match="later than the fit's day"):
        model(as_of=JULY).fit(rows, "y").predict(contacts(DECEMBER))


def test_a_method_without_a_table_is_told_its_day():
    rows, later = contacts(JULY, 2000).drop(columns="day"), contacts(DECEMBER, 2000)
    model = fastcmb.BootstrapStackingClassifier(as_of=JULY).fit(rows, "y")
    with pytest.raises(ValueError, match="later than the fit's day"):
        model.predict(later)
    scores = model.set_params(as_of=DECEMBER).predict_proba(later)[:, 1]
    assert scores.mean() == pytest.approx(later.y.mean(), abs=0.04)


def test_a_vote_abstains_on_such_a_date():
    table = CMBClassifier().fit(contacts(JULY), "y").table_
    late, missing = table.score({"last_contact": [DECEMBER, None], "spend": [1, 1]})
    assert late == missing
