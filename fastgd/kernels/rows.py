"""A table as kernels see it.

Rows are visited by *position*, in tiles that stay in the cache while they are worked on. All
arithmetic is in doubles, whatever the rows hold.
"""

from typing import Any, NamedTuple

from fastgd.arrays import Array, Floats, Indices
from fastgd.kernels.compiling import helper
from fastgd.kernels.packs import prefetch

Part = tuple[int, int]  # a start and a stop within a tile


class Csr(NamedTuple):
    """Compressed sparse rows, whose indices are in range, sorted and unique."""

    data: Array
    indices: Indices
    indptr: Array
    shape: tuple[int, int]

    @property
    def dtype(self) -> Any:
        return "sparse", self.data.dtype


class Rows(NamedTuple):
    """A matrix, its targets, and the order to visit them in.

    ``centre`` is subtracted from every dense row as it is read, and is padded to whole vectors, as
    weights are. The entry after the last column is -1 if there is an intercept: X reads as 0 there,
    so a column of ones appears that is stored nowhere.
    """

    X: Any  # a row-major array, or a Csr
    stride: int  # from one row's start to the next: in X if dense, and in ``indptr`` if not
    centre: Floats
    targets: Floats
    shares: Floats  # each row's weight; empty if all are 1
    order: Indices  # the row at each position; empty for the rows in turn
    last: int  # the last position

    @property
    def variant(self) -> Any:
        """What tells this apart from its class's other compiled forms."""
        return self.X.dtype


class Tile(NamedTuple):
    """Scratch space for consecutive positions.

    Scores have a line for each output, long enough for a last group to overhang.
    """

    starts: Array  # where each row starts, for this tile and some way beyond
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
def has_intercept(rows: Rows) -> bool:
    return rows.X.shape[1] < len(rows.centre) and rows.centre[rows.X.shape[1]] != 0.0


@helper
def locate(rows: Rows, start: int, count: int, tile: Tile) -> None:
    """Find ``count`` positions' rows, and those that will be prefetched meanwhile."""
    stride, wanted = rows.stride, count + 4 + len(tile.targets)
    there = min(wanted, rows.last + 1 - start)
    if len(rows.order):
        order = rows.order[start:]
        for i in range(there):
            tile.starts[i] = order[i] * stride
    else:
        for i in range(there):
            tile.starts[i] = (start + i) * stride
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
def within(part: Part) -> range:
    """Iterate over a part. Knowing that no index is negative lets the compiler vectorise."""
    return range(max(part[0], 0), part[1])
