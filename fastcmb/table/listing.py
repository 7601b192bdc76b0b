"""The whole table as a person reads it: bins, points, training share and response rate."""

import html
from collections.abc import Container, Iterator
from typing import TYPE_CHECKING

import numpy as np

from fastcmb.columns.spelling import spell
from fastcmb.table import wording
from fastcmb.table.explanation import term_names
from fastcmb.table.grid import Grid, printable

if TYPE_CHECKING:
    from fastcmb.table.vote_table import VoteTable


def term_lines(
    table: "VoteTable", index: int, most: int | None
) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    """Yield a term's lines: the condition, its points, and its training weight by class.

    Cells of a pair that lie in one row and have equal points share a line.
    """
    term = table.terms[index]
    weights = None if table.profile is None else table.profile.terms[index]
    features = [table.features[j] for j in term.features]
    for i, first in enumerate(
        wording.describe_axis(features[0], term.groups[0], len(term.points), most)
    ):
        if not first:
            continue
        if len(features) == 1:
            yield first, term.points[i], None if weights is None else weights[i]
            continue
        alike: dict[bytes, list[int]] = {}
        for j, points in enumerate(term.points[i]):
            alike.setdefault(points.tobytes(), []).append(j)
        for cells in alike.values():
            second = wording.describe(
                features[1], np.flatnonzero(np.isin(term.groups[1], cells)).tolist(), most
            )
            condition = first if len(alike) == 1 else wording.both(first, second)
            yield (
                condition,
                term.points[i, cells[0]],
                None if weights is None else weights[i, cells].sum(0),
            )


def grid(table: "VoteTable", most: int | None, only: Container[str] | None = None) -> Grid:
    """Lay out the terms, or ``only`` some, naming up to ``most`` categories in a bin."""
    every = np.concatenate([table.base, *(term.points.ravel() for term in table.terms)])
    digits = 3 if np.allclose(every, every.round(3), rtol=0, atol=1e-9) else 6
    positive = table.classes.index(table.positive)
    total = 1 if table.profile is None else table.profile.scores.sum()

    def figures(points: np.ndarray, weights: np.ndarray | None) -> list[str]:
        mass = 0 if weights is None else weights.sum()
        share = "" if weights is None else f"{mass / total:.1%}"
        rate = f"{weights[positive] / mass:.1%}" if weights is not None and mass else ""
        return [*(f"{value:+.{digits}f}" for value in points), share, rate]

    rows = [
        [
            "base",
            "every row",
            *figures(table.base, table.profile.scores.sum(0) if table.profile else None),
        ]
    ]
    for index, name in enumerate(term_names(table.features, table.terms)):
        if only is not None and name not in only:
            continue
        for line, (condition, points, weights) in enumerate(term_lines(table, index, most)):
            rows.append(["" if line else name, condition, *figures(points, weights)])
    heads = (
        ["points"]
        if len(table.base) == 1
        else [f"points: {spell(label)}" for label in table.classes]
    )
    return Grid(["term", "bin", *heads, "share", "rate"], rows, left=2)


def _notes(table: "VoteTable") -> list[str]:
    if table.link == "identity":
        rule = "The sum is the score: a share of the vote, not a probability."
    elif len(table.base) == 1:
        rule = "The score is the probability 1 / (1 + exp(-sum))."
    else:
        rule = "A class's probability is its exp(sum) over the total of all the classes'."
    notes = [
        f"Positive class: {spell(table.positive)}. Add the base and one line of each term. {rule}"
    ]
    if table.threshold is not None:
        notes.append(
            f"The decision is {spell(table.positive)} above a score of {table.threshold:.6g}."
        )
    if profile := table.profile:
        source = (
            f"a sample of {profile.sampled:,} of the" if profile.sampled < profile.rows else "the"
        )
        notes.append(f"Share and response rate come from {source} {profile.rows:,} training rows.")
    by_words: dict[tuple[str, ...], list[str]] = {}
    for feature in table.features:
        if feature.missing:
            by_words.setdefault(feature.missing, []).append(feature.name)
    for words, names in by_words.items():
        where = "every column" if len(names) == len(table.features) else ", ".join(names)
        notes.append(f"Also missing in {where}: {', '.join(words)}.")
    return notes + [f"Left out: {name} ({reason})." for name, reason in table.left_out.items()]


def as_text(table: "VoteTable", most: int | None = None) -> str:
    """List the table for a terminal, naming up to ``most`` categories in a bin."""
    return "\n".join([grid(table, most).text(), "", *map(printable, _notes(table))])


def as_html(table: "VoteTable") -> str:
    """List the table for a notebook."""
    return grid(table, 12).html() + "".join(f"<p>{html.escape(note)}</p>" for note in _notes(table))
