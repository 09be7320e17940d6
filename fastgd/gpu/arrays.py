"""Device arrays: CuPy's, or NumPy's under Numba's CUDA simulator."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

IS_SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM", "0") != "0"
NEEDS = 'The GPU needs numba-cuda and CuPy: install the extra "gpu" of fastgd.'
BLOCK = 2**24  # entries of X that a library call takes at once, as doubles

xp: Any = np
if not IS_SIMULATED:
    try:
        import cupy

        xp = cupy
    except ImportError:
        raise ImportError(NEEDS) from None
_FULL: type[MemoryError] = MemoryError if IS_SIMULATED else xp.cuda.memory.OutOfMemoryError


def on_device(values: Any) -> Any:
    """Return a device array without copying one. DLPack orders PyTorch's stream before CuPy's."""
    if getattr(values, "is_cuda", False):
        if values.device.index != xp.cuda.Device().id:
            raise ValueError(f"A tensor is on {values.device}, and X is not. Move it to X's card.")
        return xp.from_dlpack(values.detach())
    return xp.asarray(values)


def uploaded(X: Any) -> Any:
    """Copy a large host array in blocks, because CuPy pins a second copy of what it is given."""
    out, step = xp.empty(X.shape, X.dtype), BLOCK // X.shape[1] + 1
    for start in range(0, len(X), step):
        out[start : start + step] = xp.asarray(X[start : start + step])
    return out


def on_host(array: Any) -> Any:
    return array if isinstance(array, np.ndarray) else array.get()


def like(given: Any, result: Any) -> Any:
    """Return a result as a tensor if the input was one, in memory that PyTorch's streams own."""
    is_tensor = getattr(given, "is_cuda", False) and not isinstance(result, np.ndarray)
    return sys.modules["torch"].from_dlpack(result).clone() if is_tensor else result


@contextlib.contextmanager
def card_of(X: Any) -> Iterator[None]:
    """Work on the card that has ``X``, or else on the current one."""
    with contextlib.ExitStack() as stack:
        if not IS_SIMULATED:
            try:
                xp.cuda.runtime.getDeviceCount()
            except RuntimeError as error:
                raise ValueError(f'No GPU can be used ({error}). Pass device="cpu".') from None
            place = getattr(X, "device", None)
            number = getattr(place, "id", place.index if getattr(X, "is_cuda", False) else None)  # type: ignore[union-attr]
            stack.enter_context(xp.cuda.Device(number))
        try:
            yield
        except _FULL as error:
            raise MemoryError(
                f"The GPU has too little free memory ({error}). Free some, use float32, or pass "
                'device="cpu".'
            ) from None
