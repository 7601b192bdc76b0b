import datetime as dt
import os
import sqlite3
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from tests.builders import nominal, numeric, table_of
from tests.table.sql_cases import CASES

TYPES = {
    "double": "float8",
    "float": "real",
    "decimal128(9, 2)": "numeric(9, 2)",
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
    rows = [
        [str(v) if hasattr(v, "year") or isinstance(v, Decimal) else v for v in row.values()]
        for row in data.to_pylist()
    ]
    if "float" in data.column_names:  # SQLite has no narrow floats to hold
        for row, value in zip(rows, data["float"].cast(pa.string()).to_pylist(), strict=True):
            row[data.column_names.index("float")] = value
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


def test_too_many_deep_cells_are_refused_by_name():
    table = table_of([numeric(name, range(70)) for name in "abc"], [(0, 1, 2)])
    with pytest.raises(ValueError, match="up to 250,000 cells"):
        table.to_sql()


def test_sqlite_does_not_guess_in_a_deep_term():
    expression = table_of([numeric(name, [1]) for name in "abc"], [(0, 1, 2)]).to_sql("sqlite")
    assert in_sqlite(expression, pa.table({"a": ["lots"], "b": [1], "c": [2]})) == [(None,)]


def test_sqlite_does_not_guess():
    expression = table_of([numeric("a", [1])]).to_sql("sqlite")
    assert in_sqlite(expression, pa.table({"a": ["lots"]})) == [(None,)]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite(expression, pa.table({"b": [1.0]}))


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"decimal": ","}, "8.500"),
        ({}, "1,200"),
        ({}, "12 kg"),
        ({"unit": "timestamp", "date_format": "dmy"}, "03/04/1950"),
        ({"unit": "timestamp"}, "45000"),
    ],
)
@pytest.mark.parametrize("dialect", ENGINES)
def test_other_text_never_gets_a_bin(dialect, options, text):
    expression = table_of([numeric("a", [1000], **options)]).to_sql(dialect)
    if dialect == "sqlite":
        assert in_sqlite(expression, pa.table({"a": [text]})) == [(None,)]
    else:
        with pytest.raises(Exception, match=f"cannot read a: {text}"):
            ENGINES[dialect](expression, pa.table({"a": [text]}))


@pytest.mark.parametrize("connect", [duckdb.connect, lambda: sqlite3.connect(":memory:")])
def test_a_columns_collation_does_not_count(connect):
    table = table_of([nominal("a", ["x", "X"], exact=True)])
    database = connect()
    database.execute("CREATE TABLE t (a text COLLATE NOCASE)")
    database.execute("INSERT INTO t VALUES ('x'), ('X')")
    expression = table.to_sql("duckdb" if connect is duckdb.connect else "sqlite")
    found = np.ravel(database.execute(f"SELECT {expression} FROM t").fetchall())
    np.testing.assert_allclose(found, table.score({"a": ["x", "X"]}), atol=1e-12)


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql"])
def test_times_of_day_as_categories(dialect, monkeypatch):
    monkeypatch.setitem(TYPES, "time64[us]", "time")
    table = table_of([nominal("a", ["9:30", "10:15:30.500000", "0:00:00"])])
    data = pa.table({"a": [dt.time(9, 30), dt.time(10, 15, 30, 500_000), dt.time(0), dt.time(1)]})
    expected = table.score(data)
    assert len(set(expected)) == 4
    np.testing.assert_allclose(
        np.ravel(ENGINES[dialect](table.to_sql(dialect), data)), expected, atol=1e-12
    )


@pytest.mark.parametrize("dialect", ENGINES)
def test_a_row_without_its_day_gets_no_score(dialect):
    by_column, rows = CASES["days before a column"]()
    rows = rows.sort_by([("last_contact", "descending")])[:1]
    no_day = rows.set_column(2, "day", pa.nulls(1, pa.date32()))
    for table, data in ((by_column, no_day), (CASES["days before the fit's date"]()[0], rows)):
        if dialect == "sqlite":
            assert in_sqlite(table.to_sql(dialect), data) == [(None,)]
        else:
            with pytest.raises(Exception, match=r"fastcmb needs a (later )?day"):
                ENGINES[dialect](table.to_sql(dialect), data)


def test_an_unknown_dialect(table):
    with pytest.raises(ValueError, match=r"oracle.*duckdb"):
        table.to_sql("oracle")
