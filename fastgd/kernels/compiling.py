"""How Python becomes machine code: the options, the disk cache, and dispatch on a type."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload

from fastgd.kernels.caching import Cache

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime there are no reference counts for threads to contend on.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED = {**_OPTIONS, "forceinline": True}


def helper(function: Function) -> Function:
    """Let kernels call ``function``, inlined. In Python it stays an ordinary function."""
    return operation(function, lambda *_: function)


def operation(function: Function, choose: Callable[..., Any]) -> Function:
    """Compile calls of ``function`` as whichever function ``choose`` picks for their types."""
    overload(function, jit_options=_INLINED, strict=False)(choose)
    return function


def method(name: str) -> Callable[..., Any]:
    """Return a free function that calls the method ``name`` of the NamedTuple it is given."""

    def call(owner: Any, *arguments: Any) -> Any:
        return getattr(owner, name)(*arguments)

    return operation(call, lambda owner, *_: getattr(owner.instance_class, name))


def kernel(function: Function) -> Function:
    """Compile ``function`` on first use, to run without the GIL, and cache it on disk."""
    compiled: dict[tuple[Any, ...], Any] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        key = (*map(type, arguments), *(getattr(each, "variant", None) for each in arguments[:2]))
        if key not in compiled:
            compiled.setdefault(key, _specialised(function, arguments))
        return compiled[key](*arguments)

    return cast(Function, call)


def _specialised(function: Any, arguments: tuple[Any, ...]) -> Any:
    """Give one specialisation a cache entry of its own.

    Numba's cache misses edits in other files, and does not lock the index that a function's
    specialisations share. A name made from all the sources and the argument types cures both.
    """
    identity = repr((_sources(), numba.config.BOUNDSCHECK, [*map(numba.typeof, arguments)]))
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(twin)
    # A user's own functions are not among the sources, so their code could go stale.
    if not any(getattr(argument, "is_users", False) for argument in arguments):
        with contextlib.suppress(RuntimeError):  # no folder that the cache could be written to
            compiled._cache = Cache(twin)
    return compiled


@functools.cache
def _sources() -> str:
    kernels = Path(__file__).parent
    maths = [kernels.parent / name for name in ("losses.py", "penalties.py", "updates.py")]
    files = sorted(kernels.glob("*.py")) + maths
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
