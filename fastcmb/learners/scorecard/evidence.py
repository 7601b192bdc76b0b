"""The one rule for evidence: weights and copies set a row's worth, and customers what is known.

Repeated rows and whole-number weights may be separate customers or copies of one. Their outcomes
bound the number from both sides. Where the bounds are far apart, and it matters, the loss on
held-out patterns chooses between them.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fastcmb.kernels.patterns import draw, lottery
from fastcmb.learners.scorecard.axes import Axis
from fastcmb.learners.scorecard.pieces import Binned
from fastcmb.learners.scorecard.rows import Rows
from fastcmb.learners.scorecard.training import Training
from fastcmb.statistics.repeats import Units

_FAR_APART = 1.5  # times the customers, in some class
_MANY_COPIES = 0.02  # of some class's rows
_FEWEST_PATTERNS = 40  # fewer cannot be held out
#: With more patterns than this, one customer each is evidence enough. A trial takes no more.
_MOST_PATTERNS = 5000
_MOST_VALUES = 100  # more bins than this may each hold several
_SURELY = 10  # times as many differing look-alikes as were found
_TRUNCATIONS = 6
_FOLDS = 3
_TRIAL_PAIRS = 8
_STANDARD_ERRORS = 1.5  # by which held-out loss must speak against the likelier reading


class Weighed(NamedTuple):
    """Units as a fit weighs them.

    ``each`` is the weight of one customer, or None if all are alike. A class was scaled by
    ``exp(-shifts)``, which the base must undo.
    """

    weights: np.ndarray
    each: np.ndarray | None
    shifts: np.ndarray


def weigh(labels: np.ndarray, counts: np.ndarray, worth: np.ndarray, n_classes: int) -> Weighed:
    """Scale each class so that its weights add up to its effective number of customers.

    Weights that only tell classes apart then cost nothing. No customer is worth more than the root
    of their number times the class's mean, as in truncated importance sampling.
    """

    def by_class(values: np.ndarray) -> np.ndarray:
        return np.maximum(np.bincount(labels, values, n_classes), 1e-300)

    sizes = by_class(counts)
    cap = np.sqrt(counts.sum())
    each = worth / counts
    for _ in range(_TRUNCATIONS):  # each one lowers the mean, and so the next cap
        means = by_class(counts * each) / sizes
        relative = each / means[labels]
        if relative.max() <= cap:
            break
        each = np.minimum(each, cap * means[labels])
    each = np.minimum(relative, cap)
    scales = by_class(counts * each) / by_class(counts * each * each)
    each *= scales[labels]
    is_even = np.allclose(each, 1, rtol=0, atol=1e-9)
    return Weighed(
        counts if is_even else counts * each, None if is_even else each, np.log(means / scales)
    )


class Reading(NamedTuple):
    """The separate customers in each unit; whether many rows are copies, or weights are counts."""

    customers: np.ndarray
    has_copies: bool = False
    has_counts: bool = False


def read(rows: Rows) -> Reading:
    """Find how many separate customers the rows are."""
    units = rows.units
    weights = rows.weights
    has_repeats = len(units.rows) < len(rows.labels)
    if weights is None and not has_repeats:
        return Reading(units.sizes)
    if weights is not None and rows.counts is not None:
        return Reading(units.effective(weights, rows.counts))
    is_whole = weights is not None and bool((weights == np.rint(weights)).all())
    are_counts = weights is not None and is_whole and units.are_aggregated(weights)
    if are_counts and not has_repeats:  # a row for each pattern and outcome
        return Reading(units.worth, has_counts=True)
    separate = units.sizes if weights is None or not has_repeats else units.effective(weights)
    originals = units.fewest_customers()
    fewest = np.maximum(separate * originals / units.sizes, 1)
    is_whole &= are_counts or not has_repeats
    most = units.worth if is_whole else separate
    if _is_most(rows, fewest, most, are_counts):
        return Reading(most, has_counts=is_whole)
    found, every = (np.bincount(units.labels, own) for own in (originals, units.sizes))
    return Reading(fewest, has_copies=bool((found < (1 - _MANY_COPIES) * every).any()))


def _is_most(rows: Rows, fewest: np.ndarray, most: np.ndarray, is_likelier: bool) -> bool:
    """Say whether to believe the reading with the most customers, and not the fewest."""
    units = rows.units
    low, high = (np.bincount(units.labels, own) for own in (fewest, most))
    if (high <= _FAR_APART * low).all() or (units.n_patterns > _MOST_PATTERNS and not is_likelier):
        return is_likelier
    axes = rows.axes(units.rows, fewest, {})
    if units.n_patterns < _FEWEST_PATTERNS:
        must_repeat = bool(most.sum() * _chance_of_a_match(axes) >= 1)
        return is_likelier or (must_repeat and not units.are_multiples())
    data = Binned(axes, rows.bins(axes), rows.labels, rows.hashes)
    if _follows_a_rule(units, most, data.take(units.rows)):
        return True
    gains = _held_out_gains(rows, data, fewest, most)
    margin = _STANDARD_ERRORS * gains.std() * np.sqrt(len(gains))
    return bool(gains.sum() > (-margin if is_likelier else margin))


def _chance_of_a_match(axes: Sequence[Axis]) -> float:
    """Return the chance that two rows look alike, if the features are independent."""
    return float(np.prod([np.square(axis.shares).sum() for axis in axes]))


def _follows_a_rule(units: Units, most: np.ndarray, data: Binned) -> bool:
    """Say whether the features settle the outcome, so that there is no noise to learn.

    They do if they are so coarse that many customers must look alike even with one a unit, and
    yet the outcomes of look-alikes hardly ever differ.
    """

    def chance_of_equals(codes: np.ndarray) -> float:
        sizes = np.bincount(codes[: data.rows])
        return float((sizes * (sizes - 1)).sum() / (data.rows * (data.rows - 1)))

    if any(len(axis.places) > _MOST_VALUES for axis in data.axes):
        return False
    pairs = math.comb(data.rows, 2) * math.prod(map(chance_of_equals, data.bins))
    expected = pairs * (1 - chance_of_equals(data.labels))
    largest = np.zeros(units.n_patterns)
    np.maximum.at(largest, units.patterns, most)
    differing = (most.sum() - largest.sum()) / most.mean()
    return bool(expected > _SURELY * max(differing, 1))


def _held_out_gains(rows: Rows, data: Binned, fewest: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Return how much lower each held-out pattern's log loss is with the most customers."""
    units = rows.units
    chosen = draw(rows.hashes[units.rows], _MOST_PATTERNS * len(fewest) // units.n_patterns, 0)
    picks = units.rows[chosen]
    labels = units.labels[chosen]
    folds = lottery(rows.hashes[picks], 1) % _FOLDS
    data = data.take(picks)
    readings = [
        weigh(labels, counts[chosen], units.worth[chosen], rows.n_classes)
        for counts in (fewest, most)
    ]
    losses = np.zeros((2, len(picks)))
    for loss, reading in zip(losses, readings, strict=True):
        for is_held in (folds == fold for fold in range(_FOLDS)):
            training = Training(
                data.weighted(reading.weights * ~is_held, reading.each), rows.n_classes
            )
            training.run(_TRIAL_PAIRS, 0)
            strengths = training.strengths() * np.exp(reading.shifts - readings[0].shifts)[:, None]
            chances = strengths[labels, np.arange(len(labels))] / strengths.sum(0)
            loss[is_held] = -np.log(chances[is_held] + 1e-12)
    patterns = np.unique(units.patterns[chosen], return_inverse=True)[1]
    return np.bincount(patterns, readings[0].weights * (losses[0] - losses[1]))


def binned(rows: Rows, directions: Mapping[str, int]) -> tuple[Binned, np.ndarray]:
    """Bin and weigh the rows by their evidence; also return each class's `Weighed.shifts`."""
    units = rows.units
    counts = read(rows).customers
    is_plain = rows.weights is None and counts.sum() == len(rows.labels)
    if is_plain and 2 * len(counts) > len(rows.labels):  # merging so few would not pay
        axes = rows.axes(None, None, directions)
        return Binned(axes, rows.bins(axes), rows.labels, rows.hashes), np.zeros(rows.n_classes)
    axes = rows.axes(units.rows, counts, directions)
    data = Binned(axes, rows.bins(axes), rows.labels, rows.hashes)
    data = data if len(counts) == data.rows else data.take(units.rows)
    weights, each, shifts = weigh(units.labels, counts, units.worth, rows.n_classes)
    return (data if (weights == 1).all() else data.weighted(weights, each)), shifts
