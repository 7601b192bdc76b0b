"""How a training pass reads one schema."""

import itertools
from typing import ClassVar

import numpy as np
import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.scanner import Columns
from fastcmb.kernels.memory import address_of
from fastcmb.kernels.tally import TALLY


class Plan:
    """Each column's reading and empty `TALLY`. Threads, folds and later fits share it."""

    _recent: ClassVar[list["Plan"]] = []

    def __init__(self, schema: pa.Schema, options: FeatureOptions) -> None:
        self.schema, self.options, self.names = schema, options, tuple(schema.names)
        readings = list(map(options.reading, self.names, schema.types))
        self.columns = Columns(readings)
        self.categories = [reading.categories for reading in readings]
        self.units = {j: reading.unit for j, reading in enumerate(readings) if reading.unit}
        texts = itertools.compress(itertools.count(), self.categories)
        self.untyped = frozenset(j for j in texts if schema.field(j).metadata == storage.UNTYPED)
        # Kept because the tallies hold only their addresses.
        self._sentinels = [np.array(r.sentinels) for r in readings] if options.missing else []
        self.tallies = np.zeros(len(readings), TALLY)
        self.tallies["kind"] = self.categories
        for tally, numbers in zip(self.tallies, self._sentinels, strict=False):
            tally["sentinels"], tally["n_sentinels"] = address_of(numbers), len(numbers)

    @classmethod
    def of(cls, schema: pa.Schema, options: FeatureOptions) -> "Plan":
        """Return the plan for a schema: one of the last few, or a new one."""
        for plan in cls._recent:
            if plan.schema.equals(schema, check_metadata=True) and plan.options == options:
                return plan
        plan = cls(schema, options)
        cls._recent = [plan, *cls._recent[:3]]
        return plan
