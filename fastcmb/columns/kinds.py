"""Decide what each column is, from merged statistics, so that row order cannot matter."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.spelling import CODE, SAME_TRUTH, aliases, key_of, number_in, quote
from fastcmb.columns.summary import MOST_CATEGORIES, Summary
from fastcmb.kernels.moments import add_values, add_weights, overall

NUMERIC, BOOLEAN, ORDINAL, NOMINAL = "numeric", "boolean", "ordinal", "nominal"

#: Text with more distinct values than this can be numeric, or an identifier.
FEW_VALUES = 20
#: Text is an identifier when this share of its rows have a value of their own.
NEARLY_UNIQUE = 0.9
FEW_WORDS, _MOST_WORDS = 5, 100
_STRAY_SHARE = 0.1  # of the rows of an untyped column with few distinct numbers

_CODE = re.compile(CODE, re.ASCII)
_TRUTHS = {*SAME_TRUTH, *SAME_TRUTH.values()}
_TOO_MANY = f"more than {MOST_CATEGORIES:,} distinct values"


@dataclass(slots=True)
class Observed:
    """A usable column. It holds numbers unless it has categories."""

    name: str
    kind: str
    missing: tuple[str, ...]
    categories: tuple[str, ...] = ()
    unit: str | None = None
    has_words: bool = False


@dataclass
class Findings:
    """The usable columns, why each other one is left out, and the stray words among numbers.

    ``moments`` has the `MOMENTS` of each usable column by class. ``weights`` has a row for each
    category by class, those of column ``j`` from ``bounds[j]`` to ``bounds[j + 1]``.
    """

    columns: list[Observed]
    moments: np.ndarray
    weights: np.ndarray
    bounds: list[int]
    left_out: dict[str, str]
    stray_words: dict[str, tuple[str, ...]]

    def weights_of(self, j: int) -> np.ndarray:
        """Return the weights of a usable column's categories by class."""
        return self.weights[self.bounds[j] : self.bounds[j + 1]]


def decide_kinds(summary: Summary, options: FeatureOptions, gaps_count: bool = True) -> Findings:
    """Give each column of a summary its kind, or the reason to leave it out.

    With ``gaps_count``, being missing is information, so one value and gaps is not constant.
    """
    judge = _Judge(summary, options, gaps_count)
    columns, kept, bounds, left_out, stray_words = [], [], [0], {}, {}
    places = [-1] * len(summary.spellings)  # the category that each spelling belongs to
    declared = {*options.ordinal, *options.nominal}
    for j, (name, whole, (start, stop)) in enumerate(
        zip(
            summary.names,
            overall(summary.moments).tolist(),
            itertools.pairwise(summary.bounds),
            strict=True,
        )
    ):
        missing = options.missing.get(name, ())
        if name in declared and (j in summary.overflowed or whole[1]):
            raise ValueError(f"column {name!r} is declared as categories but has {_TOO_MANY}")
        if j in summary.overflowed:
            verdict: Observed | str = _TOO_MANY
        elif start == stop:
            verdict = judge.numbers(j, whole, missing, False)
        else:
            verdict, own = judge.text(j, missing, whole[1] > 0, name in declared)
            if isinstance(verdict, Observed):
                for i, place in own:
                    places[i] = bounds[-1] + place
                if strays := verdict.missing[len(missing) :]:
                    stray_words[name] = strays
        if isinstance(verdict, str):
            left_out[name] = verdict
            continue
        columns.append(verdict)
        kept.append(j)
        bounds.append(bounds[-1] + len(verdict.categories))
    count = len(summary.labels)
    weights = np.zeros((bounds[-1], count))
    add_weights(weights, summary.weights, np.array(places, np.intp), np.arange(count))
    moments = judge.moments.take(np.array(kept, np.intp), 0)
    return Findings(columns, moments, weights, bounds, left_out, stray_words)


def doubt_about(name: str, categories: Sequence[str]) -> str | None:
    """Point out categories that are mostly numbers, in case a stray cell made them so."""
    words = [value for value in categories if number_in(value) is None or _CODE.match(value)]
    if not words or len(categories) <= 2 * len(words):
        return None
    return (
        f"{name!r} is not read as numbers because it holds {quote(words, 3)}; to change that, "
        "declare it numeric"
    )


#: For spellings, by their position in the summary, the position of each one's category.
_Places = Iterable[tuple[int, int]]


