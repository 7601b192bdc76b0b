"""Columns that already live on a GPU. Recognising them touches no CUDA library."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastcmb.kernels.stored import STORED_TYPES


@dataclass(frozen=True, eq=False)
class DeviceColumn:
    """Numbers on the device or, with ``values``, codes into that list; negative is missing."""

    address: int
    dtype: np.dtype[Any]
    stride: int
    rows: int
    values: Any = None
    owner: Any = None

    @property
    def stored(self) -> int:
        """The type's position in `STORED_TYPES`."""
        return STORED_TYPES.index("uint8" if self.dtype.kind == "b" else self.dtype.name)


def is_on_device(column: Any) -> bool:
    """Say whether something is a device array, or a pair of device codes and their values."""
    is_pair = isinstance(column, tuple) and len(column) == 2
    return hasattr(column[0] if is_pair else column, "__cuda_array_interface__")


def _columns_of(array: Any, name: str, dimensions: int) -> list[DeviceColumn]:
    about = array.__cuda_array_interface__
    shape = about["shape"]
    dtype = np.dtype(about["typestr"])
    if len(shape) != dimensions or about.get("mask") is not None:
        raise ValueError(f"{name} must have {dimensions} dimensions, and NaN in place of a mask")
    if (dtype.name not in STORED_TYPES and dtype.kind != "b") or not dtype.isnative:
        raise TypeError(f"{name} has the type {dtype}, which the GPU does not read")
    width = shape[1] if dimensions == 2 else 1
    strides = about.get("strides") or (width * dtype.itemsize, dtype.itemsize)
    return [
        DeviceColumn(about["data"][0] + j * strides[-1], dtype, strides[0], shape[0], owner=array)
        for j in range(width)
    ]


def device_column(column: Any, name: str) -> DeviceColumn:
    """Describe a device array, or a pair of device codes and their values."""
    if not is_on_device(column):
        raise TypeError(f"{name} is not on the GPU, but other columns are")
    if not isinstance(column, tuple):
        return _columns_of(column, name, 1)[0]
    (codes,) = _columns_of(column[0], name, 1)
    if codes.dtype.kind not in "iu":
        raise TypeError(f"the codes of {name} must be integers, not {codes.dtype}")
    return dataclasses.replace(codes, values=column[1])


def device_columns(data: Any) -> Sequence[DeviceColumn] | None:
    """Describe a device matrix or a dict of device columns; return None for any other table."""
    if not isinstance(data, Mapping):
        return _columns_of(data, "X", 2) if hasattr(data, "__cuda_array_interface__") else None
    if not any(map(is_on_device, data.values())):
        return None
    columns = [device_column(column, f"column {name!r}") for name, column in data.items()]
    if len({column.rows for column in columns}) > 1:
        raise ValueError("the columns have different lengths")
    return columns
