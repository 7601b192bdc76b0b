import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import fastcmb
from fastcmb import BrokenFeedError, ScorecardClassifier, datasets
from tests.builders import contacts


@pytest.fixture
def score(tmp_path):
    def score(table, rows, **options):
        rows.to_parquet(tmp_path / "in.parquet")
        return fastcmb.score_file(
            table, tmp_path / "in.parquet", tmp_path / "out.parquet", **options
        )

    return score


@pytest.fixture(scope="module")
def later():
    return datasets.make_campaign(6000, seed=3).to_pandas()


@pytest.mark.parametrize("name", ["income", "balance", "age"])
@pytest.mark.parametrize(
    ("factor", "message"),
    [(0, "zero"), (60, r"about [56]\d times"), (100, "times"), (0.01, "about 1/")],
)
def test_a_rescaled_or_zeroed_feature_keeps_yesterdays_list(
    name, factor, message, scorecard, later, score, tmp_path
):
    score(scorecard, later)
    with pytest.raises(BrokenFeedError, match=f"'{name}' is .*{message}"):
        score(scorecard, later[:900].assign(**{name: later[name] * factor}))
    assert pq.read_metadata(tmp_path / "out.parquet").num_rows == len(later)


def test_an_amount_that_was_sometimes_zero_may_not_be_all_zero(later, score):
    rows = later.assign(income=later.income * (np.arange(len(later)) % 12 > 0))
    table = ScorecardClassifier().fit(rows, "y").table_
    with pytest.raises(BrokenFeedError, match="'income' is 100% zero"):
        score(table, rows.assign(income=0))


def test_an_empty_day_must_be_allowed(scorecard, later, score):
    with pytest.raises(BrokenFeedError, match=r"no rows.*--allow-empty"):
        score(scorecard, later[:0])
    assert score(scorecard, later[:0], allow_empty=True).written == 0


def test_drift_and_segments_pass(scorecard, later, score):
    feeds = [later.assign(income=later.income * 2, age=later.age + 10)]
    feeds += [rows for _, rows in later.groupby("job", observed=True)]
    for name in ("income", "balance", "age", "calls"):
        feeds += [later.nlargest(100, name), later.nsmallest(100, name)]
    for rows in feeds:
        assert score(scorecard, rows).rows == len(rows)


def test_the_later_months_of_the_bank_data_pass(bank, score):
    rows = bank.to_pandas()
    months = (rows.month != rows.month.shift()).cumsum()
    for first in (len(rows), 33_000, 24_000):
        table = ScorecardClassifier().fit(rows[:first].drop(columns="month"), "y").table_
        for _, month in rows.groupby(months):
            try:
                score(table, month)
            except BrokenFeedError as error:  # the early months knew no earlier campaign
                assert "unseen" in str(error) and "size" not in str(error) and first == 24_000


def test_late_dates_are_reported_and_fail_once_they_are_most(score):
    table = ScorecardClassifier().fit(contacts("2024-07-01"), "y").table_
    rows = contacts("2024-07-20", 2000)
    late = np.mean(rows.last_contact > contacts("2024-07-01").last_contact.max())
    assert score(table, rows).late == {"last_contact": late} and 0.05 < late < 0.2
    with pytest.raises(BrokenFeedError, match="--as-of"):
        score(table, contacts("2024-12-15", 2000))


def test_a_job_must_be_told_its_day(score):
    rows = contacts("2024-07-01").drop(columns="day")
    table = ScorecardClassifier(as_of="2024-07-01").fit(rows, "y").table_
    with pytest.raises(ValueError, match="--as-of"):
        score(table, rows)
    later = contacts("2024-12-15")
    later.loc[::4, "last_contact"] = pd.Timestamp("2024-12-15")  # no day ago is not a filled zero
    assert score(table, later, as_of="2024-12-15").rows == len(later)
