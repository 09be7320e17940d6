"""Dense rows, and the two things that training does with them: predict, and add to a gradient.

Rows are visited by *position*, in tiles that stay in the cache between the two, and four at a time
within a tile. All arithmetic is in doubles, whatever the rows hold.
"""

from typing import Any, NamedTuple

from fastgd.arrays import Array, Floats, Indices
from fastgd.kernels.compiling import helper
from fastgd.kernels.loops import rolled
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

Group = tuple[int, ...]  # where some rows start in X
Part = tuple[int, int]  # a start and a stop within a tile


class Rows(NamedTuple):
    """A table as kernels see it.

    ``centre`` is subtracted from every row as it is read, and is padded to whole vectors, as
    weights are. The entry after the last column is -1 if there is an intercept: X reads as 0 there,
    so a column of ones appears that is stored nowhere.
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
    """Scratch space for consecutive positions.

    Scores have a line for each output, long enough for a last group to overhang.
    """

    starts: Array  # where each row starts in X, for this tile and some way beyond
    targets: Floats
    shares: Floats
    scores: Floats
    anchored: Floats  # scores under a second set of weights
    anchored_slopes: Floats
    spare: Floats  # three lines for a loss's own use


@helper
def row_at(rows: Rows, position: int) -> int:
    """Return the row at ``position``. Past the end it is the last."""
    position = min(position, rows.last)
    return int(rows.order[position]) if len(rows.order) else position


@helper
def read(rows: Rows, group: Group, column: int) -> Any:
    """Return a pack with one centred vector of each row of ``group``."""
    return load_rows(rows.X, group, column) - load(rows.centre, column)


@helper
def locate(rows: Rows, start: int, count: int, tile: Tile) -> None:
    """Find ``count`` positions' rows, and those that will be prefetched meanwhile."""
    columns, wanted = rows.X.shape[1], count + 4 + len(tile.targets)
    there = min(wanted, rows.last + 1 - start)
    if len(rows.order):
        order = rows.order[start:]
        for i in range(there):
            tile.starts[i] = order[i] * columns
    else:
        for i in range(there):
            tile.starts[i] = (start + i) * columns
    for i in range(there, wanted):  # so that groups may overhang the end
        tile.starts[i] = tile.starts[there - 1]


@helper
def gather(rows: Rows, start: int, count: int, tile: Tile) -> None:
    """Prepare the tile for ``count`` positions."""
    locate(rows, start, count, tile)
    _copy(rows, rows.targets, start, count, tile.targets)
    if len(rows.shares):
        _copy(rows, rows.shares, start, count, tile.shares)


@helper
def _copy(rows: Rows, values: Floats, start: int, count: int, out: Floats) -> None:
    if len(rows.order):
        order, ahead = rows.order[start:], rows.order[start + len(out) :]
        for i in range(min(count, len(ahead))):
            prefetch(values, (0,), ahead[i])
        for i in range(count):
            out[i] = values[order[i]]
    else:
        stretch = values[start:]
        for i in range(count):
            out[i] = stretch[i]


@helper
def group_at(tile: Tile, i: int) -> Group:
    return numbers(tile.starts, i, 4)


@helper
def coming(rows: Rows, tile: Tile, i: int) -> tuple[Group, int]:
    """Return four places to prefetch during a group, and how far they move with each column.

    Memory is a third faster read as one stream than as four, which rows in turn allow.
    """
    group = group_at(tile, i + len(tile.targets))
    if len(rows.order):
        prefetch(rows.X, group, rows.X.shape[1] - 1)
        return group, 1
    return (group[0], group[0] + LANES, group[0] + 2 * LANES, group[0] + 3 * LANES), 4


@helper
def predict(
    rows: Rows, tile: Tile, part: Part, weights: Floats, scores: Floats, fetch: bool
) -> None:
    """Write each output's score for part of a tile. The tile's first reader should ``fetch``."""
    width = len(rows.centre)
    for output in range(len(weights)):
        for offset in rolled(part[1] - part[0], 4):
            i = part[0] + offset
            group, products = group_at(tile, i), zeros(4)
            places, pace = coming(rows, tile, i) if fetch else (group, 0)
            for column in rolled(width, LANES):
                if fetch:
                    prefetch(rows.X, places, pace * column)
                weight = load(weights, output * width + column)
                products = fma(read(rows, group, column), weight, products)
            store(scores, output * scores.shape[1] + i, sums(products))


@helper
def accumulate(rows: Rows, tile: Tile, part: Part, slopes: Floats, gradient: Floats) -> None:
    """Add each row of part of a tile, times its slope for each output, to ``gradient``."""
    width = len(rows.centre)
    for output in range(len(gradient)):
        store(slopes, output * slopes.shape[1] + part[1], (0.0, 0.0, 0.0))
        for offset in rolled(part[1] - part[0], 4):
            i = part[0] + offset
            group, factors = group_at(tile, i), numbers(slopes, output * slopes.shape[1] + i, 4)
            for column in rolled(width, LANES):
                at = output * width + column
                store(gradient, at, combine(read(rows, group, column), factors, load(gradient, at)))


@helper
def within(part: Part) -> range:
    """Iterate over a part. Knowing that no index is negative lets the compiler vectorise."""
    return range(max(part[0], 0), part[1])
