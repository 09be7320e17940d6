"""The gradient of squared loss in twice the precision of a double.

A number is held as a high and a low part (Ogita, Rump and Oishi, 2005). The helpers take numbers
or packs.
"""

from typing import Any

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.loops import rolled
from fastgd.kernels.packs import LANES, fma, load, load_rows, prefetch, store, sums, zeros
from fastgd.kernels.rows import Rows, has_intercept, row_at


@helper
def add(high: Any, low: Any, term: Any) -> tuple[Any, Any]:
    total = high + term
    taken = total - high
    return total, low + ((high - (total - taken)) + (term - taken))


@helper
def add_product(high: Any, low: Any, a: Any, b: Any) -> tuple[Any, Any]:
    product = a * b
    return add(high, low + fma(a, b, product * -1.0), product)


@helper
def weighted_residual(rows: Rows, row: int, high: float, low: float) -> tuple[float, float, float]:
    """From a prediction's two parts, return those of the weighted residual, and its square."""
    high, low = add(high, low, -rows.targets[row])
    share = rows.shares[row] if len(rows.shares) else 1.0
    square = share * (high + low) * (high + low)
    high, low = add_product(0.0, share * low, share, high)
    return high, low, square


@helper
def centre_gradient(rows: Rows, out: Floats) -> None:
    one = rows.X.shape[1]
    for j in range(one if has_intercept(rows) else 0):
        low = out[1, j] - rows.centre[j] * out[1, one]
        out[0, j], out[1, j] = add_product(out[0, j], low, -rows.centre[j], out[0, one])


@kernel
def exact_gradient(
    rows: Rows, start: int, stop: int, weights: Floats, ones: Floats, out: Floats
) -> float:
    """Return the summed squared residuals, and write the gradient's two parts to ``out[:2]``.

    ``weights`` apply to the rows as stored, since centring would round them. ``ones`` marks the
    intercept. The gradient is centred at the end. ``out[2]`` is scratch.
    """
    width, columns, squares = len(ones), rows.X.shape[1], 0.0
    for position in range(start, stop):
        index = row_at(rows, position)
        row, ahead = (index * columns,), (row_at(rows, position + 8) * columns,)
        highs, lows = zeros(1), zeros(1)
        for j in rolled(width, LANES):
            prefetch(rows.X, ahead, j)
            x = load_rows(rows.X, row, j) + load(ones, j)
            highs, lows = add_product(highs, lows, x, load(weights, j))
        store(out, 2 * width, highs)
        high, low = out[2, 0], sums(lows)[0]
        for lane in range(1, min(LANES, columns + 1)):
            high, low = add(high, low, out[2, lane])
        high, low, square = weighted_residual(rows, index, high, low)
        squares += square
        for j in rolled(width, LANES):
            x = load_rows(rows.X, row, j) + load(ones, j)
            highs, lows = add_product(load(out, j), fma(x, low, load(out, width + j)), x, high)
            store(out, j, highs)
            store(out, width + j, lows)
    centre_gradient(rows, out)
    return squares
