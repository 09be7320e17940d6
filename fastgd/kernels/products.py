"""Weighted sums of products of columns. ``factors`` has a column for each position from ``start``,
and each of its lines gives a separate result."""

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.packs import (
    LANES,
    combine,
    fma,
    load,
    load_square,
    numbers,
    prefetch,
    store,
    zeros,
)
from fastgd.kernels.rows import Rows, group_at, lead, read, row_at


@kernel
def gram(rows: Rows, start: int, factors: Floats, panel: Floats, kept: Floats, out: Floats) -> None:
    """Add the weighted Gram matrices to ``out``, as 8×8 blocks on and below the diagonal.

    Rows are centred and packed into ``panel``, shaped (blocks + 1, depth, 8), so that the products
    read memory in order. BLAS would need that copy too, and runs at half this speed on narrow data.
    """
    blocks, depth = len(panel) - 1, panel.shape[1]
    filled = 0
    for i in range(factors.shape[1]):
        if len(factors) > 1 or factors[0, i] != 0.0:
            row, coming = (row_at(rows, start + i),), (row_at(rows, start + i + lead(rows)),)
            for block in range(blocks):
                prefetch(rows.X, coming, block * LANES)
                store(panel, (block * depth + filled) * LANES, read(rows, row, block * LANES))
            for line in range(len(factors)):
                kept[line, filled] = factors[line, i]
            filled += 1
        if filled == depth or i == factors.shape[1] - 1:
            _multiply(panel, kept, filled, out)
            filled = 0


@helper
def _multiply(panel: Floats, factors: Floats, filled: int, out: Floats) -> None:
    blocks, stride = len(panel) - 1, panel.shape[1] * LANES
    scaled = blocks * stride  # the spare last block
    for line in range(len(factors)):
        for a in range(blocks):
            for i in range(filled):
                vector = load(panel, a * stride + i * LANES) * factors[line, i]
                store(panel, scaled + i * LANES, vector)
            for b in range(a + 1):
                total = zeros(8)
                for i in range(0, filled * LANES, LANES):
                    total = fma(numbers(panel, scaled + i, 8), load(panel, b * stride + i), total)
                at = ((line * blocks + a) * blocks + b) * LANES * LANES
                store(out, at, total + load_square(out, at))


@kernel
def moments(
    rows: Rows, start: int, count: int, factors: Floats, sums: Floats, squares: Floats
) -> None:
    """Add up each weighted column, and its squares. ``factors`` is zero past ``count``."""
    width = len(rows.centre)
    for i in range(0, count, 4):
        group, coming = group_at(rows, start + i), group_at(rows, start + i + lead(rows))
        for line in range(len(factors)):
            four = numbers(factors, line * factors.shape[1] + i, 4)
            for column in range(0, width, LANES):
                prefetch(rows.X, coming, column)
                x, at = read(rows, group, column), line * width + column
                store(sums, at, combine(x, four, load(sums, at)))
                store(squares, at, combine(x * x, four, load(squares, at)))
