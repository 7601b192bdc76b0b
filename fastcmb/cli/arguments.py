"""The commands and their options. This module imports nothing heavy, so ``--help`` is instant."""

import argparse
import csv
from typing import Any

import fastcmb

_DATA = "a CSV, TSV, Parquet, Arrow or Excel file; a glob or folder; or - for standard input"


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected COL=VALUE, not {text!r}")
    return name, value


def _share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def _budget(text: str) -> float:
    if not text.isdecimal() and _share(text) > 1:
        raise argparse.ArgumentTypeError(
            f"expected a number of calls or a share up to 100%, not {text!r}"
        )
    return int(text) if text.isdecimal() else _share(text)


def _cells(text: str) -> list[str]:
    return next(csv.reader([text]))


def _whole(text: str) -> int:
    return 0 if text == "0" else _count(text)


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number of 1 or more, not {text!r}")
    return int(text)


def _many(group: Any, flag: str, metavar: str, help: str, **options: Any) -> None:
    group.add_argument(
        flag, action="append", default=[], metavar=metavar, help=f"{help}; repeatable", **options
    )


def _reading(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--threads", type=_count, metavar="N", help="default: as many as the process may use"
    )
    group = command.add_argument_group("reading")
    _many(
        group,
        "--missing",
        "WORD",
        "a value that means missing, besides blank, NA, N/A, NaN and NULL",
    )
    group.add_argument(
        "--format", help="where the name does not say: csv, csv.gz, parquet, arrow, xlsx, ..."
    )
    group.add_argument(
        "--encoding", default="utf-8", help="such as cp1252 or utf-16; default: utf-8"
    )
    group.add_argument(
        "--separator",
        type=lambda text: "\t" if text in ("tab", r"\t") else text,
        metavar="CHAR",
        help="one character, or tab",
    )
    group.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,"
    )
    group.add_argument("--date-format", metavar="FORMAT", help="dmy, mdy, or a strptime pattern")
    group.add_argument(
        "--columns", type=_cells, metavar="A,B,...", help="for a file without a header"
    )
    group.add_argument("--footer", type=_whole, metavar="N", help="skip the last N filled rows")
    group.add_argument("--sheet", help="the sheet of a workbook")


def _learning(command: argparse.ArgumentParser) -> None:
    command.add_argument("data", metavar="DATA", help=_DATA)
    command.add_argument("--target", required=True, metavar="COL", help="the column of labels")
    command.add_argument(
        "--positive", metavar="LABEL", help="default: yes, true or 1, else the rarest label"
    )
    group = command.add_argument_group("features")
    _many(group, "--ignore", "COL", "leave a column out")
    _many(group, "--nominal", "COL", "numbers that are really categories")
    _many(group, "--numeric", "COL", "read as numbers, and never as an identifier")
    _many(group, "--ordinal", "COL=LOW,...,HIGH", "ordered categories", type=_pair)
    _many(
        group,
        "--monotone",
        "COL=+1",
        "the scorecard may only rise (+1) or fall (-1) with it",
        type=_pair,
    )
    group.add_argument(
        "--exact-categories", action="store_true", help="letter case tells categories apart"
    )
    group.add_argument(
        "--max-pairs", type=int, metavar="N", help="the scorecard's most pair terms; default: 30"
    )
    group = command.add_argument_group("whom to call")
    group.add_argument(
        "--best-f1", action="store_true", help="choose the threshold with the best F1"
    )
    group.add_argument(
        "--max-fpr", type=_share, metavar="SHARE", help="call at most this share of the negatives"
    )
    group.add_argument(
        "--budget",
        type=_budget,
        metavar="CALLS",
        help="call at most this many of the rows, or a share such as 10%%",
    )
    group.add_argument(
        "--cost", type=float, help="the cost of a call; with --value, maximise the profit"
    )
    group.add_argument("--value", type=float, help="the value of a sale")


