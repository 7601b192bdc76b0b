"""What a path stands for: its files, their format and partitions, and whether it is an input."""

import fnmatch
import glob
import itertools
import os
import sys
import urllib.parse
from collections.abc import Sequence
from pathlib import Path

AnyPath = str | os.PathLike[str]

COMPRESSIONS = {"gz": "gzip", "zst": "zstd", "lz4": "lz4", "bz2": None, "xz": None, "zip": None}
_FORMATS = {
    **dict.fromkeys(("csv", "txt"), "csv"),
    **dict.fromkeys(("tsv", "tab"), "tsv"),
    **dict.fromkeys(("parquet", "pq", "parq"), "parquet"),
    **dict.fromkeys(("arrow", "ipc", "feather"), "arrow"),
    "arrows": "arrows",
    **dict.fromkeys(("xlsx", "xlsm", "xls", "ods"), "xlsx"),
}
_LOGS = {"a Delta": "_delta_log", "an Iceberg": "metadata/*.metadata.json", "a Hudi": ".hoodie"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def format_of(name: str) -> tuple[str | None, str | None]:
    """Return the format and the compression that the endings of a name give, if any."""
    endings = name.lower().split(".")
    compression = endings.pop() if endings[-1] in COMPRESSIONS else None
    return _FORMATS.get(endings[-1]) if endings else None, compression


def files_of(path: AnyPath) -> list[str]:
    """List the files that a path stands for, in name order; ``-`` is standard input."""
    path = os.fspath(path)
    if path == "-" or (os.path.exists(path) and not os.path.isdir(path)):
        return [path]
    files = []
    asked = list(filter(_is_hidden, Path(path).parts))  # the path itself spells these out
    for found in map(Path, [path] if os.path.isdir(path) else glob.glob(path, recursive=True)):
        for file in found.rglob("*") if found.is_dir() else [found]:
            hidden = [part for part in file.parts if _is_hidden(part) and part not in asked]
            is_asked = all(any(fnmatch.fnmatch(part, own) for own in asked) for part in hidden)
            if is_asked and not file.is_dir():
                files.append(str(file))
    if not files:
        raise FileNotFoundError(f"no file at {path!r}")
    for folder in {parent for file in files for parent in Path(file).absolute().parents}:
        for kind, log in _LOGS.items():
            if any(folder.glob(log)):
                raise ValueError(
                    f"{str(folder)!r} is {kind} table, whose files include rows that were removed; "
                    "export the table, or read it with its own library and score that"
                )
    return sorted(set(files))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def partitions_of(file: str, path: str) -> dict[str, str | None]:
    """Read the ``key=value`` folders between a path, up to any wildcard, and a file."""
    fixed = list(itertools.takewhile(set("*?[").isdisjoint, Path(path).parts))
    pairs = (part.split("=", 1) for part in Path(file).parent.parts[len(fixed) :] if "=" in part)
    return {
        urllib.parse.unquote(key): None if value == _HIVE_NULL else urllib.parse.unquote(value)
        for key, value in pairs
    }


def _matches(path: Path, pattern: str) -> bool:
    """Say whether a glob would find a path; ``Path.match`` does not let ``**`` span folders."""
    if "**" in pattern:
        return fnmatch.fnmatch(str(path), pattern.replace("/**/", "*/"))
    return path.match(pattern)


def refuse_overwrite(output: AnyPath, inputs: Sequence[AnyPath]) -> None:
    """Refuse an output that is an input, or that the same job would read as one next time."""
    if output == "-":
        return
    target = Path(output).resolve()
    about = f"the output {os.fspath(output)!r}"
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {os.fspath(output)!r}: its folder does not exist")
    for source in inputs:
        files = [sys.stdin.fileno() if file == "-" else file for file in files_of(source)]
        if target.is_file() and any(os.path.samestat(target.stat(), os.stat(f)) for f in files):
            raise ValueError(f"{about} is also an input; choose another path")
        pattern = Path(source).resolve()
        is_glob = not pattern.exists() and source != "-"
        if pattern in target.parents or (is_glob and _matches(target, str(pattern))):
            raise ValueError(f"{about} lies among the input files; choose another path")
