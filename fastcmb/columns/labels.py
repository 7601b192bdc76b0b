"""Labels and sample weights: reading, checking, and choosing the positive class."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.arrays import decoded, to_arrow, value_type
from fastcmb.columns.scanner import Columns, Scanner, new_epoch
from fastcmb.columns.shapes import strings_from
from fastcmb.columns.spec import NOMINAL, ColumnSpec
from fastcmb.columns.spelling import FALSE_WORDS, TRUE_WORDS, TYPED, key_of, quote, spell
from fastcmb.kernels.tally import code_rows
from fastcmb.kernels.vocabulary import Vocabularies

_Column: TypeAlias = pa.Array | pa.ChunkedArray

MOST_CLASSES = 200
_MOST_FRACTIONS = 20  # more distinct fractional labels than this are measurements
_TOO_MANY = (
    "Unknown label type: y looks continuous or has too many distinct values; the limit is "
    f"{MOST_CLASSES} classes"
)


def one_column(values: Any, name: str) -> _Column:
    """Read labels or weights as one Arrow column."""
    if isinstance(values, pa.Table | pa.RecordBatch) and values.num_columns == 1:
        values = values.column(0)
    elif isinstance(values, list | tuple):
        values = np.array(values, dtype=object)
    elif len(getattr(values, "shape", ())) != 1 and not isinstance(values, _Column):
        is_arrow = hasattr(values, "__arrow_c_stream__") and not hasattr(values, "columns")
        values = pa.chunked_array(values) if is_arrow else np.asarray(values)
    if isinstance(values, np.ndarray) and values.ndim != 1:
        if values.ndim != 2 or values.shape[1] != 1 or name != "y":
            raise ValueError(f"{name} should be a 1d array, got an array of shape {values.shape}")
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        values = values[:, 0]
    return decoded(to_arrow(values, name))


def check_length(name: str, length: int, rows: int) -> None:
    """Refuse labels, weights or the like that are not one for each row."""
    if length != rows:
        problem = f"X has {rows:,} rows but the length of {name} is {length:,}"
        raise ValueError(f"inconsistent numbers of samples: {problem}")


def read_weights(column: _Column, name: str = "sample_weight") -> np.ndarray:
    """Return sample weights as float64, refusing any that is not a number of 0 or more."""
    try:
        numbers = column.cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None
    weights = np.ascontiguousarray(numbers.to_numpy(zero_copy_only=False))
    if len(weights) and not (weights.min() >= 0 and weights.max() < np.inf):
        bad: Any = weights[~((weights >= 0) & (weights < np.inf))][0]
        bad = "a missing value" if np.isnan(bad) else bad
        raise ValueError(f"{name} must be finite and not negative, but holds {bad}")
    return weights


def read_counts(column: _Column) -> np.ndarray:
    """Return the number of customers that each row stands for, as float64."""
    counts = read_weights(column, "counts")
    if len(fractions := counts[counts != np.rint(counts)]):
        raise ValueError(f"counts must be whole numbers, but hold {fractions[0]}; is it a weight?")
    return counts


class Coder:
    """Numbers a column's distinct spellings in the order met. One thread uses it at a time."""

    def __init__(self, name: str) -> None:
        self._scanner = Scanner(Columns([ColumnSpec(name, NOMINAL, ())]), Vocabularies([True]))

    def __len__(self) -> int:
        return self._scanner.vocabularies.sizes()[0]

    def code(self, column: _Column) -> tuple[np.ndarray, int]:
        """Return each row's int32 code, or -1 if it is missing, and how many are."""
        codes = np.empty(len(column), np.int32)
        frame = pa.Table.from_arrays([column], ["values"])
        held = self._scanner.columns.storage_of(frame)
        return codes, self._scanner.run(code_rows, frame, held, new_epoch(), codes)

    def spellings(self) -> pa.Array:
        """Return the text that each code stands for."""
        return strings_from(*self._scanner.vocabularies.entries())


class LabelCoder:
    """Numbers the distinct labels in the order met. One thread uses it at a time."""

    def __init__(self) -> None:
        self._coder = Coder("y")
        #: The label that each code stands for.
        self.labels: list[Any] = []

    def code(self, column: _Column) -> np.ndarray:
        """Return each row's int32 code."""
        codes, gaps = self._coder.code(column)
        if gaps:
            raise ValueError("y has missing labels (null, NaN or blank); leave those rows out")
        if (size := len(self._coder)) > len(self.labels):
            if size >= 5 * MOST_CLASSES:
                raise ValueError(_TOO_MANY)
            new = self._coder.spellings().to_pylist()[len(self.labels) :]
            self.labels += map(_unspeller(column), new)
        return codes

    def positions(self, column: _Column, classes: Sequence[Any]) -> np.ndarray:
        """Return each row's position among the classes, as bytes."""
        return self.positions_of(self.code(column), classes)

    def positions_of(self, codes: np.ndarray, classes: Sequence[Any]) -> np.ndarray:
        """Turn codes into positions; a label that is no class has only rows without weight."""
        keys = {label_key(label): i for i, label in enumerate(classes)}
        positions = [keys.get(label_key(label), 0) for label in self.labels]
        return np.array(positions, np.uint8).take(codes)


