import pickle
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold

from fastcmb import CMBClassifier, datasets
from tests import reference

EXAMPLE = {
    "f1": [59, 39, 59, 41, 44],
    "f2": ["married", "single", "married", "divorced", "married"],
    "f3": ["no", "yes", "no", "no", "no"],
    "f4": ["regular", "very regular", "irregular", "Unknown", "irregular"],
}
EDUCATION = [
    "illiterate",
    "basic.4y",
    "basic.6y",
    "basic.9y",
    "high.school",
    "professional.course",
    "university.degree",
]


def test_the_worked_example():
    model = CMBClassifier(
        ordinal={"f4": ["irregular", "regular", "very regular"]}, missing_values=["Unknown"]
    )
    reduced = model.fit(EXAMPLE, ["no", "yes", "no", "yes", "yes"]).reduced_table()
    assert list(reduced.coefficients.values()) == pytest.approx(
        [0.983507, 0.8, 0.408248, 0.327327], abs=1e-6
    )
    assert reduced.centres["f2"] == {"no": ["married"], "yes": ["divorced", "single"]}
    assert [reduced.centres[name]["yes"] for name in ("f1", "f3", "f4")] == pytest.approx(
        [124 / 3, 1 / 3, 1]
    )
    assert model.table_.score_one(
        {"f1": 38, "f2": "single", "f3": "yes", "f4": "irregular"}
    ) == pytest.approx(0.870061, abs=1e-6)
    assert str(reduced).splitlines()[3].split() == ["C_no", "59", "married", "0", "0.5"]
    assert model.reduced_table(normalized=True).centres["f1"]["no"] == 1


def test_users_text_stays_text():
    reduced = CMBClassifier().fit({"<b>\x1b[2J": ["<i>", "x", "y"]}, [0, 1, 1]).reduced_table()
    assert "\x1b" not in str(reduced)
    assert "&lt;i&gt;" in reduced._repr_html_() and "<b>" not in reduced._repr_html_()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"weighted": False, "min_correlation": 0}, [0.7827, 0.6643, 0.3411, 20]),
        ({}, [0.7901, 0.8118, 0.4030, 17.8]),
    ],
)
def test_the_bank_table(bank, options, expected):
    y, found = bank["y"].to_numpy() == "yes", []
    model = CMBClassifier(
        ordinal={"education": EDUCATION}, missing_values=["unknown"], threshold=0.44, **options
    )
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(y, y):
        table, rows = model.fit(bank.take(train), "y").table_, bank.take(test)
        called = model.predict(rows) == "yes"
        found.append(
            [
                metrics.roc_auc_score(y[test], table.score(rows)),
                (called == y[test]).mean(),
                metrics.f1_score(y[test], called),
                len(table.features),
            ]
        )
    np.testing.assert_allclose(np.mean(found, 0), expected, atol=0.001)


CELLS = {
    "n": st.integers(-4, 4),
    "b": st.sampled_from([2, 10]),
    "t": st.sampled_from(["a", "b"]),
    "c": st.sampled_from(["p", "q", "r", "s"]),
}
ROW = st.fixed_dictionaries({name: cell | cell | st.none() for name, cell in CELLS.items()})


@given(
    st.lists(st.tuples(ROW, st.integers(0, 3)), min_size=3, max_size=25),
    st.booleans(),
    st.sampled_from([0, 0.2137]),
)
def test_it_matches_the_reference(pairs, weighted, min_correlation):
    rows, y = map(list, zip(*pairs, strict=True))
    assume(len(set(y)) > 1)
    columns = {name: [row[name] for row in rows] for name in CELLS}
    probes = rows + [{"n": n / 2, "b": n, "t": "new", "c": "new"} for n in range(-9, 10)]
    model = CMBClassifier(weighted=weighted, min_correlation=min_correlation).fit(columns, y)
    np.testing.assert_allclose(
        model.predict_proba(probes),
        reference.cmb(columns, y, probes, weighted, min_correlation),
        atol=1e-9,
    )


@pytest.mark.parametrize("positive", ["a", "b"])
def test_a_tied_vote_goes_to_the_first_class(positive):
    model = CMBClassifier(positive=positive).fit({name: [0, 1] for name in "uvwxyz"}, ["a", "b"])
    tied = {name: [i % 2] for i, name in enumerate("uvwxyz")}
    assert (model.table_.score(tied)[0], model.predict(tied)[0]) == (0.5, "a")


