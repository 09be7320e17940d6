"""A uniform random order of rows, decided by the seed and the epoch alone."""

import numpy as np

from fastgd.arrays import Indices
from fastgd.kernels.compiling import helper, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@helper
def _mix(state: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@helper
def deal(order: Indices, members: Indices, seed: int, epoch: int, start: int, stop: int) -> None:
    """Extend a shuffle of the first ``start`` rows to ``stop``: inside-out Fisher-Yates.

    The rows are ``members``, or 0, 1, 2... if that is empty.
    """
    key = _mix(_mix(np.uint64(seed)) + np.uint64(epoch + 1) * _GOLDEN)
    for i in range(np.uint64(start), np.uint64(stop)):
        uniform = np.int64(_mix(key + i * _GOLDEN) >> np.uint64(12)) * 2.0**-52
        place = np.uint64(np.int64(uniform * (np.int64(i) + 1)))
        order[i] = order[place]
        order[place] = members[i] if len(members) else i


@kernel
def shuffle(order: Indices, members: Indices, seed: int, epoch: int, start: int, stop: int) -> None:
    deal(order, members, seed, epoch, start, stop)
