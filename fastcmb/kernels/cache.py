"""Numba's disk cache, changed so that no failure can load the wrong code or stop a job.

This builds on Numba's private cache class, which is why the package bounds Numba's version.
"""

import contextlib
import hashlib
import pickle
import sys
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from fastcmb.atomic import replacing


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[:24].encode()


# Numba checks only the file that defines a function, and would miss an edit to a callee.
_SOURCES = _digest(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py")))))


class _Files:
    """One file for each compiled version, named by all that it depends on. There is no index."""

    def __init__(self, folder: str, name: str) -> None:
        self._folder = Path(folder)
        self._name = name
        self._prefix = f"{name}.{_SOURCES.decode()}."

    def _path(self, key: Any) -> Path:
        settings = (key, numba.__version__, sys.version, numba.config.BOUNDSCHECK)
        return self._folder / f"{self._prefix}{_digest(repr(settings).encode()).decode()}.nbc"

    def load(self, key: Any) -> Any:
        checksum, _, content = self._path(key).read_bytes().partition(b"\n")
        return pickle.loads(content) if checksum == _digest(content) else None

    def save(self, key: Any, compiled: Any) -> None:
        content = dumps(compiled)
        with replacing(self._path(key), sync=False) as stream:
            stream.write(_digest(content) + b"\n" + content)
        for path in self._folder.glob(f"{self._name}.*.nbc"):
            if not path.name.startswith(self._prefix):
                path.unlink()


class Cache(FunctionCache):
    """A cache in which a file that is absent, damaged or unwritable is just a miss."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, f"{function.__module__}.{function.__name__}")

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the compiled function, or None."""
        with contextlib.suppress(OSError):
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        """Keep the compiled function, if that is possible."""
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)
