"""Arrays as kernels want them: each line padded to whole vectors, and aligned to cache lines."""

import ctypes
import math

import numpy as np

from fastgd.arrays import Array, Floats
from fastgd.kernels.matrices import to_blocks
from fastgd.kernels.packs import LANES
from fastgd.kernels.rows import Csr, Rows, Tile
from fastgd.kernels.steps import State
from fastgd.sources.source import Source


def rounded_up(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned(*shape: int) -> Floats:
    """Return zeros that start on a 64-byte boundary."""
    memory = np.zeros(math.prod(shape) + LANES)
    offset = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % 64
    return np.ndarray(shape, np.float64, memory, offset)


def padded(values: Floats) -> Floats:
    """Return an aligned copy, with zeros after each line."""
    out = aligned(*values.shape[:-1], rounded_up(values.shape[-1]))
    out[..., : values.shape[-1]] = values
    return out


def blocked(matrices: list[Floats], outputs: int, width: int) -> Floats:
    """Stack matrices that act on flattened weights, so that they act on padded ones."""
    size = outputs * rounded_up(width)
    stack = aligned(len(matrices), size, size)
    for matrix, out in zip(matrices, stack, strict=True):
        spread = np.zeros((outputs, size // outputs) * 2)
        spread[:, :width, :, :width] = matrix.reshape((outputs, width) * 2)
        to_blocks(spread.reshape(size, size), out)
    return stack


def new_tile(rows: Rows, outputs: int, length: int = 0) -> Tile:
    """Return scratch space for as many rows as fit the first cache level with ease."""
    row_bytes = 600 if isinstance(rows.X, Csr) else rows.X.shape[1] * rows.X.itemsize
    length = length or min(max(10_000 // row_bytes & -LANES, LANES), 64)
    starts, lines = np.empty(2 * length + 4, np.int64), aligned(5 + 3 * outputs, length + LANES)
    lines[1] = 1.0
    scores = lines[5:].reshape(3, outputs, -1)
    return Tile(starts, lines[0, :length], lines[1], scores[0], scores[1], scores[2], lines[2:5])


def new_state(source: Source, weights: Floats, l2: Floats, l1: Floats | float) -> State:
    outputs, width = weights.shape
    lines = aligned(5 * outputs + 2, rounded_up(width))
    lines[:outputs, :width], lines[-2, :width], lines[-1, :width] = weights, l2, l1
    lazy = source.columns if source.is_sparse else 0
    counters = np.zeros(2, np.int64), np.zeros(lazy, np.int64), np.empty(lazy, np.uint32)
    return State._make([*lines[:-2].reshape(5, outputs, -1), lines[-2], lines[-1], *counters])


def read_only(array: Array) -> Array:
    """Return a view that is the same type to Numba whether or not ``array`` can be written."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view
