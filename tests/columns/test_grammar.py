"""Numbers and dates as people write them."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcmb import CMBClassifier
from fastcmb.columns import conventions, dates, numerals
from fastcmb.columns.spec import ColumnSpec

NO = np.nan
NUMBERS = {
    "1,234.5": (1234.5, NO),
    "1.234,5": (NO, 1234.5),
    "8.500": (8.5, 8500),
    "0.500": (0.5, NO),
    "1234,567": (NO, 1234.567),
    "12,34,567": (1234567, NO),
    "1'234.50": (1234.5, NO),
    "1\u202f234,5 €": (NO, 1234.5),
    "$(1,000.00)": (-1000, NO),
    "($12)": (-12, -12),
    "-$12": (-12, -12),
    "12.50-": (-12.5, NO),
    "−3": (-3, -3),
    "R$ 500.00": (500, NO),
    "12,50 zł": (NO, 12.5),
    "CHF-7": (-7, -7),
    "12.5%": (0.125, NO),
    "1,5E+03": (NO, 1500),
    " -inf": (-np.inf, -np.inf),
    **dict.fromkeys(
        ["", "-", "1-2", "(1", "--1", "-(1)", "A12", "12 kg", "1,2,3", "1.2.3", "65 +1", "65+"],
        (NO, NO),
    ),
}


def test_numbers():
    found = numerals.parse(pa.array(["skipped", *NUMBERS])[1:]).T
    np.testing.assert_equal(dict(zip(NUMBERS, map(tuple, found), strict=True)), NUMBERS)


@given(
    st.lists(st.decimals(-(10**12), 10**12, places=3), min_size=1), st.sampled_from(["", ",", " "])
)
def test_written_numbers_land_on_their_own_float(values, gap):
    point = [f"{value:,f}".replace(",", gap) for value in values]
    comma = [text.translate(str.maketrans(".,", ",.")) for text in point]
    for side, cells in enumerate((point, comma)):
        assert numerals.parse(pa.array(cells))[side].tolist() == list(map(float, values))


@given(
    st.lists(
        st.sampled_from(["1.234", "-12.000", "0.123", "5.0", "7", "1234.567", "1e3", "+1.500"]),
        min_size=1,
    )
)
def test_the_quick_way_finds_the_same_evidence(cells):
    quick, full = (
        parse(ColumnSpec("a"), pa.array(cells))
        for parse in (conventions.parse_plain, conventions.parse)
    )
    assert quick.readings[0].tolist() == full.readings[0].tolist()
    assert (set(quick.evidence.proofs), bool(quick.evidence.doubt)) == (
        set(full.evidence.proofs),
        bool(full.evidence.doubt),
    )


def microseconds(moment):
    return (moment - dt.datetime(1970, 1, 1)) / dt.timedelta(microseconds=1)


DAYS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d%b%Y",
    "%d/%b/%Y",
    "%d-%b-%y",
    "%b %d %Y",
    "%A, %B %d, %Y",
    "%d %B %Y",
]
CLOCKS = [
    "T%H:%M:%S",
    " %H:%M:%S.%f UTC",
    " %I:%M:%S%p",
    ":%H:%M:%S",
    " %I.%M.%S.%f %p",
    ", %H:%M:%S +00:00",
    " %I:%M:%S\u202f%p",
]


@given(
    st.lists(st.datetimes(dt.datetime(1940, 1, 1), dt.datetime(2036, 1, 1)), min_size=1),
    st.sampled_from(DAYS),
    st.sampled_from(CLOCKS),
)
def test_dates_match_strftime(moments, day, clock):
    moments = [moment if "%f" in clock else moment.replace(microsecond=0) for moment in moments]
    cells = pa.array([moment.strftime(day + clock) for moment in moments])
    assert dates.parse(cells, 2037)[0].tolist() == list(map(microseconds, moments))


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        *(
            (month, "2019-02-01", "2019-02-01")
            for month in ("2019-02", "Feb-2019", "02/2019", "February 2019", "Feb-19", "2019M02")
        ),
        ("Apr  1 2019 12:00AM", "2019-04-01", "2019-04-01"),
        ("2019-04-01T02:30:00+0230", "2019-04-01", "2019-04-01"),
        ("Sept. 3rd, 2019", "2019-09-03", "2019-09-03"),
        ("03/04/1950", "1950-04-03", "1950-03-04"),
        ("3/31/45", None, "1945-03-31"),
        *(
            (text, None, None)
            for text in (
                "2023-02-29",
                "4711-03",
                "10-Feb",
                "1 Foo 2019",
                "2019-01-01 25:00",
                "2019-01-01 10:00 EST",
            )
        ),
    ],
)
def test_dates(text, first, second):
    expected = [
        microseconds(dt.datetime.fromisoformat(day)) if day else NO for day in (first, second)
    ]
    np.testing.assert_equal(dates.parse(pa.array([text]), 2037)[:, 0], expected)


def fitted(values, **settings):
    rows = pd.DataFrame({"x": pd.Series([*values] * 4)})
    y = np.tile(np.arange(len(values)) >= len(values) / 2, 4)
    return CMBClassifier(**settings).fit(rows, y).table_


def test_dashes_in_amounts():
    cells = pa.array(["€ 100,-", "CHF 1'200.–", "-5,-", " $ -   ", "- €", "100.00-", "-"])
    found = np.fmax.reduce(numerals.parse(cells))
    np.testing.assert_array_equal(found, [100, 1200, -5, 0, 0, -100, np.nan])


@pytest.mark.parametrize("pattern", ["%y-%m-%d", "%y/%m/%d", "%b-%d"])
def test_years_that_may_be_days_need_a_format(pattern):
    days = pd.date_range("2021-01-01", periods=120)
    for call in (fitted, lambda text: fitted(days).score({"x": text})):
        with pytest.raises(ValueError, match=r"may be days.*--date-format"):
            call(list(days.strftime(pattern)))
    table = fitted(days.strftime(pattern), date_format=pattern)
    assert table.score({"x": list(days.strftime(pattern))})[[0, -1]].round().tolist() == [0, 1]


def test_half_converted_dates_are_refused():
    days = pd.date_range("2023-01-01", periods=365)
    cells = [day.strftime("%Y-%d-%m" if day.day <= 12 else "%d/%m/%Y") for day in days]
    with pytest.raises(ValueError, match="swapping day and month"):
        fitted(cells)


def test_two_digit_years_fall_in_the_century_of_training():
    days = pd.date_range(f"{dt.date.today().year}-01-15", periods=40, freq="365D")
    table = fitted(days)
    text = {"x": list(days.strftime("%d %b %y"))}
    np.testing.assert_array_equal(table.score(text), table.score({"x": days}))


@pytest.mark.parametrize("trained", [[False, True], ["N", "Y"], ["f", "t"], ["No", "Yes"]])
def test_every_word_for_true_matches_a_boolean_column(trained):
    words = {"x": ["no", "N", "f", "FALSE", "0", "yes", "y", "T", "True", "1"]}
    assert fitted(trained).score(words).round().tolist() == [0] * 5 + [1] * 5
    assert fitted(["F", "M"]).score_one({"x": "no"}) == 0.5


@pytest.mark.parametrize(
    ("values", "exact"), [(["NO", "No", "YES", "Yes"], True), (["Y", "yes", "true", None], False)]
)
def test_no_training_word_is_unseen(values, exact):
    table = fitted(values, exact_categories=exact)
    assert not table.drift({"x": values})["unseen"].drop_null().to_numpy().any()


def test_missing_numbers_are_read_by_the_columns_mark():
    table = fitted([*range(-50, 50)], decimal=",", missing_values=["-1.000", 9.999])
    assert (table.score({"x": [-1000, 9.999, -1, 9999]}) == 0.5).tolist() == [1, 1, 0, 0]


def test_every_point_counts_under_a_stored_comma():
    table = fitted(range(0, 9000, 100), decimal=",")
    with pytest.raises(ValueError, match="convention"):
        table.score({"x": ["001.500"] * 4 + ["8.500"]})


def test_a_list_keeps_its_times_after_a_date():
    table = fitted(pd.date_range("2024-01-01", periods=24, freq="h"))
    scores = table.score({"x": [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 22)]})
    assert scores.round().tolist() == [0, 1]
