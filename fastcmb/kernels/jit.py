"""How every kernel is compiled and cached."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Numba checks only the file that defines a function, and would miss an edit to a callee.
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
).hexdigest()

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Cache(FunctionCache):
    """A disk cache keyed on all kernel sources, which a folder that fails cannot break."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), _SOURCES

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(OSError):
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls: serial, free of the GIL, cached where possible."""
    dispatcher: Any = numba.njit(**_OPTIONS, **options)(function)
    with contextlib.suppress(RuntimeError, OSError):  # nowhere to write: compile in memory
        dispatcher._cache = _Cache(function)
    return dispatcher


def inner(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only kernels call; skipping its wrapper saves compile time."""
    return numba.njit(**_OPTIONS, no_cpython_wrapper=True, **options)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small step of an inner loop into its callers."""
    return inner(function, forceinline=True)
