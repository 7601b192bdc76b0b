"""``fastcmb show``."""

from argparse import Namespace

from fastcmb.table.vote_table import load


def run(arguments: Namespace) -> None:
    """Print the table, for a person or as SQL."""
    table = load(arguments.model)
    print(table.to_sql(arguments.sql, label=arguments.label) if arguments.sql else table)
