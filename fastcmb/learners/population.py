"""From an extract whose classes were sampled unevenly to the real population."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from fastcmb.columns import labels
from fastcmb.columns.spelling import quote
from fastcmb.learners.base import check_range


def class_factors(
    rates: Any, classes: Sequence[Any], masses: np.ndarray, positive: int
) -> np.ndarray:
    """Return the factor on each class's weight that gives it its ``base_rate``, keeping the sum."""
    if rates is None:
        return np.ones(len(classes))
    if isinstance(rates, Real) and len(classes) == 2:
        rates = {classes[positive]: float(rates), classes[1 - positive]: 1 - float(rates)}
    given = rates.items() if isinstance(rates, Mapping) else ()
    shares = {labels.find_class(classes, label): rate for label, rate in given}
    if set(shares) != set(range(len(classes))):
        raise ValueError(
            "base_rate must be a number for two classes, or give the share of each "
            f"of {quote(classes)}"
        )
    for rate in shares.values():
        check_range("base_rate", rate, 1e-9, 1 - 1e-9)
    if not np.isclose(sum(shares.values()), 1):
        raise ValueError("the shares in base_rate must add up to 1")
    return np.array([shares[k] for k in range(len(classes))]) * masses.sum() / masses
