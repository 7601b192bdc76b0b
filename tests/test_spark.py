"""Real Spark, with separate executor processes on loopback."""

import shutil

import numpy as np
import pyarrow as pa
import pytest

import fastcmb
from tests.builders import ROOT
from tests.table.sql_cases import CASES
from tests.test_docs import blocks

pytestmark = pytest.mark.xdist_group("spark")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    pytest.importorskip("pyspark.sql", reason="install the spark extra")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    from benchmarks.cluster import local_cluster

    with local_cluster(tmp_path_factory.mktemp("spark")) as session:
        yield session


def numbered(spark, rows, partitions):
    return spark.createDataFrame(rows.append_column("row", pa.array(range(len(rows))))).repartition(
        partitions, "row"
    )


@pytest.mark.parametrize("large", ["false", "true"])
def test_scores_and_the_cmb_fit_match_one_machine(large, spark, scorecard, campaign):
    spark.conf.set("spark.sql.execution.arrow.useLargeVarTypes", large)
    for rows in (campaign, campaign[:3]):  # the second leaves partitions empty
        found = fastcmb.spark.score(numbered(spark, rows, 5), scorecard).toArrow().sort_by("row")
        np.testing.assert_array_equal(found["score"], scorecard.score(rows))
    rows = campaign.rename_columns({"age": "a.g`e"})
    model = fastcmb.spark.fit(
        numbered(spark, rows, 5).drop("row"), "y", fastcmb.CMBClassifier(), weight="calls"
    )
    expected = fastcmb.CMBClassifier().fit(rows, "y", "calls")
    np.testing.assert_allclose(model.predict_proba(rows), expected.predict_proba(rows), atol=1e-10)
    assert model.table_.profile.rows == len(rows)


@pytest.mark.parametrize("case", ["classes", "deep"])
def test_many_classes_and_deep_terms(case, spark):
    table, rows = CASES[case]()
    found = fastcmb.spark.score(numbered(spark, rows, 2), table).toArrow().sort_by("row")
    np.testing.assert_array_equal(found["score"].to_pylist(), table.score(rows))


def test_the_scorecard_fits_on_a_sample(spark, scorecard, campaign):
    table = fastcmb.spark.fit(spark.createDataFrame(campaign), "y", sample_rows=8000).table_
    assert table.profile.rows == pytest.approx(8000, abs=400)
    assert np.corrcoef(table.score(campaign), scorecard.score(campaign))[0, 1] > 0.95


def test_columns_are_checked_before_any_job(spark, scorecard, campaign):
    with pytest.raises(ValueError, match="'age'"):
        fastcmb.spark.score(spark.createDataFrame(campaign[:3].drop_columns("age")), scorecard)


@pytest.mark.parametrize("case", CASES)
def test_exported_sql(case, spark):
    table, rows = CASES[case]()
    numbered(spark, rows, 1).createOrReplaceTempView("t")
    found = spark.sql(f"SELECT {table.to_sql('spark')} FROM t ORDER BY row").collect()
    np.testing.assert_allclose(
        np.ravel(found), table.positive_scores(table.score(rows)), rtol=0, atol=1e-12
    )


def test_the_manuals_example(spark, campaign):
    names = {"customers": spark.createDataFrame(campaign[:500])}
    exec(blocks(ROOT / "docs/production.md", "python spark")[0], names)
    assert names["scored"].filter("score between 0 and 1").count() == 500