def _unspeller(column: _Column) -> Callable[[str], Any]:
    """Return the function from a label's spelling back to its value."""
    kind = value_type(column.type)
    if kind == pa.bool_():
        return "true".__eq__
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return int if pa.types.is_integer(kind) else float
    if storage.is_text(kind):
        return str.encode if "binary" in str(kind) else lambda x: x.removesuffix(TYPED)
    values = column.cast(pa.timestamp("us"), safe=False) if pa.types.is_timestamp(kind) else column
    distinct = values.cast(value_type(values.type)).unique()
    spellings = map(spell, distinct.to_pylist())
    return dict(zip(spellings, distinct.cast(kind).to_pylist(), strict=True)).get


def label_key(label: Any) -> str:
    """Return what labels are matched on; the rule is that of categories."""
    key = key_of(spell(label))
    return {"true": "yes", "false": "no"}.get(key, key)


def classes_of(labels: Sequence[Any], weights: Sequence[float]) -> list[Any]:
    """Sort the labels that have weight into classes, each under its commonest spelling."""
    chosen: dict[str, Any] = {}
    pairs = zip(weights, labels, strict=True)
    for weight, label in sorted(pairs, key=lambda pair: (-pair[0], spell(pair[1]))):
        if weight > 0:
            chosen.setdefault(label_key(label), label)
    if "" in chosen:
        raise ValueError("y has missing labels (blank text); leave those rows out")
    floats = [label for label in chosen.values() if isinstance(label, float)]
    fractions = sum(not label.is_integer() for label in floats)
    if len(chosen) > MOST_CLASSES or fractions > _MOST_FRACTIONS:
        raise ValueError(_TOO_MANY)
    if not np.isfinite(floats).all():
        raise ValueError("Input y contains infinity, which is not a class")
    try:
        return sorted(chosen.values())
    except TypeError:
        return sorted(chosen.values(), key=spell)


def require_two(classes: Sequence[Any]) -> None:
    """Refuse labels that leave nothing to tell apart."""
    if not classes:
        raise ValueError("every sample_weight is zero: at least one weight must be positive")
    if len(classes) == 1:
        raise ValueError(f"y has only one class ({quote(classes)}); at least two are needed")


def find_class(classes: Sequence[Any], label: Any) -> int | None:
    """Find a label among classes, also where a reader has turned ``yes`` into a Boolean or 1."""
    keys = [label_key(value) for value in classes]
    wanted = label_key(label)
    for synonyms in ((wanted,), TRUE_WORDS, FALSE_WORDS):
        if wanted in synonyms and (found := [keys.index(key) for key in synonyms if key in keys]):
            return found[0]
    return None


def positive_index(classes: Sequence[Any], weights: np.ndarray, positive: Any) -> int:
    """Choose the positive class: the one named, else yes, true or 1, else the rarest."""
    found = find_class(classes, "yes" if positive is None else positive)
    is_letter = found is not None and label_key(classes[found]) in ("y", "t")
    if positive is None and is_letter and find_class(classes, "no") is None:
        found = None  # just a letter among others
    if found is None and positive is not None:
        labels = quote(classes)
        raise ValueError(f"the positive class {positive!r} is not among the labels {labels}")
    return len(classes) - 1 - int(np.argmin(weights[::-1])) if found is None else found


def code_classes(y: Any) -> tuple[np.ndarray, list[Any], np.ndarray]:
    """Return each row's position among the sorted classes, those classes, and their counts."""
    coder = LabelCoder()
    codes = coder.code(one_column(y, "y"))
    counts = np.bincount(codes, minlength=len(coder.labels))
    classes = classes_of(coder.labels, counts.tolist())
    merged = np.bincount(coder.positions_of(np.arange(len(counts)), classes), counts)
    return coder.positions_of(codes, classes), classes, merged


def class_array(classes: Sequence[Any], y: Any = None) -> np.ndarray:
    """Hold classes as scikit-learn's ``classes_``, in the NumPy type of ``y`` if it has one."""
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind not in "OUS":
        return np.array(classes, dtype)
    plain = all(isinstance(label, bool | int | float) for label in classes)
    return np.array(classes, None if plain else object)
