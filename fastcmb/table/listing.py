"""The whole table as a person reads it: bins, points, training share and response rate."""

import collections
import html
from collections.abc import Container, Iterator
from typing import TYPE_CHECKING

import numpy as np

from fastcmb.columns.spelling import printable, spell
from fastcmb.table import wording
from fastcmb.table.explanation import term_names
from fastcmb.table.grid import Grid

if TYPE_CHECKING:
    from fastcmb.table.vote_table import VoteTable


def term_lines(
    table: "VoteTable", index: int, most: int | None
) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    """Yield a term's lines: the condition, its points, and its training weight by class.

    Cells that differ only along the last of several features, and not in points, share a line.
    """
    term = table.terms[index]
    weights = None if table.profile is None else table.profile.terms[index]
    features = [table.features[j] for j in term.features]
    listed = features[:-1] or features
    shape = term.points.shape
    axes = [wording.describe_axis(f, term.groups[i], shape[i], most) for i, f in enumerate(listed)]
    for at in np.ndindex(*map(len, axes)):
        conditions = [axis[i] for axis, i in zip(axes, at, strict=True)]
        if not all(conditions):
            continue
        if len(features) == 1:
            yield conditions[0], term.points[at], None if weights is None else weights[at]
            continue
        alike: dict[bytes, list[int]] = {}
        for j in np.unique(term.groups[-1]).tolist():
            alike.setdefault(term.points[at][j].tobytes(), []).append(j)
        for cells in alike.values():
            bins = np.flatnonzero(np.isin(term.groups[-1], cells)).tolist()
            last = [wording.describe(features[-1], bins, most)] if len(alike) > 1 else []
            own = None if weights is None else weights[at][cells].sum(0)
            yield wording.all_of(conditions + last), term.points[at][cells[0]], own


def grid(table: "VoteTable", most: int | None, only: Container[str] | None = None) -> Grid:
    """Lay out the readable terms, or ``only`` some, naming up to ``most`` categories in a bin."""
    listed = (term.points.ravel() for term in table.terms if not term.is_deep)
    every = np.concatenate([table.base, *listed])
    digits = 3 if np.allclose(every, every.round(3), rtol=0, atol=1e-9) else 6
    positive = table.classes.index(table.positive)
    total = 1 if table.profile is None else table.profile.scores.sum()

    def figures(points: np.ndarray, weights: np.ndarray | None) -> list[str]:
        mass = 0 if weights is None else weights.sum()
        share = "" if weights is None else f"{mass / total:.1%}"
        rate = f"{weights[positive] / mass:.1%}" if weights is not None and mass else ""
        return [*(f"{value:+.{digits}f}" for value in points), share, rate]

    everyone = table.profile.scores.sum(0) if table.profile else None
    rows = [["base", "every row", *figures(table.base, everyone)]]
    for index, name in enumerate(term_names(table.features, table.terms)):
        if table.terms[index].is_deep or (only is not None and name not in only):
            continue
        for line, (condition, points, weights) in enumerate(term_lines(table, index, most)):
            rows.append(["" if line else name, condition, *figures(points, weights)])
    heads = ["points"]
    if len(table.base) > 1:
        heads = [f"points: {spell(label)}" for label in table.classes]
    return Grid(["term", "bin", *heads, "share", "rate"], rows, left=2)


def _deep_grids(table: "VoteTable") -> list[Grid]:
    """Summarise the terms that are not listed, if there are any, by their features."""
    uses = collections.Counter(
        table.features[j].name for term in table.terms if term.is_deep for j in term.features
    )
    if not uses:
        return []
    sizes: dict[str, str] = dict.fromkeys(uses, "")
    if table.profile:
        sizes = {
            own["feature"]: f"{own['importance']:.3f}" for own in table.importances().to_pylist()
        }
    rows = [[name, size, f"{uses[name]:,}"] for name, size in sizes.items()]
    return [Grid(["feature", "importance", "deep terms"], rows)]


def _notes(table: "VoteTable") -> list[str]:
    if table.link == "identity":
        rule = "The sum is the score: a share of the vote, not a probability."
    elif len(table.base) == 1:
        rule = "The score is the probability 1 / (1 + exp(-sum))."
    else:
        rule = "A class's probability is its exp(sum) over the total of all the classes'."
    positive = spell(table.positive)
    notes = [f"Positive class: {positive}. Add the base and one line of each term. {rule}"]
    if count := sum(term.is_deep for term in table.terms):
        notes.append(
            f"The sum also takes {count:,} deep term{'s' * (count > 1)}, too long to list. "
            "A feature's importance is the mean size of its points in all terms."
        )
    if table.threshold is not None:
        notes.append(f"The decision is {positive} above a score of {table.threshold:.6g}.")
    if table.day:
        notes.append(f"Dates are counted in days before {table.day}.")
    if profile := table.profile:
        source = f"the {profile.rows:,} training rows"
        if profile.sampled < profile.rows:
            source = f"a sample of {profile.sampled:,} of {source}"
        notes.append(f"Share and response rate come from {source}.")
    by_words: dict[tuple[str, ...], list[str]] = {}
    for feature in table.features:
        if feature.spec.missing:
            by_words.setdefault(feature.spec.missing, []).append(feature.name)
    for words, names in by_words.items():
        where = "every column" if len(names) == len(table.features) else ", ".join(names)
        notes.append(f"Also missing in {where}: {', '.join(words)}.")
    return notes + [f"Left out: {name} ({reason})." for name, reason in table.left_out.items()]


def for_terminal(table: "VoteTable") -> str:
    """List the table for a terminal, with every category."""
    grids = (f"{own.text()}\n" for own in (*_deep_grids(table), grid(table, None)))
    return "\n".join([*grids, *map(printable, _notes(table))])


def for_notebook(table: "VoteTable") -> str:
    """List the table for a notebook."""
    grids = "".join(own.html() for own in (*_deep_grids(table), grid(table, 12)))
    return grids + "".join(f"<p>{html.escape(note)}</p>" for note in _notes(table))
