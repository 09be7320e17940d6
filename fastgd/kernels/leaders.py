"""Follow the regularised leader (FTRL-Proximal: McMahan and others, 2013).

Each weight minimises a parabola of its own plus the penalties, so it is found only when a row needs
it. The parabola stiffens with the root of the column's summed curvature, measured against its
largest value, so units do not matter. Steps are implicit, so none overshoots its row.
"""

import math
from typing import NamedTuple

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.matrices import shrink
from fastgd.kernels.packs import plus
from fastgd.kernels.rows import Rows, Tile, gather, has_intercept
from fastgd.kernels.storage import entries, entry
from fastgd.kernels.tiles import curvatures, to_slopes
from fastgd.losses import AnyLoss

PULL, STIFFNESS, BENDS = range(3)
TOTAL, LOSS, LENGTH, SCALE, LARGEST = range(5)


class Leaders(NamedTuple):
    table: Floats  # PULL, STIFFNESS and BENDS, for each column and output
    peaks: Floats  # each column's largest size, and how many values it has had
    sums: Floats  # of each dense column; empty for sparse rows
    totals: Floats  # sums of weight, loss and curved length; the median residual; the top target
    l2: float
    l1: float
    degree: float  # if not 0, the loss is for residuals in units of SCALE, to this power
    is_count: bool  # whether to keep scores from far up the exponential
    is_opening: bool  # whether only the intercept learns

    @property
    def variant(self) -> bool:
        return self.table.flags.c_contiguous


class _Row(NamedTuple):
    bend: float  # of this row's loss
    length: float  # typical of all rows


@helper
def _entries(rows: Rows, row: int, state: Leaders) -> range:
    places = entries(rows, row)
    return range(places.start, places.start if state.is_opening else places.stop)


@helper
def _weight(state: Leaders, j: int, k: int, total: float) -> float:
    """``total`` multiplies the penalties: the rows' weight so far, or 0 for the intercept."""
    pull = shrink(state.table[j, k, PULL], total * state.l1)
    return pull / (state.table[j, k, STIFFNESS] + total * state.l2)


@helper
def _outgrows(state: Leaders, j: int, x: float) -> bool:
    """Return whether a young column's weights were learned against too small a size."""
    return (abs(x) > state.peaks[j, 0]) & (state.peaks[j, 0] > 0.0) & (state.peaks[j, 1] < 30)


@helper
def _note(state: Leaders, j: int, x: float) -> float:
    """Take note of an entry, and return its squared size next to the column's largest."""
    peak = max(state.peaks[j, 0], abs(x))
    state.peaks[j, 0], state.peaks[j, 1] = peak, state.peaks[j, 1] + 1
    return (x / peak) ** 2 if x else 0.0


@helper
def _stiffen(state: Leaders, j: int, k: int, x: float, total: float, row: _Row) -> float:
    """Take in an entry's curvature, and return how far a unit pull would move the score by it."""
    bends, stiffness = state.table[j, k, BENDS] + row.bend * x * x, state.table[j, k, STIFFNESS]
    wanted = state.peaks[j, 0] * math.sqrt(bends) * row.length
    wanted = wanted if total else min(wanted, bends)  # no slower than a running mean
    growth = max(wanted - stiffness, 0.0)
    state.table[j, k, PULL] += growth * _weight(state, j, k, total)
    state.table[j, k, STIFFNESS], state.table[j, k, BENDS] = stiffness + growth, bends
    return x * x / (stiffness + growth)


@helper
def _measure(state: Leaders, loss: AnyLoss, tile: Tile) -> None:
    """Turn the scores into slopes, and leave their curvatures in ``tile.anchored``."""
    totals, unit = state.totals, 1.0
    if state.degree:
        size = abs(tile.scores[0, 0] - tile.targets[0])
        change = math.exp(max(math.sqrt(tile.shares[0] / totals[TOTAL]), 0.01))
        totals[SCALE] = totals[SCALE] * (change if size > totals[SCALE] else 1.0 / change) or size
        unit = max(totals[SCALE], 1e-140)
        tile.scores[0, 0], tile.targets[0] = tile.scores[0, 0] / unit, tile.targets[0] / unit
    if state.is_count:
        totals[LARGEST] = max(totals[LARGEST], tile.targets[0])
        tile.scores[0, 0] = min(tile.scores[0, 0], math.log(totals[LARGEST] + 1.0) + 1.0)
    for k in range(len(tile.scores)):
        tile.anchored_slopes[k, 0] = tile.scores[k, 0]
    curvatures(loss, tile, 1, 1.0, tile.anchored, 0)
    for k in range(len(tile.scores)):
        tile.scores[k, 0] = tile.anchored_slopes[k, 0]
    to_slopes(loss, tile.scores, tile, (0, 1), True)
    totals[LOSS] += tile.spare[0, 0] * unit**state.degree
    tile.scores[0, 0] *= unit ** (state.degree - 1.0)
    tile.anchored[0, 0] *= unit ** (state.degree - 2.0)


@helper
def _score(rows: Rows, row: int, state: Leaders, tile: Tile) -> float:
    """Write the row's scores, and return its squared length, in each column's largest size."""
    one, outgrown = rows.X.shape[1], False
    for at in _entries(rows, row, state):
        outgrown |= _outgrows(state, *entry(rows, row, at))
    if outgrown:
        for at in _entries(rows, row, state):
            j, x = entry(rows, row, at)
            if _outgrows(state, j, x):
                for k in range(len(tile.scores)):
                    state.table[j, k, STIFFNESS] *= abs(x) / state.peaks[j, 0]
    length = _note(state, one, 1.0) if has_intercept(rows) else 0.0
    for at in _entries(rows, row, state):
        length = plus(length, _note(state, *entry(rows, row, at)))
    total = state.totals[TOTAL]
    for k in range(len(tile.scores)):
        score = _weight(state, one, k, 0.0) if has_intercept(rows) else 0.0
        for at in _entries(rows, row, state):
            j, x = entry(rows, row, at)
            score = plus(score, x * _weight(state, j, k, total))
        tile.scores[k, 0] = score
    return length


@helper
def _step(rows: Rows, row: int, k: int, state: Leaders, tile: Tile) -> None:
    one, total = rows.X.shape[1], state.totals[TOTAL]
    shape = _Row(tile.anchored[k, 0], math.sqrt(state.totals[LENGTH] / total))
    reach = _stiffen(state, one, k, 1.0, 0.0, shape) if has_intercept(rows) else 0.0
    for at in _entries(rows, row, state):
        j, x = entry(rows, row, at)
        reach = plus(reach, _stiffen(state, j, k, x, total, shape))
    slope = tile.scores[k, 0] / (1.0 + shape.bend * reach)
    if has_intercept(rows):
        state.table[one, k, PULL] -= slope
    for at in _entries(rows, row, state):
        j, x = entry(rows, row, at)
        state.table[j, k, PULL] -= slope * x


@kernel
def follow(rows: Rows, state: Leaders, loss: AnyLoss, tile: Tile) -> None:
    outputs = len(tile.scores)
    for row in range(rows.last + 1):
        gather(rows, row, 1, tile)
        if len(state.sums):
            for at in entries(rows, row):
                j, x = entry(rows, row, at)
                state.sums[j] += x
        length = _score(rows, row, state, tile)
        state.totals[TOTAL] += tile.shares[0]
        _measure(state, loss, tile)
        for k in range(outputs):
            state.totals[LENGTH] += tile.anchored[k, 0] * length / outputs
        for k in range(outputs):
            _step(rows, row, k, state, tile)
