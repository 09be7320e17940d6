"""The gradient of squared loss in twice the precision of a double.

A number is held as a high and a low part (Ogita, Rump and Oishi, 2005). The helpers take numbers
or packs.
"""

from typing import Any

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.loops import rolled
from fastgd.kernels.packs import LANES, fma, load, load_rows, prefetch, store, sums, zeros
from fastgd.kernels.rows import Rows, row_at


@helper
def _add(high: Any, low: Any, term: Any) -> tuple[Any, Any]:
    total = high + term
    taken = total - high
    return total, low + ((high - (total - taken)) + (term - taken))


@helper
def _add_product(high: Any, low: Any, a: Any, b: Any) -> tuple[Any, Any]:
    product = a * b
    return _add(high, low + fma(a, b, product * -1.0), product)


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
            highs, lows = _add_product(highs, lows, x, load(weights, j))
        store(out, 2 * width, highs)
        high, low = -rows.targets[index], sums(lows)[0]
        for lane in range(LANES):
            high, low = _add(high, low, out[2, lane])
        share = rows.shares[index] if len(rows.shares) else 1.0
        squares += share * (high + low) * (high + low)
        high, low = _add_product(0.0, share * low, share, high)
        for j in rolled(width, LANES):
            x = load_rows(rows.X, row, j) + load(ones, j)
            highs, lows = _add_product(load(out, j), fma(x, low, load(out, width + j)), x, high)
            store(out, j, highs)
            store(out, width + j, lows)
    for j in range(columns if columns < width and ones[columns] else 0):
        low = out[1, j] - rows.centre[j] * out[1, columns]
        out[0, j], out[1, j] = _add_product(out[0, j], low, -rows.centre[j], out[0, columns])
    return squares
