"""The operations that differ between dense and sparse rows, chosen when a kernel compiles."""

from collections.abc import Callable
from typing import Any

from numba import types

from fastgd.kernels import dense, sparse
from fastgd.kernels.compiling import operation


def _either(name: str) -> Callable[..., Any]:
    def choose(rows: Any, *_: Any) -> Any:
        return getattr(dense if isinstance(rows[0], types.Array) else sparse, name)

    return operation(getattr(dense, name), choose)


entries, entry, fetch_ahead = map(_either, ("entries", "entry", "fetch_ahead"))
predict, accumulate, wake, step = map(_either, ("predict", "accumulate", "wake", "step"))
