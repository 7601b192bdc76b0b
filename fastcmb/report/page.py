"""The report: one HTML file that needs nothing else."""

import base64
import html
import io
import os
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from fastcmb.atomic import replacing
from fastcmb.columns.spelling import printable
from fastcmb.evaluation.verdict import Evaluation
from fastcmb.report import plots
from fastcmb.table.grid import Grid
from fastcmb.table.vote_table import VoteTable

_MOST_PLOTTED = 24
_SVG_STYLE: dict[Any, str] = {"svg.fonttype": "none", "svg.hashsalt": "fastcmb"}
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


def _text(words: str, tag: str = "p") -> str:
    return f"<{tag}>{html.escape(printable(words))}</{tag}>"


def _aside(words: str) -> str:
    return f"<p class=aside>{html.escape(printable(words))}</p>"


def _image(about: str, draw: Callable[..., Any], size: tuple[float, float], panels: int = 1) -> str:
    figure = Figure(size)
    svg = io.BytesIO()
    draw(figure.subplots(panels, sharex=True))
    bottom = 0.24 if panels > 1 else 0.14
    figure.subplots_adjust(left=0.9 / size[0], right=0.97, top=0.92, bottom=bottom)
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    with matplotlib.rc_context(_SVG_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure.savefig(svg, format="svg", metadata=no_metadata)
    encoded = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{html.escape(printable(about))}" src="data:image/svg+xml;base64,{encoded}">'


def _row(drawings: Mapping[str, Callable[..., Any]], *arguments: Any) -> str:
    """Draw plots of the same arguments side by side."""
    style, size = ("plots two", (6.2, 3.8)) if len(drawings) < 3 else ("plots", (4.6, 3.8))
    images = [_image(about, partial(plot, *arguments), size) for about, plot in drawings.items()]
    return f'<div class="{style}">{"".join(images)}</div>'


def _wide(grid: Grid) -> str:
    return f"<div class=wide>{grid.html()}</div>"


def _deciles(evaluation: Evaluation) -> Grid:
    columns = {
        "share": (evaluation.best, "top {:.0%}"),
        "calls": ("calls", "{:,.0f}"),
        "gain": ("positives reached", "{:.1%}"),
        "lift": ("lift", "{:.2f}"),
        "rate": ("response in this tenth", "{:.1%}"),
        "mean_score": ("its mean score", "{:.3f}"),
    }
    rows = []
    for decile in evaluation.deciles():
        rows.append([pattern.format(decile[key]) for key, (_, pattern) in columns.items()])
    return Grid([heading for heading, _ in columns.values()], rows)


def _features(table: VoteTable) -> list[str]:
    """Plot the features whose points vary most, and list the whole table."""
    if table.profile is None:
        return []
    names = table.importances()["feature"][:_MOST_PLOTTED].to_pylist()
    images = []
    for name in names:
        about = f"Distribution, response rate and points of {name}"
        images.append(_image(about, partial(plots.plot_feature, table, name), (4.6, 4.4), panels=3))
    return [
        "<h2>Features</h2>",
        _aside(
            f"The {table.learner} table: the {len(names)} of its {len(table.features)} features "
            "that move scores most. Points of pair terms are in the full table."
        ),
        f"<div class=plots>{''.join(images)}</div>",
        "<details><summary>The full table of points</summary>"
        f"<div class=wide>{table._repr_html_()}</div></details>",
    ]


def report_html(evaluation: Evaluation, title: str = "Whom to call") -> str:
    """Return the report as HTML."""
    best = evaluation.results[evaluation.best]
    rule = evaluation.rule
    quality = {"ROC curve": plots.plot_roc, "Precision and recall": plots.plot_precision_recall}
    if any("log_loss" in result.metrics for result in evaluation.results.values()):
        quality["Calibration"] = plots.plot_calibration
    method = f"Measured on {evaluation.scheme}; ± is the standard deviation over folds."
    if rule and not evaluation.is_saved:
        method += f" Each fold's threshold was chosen within its training rows, for {rule}."
    parts = [
        _text(title, "h1"),
        _aside(evaluation.heading()),
        f"<div class=verdict>{''.join(map(_text, evaluation.verdict()))}</div>",
        *(f"<div class=warning>{_text(message)}</div>" for message in evaluation.leaks.messages()),
        "<h2>Models</h2>",
        _aside(method),
        _wide(evaluation.comparison()),
        _wide(evaluation.confusion()),
        *map(_aside, evaluation.notes),
        "<h2>Gain and lift</h2>",
        _row({"Cumulative gain": plots.plot_gain, "Lift": plots.plot_lift}, evaluation),
        _wide(_deciles(evaluation)),
        "<h2>Ranking and calibration</h2>",
        _row(quality, evaluation),
    ]
    if rule:
        sweeps = {"Threshold sweep": plots.plot_thresholds, "Profit sweep": plots.plot_profit}
        parts += [
            "<h2>How many to call</h2>",
            _aside(
                "The lines try every threshold in hindsight, on all the folds together. "
                "The marks show what was decided."
            ),
            _row(sweeps, best, rule),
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
