import os
import sqlite3

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from tests.builders import numeric, table_of
from tests.table.sql_cases import CASES

TYPES = {
    "double": "float8",
    "string": "text",
    "bool": "boolean",
    "int32": "integer",
    "int64": "bigint",
    "timestamp[us]": "timestamp",
    "date32[day]": "date",
}


def _create(data):
    columns = (
        '"' + field.name.replace('"', '""') + f'" {TYPES[str(field.type)]}' for field in data.schema
    )
    return f"CREATE TEMPORARY TABLE t ({', '.join(columns)})"


def in_duckdb(expression, data):
    with duckdb.connect() as database:
        database.from_arrow(data).create("t")
        return database.execute(f"SELECT {expression} FROM t").fetchall()


def in_sqlite(expression, data):
    database = sqlite3.connect(":memory:")
    database.execute(_create(data))
    rows = [[str(v) if hasattr(v, "year") else v for v in row.values()] for row in data.to_pylist()]
    database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * data.num_columns)})", rows)
    return database.execute(f"SELECT {expression} FROM t").fetchall()


def in_postgresql(expression, data):
    if "FASTCMB_POSTGRES" not in os.environ:
        pytest.skip("set FASTCMB_POSTGRES to the connection string of a scratch PostgreSQL server")
    import psycopg

    with psycopg.connect(os.environ["FASTCMB_POSTGRES"]) as database:
        database.execute(_create(data))
        database.cursor().executemany(
            f"INSERT INTO t VALUES ({', '.join(['%s'] * data.num_columns)})",
            [list(row.values()) for row in data.to_pylist()],
        )
        return database.execute(f"SELECT {expression} FROM t").fetchall()


ENGINES = {"duckdb": in_duckdb, "sqlite": in_sqlite, "postgresql": in_postgresql}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("dialect", ENGINES)
def test_sql_matches_the_engine(dialect, case):
    table, data = CASES[case]()
    np.testing.assert_allclose(
        np.ravel(ENGINES[dialect](table.to_sql(dialect), data)),
        table.positive_scores(table.score(data)),
        rtol=0,
        atol=1e-12,
    )


@pytest.mark.parametrize("dialect", ENGINES)
def test_fitted_tables(dialect, table, campaign):
    rows = campaign.slice(0, 500)
    np.testing.assert_allclose(
        np.ravel(ENGINES[dialect](table.to_sql(dialect), rows)),
        table.score(rows),
        rtol=0,
        atol=1e-12,
    )


def test_sqlite_does_not_guess():
    expression = table_of([numeric("a", [1])]).to_sql("sqlite")
    assert in_sqlite(expression, pa.table({"a": ["lots"]})) == [(None,)]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite(expression, pa.table({"b": [1.0]}))


def test_an_unknown_dialect(table):
    with pytest.raises(ValueError, match=r"oracle.*duckdb"):
        table.to_sql("oracle")
