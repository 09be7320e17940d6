"""Work on small dense matrices that would be too slow one NumPy call at a time."""

from fastgd import penalties
from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.loops import rolled
from fastgd.kernels.packs import LANES, fma, load, load_square, store, sums, zeros

shrink = helper(penalties.shrink)


def to_blocks(matrix: Floats, out: Floats) -> Floats:
    """Copy a padded square matrix to ``out`` in the 8×8 blocks that ``multiply`` reads."""
    blocks = len(matrix) // LANES
    shaped = out.reshape(blocks, blocks, LANES, LANES)
    shaped[...] = matrix.reshape(blocks, LANES, blocks, LANES).swapaxes(1, 2)
    return out


@helper
def multiply(blocks: Floats, vector: Floats, out: Floats) -> None:
    """Write the product of a square matrix, stored by ``to_blocks``, and ``vector`` to ``out``."""
    size = len(blocks)
    for i in rolled(size, LANES):
        total = zeros(8)
        for j in rolled(size, LANES):
            total = fma(load_square(blocks, i * size + j * LANES), load(vector, j), total)
        store(out, i, sums(total))


@kernel
def coordinate_descent(
    hessian: Floats, l1: Floats, weights: Floats, gradient: Floats, sweeps: int
) -> None:
    """Minimise a quadratic plus an ``l1`` penalty one weight at a time, keeping ``gradient`` true.

    Stops early after a sweep that changes no sign and gains little.
    """
    gained = 0.0
    for _ in range(sweeps):
        gain, settled = 0.0, True
        for j in range(len(weights)):
            bend, old = hessian[j, j], weights[j]
            new = shrink(old - gradient[j] / bend, l1[j] / bend)
            if new != old:
                weights[j] = new
                gain += bend * (new - old) * (new - old)
                settled &= new * old > 0.0
                for k in range(len(weights)):
                    gradient[k] += (new - old) * hessian[j, k]
        gained += gain
        if settled and gain <= 1e-6 * gained:
            return
