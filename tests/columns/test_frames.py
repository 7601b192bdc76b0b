"""A score depends on the values, and not on how they arrive."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastcmb import CMBClassifier


class Capsule:
    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


class ArrayCapsule:
    def __init__(self, table):
        self.__arrow_c_array__ = table.combine_chunks().to_batches()[0].__arrow_c_array__


def retyped(table, kind):
    return table.cast(
        pa.schema([f.with_type(kind) if f.type == pa.string() else f for f in table.schema])
    )


def own_dictionaries(table):
    def encode(batch):
        return pa.record_batch(
            [c.dictionary_encode() if c.type == pa.string() else c for c in batch.columns],
            batch.schema.names,
        )

    return pa.Table.from_batches(map(encode, table.to_batches(37)))


def text_as(table, kind):
    frame = table.to_pandas()
    return frame.astype({f.name: kind for f in table.schema if f.type == pa.string()})


FORMS = {
    "batch": lambda t: t.combine_chunks().to_batches()[0],
    "reader": lambda t: t.to_reader(333),
    "generator": lambda t: iter(t.to_batches(333)),
    "list of batches": lambda t: t.to_batches(333),
    "capsule": Capsule,
    "array capsule": ArrayCapsule,
    "empty chunks": lambda t: pa.concat_tables([t[:0], t[:5], t[:0], t[5:], t[:0]]),
    "reordered and extra": lambda t: t.select(t.column_names[::-1]),
    "large_string": lambda t: retyped(t, pa.large_string()),
    "string_view": lambda t: retyped(t, pa.string_view()),
    "binary": lambda t: retyped(t, pa.binary()),
    "a dictionary for each chunk": own_dictionaries,
    "pandas": lambda t: t.to_pandas(),
    "pandas objects": lambda t: text_as(t, object),
    "pandas categorical": lambda t: text_as(t, "category"),
    "pandas nullable": lambda t: t.to_pandas().convert_dtypes(),
    "pandas arrow": lambda t: t.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "polars categorical": lambda t: pl.from_arrow(t).with_columns(
        pl.col(pl.String).cast(pl.Categorical)
    ),
    "dict": lambda t: t.to_pydict(),
    "records": lambda t: t.to_pylist(),
    "structured array": lambda t: text_as(t, object).to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_scores_and_fits_alike(form, table, campaign):
    rows = campaign.slice(0, 2500)
    np.testing.assert_array_equal(table.score(FORMS[form](rows)), table.score(rows))
    X, y = rows.drop_columns("y"), rows["y"]
    expected = CMBClassifier().fit(X, y).predict_proba(rows)
    np.testing.assert_allclose(
        CMBClassifier().fit(FORMS[form](X), y).predict_proba(rows), expected, atol=1e-10
    )


@pytest.mark.parametrize("offset", range(1, 10))
def test_slices(offset, table, campaign):
    rows = campaign.set_column(
        8, "has_loan", pa.array([None if i % 7 == 0 else i % 3 == 0 for i in range(len(campaign))])
    )
    np.testing.assert_array_equal(
        table.score(rows.slice(offset, 4200)), table.score(rows)[offset : offset + 4200]
    )


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i2", "u1", ">f8", object])
def test_matrices_in_any_layout(dtype, random):
    X = random.integers(0, 50, (3000, 4))
    model = CMBClassifier().fit(X, X.sum(1) > 100)
    expected = model.table_.score({f"x{j}": X[:, j].tolist() for j in range(4)})
    typed = X.astype(dtype)
    typed.flags.writeable = False
    for form in (
        typed,
        np.asfortranarray(typed),
        typed[::-1].copy()[::-1],
        np.repeat(typed, 2, 1)[:, ::2],
        typed.tolist(),
    ):
        np.testing.assert_array_equal(model.table_.score(form), expected)


def test_zero_rows(table, campaign):
    for empty in (
        campaign.slice(0, 0),
        campaign.schema.empty_table().to_reader(),
        campaign.to_pandas()[:0],
    ):
        scores = table.score(empty)
        assert (scores.shape, scores.dtype) == ((0,), np.float64)


def test_arrow_input_is_not_copied(table, campaign):
    (frame,) = table.binner.frames(campaign)[0]
    assert (
        frame["age"].chunk(0).buffers()[1].address == campaign["age"].chunk(0).buffers()[1].address
    )


def test_absent_duplicate_and_nested_columns_are_named(scorecard, campaign):
    with pytest.raises(ValueError, match=r"absent.*'age', 'job'"):
        scorecard.score(campaign.drop_columns(["age", "job"]))
    with pytest.raises(ValueError, match=r"absent.*'age'"):
        scorecard.score_one({"job": "office"})
    with pytest.raises(ValueError, match=r"duplicate.*'age'"):
        scorecard.score(campaign.append_column("age", campaign["age"]))
    with pytest.raises(TypeError, match="'age' has the nested type"):
        scorecard.score(campaign.set_column(0, "age", pa.array([[1]] * len(campaign))))
    with pytest.raises(ValueError, match="X has 2 features"):
        scorecard.score(np.zeros((3, 2)))


def test_out(table, campaign):
    out = np.empty(len(campaign))
    assert table.score(campaign.to_reader(999), out=out) is out
    np.testing.assert_array_equal(out, table.score(campaign))
    for wrong in (out[1:], out.astype("f4"), np.empty(2 * len(out))[::2]):
        with pytest.raises(ValueError, match="out must be"):
            table.score(campaign, out=wrong)
    with pytest.raises(ValueError, match="the stream has more"):
        table.score(campaign.to_reader(999), out=out[:1000])
