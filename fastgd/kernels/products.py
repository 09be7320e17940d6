"""Weighted sums of products of dense columns.

``factors`` has a column for each position from ``start``. Each of its lines gives a separate
result.
"""

from typing import NamedTuple

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.dense import coming, group_at, read
from fastgd.kernels.loops import rolled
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
from fastgd.kernels.rows import Rows, Tile, gather, locate, row_at


class Panel(NamedTuple):
    """Scratch space in which a tile's rows are centred and packed for their products."""

    blocks: Floats  # (blocks of eight columns + 1 spare, rows, 8)
    factors: Floats  # of the rows that were packed
    target_column: int  # where the targets go as one more column; negative for nowhere


@kernel
def gram(
    rows: Rows, start: int, stop: int, factors: Floats, tile: Tile, panel: Panel, out: Floats
) -> None:
    """Add the weighted Gram matrices to ``out``, as 8×8 blocks on and below the diagonal.

    Empty ``factors`` are all 1. BLAS would need the centred copy too, and could not fetch the next
    rows while it multiplies: it runs at half this speed on narrow data.
    """
    depth, column = len(tile.targets), panel.target_column
    for first in range(start, stop, depth):
        count = min(depth, stop - first)
        gather(rows, first, count, tile)
        if len(factors):
            count = _keep(factors, first - start, count, tile, panel.factors)
        for j in rolled((len(panel.blocks) - 1) * LANES, LANES):
            for i in rolled(count, 1):
                store(
                    panel.blocks, j * depth + i * LANES, read(rows, numbers(tile.starts, i, 1), j)
                )
        for i in range(count if column >= 0 else 0):
            panel.blocks[column // LANES, i, column % LANES] = tile.targets[i]
        _multiply(rows, first + depth, panel, count, len(factors) > 0, out)


@helper
def _keep(factors: Floats, offset: int, count: int, tile: Tile, out: Floats) -> int:
    """Move the rows whose factor is not zero to the front of the tile, and return their number."""
    kept = 0
    for i in range(count):
        tile.starts[kept], tile.targets[kept] = tile.starts[i], tile.targets[i]
        for line in range(len(factors)):
            out[line, kept] = factors[line, offset + i]
        kept += len(factors) > 1 or factors[0, offset + i] != 0.0
    return kept


@helper
def _multiply(
    rows: Rows, following: int, panel: Panel, count: int, scale: bool, out: Floats
) -> None:
    packed, blocks, depth = panel.blocks, len(panel.blocks) - 1, panel.blocks.shape[1]
    stride, due, fetched = depth * LANES, 0.0, 0
    # The next tile's rows are fetched a few at a time, unless most would go unused.
    pace = depth / (blocks * (blocks + 1) / 2) if 2 * count > depth else 0.0
    for line in range(len(out) if count else 0):
        for a in range(blocks):
            left = (blocks if scale else a) * stride
            for i in rolled(count if scale else 0, 1):
                vector = load(packed, a * stride + i * LANES) * panel.factors[line, i]
                store(packed, left + i * LANES, vector)
            for b in range(a + 1):
                due += pace
                while fetched < min(due, depth):
                    row = (row_at(rows, following + fetched) * rows.X.shape[1],)
                    for j in rolled(rows.X.shape[1], 64 // rows.X.itemsize):
                        prefetch(rows.X, row, j)
                    fetched += 1
                at = ((line * blocks + a) * blocks + b) * LANES * LANES
                total = zeros(8)
                for i in range(0, count * LANES, LANES):
                    total = fma(numbers(packed, left + i, 8), load(packed, b * stride + i), total)
                store(out, at, total + load_square(out, at))


@kernel
def unblock(blocks: Floats, out: Floats) -> None:
    """Write the symmetric matrices whose blocks ``gram`` gave."""
    for line in range(len(out)):
        for a in range(out.shape[1]):
            for b in range(a + 1):
                out[line, a, b] = out[line, b, a] = blocks[line, a >> 3, b >> 3, a & 7, b & 7]


@kernel
def extend(rows: Rows, ends: Floats) -> None:
    """Widen each column's least and greatest value to take in the rows as stored."""
    for row in range(len(rows.X)):
        for j in range(rows.X.shape[1]):
            ends[0, j] = min(ends[0, j], rows.X[row, j])
            ends[1, j] = max(ends[1, j], rows.X[row, j])


@kernel
def moments(rows: Rows, start: int, stop: int, factors: Floats, tile: Tile, out: Floats) -> None:
    """Add each weighted column to ``out[0]``, and its squares to ``out[1]``.

    ``factors`` is padded with zeros to whole groups.
    """
    width, squares = len(rows.centre), out[0].size
    for first in range(start, stop, len(tile.targets)):
        count = min(len(tile.targets), stop - first)
        locate(rows, first, count, tile)
        for line in range(len(factors)):
            for i in rolled(count, 4):
                group, (places, pace) = group_at(tile, i), coming(rows, tile, i)
                four = numbers(factors, line * factors.shape[1] + first - start + i, 4)
                for column in rolled(width, LANES):
                    prefetch(rows.X, places, pace * column)
                    x, at = read(rows, group, column), line * width + column
                    store(out, at, combine(x, four, load(out, at)))
                    store(out, squares + at, combine(x * x, four, load(out, squares + at)))
