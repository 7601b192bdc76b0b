"""A generated campaign table, and the UCI bank marketing data."""

import gzip
import hashlib
import io
import os
import urllib.request
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fastcmb.atomic import replacing

BANK_URL = "https://archive.ics.uci.edu/static/public/222/bank+marketing.zip"
_BANK_FILES = {
    "bank-additional-full": (
        "bank-additional.zip",
        "74adfc578bf77a7ff4bb1ba4a9f8709d9e3c6907342959c2c8416847e0afb4d8",
    ),
    "bank-full": ("bank.zip", "d1513ec63b385506f7cfce9f2c5caa9fe99e7ba4e8c3fa264b3aaf0f849ed32d"),
}
_MOST_BYTES = 64 << 20

# Each category's share of the customers, and what it adds to the log odds of a sale.
_CATEGORIES: dict[str, dict[str, tuple[float, float]]] = {
    "job": {
        "office": (0.33, 0),
        "trade": (0.24, -0.4),
        "services": (0.2, -0.1),
        "manager": (0.11, 0.2),
        "retired": (0.08, 0.5),
        "student": (0.04, 0.7),
    },
    "region": {"north": (0.3, 0), "south": (0.3, 0), "east": (0.25, 0), "west": (0.15, 0)},
    "channel": {"mobile": (0.65, 0.3), "landline": (0.35, -0.3)},
    "has_loan": {"no": (0.8, 0), "yes": (0.2, -0.5)},
    "last_outcome": {"never called": (0.78, 0), "declined": (0.17, -0.2), "bought": (0.05, 2.0)},
}


def make_campaign(rows: int = 100_000, seed: int = 0) -> pa.Table:
    """Generate a made-up call campaign: ten features, and the label ``y`` (``yes`` or ``no``).

    Sales depend on the features through steps, curves and one interaction; ``region`` is noise
    and a tenth of ``income`` is missing. Text columns are Arrow dictionaries.
    """
    random = np.random.default_rng(seed)
    age = np.minimum(18 + random.gamma(4, 6.5, rows), 95).astype(np.int64)
    income = np.round(random.lognormal(10.5, 0.5, rows), -2)
    balance = np.round(random.normal(0.4, 1, rows) * random.lognormal(7, 0.8, rows), 2)
    calls = random.geometric(0.4, rows)
    months = random.integers(1, 241, rows)
    odds = (
        -2.9
        + ((age - 44) / 22) ** 2 * 0.5
        + 0.5 * np.log(income / 36_000)
        + 0.6 * (balance > 1500)
        - 0.25 * (calls - 2)
        + months / 400
    )
    columns = {
        "age": pa.array(age),
        "income": pa.array(income, mask=random.random(rows) < 0.1),
        "balance": pa.array(balance),
        "calls": pa.array(calls),
        "months_as_customer": pa.array(months),
    }
    for name, levels in _CATEGORIES.items():
        shares, effects = np.array(list(levels.values())).T
        codes = np.searchsorted(np.cumsum(shares)[:-1], random.random(rows)).astype(np.int8)
        odds += effects[codes]
        if name == "channel":
            odds += 1.2 * ((codes == 1) & (age >= 60))
        columns[name] = pa.DictionaryArray.from_arrays(codes, list(levels))
    sold = (random.logistic(size=rows) < odds).astype(np.int8)
    return pa.table({**columns, "y": pa.DictionaryArray.from_arrays(sold, ["no", "yes"])})


def load_bank(
    name: str = "bank-additional-full",
    *,
    cache: str | os.PathLike[str] | None = None,
    url: str = BANK_URL,
) -> pa.Table:
    """Load the UCI bank marketing data (Moro, Cortez and Rita, 2014); its label is ``y``.

    It looks in the folder ``FASTCMB_DATA``, then in the cache, and only then downloads. Every
    copy is checked against the file's SHA-256.

    Parameters
    ----------
    name : {"bank-additional-full", "bank-full"}
    cache : path, optional
        By default ``fastcmb`` in ``XDG_CACHE_HOME`` or ``~/.cache``.
    url : str
        Where UCI's archive is.
    """
    if name not in _BANK_FILES:
        raise ValueError(f"name must be one of {list(_BANK_FILES)}, not {name!r}")
    content = _from_data_folder(name) or _from_cache(name, cache, url)
    options = pyarrow.csv.ParseOptions(delimiter=";")
    return pyarrow.csv.read_csv(pa.BufferReader(content), parse_options=options).combine_chunks()


def _is_intact(name: str, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == _BANK_FILES[name][1]


def _from_data_folder(name: str) -> bytes | None:
    if folder := os.environ.get("FASTCMB_DATA"):
        for path in (Path(folder, f"{name}.csv"), Path(folder, f"{name}.csv.gz")):
            if path.is_file():
                content = path.read_bytes()
                if path.suffix == ".gz":
                    content = gzip.decompress(content)
                if not _is_intact(name, content):
                    raise ValueError(f"{path} is not the published file: its checksum differs")
                return content
    return None


def _from_cache(name: str, cache: str | os.PathLike[str] | None, url: str) -> bytes:
    folder = cache or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fastcmb")
    path = Path(folder, f"{name}.csv")
    if path.is_file() and _is_intact(name, content := path.read_bytes()):
        return content
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            outer = zipfile.ZipFile(io.BytesIO(response.read(_MOST_BYTES)))
        inner = zipfile.ZipFile(io.BytesIO(outer.open(_BANK_FILES[name][0]).read(_MOST_BYTES)))
        members = {Path(member).name: member for member in inner.namelist()}
        content = inner.open(members[path.name]).read(_MOST_BYTES)
    except (OSError, zipfile.BadZipFile, KeyError) as error:
        raise OSError(
            f"could not download the bank data from {url} ({error}); put {path.name} in "
            "the folder FASTCMB_DATA"
        ) from None
    if not _is_intact(name, content):
        raise ValueError(f"the download from {url} is not the published file: its checksum differs")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as stream:
        stream.write(content)
    return content