def test_large_values_with_a_small_spread(random):
    x = random.integers(0, 64, 5000).astype(float)
    y = x + random.normal(0, 20, 5000) > 32
    near, far = (CMBClassifier().fit({"a": x + shift}, y).reduced_table() for shift in (0, 1e15))
    assert far.coefficients["a"] == pytest.approx(near.coefficients["a"], rel=1e-12)


def test_infinity_has_no_mean_but_has_a_bin():
    model = CMBClassifier().fit({"a": [1, 2, np.inf, 8, 9]}, [0, 0, 0, 1, 1])
    assert model.predict({"a": [-np.inf, np.inf]}).tolist() == [0, 1]


def test_partial_fit_is_one_fit(campaign):
    rows = campaign.sort_by("y")  # the first batches hold one class
    whole, model = CMBClassifier().fit(rows, "y").table_, CMBClassifier()
    for batch in rows.to_batches(1700):
        model.partial_fit(batch, "y")
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(rows.drop_columns("y")[:1], ["maybe"], classes=["no", "yes"])
    assert model.table_.features == whole.features
    np.testing.assert_allclose(model.table_.score(rows), whole.score(rows), atol=1e-10)
    np.testing.assert_array_equal(model.table_.profile.scores, whole.profile.scores)


def test_memory_does_not_grow_with_the_rows():
    part, peaks = datasets.make_campaign(500_000), []
    CMBClassifier().fit(part, "y").predict(part)
    for copies in (2, 20):
        rows, out = pa.concat_tables([part] * copies), np.empty(len(part) * copies)
        tracemalloc.start()
        CMBClassifier(n_jobs=2).fit(rows, "y").table_.score(rows, out)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < min(peaks[0] + 10e6, 50e6)


def test_the_profile_is_of_the_rows_as_they_were_and_a_pickled_table_has_none_of_them():
    X, y = np.arange(200.0).reshape(100, 2) + 0.123456789, np.arange(100) >= 50
    table, cell = CMBClassifier().fit(X, y).table_, X[7, 1].tobytes()
    X[:] = np.nan
    assert cell not in pickle.dumps(table)
    assert table.profile.features[0].tolist() == [[50, 0], [0, 0], [0, 50], [0, 0]]


def test_fits_of_one_schema_with_other_arguments_do_not_share_them():
    X, y = pa.table({"a": [1, 2, 3, 9, 9, 9]}), [0, 0, 1, 1, 1, 0]
    models = CMBClassifier(), CMBClassifier(missing_values=[9]), CMBClassifier(nominal=["a"])
    centres = [model.fit(X, y).reduced_table().centres["a"] for model in models]
    assert centres == [{0: 4, 1: 7}, {0: 1.5, 1: 3}, {0: ["1", "2"], 1: ["3", "9"]}]


def test_a_table_does_not_hold_a_large_sample_or_the_columns_left_out():
    random = np.random.default_rng(0)
    wide = random.normal(size=(20_000, 100))
    named = {"id": [f"customer {i}" for i in range(200_000)], "x": random.normal(size=200_000)}
    for X, rows in ((wide, len(wide)), (pa.table(named), 200_000)):
        y, held = np.arange(rows) % 2, []
        for _ in range(2):  # the first compiles
            tracemalloc.start()
            table = CMBClassifier().fit(X, y).table_
            held.append(tracemalloc.get_traced_memory()[0])
            tracemalloc.stop()
        assert held[1] < 1e6 and table.profile.rows == rows


@pytest.mark.parametrize("values", [[1, 2, 3, 4], [b"a", b"b", b"c", b"d"]])
def test_a_chunk_shorter_than_its_dictionary(values):
    coded, y = pa.array(values).dictionary_encode(), [0, 1, 0, 1, 1]
    chunked, plain = {"a": pa.chunked_array([coded[:1], coded])}, {"a": [values[0], *values]}
    model = CMBClassifier(nominal=["a"])
    expected = model.fit(plain, y).predict_proba(plain)
    np.testing.assert_array_equal(model.fit(chunked, y).predict_proba(chunked), expected)
