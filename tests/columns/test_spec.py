"""A column's meaning is inferred once, and every later input is read by it."""

import datetime as dt
import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcmb
from fastcmb import CMBClassifier
from fastcmb.statistics.summary import MOST_CATEGORIES
from tests.builders import nominal, numeric, table_of

Y = np.arange(120) % 3 == 0


def fit(options=None, **columns):
    columns = {
        name: np.resize(np.array(values, object), len(Y)) for name, values in columns.items()
    }
    return CMBClassifier(min_correlation=0, **options or {}).fit(columns, Y).table_


@pytest.fixture
def from_text(tmp_path):
    def scores(table, text, name="a.csv", **options):
        (tmp_path / name).write_text(text, "utf-8")
        fastcmb.score_file(
            table, tmp_path / name, tmp_path / "out.parquet", check_feed=False, **options
        )
        return pq.read_table(tmp_path / "out.parquet")["score"].to_numpy()

    return scores


def test_a_mark_settled_by_a_column_that_is_left_out_is_kept(tmp_path, from_text):
    incomes = np.where(Y, 60, 40) + np.arange(120) % 17
    text = "income\trate\ty\n" + "".join(
        f"{x}.000\t0,5\t{y}\n" for x, y in zip(incomes, Y, strict=True)
    )
    (tmp_path / "a.tsv").write_text(text)
    fastcmb.fit_file(tmp_path / "a.tsv", "y").table.save(tmp_path / "m.json")
    table = fastcmb.load(tmp_path / "m.json")
    expected = table.score({"income": incomes * 1000})
    assert table.feature_names == ["income"] and expected[Y].min() > expected[~Y].max()
    np.testing.assert_array_equal(from_text(table, text, "a.tsv"), expected)


def test_a_cell_with_two_readings_gets_the_stored_one(from_text):
    table = fit(a=["8.500,50", "900", "12,5"], day=["31/03/1950", "01/03/1950", "02/03/1950"])
    expected = table.score_one({"a": 8500, "day": dt.date(1950, 4, 3)})
    assert expected == table.score_one({"a": "8.500", "day": "03/04/1950"})
    assert expected == from_text(table, "a,day\n8.500,03/04/1950\n")[0]
    assert expected == table.score_one({"a": "8500.0", "day": "04/13/1950"})  # one reading each
    assert expected != table.score_one({"a": 8.5, "day": dt.date(1950, 3, 4)})


