"""How every kernel is compiled: serial, free of the GIL, and only when it is first needed."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastcmb.kernels.cache import Cache

# No kernel allocates an array, so none needs the runtime that counts references.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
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


class Site(NamedTuple):
    """Where a primitive is called: Numba's context, LLVM's builder and the call's types."""

    context: Any
    builder: Any
    signature: Any

    @property
    def result(self) -> Any:
        """The LLVM type of the result."""
        return self.context.get_value_type(self.signature.return_type)


def primitive(typing: Any, prefer_literal: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Define an operation for kernels by the LLVM code that it emits at a `Site`.

    ``typing`` is its signature, or a function from the arguments' types to that.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(Site(context, builder, signature), *args)

        @functools.wraps(emit)
        def typed(_: Any, *kinds: Any) -> Any:
            return typing(*kinds) if callable(typing) else typing, build

        return intrinsic(prefer_literal=prefer_literal)(typed)

    return define


class Step:
    """A function that kernels call by its address, with `run_step`.

    Numba compiles a callee again inside each caller. A step is compiled once for all of them, and
    only if some table or column asks for its address.
    """

    def __init__(self, layouts: tuple[Any, ...], function: Callable[..., int]) -> None:
        self._arguments = (*map(numba.from_dtype, layouts), *_STEP_ARGUMENTS[len(layouts) :])
        self._dispatcher = kernel(function, no_cpython_wrapper=True)

    @functools.cached_property
    def address(self) -> int:
        """Where the compiled code is."""
        self._dispatcher.compile(types.int64(*self._arguments))
        compiled = self._dispatcher.overloads[self._arguments]
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def step(*layouts: Any) -> Callable[[Callable[..., int]], Step]:
    """Make a `Step` of four arguments: records with these layouts, and then integers."""
    return functools.partial(Step, layouts)


def _as_words(*kinds: Any) -> Any:
    return types.int64(*(own if isinstance(own, types.Record) else types.int64 for own in kinds))


@primitive(_as_words)
def run_step(site: Site, address: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Call the `Step` at an address. A record and its address are the same argument."""
    builder = site.builder
    convention = site.context.call_conv
    kind = convention.get_function_type(types.int64, _STEP_ARGUMENTS)
    function = builder.inttoptr(address, kind.as_pointer())
    words = [builder.ptrtoint(x, site.result) if x.type.is_pointer else x for x in (a, b, c, d)]
    status, found = convention.call_function(builder, function, types.int64, _STEP_ARGUMENTS, words)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return found
