"""The commands and their options. This module imports nothing heavy, so ``--help`` is instant."""

import argparse
import csv
from typing import Any

import fastcmb

_DATA = "a CSV, TSV, Parquet, Arrow or Excel file; a glob or folder; or - for standard input"
_JSON = "print the figures as JSON"
_DEVICES = ["cpu", "cuda"]


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected COL=VALUE, not {text!r}")
    return name, value


def _share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def _budget(text: str) -> float:
    if text.isdecimal():
        return int(text)
    if _share(text) > 1:
        raise argparse.ArgumentTypeError(
            f"expected a number of calls or a share up to 100%, not {text!r}"
        )
    return _share(text)


def _index(text: str) -> float:
    if not float(text) >= 0:
        raise argparse.ArgumentTypeError(f"expected a number of 0 or more, not {text!r}")
    return float(text)


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _cells(text: str) -> list[str]:
    return next(csv.reader([text]))


def _whole(text: str) -> int:
    return 0 if text == "0" else _count(text)


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number of 1 or more, not {text!r}")
    return int(text)


def _option(group: Any, usage: str, help: str, **options: Any) -> None:
    """Add an option that takes a value; ``usage`` is its flags, then the value's name."""
    *flags, metavar = usage.split()
    group.add_argument(*flags, metavar=metavar, help=help, **options)


def _many(group: Any, usage: str, help: str, **options: Any) -> None:
    _option(group, usage, f"{help}; repeatable", action="append", default=[], **options)


def _switch(group: Any, flag: str, help: str) -> None:
    group.add_argument(flag, action="store_true", help=help)


def _reading(command: argparse.ArgumentParser) -> None:
    _option(command, "--threads N", "default: as many as the process may use", type=_count)
    group = command.add_argument_group("reading")
    about = "a value that means missing, besides blank, NA, N/A, NaN and NULL"
    _many(group, "--missing WORD", about)
    about = "where the name does not say: csv, csv.gz, parquet, arrow, xlsx, ..."
    _option(group, "--format FORMAT", about)
    about = "such as cp1252 or utf-16; default: utf-8"
    _option(group, "--encoding ENCODING", about, default="utf-8")
    _option(group, "--separator CHAR", "one character, or tab", type=_separator)
    _option(group, "--decimal MARK", "the decimal mark: . or ,", choices=[".", ","])
    _option(group, "--date-format FORMAT", "dmy, mdy, or a strptime pattern")
    _option(group, "--columns A,B,...", "for a file without a header", type=_cells)
    _option(group, "--footer N", "skip the last N filled rows", type=_whole)
    _option(group, "--sheet SHEET", "the sheet of a workbook")


def _as_of(group: Any) -> None:
    about = "count dates in days before this one: a column, a date such as 2025-06-30, or today"
    _option(group, "--as-of DAY", about)


def _learning(command: argparse.ArgumentParser) -> Any:
    """Add the options of a command that fits; return the group about splitting."""
    _option(command, "--target COL", "the column of labels", required=True)
    _option(command, "--positive LABEL", "default: yes, true or 1, else the rarest label")
    _option(command, "--weight COL", "the column of what each row is worth")
    _option(command, "--count COL", "the column of customers that each aggregated row stands for")
    about = "the real share of positives, if the file is a resampled extract"
    _option(command, "--base-rate SHARE", about, type=_share)
    group = command.add_argument_group("features")
    _as_of(group)
    _many(group, "--ignore COL", "leave a column out")
    _many(group, "--nominal COL", "numbers that are really categories")
    _many(group, "--numeric COL", "read as numbers, and never as an identifier")
    _many(group, "--ordinal COL=LOW,...,HIGH", "ordered categories", type=_pair)
    about = "the scorecard may only rise (+1) or fall (-1) with it"
    _many(group, "--monotone COL=+1", about, type=_pair)
    _switch(group, "--exact-categories", "letter case tells categories apart")
    _option(group, "--max-pairs N", "the scorecard's most pair terms; default: 30", type=int)
    _option(group, "--max-terms N", "the boosted table's most small terms; default: 600", type=int)
    group = command.add_argument_group("whom to call")
    _switch(group, "--best-f1", "choose the threshold with the best F1")
    _option(group, "--max-fpr SHARE", "call at most this share of the negatives", type=_share)
    about = "call at most this many of the rows, or a share such as 10%%"
    _option(group, "--budget CALLS", about, type=_budget)
    about = "the cost of a call; with --value, maximise the profit"
    _option(group, "--cost COST", about, type=float)
    _option(group, "--value VALUE", "the value of a sale", type=float)
    group = command.add_argument_group("splitting")
    _option(group, "--group COL", "keep each customer's rows in one fold")
    _option(group, "--time COL", "train on earlier rows and test on later ones, by this column")
    _switch(group, "--forward", "the same, by the order of the rows")
    return group


