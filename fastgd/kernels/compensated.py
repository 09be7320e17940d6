"""The gradient of squared loss in twice the precision of a double.

A number is held as a high and a low part (Ogita, Rump and Oishi, 2005). The helpers take numbers
or packs.
"""

from typing import Any

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.dense import coming, group_at
from fastgd.kernels.loops import rolled
from fastgd.kernels.packs import (
    LANES,
    fma,
    load,
    load_rows,
    numbers,
    plus,
    prefetch,
    store,
    sums,
    zeros,
)
from fastgd.kernels.rows import Rows, Tile, gather, has_intercept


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
def residual(high: float, low: float, target: float, share: float) -> tuple[float, float, float]:
    """From a prediction's two parts, return those of the weighted residual, and its square."""
    high, low = add(high, low, -target)
    square = share * (high + low) * (high + low)
    high, low = add_product(0.0, share * low, share, high)
    return high, low, square


@helper
def centre_gradient(rows: Rows, out: Floats) -> None:
    one = rows.X.shape[1]
    for j in range(one if has_intercept(rows) else 0):
        low = out[1, j] - rows.centre[j] * out[1, one]
        out[0, j], out[1, j] = add_product(out[0, j], low, -rows.centre[j], out[0, one])


@helper
def _predict(rows: Rows, tile: Tile, count: int, weights: Floats, ones: Floats) -> None:
    """Write the predictions' two parts to ``tile.scores[0]`` and ``tile.anchored[0]``."""
    high, low, lanes = tile.scores[0], tile.anchored[0], tile.anchored_slopes
    for i in rolled(count, 4):
        group, (places, pace) = group_at(tile, i), coming(rows, tile, i)
        highs, lows = zeros(4), zeros(4)
        for j in rolled(len(ones), LANES):
            prefetch(rows.X, places, pace * j)
            x = load_rows(rows.X, group, j) + load(ones, j)
            highs, lows = add_product(highs, lows, x, load(weights, j))
        store(low, i, sums(lows))
        store(lanes, i * LANES, highs)
    for i in range(count):
        high[i] = numbers(lanes, i * LANES, 1)[0]
    for lane in range(1, min(LANES, rows.X.shape[1] + 1)):
        for i in range(count):
            term = numbers(lanes, i * LANES + lane, 1)[0]
            high[i], low[i] = add(high[i], low[i], term)


@kernel
def exact_gradient(
    rows: Rows, start: int, stop: int, weights: Floats, ones: Floats, tile: Tile, out: Floats
) -> float:
    """Return the summed squared residuals, and write the gradient's two parts to ``out``.

    ``weights`` apply to the rows as stored, since centring would round them. ``ones`` marks the
    intercept. The gradient is centred at the end. The tile has a line for each lane.
    """
    width, squares, high, low = len(ones), 0.0, tile.scores[0], tile.anchored[0]
    for first in range(start, stop, len(tile.targets)):
        count = min(len(tile.targets), stop - first)
        gather(rows, first, count, tile)
        _predict(rows, tile, count, weights, ones)
        for i in range(count):
            high[i], low[i], square = residual(high[i], low[i], tile.targets[i], tile.shares[i])
            squares = plus(squares, square)
        for j in rolled(width, LANES):
            highs, lows = load(out, j), load(out, width + j)
            for i in rolled(count, 1):
                x = load_rows(rows.X, numbers(tile.starts, i, 1), j) + load(ones, j)
                highs, lost = add_product(highs, x * low[i], x, high[i])
                lows = lows + lost
            store(out, j, highs)
            store(out, width + j, lows)
    centre_gradient(rows, out)
    return squares
