"""numba-cuda, and the CPU's own scalar code compiled by it."""

import dis
import functools
import warnings
from types import FunctionType
from typing import Any

from fastgd.gpu.arrays import IS_SIMULATED, NEEDS, xp
from fastgd.kernels import softmax, steps, tiles
from fastgd.losses import Softmax

try:
    from numba import cuda
except (ImportError, AttributeError) as error:  # numba-cuda trips over NumPy 2.5
    raise ImportError(f"{NEEDS} ({error})") from None

# The simulator has no warp shuffles, and runs each thread as one of Python's.
WARP, THREADS = (1, 1) if IS_SIMULATED else (32, 256)


def on_card(function: Any, **chosen: Any) -> Any:
    """Return a device function, with ``chosen`` or device versions of the functions it calls."""
    names = dict(function.__globals__)
    for name in {
        step.argval for step in dis.get_instructions(function) if step.opname == "LOAD_GLOBAL"
    }:
        if name in chosen or isinstance(names.get(name), FunctionType):
            names[name] = chosen.get(name) or on_card(names[name])
    return cuda.jit(device=True)(FunctionType(function.__code__, names, function.__name__))


@functools.cache
def loss_functions(kind: type) -> tuple[Any, Any]:
    """Return ``to_slopes`` and ``curvatures`` of ``kernels.tiles`` for one type of loss."""
    if kind is Softmax:
        return on_card(softmax.to_slopes), on_card(softmax.curvatures)
    methods = scalar_functions(kind)
    return on_card(tiles.to_slopes, **methods), on_card(tiles.curvatures, **methods)


@functools.cache
def scalar_functions(kind: type) -> dict[str, Any]:
    """A loss with a kink has no curvature, and is never asked for one."""
    names = "value", "derivative", "curvature"
    return {name: on_card(getattr(kind, name, getattr(kind, "value", None))) for name in names}


@functools.cache
def step_function(kind: Any) -> Any:
    return on_card(steps.step_one, turn=on_card(kind.turn))


def blocks_for(kernel: Any, wanted: int) -> int:
    """Return how many blocks to launch. If they meet, each needs a multiprocessor of its own."""
    units = 1 if IS_SIMULATED else xp.cuda.Device().attributes["MultiProcessorCount"]
    return min(wanted, units * (1 if kernel.meets else 4))


def launch(kernel: Any, blocks: int, *arguments: Any) -> None:
    """Queue a kernel on CuPy's current stream, so that it follows the caller's own work."""
    if IS_SIMULATED:
        kernel[blocks, THREADS](*arguments)
        return
    with cuda.gpus[xp.cuda.Device().id]:
        pointer = xp.cuda.get_current_stream().ptr
        stream = cuda.external_stream(pointer) if pointer else 0
        with warnings.catch_warnings():  # a small batch needs few blocks
            warnings.filterwarnings("ignore", "Grid size")
            kernel[blocks, THREADS, stream](*map(_for_numba, arguments))


def _for_numba(value: Any) -> Any:
    if isinstance(value, tuple):
        return type(value)(*map(_for_numba, value))
    return cuda.as_cuda_array(value, sync=False) if isinstance(value, xp.ndarray) else value
