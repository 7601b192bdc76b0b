"""The report: one HTML file that needs nothing else."""

import base64
import functools
import html
import io
import os
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from fastcmb.atomic import replacing
from fastcmb.columns.spelling import printable
from fastcmb.evaluation.verdict import Evaluation
from fastcmb.report import plots
from fastcmb.table.grid import Grid
from fastcmb.table.vote_table import VoteTable

_MOST_PLOTTED = 24
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 1100px; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin-bottom: 0 } h2 { margin-top: 2.2rem; border-bottom: 1px solid #d8dde5 }
.verdict, .warning { padding: .3rem 1.1rem; margin: 1rem 0; border-left: 5px solid }
.verdict { background: #eef5fc; border-color: #1f77b4; font-size: 1.08rem }
.warning { background: #fff6e5; border-color: #e08a00 }
.aside { color: #566173 } .wide { overflow-x: auto }
.plots { display: grid; gap: .8rem;
         grid-template-columns: repeat(auto-fill, minmax(min(330px, 100%), 1fr)) }
.two { grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr)) }
img { width: 100% }
table { border-collapse: collapse; margin: 1rem 0; font-size: .92rem;
        font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .15rem .9rem; border-bottom: 1px solid #e6e9ef }
"""


def _text(words: str, tag: str = "p", style: str = "") -> str:
    return f"<{tag}{f' class={style}' if style else ''}>{html.escape(printable(words))}</{tag}>"


def _image(
    about: str, draw: Callable[[Any], Any], size: tuple[float, float], panels: int = 1
) -> str:
    figure = Figure(size)
    svg = io.BytesIO()
    draw(figure.subplots(panels, sharex=True))
    figure.subplots_adjust(
        left=0.9 / size[0], right=0.97, top=0.92, bottom=0.24 if panels > 1 else 0.14
    )
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastcmb"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return (
        f'<img alt="{html.escape(printable(about))}" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}">'
    )


def _row(drawings: dict[str, Callable[[Any], Any]]) -> str:
    two = len(drawings) < 3
    images = "".join(
        _image(about, draw, (6.2, 3.8) if two else (4.6, 3.8)) for about, draw in drawings.items()
    )
    return f'<div class="plots{" two" * two}">{images}</div>'


def _wide(grid: Grid) -> str:
    return f"<div class=wide>{grid.html()}</div>"


def _deciles(evaluation: Evaluation) -> Grid:
    rows = [
        [
            f"top {row['share']:.0%}",
            f"{row['calls']:,.0f}",
            f"{row['gain']:.1%}",
            f"{row['lift']:.2f}",
            f"{row['rate']:.1%}",
            f"{row['mean_score']:.3f}",
        ]
        for row in evaluation.deciles()
    ]
    return Grid(
        [
            evaluation.best,
            "calls",
            "positives reached",
            "lift",
            "response in this tenth",
            "its mean score",
        ],
        rows,
    )


def _features(table: VoteTable) -> list[str]:
    """Plot the features whose points vary most, and list the whole table."""
    if table.profile is None:
        return []
    sway = dict.fromkeys(table.feature_names, 0.0)
    for term, counts in zip(table.terms, table.profile.terms, strict=True):
        shares = counts.sum(-1) / counts.sum()
        points = term.points[..., table.output_of()]
        for j in term.features:
            sway[table.feature_names[j]] += float(
                (shares * np.abs(points - (shares * points).sum())).sum()
            ) / len(term.features)
    names = sorted(sway, key=sway.__getitem__, reverse=True)[:_MOST_PLOTTED]
    images = [
        _image(
            f"Distribution, response rate and points of {name}",
            functools.partial(plots.plot_feature, table, name),
            (4.6, 4.4),
            3,
        )
        for name in names
    ]
    return [
        "<h2>Features</h2>",
        _text(
            f"The {table.learner} table: the {len(names)} of its {len(sway)} features "
            "that move scores most. Points of pair terms are in the full table.",
            style="aside",
        ),
        f"<div class=plots>{''.join(images)}</div>",
        "<details><summary>The full table of points</summary><div "
        f"class=wide>{table._repr_html_()}</div></details>",
    ]


def report_html(evaluation: Evaluation, title: str = "Whom to call") -> str:
    """Return the report as HTML."""
    best = evaluation.results[evaluation.best]
    rule = evaluation.rule
    quality = {"ROC curve": plots.plot_roc, "Precision and recall": plots.plot_precision_recall}
    if any("log_loss" in result.metrics for result in evaluation.results.values()):
        quality["Calibration"] = plots.plot_calibration
    parts = [
        _text(title, "h1"),
        _text(evaluation.heading(), style="aside"),
        f"<div class=verdict>{''.join(map(_text, evaluation.verdict()))}</div>",
        *(f"<div class=warning>{_text(message)}</div>" for message in evaluation.leaks.messages()),
        "<h2>Models</h2>",
        _text(
            f"Measured on {evaluation.scheme}; ± is the standard deviation over folds."
            + (
                f" Each fold's threshold was chosen within its training rows, for {rule}."
                if "threshold" in best.metrics
                else ""
            ),
            style="aside",
        ),
        _wide(evaluation.comparison()),
        _wide(evaluation.confusion()),
        *(_text(note, style="aside") for note in evaluation.notes),
        "<h2>Gain and lift</h2>",
        _row(
            {
                "Cumulative gain": functools.partial(plots.plot_gain, evaluation),
                "Lift": functools.partial(plots.plot_lift, evaluation),
            }
        ),
        _wide(_deciles(evaluation)),
        "<h2>Ranking and calibration</h2>",
        _row({about: functools.partial(plot, evaluation) for about, plot in quality.items()}),
    ]
    if rule:
        sweeps = {"Threshold sweep": plots.plot_thresholds, "Profit sweep": plots.plot_profit}
        parts += [
            "<h2>How many to call</h2>",
            _row({about: functools.partial(plot, best, rule) for about, plot in sweeps.items()}),
        ]
    if evaluation.table:
        parts += _features(evaluation.table)
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        f'content="{_POLICY}">{_text(title, "title")}<style>{_STYLE}</style>'
    )
    body = "\n".join(parts)
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'


def write_report(
    evaluation: Evaluation, path: str | os.PathLike[str], title: str = "Whom to call"
) -> None:
    """Write the report of an `Evaluation` as one HTML file that works offline."""
    page = report_html(evaluation, title).encode()
    with replacing(path) as stream:
        stream.write(page)