def parser() -> argparse.ArgumentParser:
    """Build the parser of every command."""
    top = argparse.ArgumentParser(prog="fastcmb", description="Find out whom to call.")
    top.add_argument("--version", action="version", version=f"fastcmb {fastcmb.__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, about: str, model: bool = False, data: bool = False) -> Any:
        found = commands.add_parser(name, help=about, description=about.capitalize() + ".")
        if model:
            found.add_argument("model", metavar="MODEL", help="a model file")
        if data:
            found.add_argument("data", metavar="DATA", help=_DATA)
        return found

    demo = command("demo", "fit, score and report on a generated campaign")
    _option(demo, "--rows N", "default: 3,000,000", type=_count, default=3_000_000)
    _option(demo, "--report FILE", "default: %(default)s", default="fastcmb-demo.html")

    fit = command("fit", "fit a model and save it", data=True)
    _learning(fit)
    _option(fit, "-o --output FILE", "the model file to write", required=True)
    fit.add_argument(
        "--model",
        choices=["scorecard", "boosted", "cmb"],
        default="scorecard",
        help="default: %(default)s",
    )
    _option(fit, "--threshold SCORE", "store this threshold", type=float)
    fit.add_argument("--device", choices=_DEVICES, help="where to fit cmb; default: cpu")
    _reading(fit)

    score = command("score", "score a file", model=True, data=True)
    about = "CSV, TSV, Parquet or Arrow; default: CSV on standard output"
    _option(score, "-o --output FILE", about, default="-")
    _option(score, "--output-format FORMAT", "where the output's name does not say")
    _many(score, "--keep COL", "pass a column through")
    _option(score, "--reasons N", "add each row's N strongest reasons", type=_count, default=0)
    _option(score, "--top N", "write only the N highest scores, ranked", type=_count)
    _as_of(score)
    _switch(score, "--allow-empty", "a file without rows is not a broken feed")
    _switch(score, "--no-feed-check", "score even if the feed looks broken")
    score.add_argument("--device", choices=_DEVICES, default="cpu", help="default: cpu")
    _reading(score)

    evaluate = command("evaluate", "compare models, and say how many people to call", data=True)
    group = _learning(evaluate)
    about = "cmb, scorecard (default: both), boosted, tsne-svm, powell, stacking, xmcnn, or a file"
    _many(evaluate, "--model NAME", about)
    _option(evaluate, "--report FILE", "write an HTML report")
    _switch(evaluate, "--json", _JSON)
    _option(group, "--folds N", "default: 5", type=_count, default=5)
    _switch(group, "--no-holdout", "skip the test on the last fifth of the rows")
    _option(group, "--seed SEED", "default: 0", type=int, default=0)
    about = "where to run cmb and xmcnn; default: cpu"
    evaluate.add_argument("--device", choices=_DEVICES, help=about)
    _reading(evaluate)

    show = command("show", "print a model's table of points", model=True)
    _option(show, "--sql DIALECT", "print it as SQL: duckdb, postgresql, sqlite or spark")
    _option(show, "--label LABEL", "the class whose score the SQL gives, of more than two")
    _as_of(show)

    drift = command("drift", "compare a file with a model's training rows", model=True, data=True)
    _switch(drift, "--json", _JSON)
    about = "fail if the index of the score or of any feature is above this, such as 0.25"
    _option(drift, "--fail-above PSI", about, type=_index)
    _as_of(drift)
    _reading(drift)

    bench = command("bench", "profile fit, score and cross-validation on this machine")
    _option(bench, "data DATA", "rows to resample; default: a generated campaign", nargs="?")
    _option(bench, "--target COL", "the column of labels, with DATA")
    _many(bench, "--ignore COL", "leave a column out")
    _many(bench, "--model NAME", "cmb or scorecard (default: both)", choices=["cmb", "scorecard"])
    _option(bench, "--max-rows N", "default: 100,000,000", type=_count, default=100_000_000)
    about = "skip sizes likely to take more; default: 4"
    _option(bench, "--memory GB", about, type=float, default=4.0)
    _switch(bench, "--json", _JSON)
    _option(bench, "--plot FILE", "draw them to a PNG, SVG or PDF file")
    _reading(bench)
    return top