def parser() -> argparse.ArgumentParser:
    """Build the parser of every command."""
    top = argparse.ArgumentParser(prog="fastcmb", description="Find out whom to call.")
    top.add_argument("--version", action="version", version=f"fastcmb {fastcmb.__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, about: str, model: bool = False, data: bool = False
    ) -> argparse.ArgumentParser:
        found = commands.add_parser(name, help=about, description=about.capitalize() + ".")
        if model:
            found.add_argument("model", metavar="MODEL", help="a model file")
        if data:
            found.add_argument("data", metavar="DATA", help=_DATA)
        return found

    demo = command("demo", "fit, score and report on a generated campaign")
    demo.add_argument(
        "--rows", type=_count, default=3_000_000, metavar="N", help="default: 3,000,000"
    )
    demo.add_argument(
        "--report", default="fastcmb-demo.html", metavar="FILE", help="default: %(default)s"
    )

    fit = command("fit", "fit a model and save it")
    _learning(fit)
    fit.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="the model file to write"
    )
    fit.add_argument(
        "--model", choices=["scorecard", "cmb"], default="scorecard", help="default: %(default)s"
    )
    fit.add_argument("--weight", metavar="COL", help="the column of sample weights")
    fit.add_argument(
        "--base-rate",
        type=_share,
        metavar="SHARE",
        help="the real share of positives, if the file is an undersampled extract",
    )
    fit.add_argument("--threshold", type=float, metavar="SCORE", help="store this threshold")
    fit.add_argument("--device", choices=["cpu", "cuda"], help="where to fit cmb; default: cpu")
    _reading(fit)

    score = command("score", "score a file", model=True, data=True)
    score.add_argument(
        "-o",
        "--output",
        default="-",
        metavar="FILE",
        help="CSV, TSV, Parquet or Arrow; default: CSV on standard output",
    )
    score.add_argument(
        "--output-format", metavar="FORMAT", help="where the output's name does not say"
    )
    _many(score, "--keep", "COL", "pass a column through")
    score.add_argument(
        "--reasons", type=_count, default=0, metavar="N", help="add each row's N strongest reasons"
    )
    score.add_argument(
        "--top", type=_count, metavar="N", help="write only the N highest scores, ranked"
    )
    score.add_argument(
        "--no-feed-check",
        action="store_true",
        help="score even if a feature is far more often missing or unseen than in training",
    )
    score.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="default: cpu")
    _reading(score)

    evaluate = command("evaluate", "compare models, and say how many people to call")
    _learning(evaluate)
    _many(
        evaluate,
        "--model",
        "NAME",
        "cmb, scorecard (default: both), tsne-svm, powell, stacking, xmcnn, or one model file",
    )
    evaluate.add_argument("--report", metavar="FILE", help="write an HTML report")
    evaluate.add_argument("--json", action="store_true", help="print the figures as JSON")
    group = evaluate.add_argument_group("splitting")
    group.add_argument("--folds", type=_count, default=5, metavar="N", help="default: 5")
    group.add_argument("--group", metavar="COL", help="keep each customer's rows in one fold")
    group.add_argument(
        "--time", metavar="COL", help="train on earlier rows and test on later ones, by this column"
    )
    group.add_argument("--forward", action="store_true", help="the same, by the order of the rows")
    group.add_argument(
        "--no-holdout", action="store_true", help="skip the test on the last fifth of the rows"
    )
    group.add_argument("--seed", type=int, default=0, help="default: 0")
    evaluate.add_argument(
        "--device", choices=["cpu", "cuda"], help="where to run cmb and xmcnn; default: cpu"
    )
    _reading(evaluate)

    show = command("show", "print a model's table of points", model=True)
    show.add_argument(
        "--sql", metavar="DIALECT", help="print it as SQL: duckdb, postgresql, sqlite or spark"
    )
    show.add_argument("--label", help="the class whose score the SQL gives, of more than two")

    drift = command("drift", "compare a file with a model's training rows", model=True, data=True)
    drift.add_argument("--json", action="store_true", help="print the figures as JSON")
    _reading(drift)

    bench = command("bench", "profile fit, score and cross-validation on this machine")
    bench.add_argument(
        "data", metavar="DATA", nargs="?", help="rows to resample; default: a generated campaign"
    )
    bench.add_argument("--target", metavar="COL", help="the column of labels, with DATA")
    _many(bench, "--ignore", "COL", "leave a column out")
    _many(
        bench, "--model", "NAME", "cmb or scorecard (default: both)", choices=["cmb", "scorecard"]
    )
    bench.add_argument(
        "--max-rows", type=_count, default=100_000_000, metavar="N", help="default: 100,000,000"
    )
    bench.add_argument(
        "--memory",
        type=float,
        default=4.0,
        metavar="GB",
        help="skip sizes likely to take more; default: 4",
    )
    bench.add_argument("--json", action="store_true", help="print the figures as JSON")
    bench.add_argument("--plot", metavar="FILE", help="draw them to a PNG, SVG or PDF file")
    _reading(bench)
    return top
