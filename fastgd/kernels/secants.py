"""The two loops of L-BFGS (Nocedal, 1980), over padded vectors.

``pairs[i]`` holds a move and the change in the gradient over it. ``free`` is 1 for the weights that
may move, and 0 for the others.
"""

from fastgd.arrays import Array, Floats
from fastgd.kernels.compiling import kernel
from fastgd.kernels.loops import rolled
from fastgd.kernels.packs import LANES, fma, load, store, sums, zeros


@kernel
def unwind(pairs: Floats, newest_first: Array, free: Floats, vector: Floats, notes: Floats) -> None:
    """Remove from ``vector`` what the pairs explain. Note each one's share, and 1 / its bend."""
    for i in newest_first:
        move, change, along, bend = pairs[i, 0], pairs[i, 1], zeros(1), zeros(1)
        for j in rolled(len(vector), LANES):
            allowed = load(move, j) * load(free, j)
            along, bend = fma(allowed, load(vector, j), along), fma(allowed, load(change, j), bend)
        notes[i, 1] = 1.0 / sums(bend)[0] if sums(bend)[0] > 1e-300 else 0.0
        notes[i, 0] = share = sums(along)[0] * notes[i, 1]
        for j in rolled(len(vector), LANES):
            store(vector, j, fma(load(change, j), -share, load(vector, j)))


@kernel
def rewind(pairs: Floats, newest_first: Array, free: Floats, vector: Floats, notes: Floats) -> None:
    """Add to the step in ``vector`` the moves that ``unwind`` noted."""
    for i in newest_first[::-1]:
        move, change, along = pairs[i, 0], pairs[i, 1], zeros(1)
        for j in rolled(len(vector), LANES):
            along = fma(load(change, j), load(vector, j), along)
        share = notes[i, 0] - sums(along)[0] * notes[i, 1]
        for j in rolled(len(vector), LANES):
            store(vector, j, fma(load(move, j) * load(free, j), share, load(vector, j)))
