"""Bring the documents of earlier model formats up to date, a version at a time."""

from typing import Any

#: Version 1 read two-digit years as ``strptime`` does.
_LAST_YEAR = 2068


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Give each feature a spec with its own matching of values, and no stored convention."""
    features = []
    for old in document["features"]:
        new = {key: old[key] for key in ("name", "kind", "missing")} | {"legacy": True}
        if "cuts" in old:
            new |= {"cuts": old["cuts"], "unit": old["unit"]}
            new["last_year"] = _LAST_YEAR if old["unit"] == "timestamp" else None
        else:
            new["categories"] = [word for group in old["categories"] for word in group]
            new["bins"] = [i for i, group in enumerate(old["categories"]) for _ in group]
            new["exact"] = bool(old["exact"])
        features.append(new)
    return document | {"features": features}


#: The step from each version to the next.
MIGRATIONS = {1: _from_version_1}
