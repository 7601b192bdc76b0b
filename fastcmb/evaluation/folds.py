"""Split rows for training and testing: stratified, by customer, or forward in time."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import _safe_indexing

from fastcmb.columns import storage
from fastcmb.columns.arrays import value_type
from fastcmb.columns.frames import selectable
from fastcmb.columns.labels import check_length, one_column
from fastcmb.columns.options import FeatureOptions
from fastcmb.statistics.plain import plain_types

_MOST_FOLDS = 255


def take(X: Any, rows: np.ndarray) -> Any:
    """Return some rows of any table that can be indexed."""
    return selectable(X).take(rows) if isinstance(X, pa.Table) else _safe_indexing(X, rows)


@dataclass(frozen=True, eq=False)
class Folds:
    """Splits, as row numbers or as blocks of rows.

    With ``blocks``, each row's block, a split is the blocks to train on and the one to test.
    Statistics by block then serve every split.
    """

    splits: list[Any]
    blocks: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.splits)

    def train(self, index: int) -> np.ndarray:
        """Return the rows that one split trains on."""
        train = self.splits[index][0]
        if self.blocks is None:
            return train
        return np.flatnonzero(np.isin(np.arange(256), train)[self.blocks])

    def test(self, index: int) -> np.ndarray:
        """Return the rows that one split tests."""
        test = self.splits[index][1]
        return test if self.blocks is None else np.flatnonzero(self.blocks == test)


def _each_against_the_rest(blocks: np.ndarray, count: int) -> Folds:
    return Folds([([b for b in range(count) if b != k], k) for k in range(count)], blocks)


def _stratified(truth: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return the folds of ``StratifiedKFold(count, shuffle=True)``, without its sorts."""
    random = np.random.RandomState(seed)
    blocks = np.empty(len(truth), np.uint8)
    dealt = 0
    members = [rows for k in range(int(truth.max()) + 1) if len(rows := np.flatnonzero(truth == k))]
    for rows in sorted(members, key=lambda rows: rows[0]):
        own = np.arange(count).repeat((len(rows) + (dealt - np.arange(count) - 1) % count) // count)
        random.shuffle(own)
        blocks[rows] = own
        dealt += len(rows)
    return blocks


def _grouped(truth: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Deal whole groups out in turn, ordered by their labels and size to keep the folds alike."""
    sizes = np.bincount(groups)
    used = np.flatnonzero(sizes)
    if len(used) < count:
        problem = f"{count} folds need at least {count} groups or distinct rows"
        raise ValueError(f"{problem}, but there are {len(used)}")
    tie_breaks = np.random.default_rng(seed).random(len(used))
    order = np.lexsort((tie_breaks, sizes[used], np.bincount(groups, truth)[used]))
    blocks = np.empty(len(sizes), np.uint8)
    blocks[used[order]] = np.arange(len(used)) % count
    return blocks[groups]


def _periods(times: np.ndarray, count: int) -> np.ndarray:
    """Cut the rows into near-equal periods; rows with one time stay together."""
    ranked = np.sort(times)
    starts = np.unique(ranked[np.arange(1, count) * len(ranked) // count])
    if not len(starts := starts[starts > ranked[0]]):
        starts = ranked[ranked > ranked[0]][:1]
    if not len(starts):
        raise ValueError("every row has the same time, so there is no later period to test on")
    return np.searchsorted(starts, times, "right").astype(np.uint8)


def _read_times(values: Any) -> np.ndarray:
    column = one_column(values, "time")
    if storage.is_text(column.type):
        options = FeatureOptions(numeric=frozenset(["time"]))
        column = plain_types(pa.table({"time": column}), options)[0]["time"]
    times = column.cast(value_type(column.type)).to_numpy(zero_copy_only=False)
    if column.null_count or (times != times).any():
        raise ValueError("the time column must hold a date or a number in every row, and vary")
    return times


def _read_groups(values: Any) -> np.ndarray:
    column = one_column(values, "groups")
    if column.null_count:
        raise ValueError("the group column has missing values")
    kind = pa.large_string() if storage.is_text(column.type) else value_type(column.type)
    plain = pa.chunked_array(column.cast(kind)).combine_chunks()
    return plain.dictionary_encode().indices.to_numpy()


@dataclass(frozen=True, eq=False)
class Scheme:
    """A way to split rows, which can be applied again inside a training set.

    Groups that ``are_copies`` were found, not given; ``order`` then has the place of each row's
    original. With ``blocks``, each row's fold is settled.
    """

    cv: Any
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    seed: int = 0
    are_copies: bool = False
    order: np.ndarray | None = None
    blocks: np.ndarray | None = None

    @property
    def is_fold_number(self) -> bool:
        """Whether only the number of folds was given, and not the splits."""
        return isinstance(self.cv, Integral)

    @property
    def is_stratified(self) -> bool:
        """Whether rows may go to any fold."""
        return self.is_fold_number and self.groups is None and self.times is None

    @classmethod
    def of(cls, cv: Any, groups: Any, time: Any, seed: int, rows: int) -> "Scheme":
        """Check the arguments of `cross_validate`; ``time=True`` is the order of the rows."""
        if isinstance(cv, Integral) and not 2 <= int(cv) < _MOST_FOLDS:
            raise ValueError(f"cv must be from 2 to {_MOST_FOLDS - 1} folds, not {cv}")
        times = None
        if time is not None and time is not False:
            times = np.arange(rows) if time is True else _read_times(time)
        if times is not None and not isinstance(cv, Integral):
            raise ValueError("give either time or a splitter as cv, not both")
        scheme = cls(cv, None if groups is None else _read_groups(groups), times, seed)
        for name, values in (("groups", scheme.groups), ("time", times)):
            check_length(name, rows if values is None else len(values), rows)
        return scheme

    def within(self, rows: np.ndarray, count: int) -> "Scheme":
        """Return the scheme for splitting some of the rows again."""
        groups = None if self.groups is None else self.groups[rows]
        times = None if self.times is None else self.times[rows]
        if times is not None and times.min() == times.max():  # a first period has no later one
            times = None
        return Scheme(count, groups, times, self.seed, self.are_copies)

    def folds(self, truth: np.ndarray) -> Folds:
        """Split rows that have these class positions."""
        if not self.is_fold_number:
            groups = [] if self.groups is None else [self.groups]
            splits = self.cv.split(truth, truth, *groups) if hasattr(self.cv, "split") else self.cv
            return _from_splits(splits, len(truth))
        count = int(self.cv)
        if self.blocks is not None:
            return _each_against_the_rest(self.blocks, count)
        if len(truth) < count:
            raise ValueError(f"{count} folds need at least {count} rows, not {len(truth)}")
        if self.times is not None:
            periods = _periods(self.times, count + 1)
            splits = [(list(range(k)), k) for k in range(1, int(periods.max()) + 1)]
            return self._apart(Folds(splits, periods))
        if self.groups is None:
            return _each_against_the_rest(_stratified(truth, count, self.seed), count)
        return _each_against_the_rest(_grouped(truth, self.groups, count, self.seed), count)

    def last_fifth(self, rows: int) -> Folds:
        """Hold out the last fifth of the rows, by time if there is one."""
        order = np.arange(rows) if self.order is None else self.order
        periods = _periods(order if self.times is None else self.times, 5)
        return self._apart(Folds([([0], 1)], (periods == periods.max()).view(np.uint8)))

    def _apart(self, folds: Folds) -> Folds:
        """Keep the customers of each later period out of its training rows."""
        if self.groups is None or self.are_copies:
            return folds
        splits = []
        for index in range(len(folds)):
            train = folds.train(index)
            test = folds.test(index)
            splits.append((train[~np.isin(self.groups[train], self.groups[test])], test))
        return Folds(splits)

    def __str__(self) -> str:
        if not self.is_fold_number:
            return "the given splits"
        given = {
            "forward in time": self.times,
            "with copies kept together" if self.are_copies else "grouped": self.groups,
        }
        kinds = [kind for kind, values in given.items() if values is not None]
        return f"{self.cv} folds, {' and '.join(kinds) or 'stratified'}"


def _from_splits(given: Iterable[tuple[np.ndarray, np.ndarray]], rows: int) -> Folds:
    """Take a splitter's rows, as blocks if each split trains on exactly the other folds."""
    every = np.arange(rows)
    splits = [(every[train], every[test]) for train, test in given]
    if not splits:
        raise ValueError("cv gave no splits")
    blocks = np.full(rows, _MOST_FOLDS, np.uint8)
    for k, (_, test) in enumerate(splits[:_MOST_FOLDS]):
        blocks[test] = k
    folds = _each_against_the_rest(blocks, len(splits))
    same = len(splits) < _MOST_FOLDS and all(
        np.array_equal(np.sort(train), folds.train(k))
        and np.array_equal(np.sort(test), folds.test(k))
        for k, (train, test) in enumerate(splits)
    )
    return folds if same and blocks.max() < _MOST_FOLDS else Folds(splits)
