"""How every kernel is compiled: serial, free of the GIL, and only when it is first needed."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastcmb.kernels.cache import Cache

# No kernel allocates an array, so none needs the runtime that counts references.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_STEP_ARGUMENTS = (types.int64,) * 4


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, and cache it where that is possible."""
    dispatcher: Any = numba.njit(**_OPTIONS, **options)(function)
    with contextlib.suppress(RuntimeError, OSError):  # nowhere to write: compile in memory
        dispatcher._cache = Cache(function)
    return dispatcher


def inner(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only kernels call; skipping its wrapper saves compile time."""
    return numba.njit(**_OPTIONS, no_cpython_wrapper=True, **options)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small part of an inner loop into its callers."""
    return inner(function, forceinline=True)


class Step:
    """A function of four integers that kernels call by its address, with `run_step`.

    Numba compiles a callee again inside each caller. A step is compiled once for all of them, and
    only if some table or column asks for its address.
    """

    def __init__(self, function: Callable[[int, int, int, int], int]) -> None:
        self._dispatcher = kernel(function, no_cpython_wrapper=True)

    @functools.cached_property
    def address(self) -> int:
        """Where the compiled code is."""
        self._dispatcher.compile(types.int64(*_STEP_ARGUMENTS))
        compiled = self._dispatcher.overloads[_STEP_ARGUMENTS]
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@intrinsic
def run_step(typing: Any, address: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Call the `Step` at an address."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convention = context.call_conv
        kind = convention.get_function_type(types.int64, _STEP_ARGUMENTS)
        function = builder.inttoptr(args[0], kind.as_pointer())
        status, result = convention.call_function(
            builder, function, types.int64, _STEP_ARGUMENTS, args[1:]
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, *_STEP_ARGUMENTS), build
