"""The model file: versioned JSON with a checksum. docs/model-format.md describes it."""

import dataclasses
import datetime
import functools
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fastcmb.atomic import replacing
from fastcmb.columns.days import Day
from fastcmb.columns.features import Feature
from fastcmb.columns.spec import ColumnSpec, require
from fastcmb.columns.spelling import spell
from fastcmb.table.magnitudes import Magnitudes
from fastcmb.table.migrations import MIGRATIONS
from fastcmb.table.parts import Profile, Term, frozen

FORMAT = "fastcmb.vote_table"
VERSION = 2

Table = TypeVar("Table")
_dumps = functools.partial(json.dumps, default=np.ndarray.tolist)


def plain_label(label: Any) -> Any:
    """Return a label as JSON holds it: a Boolean, a number, or else its spelling."""
    return label if isinstance(label, bool | int | float) else spell(label)


def write(table: Any, path: str | os.PathLike[str]) -> None:
    """Write a table to a file."""
    document = {"format": FORMAT, "version": VERSION, **_encode(table)}
    text = _pretty({**document, "sha256": _checksum(document)}) + "\n"
    with replacing(path) as stream:
        stream.write(text.encode())


def read(path: str | os.PathLike[str], build: Callable[..., Table]) -> Table:
    """Read a file, and pass its fields to ``build``, which checks that they fit together."""
    about = f"model file {os.fspath(path)!r}"
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{about} is damaged or not JSON: {error}") from None
    is_model = isinstance(document, dict) and document.get("format") == FORMAT
    require(is_model, f"{about} is not a fastcmb model")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{about} has the newer format version {version}; this fastcmb reads up to "
            f"{VERSION}: upgrade it"
        )
    try:
        require(version == VERSION or version in MIGRATIONS, f"its version is {version!r}")
        require(document.pop("sha256") == _checksum(document), "its checksum does not match")
        for earlier in range(version, VERSION):
            document = MIGRATIONS[earlier](document)
        with np.errstate(over="ignore"):  # points that large are refused by name
            return build(**_decode(document))
    except (KeyError, ValueError, TypeError, AttributeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{about} is damaged: {cause}") from None


def _checksum(document: dict[str, Any]) -> str:
    """Hash the content, so that re-indenting the file or changing its line ends does no harm."""
    text = _dumps(document, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _pretty(value: Any, indent: str = "") -> str:
    """Write JSON with a line for each field, and each list of values on one line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{_pretty(key)}: {_pretty(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _pretty(item, inner) for item in value) + f"\n{indent}]"
    return _dumps(value, ensure_ascii=False)


def _without_defaults(part: Any) -> dict[str, Any]:
    """Return the fields of a spec, a feature or a profile that are not at their defaults."""
    fields = [field for field in dataclasses.fields(part) if field.init and field.name != "spec"]
    values = ((field, getattr(part, field.name)) for field in fields)
    return {
        own.name: value
        for own, value in values
        if isinstance(value, np.ndarray) or value != own.default or own.name == "kind"
    }


def _encode_day(day: Day) -> dict[str, Any]:
    if day.column:
        return {"column": _without_defaults(day.column)}
    return {"date": str(day.date), "is_assumed": day.is_assumed}


def _encode(table: Any) -> dict[str, Any]:
    terms = []
    for term in table.terms:
        names = [table.features[j].name for j in term.features]
        listed = {} if term.combinations is None else {"combinations": term.combinations}
        terms.append({"features": names, "groups": term.groups, **listed, "points": term.points})
    return {
        "learner": table.learner,
        "target": table.target,
        "classes": [plain_label(label) for label in table.classes],
        "positive": plain_label(table.positive),
        "link": table.link,
        "threshold": None if table.threshold is None else float(table.threshold),
        "base": table.base,
        "left_out": dict(table.left_out),
        "stray_words": dict(table.stray_words),
        "columns": table.columns,
        "day": table.day and _encode_day(table.day),
        "features": [
            _without_defaults(own.spec) | _without_defaults(own) for own in table.features
        ],
        "terms": terms,
        "profile": table.profile and _without_defaults(table.profile),
    }


def _decode_spec(entry: dict[str, Any]) -> ColumnSpec:
    fields: Any = {key: tuple(own) if isinstance(own, list) else own for key, own in entry.items()}
    return ColumnSpec(**fields)


def _decode_feature(entry: dict[str, Any]) -> Feature:
    cuts, bins, in_days, latest = (
        entry.pop(key, None) for key in ("cuts", "bins", "in_days", "latest")
    )
    return Feature(
        _decode_spec(entry),
        cuts=None if cuts is None else tuple(map(float, cuts)),
        bins=None if bins is None else tuple(bins),
        in_days=bool(in_days),
        latest=None if latest is None else float(latest),
    )


def _decode_day(entry: dict[str, Any]) -> Day:
    if "column" in entry:
        return Day(_decode_spec(entry["column"]))
    return Day(None, datetime.date.fromisoformat(entry["date"]), bool(entry["is_assumed"]))


def _decode_profile(fields: dict[str, Any]) -> Profile:
    figures = fields.get("magnitudes")
    width = len(Magnitudes._fields)
    return Profile(
        rows=int(fields["rows"]),
        sampled=int(fields["sampled"]),
        features=tuple(map(frozen, fields["features"])),
        terms=tuple(map(frozen, fields["terms"])),
        score_cuts=frozen(fields["score_cuts"]),
        scores=frozen(fields["scores"]),
        novelty=tuple(map(float, fields["novelty"])),
        magnitudes=None if figures is None else frozen(figures).reshape(-1, width),
        importances=frozen(fields["importances"]) if "importances" in fields else None,
    )


def _decode(document: dict[str, Any]) -> dict[str, Any]:
    features = tuple(map(_decode_feature, document["features"]))
    positions = {feature.name: j for j, feature in enumerate(features)}
    terms = []
    for term in document["terms"]:
        own = tuple(positions[name] for name in term["features"])
        terms.append(Term(own, term["points"], tuple(term["groups"]), term.get("combinations")))
    plain = ("learner", "target", "positive", "link", "threshold", "columns", "left_out")
    return {key: document[key] for key in plain} | {
        "classes": tuple(document["classes"]),
        "base": np.array(document["base"], float),
        "stray_words": {name: tuple(words) for name, words in document["stray_words"].items()},
        "day": _decode_day(document["day"]) if document.get("day") else None,
        "features": features,
        "terms": tuple(terms),
        "profile": document["profile"] and _decode_profile(document["profile"]),
    }
