"""Dense rows, and the two things that training does with them: predict, and add to a gradient.

Rows are visited by *position*, in tiles that stay in the cache between the two, and four at a time
within a tile. All arithmetic is in doubles, whatever the rows hold.
"""

from typing import Any, NamedTuple

from fastgd.arrays import Array, Floats, Indices
from fastgd.kernels.compiling import helper
from fastgd.kernels.packs import (
    LANES,
    combine,
    fma,
    load,
    load_rows,
    numbers,
    prefetch,
    store,
    sums,
    zeros,
)

Group = tuple[int, ...]


class Rows(NamedTuple):
    """A table as kernels see it.

    ``centre`` is subtracted from every row as it is read, and is padded to whole vectors, as weights
    are. The entry after the last column is -1 if there is an intercept: X reads as 0 there, so a
    column of ones appears that is stored nowhere.
    """

    X: Array
    centre: Floats
    targets: Floats
    shares: Floats  # each row's weight; empty if all are 1
    order: Indices  # the row at each position; empty for the rows in turn
    last: int  # the last position

    @property
    def dtype(self) -> Any:
        return self.X.dtype


class Tile(NamedTuple):
    """Scratch space for consecutive positions. The matrices have a line for each output."""

    targets: Floats
    shares: Floats
    scores: Floats
    anchored: Floats  # scores under a second set of weights
    spare: Floats  # three lines for a loss's own use


@helper
def row_at(rows: Rows, position: int) -> int:
    """Return the row at ``position``. Past the end it is the last, so groups may overhang."""
    position = min(position, rows.last)
    return int(rows.order[position]) if len(rows.order) else position


@helper
def group_at(rows: Rows, at: int) -> Group:
    return row_at(rows, at), row_at(rows, at + 1), row_at(rows, at + 2), row_at(rows, at + 3)


@helper
def read(rows: Rows, group: Group, column: int) -> Any:
    """Return a pack with one centred vector of each row of ``group``."""
    return load_rows(rows.X, group, column) - load(rows.centre, column)


@helper
def lead(rows: Rows) -> int:
    """Return how many positions ahead to prefetch: about 8 kB, and at least one group."""
    return min(max(8192 // rows.X.strides[0], 4), 32)


@helper
def gather(rows: Rows, start: int, count: int, tile: Tile) -> None:
    """Copy the targets and shares of ``count`` positions to the tile, and prefetch the next."""
    for i in range(count):
        row = row_at(rows, start + i)
        tile.targets[i] = rows.targets[row]
        tile.shares[i] = rows.shares[row] if len(rows.shares) else 1.0
        if len(rows.order):
            coming = (row_at(rows, start + i + len(tile.targets)),)
            prefetch(rows.targets, coming, 0)
            if len(rows.shares):
                prefetch(rows.shares, coming, 0)


@helper
def predict(rows: Rows, start: int, count: int, weights: Floats, scores: Floats) -> None:
    """Write the score of each of ``count`` positions for each output."""
    width = len(rows.centre)
    for i in range(0, count, 4):
        group, coming = group_at(rows, start + i), group_at(rows, start + i + lead(rows))
        prefetch(rows.X, coming, rows.X.shape[1] - 1)
        for output in range(len(weights)):
            products = zeros(4)
            for column in range(0, width, LANES):
                prefetch(rows.X, coming, column)
                weight = load(weights, output * width + column)
                products = fma(read(rows, group, column), weight, products)
            store(scores, output * scores.shape[1] + i, sums(products))


@helper
def accumulate(rows: Rows, start: int, count: int, slopes: Floats, gradient: Floats) -> None:
    """Add each of ``count`` rows, times its slope for each output, to ``gradient``."""
    width = len(rows.centre)
    for output in range(len(gradient)):
        for i in range(count, (count + 3) & -4):
            slopes[output, i] = 0.0
    for i in range(0, count, 4):
        group = group_at(rows, start + i)
        for output in range(len(gradient)):
            factors = numbers(slopes, output * slopes.shape[1] + i, 4)
            for column in range(0, width, LANES):
                at = output * width + column
                store(gradient, at, combine(read(rows, group, column), factors, load(gradient, at)))
