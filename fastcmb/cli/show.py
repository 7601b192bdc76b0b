"""``fastcmb show``."""

import sys
from argparse import Namespace

from fastcmb.columns.spelling import printable
from fastcmb.jobs.scoring import for_day
from fastcmb.table.vote_table import load


def run(arguments: Namespace) -> None:
    """Print the table, for a person or as SQL."""
    table = load(arguments.model)
    if arguments.sql or arguments.as_of:
        table = for_day(table, arguments.as_of)
    text = table.to_sql(arguments.sql, label=arguments.label) if arguments.sql else str(table)
    print(printable(text, keep="\n") if sys.stdout.isatty() else text)