class _Judge:
    """Gives the verdict on each column of a summary."""

    def __init__(self, summary: Summary, options: FeatureOptions, gaps_count: bool) -> None:
        self._summary, self._options = summary, options
        self._mass = sum(summary.masses.tolist())
        self._full = self._mass * (1 - 1e-9) * gaps_count  # with less, gaps are a second value
        self._spellings = [word.strip(" ") for word in summary.spellings.to_pylist()]
        self._keys = [key_of(word, options.exact) for word in self._spellings]
        self._totals = summary.weights.sum(1).tolist()
        #: The summary's moments, and those of the numbers found in text.
        self.moments = summary.moments.copy() if self._keys else summary.moments

    def numbers(
        self, j: int, whole: tuple[float, ...], missing: tuple[str, ...], has_words: bool
    ) -> Observed | str:
        """Judge a column of numbers by its `MOMENTS` over all classes."""
        varied, weight, _, _, _, low, high = whole
        if not weight or (low == high and weight >= self._full):
            return "constant" if weight else "empty"
        name, unit = self._summary.names[j], self._summary.units.get(j)
        return Observed(name, NUMERIC if varied else BOOLEAN, missing, (), unit, has_words)

    def text(
        self, j: int, missing: tuple[str, ...], has_numbers: bool, declared: bool
    ) -> tuple[Observed | str, _Places]:
        """Judge a column that has spellings."""
        name, (start, stop) = self._summary.names[j], self._summary.bounds[j : j + 2]
        keys, spellings, rows, places = self._categories(start, stop, missing)
        present = sum(map(self._totals.__getitem__, rows))
        values, kind = len(keys), BOOLEAN if len(keys) == 2 else NOMINAL
        if name in self._options.ordinal:
            spellings, ranks = _levels(name, keys, spellings, self._options)
            values, kind, places = len(set(ranks)), ORDINAL, [ranks[place] for place in places]
        elif not declared:
            numbers = list(map(number_in, keys))
            expected = has_numbers or name in self._options.numeric or j in self._summary.units
            if expected or numbers.count(None) < len(keys):
                found = self._as_numbers(j, missing, keys, spellings, numbers, rows, places)
                if found is not None:
                    return found, ()
            if len(keys) > FEW_VALUES and (
                len(keys) >= NEARLY_UNIQUE * self._summary.rows * present / self._mass
            ):
                reasons = "nearly unique per row, like an identifier", doubt_about(name, spellings)
                return "; ".join(filter(None, reasons)), ()
        if not values or (values == 1 and present >= self._full):
            return "constant" if values else "empty", ()
        return Observed(name, kind, missing, tuple(spellings)), zip(rows, places, strict=True)

    def _categories(
        self, start: int, stop: int, missing: tuple[str, ...]
    ) -> tuple[list[str], list[str], list[int], Sequence[int]]:
        """Merge a range of the spellings into categories, leaving out those that mean missing.

        Returns the sorted keys, each one's commonest spelling, the positions of the spellings
        that belong to them, and which category each of those is.
        """
        keys, totals, spellings = self._keys, self._totals, self._spellings
        distinct, absent = set(keys[start:stop]), {""}
        if missing:
            absent |= {key_of(word, self._options.exact) for word in missing}
            if sentinels := set(map(number_in, absent)) - {None}:
                absent |= {key for key in distinct if number_in(key) in sentinels}
        distinct -= absent
        if len(distinct) > 2 and distinct <= _TRUTHS:
            keys[start:stop] = [SAME_TRUTH.get(key, key) for key in keys[start:stop]]
            distinct = set(keys[start:stop]) - absent
        rows = sorted(range(start, stop), key=keys.__getitem__)
        if len(distinct) == len(rows):
            return [keys[i] for i in rows], [spellings[i] for i in rows], rows, range(len(rows))
        rows = [i for i in rows if keys[i] in distinct]
        best: list[int] = []
        places = []
        for i in rows:
            if not best or keys[i] != keys[last := best[-1]]:
                best.append(i)
            elif (-totals[i], spellings[i]) < (-totals[last], spellings[last]):
                best[-1] = i
            places.append(len(best) - 1)
        return [keys[i] for i in best], [spellings[i] for i in best], rows, places

    def _as_numbers(
        self,
        j: int,
        missing: tuple[str, ...],
        keys: list[str],
        spellings: list[str],
        numbers: list[float | None],
        rows: list[int],
        places: Sequence[int],
    ) -> Observed | str | None:
        """Judge text that holds or accompanies numbers; None if it is categories after all."""
        summary, name = self._summary, self._summary.names[j]
        words = [word for word, number in zip(spellings, numbers, strict=True) if number is None]
        has_numbers, declared = self.moments[j]["weight"].any(), name in self._options.numeric
        if (declared and len(words) > _MOST_WORDS) or (j in summary.units and keys):
            raise ValueError(
                f"column {name!r} mixes numbers or times with text such as "
                f"{quote(words or keys, 3)}"
            )
        count = MOST_CATEGORIES if has_numbers else len(keys) - len(words)
        values = np.array(numbers, float).take(np.array(places, np.intp))
        weights = summary.weights.take(np.array(rows, np.intp), 0)
        is_numeric = (
            len(words) <= min(max(FEW_WORDS, count // 100), _MOST_WORDS)
            and (
                count > FEW_VALUES
                or (
                    j in summary.untyped
                    and weights[np.isnan(values)].sum() <= _STRAY_SHARE * weights.sum()
                )
            )
            and not any(map(_CODE.match, keys))
        )
        if not (is_numeric or declared):
            mixed = f"numbers mixed with text such as {quote(words or keys, 3)}"
            return mixed if has_numbers else None
        add_values(self.moments[j], values, weights)
        has_words = bool(words) or summary.bounds[j + 1] - summary.bounds[j] > len(keys)
        whole = overall(self.moments[j : j + 1]).tolist()[0]
        return self.numbers(j, whole, (*missing, *words), has_words)


def _levels(
    name: str, keys: list[str], spellings: list[str], options: FeatureOptions
) -> tuple[list[str], list[int]]:
    """Return an ordinal column's levels, and the rank of each key among them."""
    absent = {key_of(word, options.exact) for word in options.missing.get(name, ())}
    levels = {
        key: level.strip(" ")
        for level in options.ordinal[name]
        if (key := key_of(level, options.exact)) not in absent
    }
    ranks = {key: i for i, key in enumerate(levels)}
    ranks = {**dict(reversed(list(aliases(ranks)))), **ranks}
    if undeclared := [word for key, word in zip(keys, spellings, strict=True) if key not in ranks]:
        raise ValueError(
            f"ordinal column {name!r} holds {quote(undeclared)}, not among its declared levels; "
            "add each to the levels or to the missing values"
        )
    return list(levels.values()), [ranks[key] for key in keys]