@pytest.mark.parametrize(
    ("trained", "doubt", "proof", "option"),
    [
        ("1,5", "8.500", "2.25", {"decimal": "."}),
        ("31/03/2024", "03/04/2024", "03/31/2024", {"date_format": "mdy"}),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_data_that_proves_the_stored_convention_wrong_fails(
    trained, doubt, proof, option, order, tmp_path, from_text
):
    table = fit(a=[trained, doubt, doubt])
    parts = [[doubt] * 400_000, [proof]][::order]
    text = "\n".join(["a", *parts[0], *parts[1]])
    with pytest.raises(ValueError, match=rf"'a' holds '{doubt}'.*'{proof}'"):
        table.score(pa.table({"a": part}) for part in parts)
    with pytest.raises(ValueError, match=r"--(decimal|date-format)"):
        from_text(table, text)
    assert not (tmp_path / "out.parquet").exists()
    expected = table.read_as(**option).score({"a": parts[0] + parts[1]})
    np.testing.assert_array_equal(
        from_text(table, text, options=fastcmb.ReadOptions(**option)), expected
    )


def test_without_a_stored_convention_a_late_proof_is_an_error():
    table = table_of([numeric("a", [1000])])
    np.testing.assert_array_equal(
        table.score({"a": ["8.500", "1,5"]}), table.score({"a": [8500, 1.5]})
    )
    with pytest.raises(ValueError, match="misread"):
        table.score(pa.table({"a": [cell]}) for cell in ("8.500", "1,5"))
    with pytest.raises(ValueError, match="--decimal"):
        table.score({"a": ["1,500"]})
    assert table.score_one({"a": "$1,200"}) == table.score_one({"a": 1200})


def test_text_past_the_cap_keeps_its_convention():
    seconds = np.arange(MOST_CATEGORIES + 9000) * 600
    moments = pa.array(seconds + 1_600_000_000, pa.timestamp("s"))
    amounts = pc.binary_join_element_wise(pa.array(seconds).cast(pa.string()), "5", ",")
    text = {"a": amounts, "when": pc.strftime(moments, "%d/%m/%Y %H:%M")}
    text["b"] = pa.array([f"{i % 50 + 1}.500" for i in range(len(seconds))])
    typed = {
        "a": seconds + 0.5,
        "when": pc.floor_temporal(moments, unit="minute"),
        "b": np.arange(len(seconds)) % 50 * 1000 + 1500,
    }
    found, expected = (
        CMBClassifier(min_correlation=0).fit(X, seconds > 5e7).table_ for X in (text, typed)
    )
    assert [spec.convention for spec in found.binner.specs] == [",", "dmy", ","]
    np.testing.assert_allclose(found.score(text), expected.score(typed), atol=1e-9)
    np.testing.assert_array_equal(found.profile.features[1], expected.profile.features[1])


@pytest.mark.parametrize("ahead", [(-97, -20), (-82, -59), (-30, 9)])
def test_two_digit_years_stay_together_and_not_far_ahead(ahead):
    days = [dt.date(dt.date.today().year + years, 3, 15) for years in range(*ahead)]
    table = fit(born=[f"{day:%m/%d/%y}" for day in days])
    assert table.features[0].cuts == fit(born=days).features[0].cuts
    assert table.features[0].spec.last_year >= days[-1].year


def test_percentages_beside_a_word_are_categories(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,y\n" + "5%,1\n10%,0\nnone,0\n" * 40)
    table = fastcmb.fit_file(path, "y").table
    assert table.features[0].spec.categories == ("10%", "5%", "none")
    assert fastcmb.score_file(table, path, tmp_path / "out.csv").unseen == {"a": 0}


@given(
    st.lists(st.text("münchenßÉİΣσ한é\u0301 1", min_size=1, max_size=9), min_size=1, max_size=20),
    st.sampled_from([pa.string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]),
)
def test_case_accents_and_spaces_of_any_script_are_one_category(words, kind):
    words = [f"x{word}x" for word in words]
    table = fit({"nominal": ["a"]}, a=[*words, "other", "another"])
    forms = (
        str.upper,
        str.casefold,
        lambda w: f"\ufeff{unicodedata.normalize('NFD', w)}\u00a0",
        lambda w: unicodedata.normalize("NFC", w).replace(" ", "\u00a0"),
    )
    expected = table.binner.bins([pa.table({"a": words * 5})])
    assert expected.max() < table.features[0].missing_bin
    for form in forms:
        cells = list(map(form, words))
        np.testing.assert_array_equal(
            table.binner.bins([pa.table({"a": pa.array(cells * 5, kind)})]), expected
        )
        assert table.score_one({"a": cells[0]}) == table.score_one({"a": words[0]})


@given(st.lists(st.text("0017.- a", max_size=6), min_size=1, max_size=40))
def test_the_kernel_and_python_agree_on_padded_numbers(cells):
    table = table_of([nominal("a", ["7", "-1", "0", "0.1", "007", "10"])])
    assert table.score({"a": cells}).tolist() == [table.score_one({"a": cell}) for cell in cells]
    assert table.score({"a": ["0010.00", "-01"]}).tolist() == table.score({"a": [10, -1]}).tolist()


def test_a_word_for_a_gap_is_a_category_beside_blanks_or_if_declared():
    assert fit(a=["NA", "EU", "AS", None]).features[0].spec.categories == ("AS", "EU", "NA")
    assert fit({"nominal": ["a"]}, a=["NA", "EU", "AS"]).features[0].spec.categories == (
        "AS",
        "EU",
        "NA",
    )
    assert fit({"missing_values": "NA"}, a=["NA", "EU", "AS", ""]).features[0].spec.categories == (
        "AS",
        "EU",
    )
    table = fit(a=["NA", "EU", "AS"])
    assert table.features[0].spec.categories == ("AS", "EU")
    assert len(set(table.score({"a": ["NA", "null", None]}))) == 1


def test_none_scores_alike_whether_pandas_or_the_reader_meets_it(learner, tmp_path, from_text):
    text = "a,y\n" + "None,1\nDSL,0\nFibre,0\nFibre,1\n" * 50
    (tmp_path / "a.csv").write_text(text)
    frame = pd.read_csv(io.StringIO(text))
    name = "cmb" if learner is CMBClassifier else "scorecard"
    for table in (
        fastcmb.fit_file(tmp_path / "a.csv", "y", name).table,
        learner().fit(frame, "y").table_,
    ):
        np.testing.assert_array_equal(from_text(table, text), table.score(frame))
        assert len(table.reasons(frame)) == 200 and "base" in str(table)


def test_float32_matches_what_was_meant():
    narrow = {"a": np.float32([0.1, 0.2, 0.7] * 40), "b": np.float32([-999.9, 1, 2, 3] * 30)}
    wide = {name: np.float64(values.astype(str)) for name, values in narrow.items()}
    model = CMBClassifier(nominal=["a"], missing_values=[-999.9], min_correlation=0)
    first, second = (model.fit(X, Y).table_ for X in (narrow, wide))
    assert first.features == second.features and first.features[0].spec.categories == (
        "0.1",
        "0.2",
        "0.7",
    )
    np.testing.assert_array_equal(first.score(narrow), first.score(wide))
    assert (
        first.score_one({name: values[0] for name, values in narrow.items()})
        == first.score(wide)[0]
    )
    assert first.drift(narrow)["missing"][1].as_py() == 0.25


def test_a_date_that_means_missing_does_so_typed_or_not():
    days = [dt.date(9999, 12, 31), dt.date(2020, 1, 1), dt.date(2021, 1, 1), dt.date(2022, 1, 1)]
    for values in (days, [f"{day:%d.%m.%Y}" for day in days]):
        table = fit({"missing_values": ["9999-12-31"]}, a=[*values, values[1], values[3]])
        assert table.drift({"a": values})["missing"][0].as_py() == 0.25
        assert max(table.features[0].cuts) < 2e15


@pytest.mark.parametrize(
    "name", ["zip", "postcode", "Postal Code", "billing_zip", "BranchCode", "PLZ"]
)
def test_a_name_says_that_numbers_are_codes(name):
    codes = [10115, 2134, 80331] * 40
    for values in (codes, np.array(codes, float), list(map(str, codes))):
        table = CMBClassifier().fit({name: values}, Y).table_
        assert (
            table.features[0].kind == "nominal"
            and table.score_one({name: "02134"}) == table.score_one({name: 2134}) != 0.5
        )
    assert CMBClassifier(numeric=[name]).fit({name: codes}, Y).table_.features[0].kind == "numeric"


@pytest.mark.parametrize("name", ["zip_income", "lines of code", "encode", "zipper"])
def test_other_names_do_not(name):
    assert CMBClassifier().fit({name: [1, 5, 6] * 40}, Y).table_.features[0].kind == "numeric"


@pytest.mark.parametrize("order", [np.sort, np.flip])
def test_amounts_and_epoch_seconds_are_no_identifiers_in_any_order(order, random):
    columns = {
        "amount": np.unique(random.lognormal(14, 1, 2100).astype(int))[:2000],
        "seen": 1_700_000_000 + random.choice(10**5, 2000, replace=False),
        "seen_ms": 1_700_000_000_000 + random.choice(10**10, 2000, replace=False),
    }
    assert not fastcmb.check_leaks(
        {name: order(x) for name, x in columns.items()}, np.arange(2000) % 2
    ).identifiers


def test_awkward_arrow_and_polars_types():
    words = [f"w{i % 100 + 100 * (i // 600)}" for i in range(1800)]
    y = np.arange(1800) % 2
    chunks = [
        pa.array(words[at : at + 600], pa.dictionary(pa.int8(), pa.string()))
        for at in (0, 600, 1200)
    ]
    runs = pa.RunEndEncodedArray.from_arrays(
        np.arange(1, 1801), pa.array(words).dictionary_encode()
    )
    expected = fastcmb.evaluate({"a": words}, y).results["scorecard"].scores
    for column in (pa.chunked_array(chunks), runs):
        np.testing.assert_array_equal(
            fastcmb.evaluate({"a": column}, y).results["scorecard"].scores, expected
        )
    table = fit(a=words[:7])
    np.testing.assert_array_equal(table.score({"a": runs[3:]}), table.score({"a": words[3:]}))
    for values in ([1, 5, 9] * 40, list(range(120))):
        wide = pl.DataFrame({"a": pl.Series(values, dtype=pl.Int128)})
        table = CMBClassifier(min_correlation=0).fit(wide, Y).table_
        assert table.features == fit(a=values).features
        np.testing.assert_array_equal(table.score({"a": wide["a"]}), table.score({"a": values}))


def test_a_frame_with_numbered_columns_is_a_matrix(learner, random):
    X = random.normal(size=(120, 3)) + Y[:, None]
    model = learner().fit(X, Y)
    np.testing.assert_array_equal(model.predict_proba(pd.DataFrame(X)), model.predict_proba(X))
