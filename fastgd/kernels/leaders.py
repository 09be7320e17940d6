"""Follow the regularised leader, on sparse rows (FTRL-Proximal: McMahan and others, 2013).

Each weight minimises a parabola of its own plus the penalties, so it is found only when a row needs
it. The parabola stiffens with the root of the column's summed curvature, measured against its
largest value, so units do not matter. Steps are implicit, so none overshoots its row.
"""

import math
from typing import NamedTuple

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.matrices import shrink
from fastgd.kernels.rows import Rows, Tile, gather, has_intercept
from fastgd.kernels.sparse import entries
from fastgd.kernels.tiles import curvatures, to_slopes
from fastgd.losses import AnyLoss

PULL, STIFFNESS, BENDS = range(3)
TOTAL, LOSS, LENGTH, SCALE, LARGEST = range(5)


class Leaders(NamedTuple):
    table: Floats  # PULL, STIFFNESS and BENDS, for each column and output
    peaks: Floats  # each column's largest size, and how many values it has had
    totals: Floats  # sums of weight, loss and curved length; the median residual; the top target
    l2: float
    l1: float
    degree: float  # if not 0, the loss is for residuals in units of SCALE, to this power
    is_count: bool  # whether to keep scores from far up the exponential


@helper
def _weight(state: Leaders, j: int, k: int, penalised: float) -> float:
    total = penalised * state.totals[TOTAL]
    pull = shrink(state.table[j, k, PULL], total * state.l1)
    return pull / (state.table[j, k, STIFFNESS] + total * state.l2)


@helper
def _score(state: Leaders, j: int, x: float, penalised: float, tile: Tile) -> float:
    """Add an entry to the scores, and return its squared size next to the column's largest."""
    peak, seen = state.peaks[j, 0], state.peaks[j, 1]
    if abs(x) > peak > 0.0 and seen < 30:  # its weights were learned against too small a size
        for k in range(len(tile.scores)):
            state.table[j, k, STIFFNESS] *= abs(x) / peak
    peak = max(peak, abs(x))
    state.peaks[j, 0], state.peaks[j, 1] = peak, seen + 1
    for k in range(len(tile.scores)):
        tile.scores[k, 0] += x * _weight(state, j, k, penalised)
    return (x / peak) ** 2 if x else 0.0


@helper
def _stiffen(state: Leaders, j: int, x: float, penalised: float, tile: Tile) -> None:
    """Take in the row's curvatures, and add how far a unit pull would move each score."""
    length = state.totals[LENGTH] / state.totals[TOTAL]
    for k in range(len(tile.scores)):
        state.table[j, k, BENDS] += tile.anchored[k, 0] * x * x
        bends = state.table[j, k, BENDS]
        wanted = state.peaks[j, 0] * math.sqrt(bends) * math.sqrt(length)
        wanted = wanted if penalised else min(wanted, bends)  # no slower than a running mean
        growth = max(wanted - state.table[j, k, STIFFNESS], 0.0)
        state.table[j, k, PULL] += growth * _weight(state, j, k, penalised)
        state.table[j, k, STIFFNESS] += growth
        tile.anchored_slopes[k, 0] += x * x / state.table[j, k, STIFFNESS]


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
        tile.scores[k, 0], tile.anchored_slopes[k, 0] = tile.anchored_slopes[k, 0], 0.0
    to_slopes(loss, tile.scores, tile, (0, 1), True)
    totals[LOSS] += tile.spare[0, 0] * unit**state.degree
    tile.scores[0, 0] *= unit ** (state.degree - 1.0)
    tile.anchored[0, 0] *= unit ** (state.degree - 2.0)


@kernel
def follow(rows: Rows, state: Leaders, loss: AnyLoss, tile: Tile) -> None:
    X, one, outputs = rows.X, rows.X.shape[1], len(tile.scores)
    for row in range(rows.last + 1):
        gather(rows, row, 1, tile)
        for k in range(outputs):
            tile.scores[k, 0] = 0.0
        length = _score(state, one, 1.0, 0.0, tile) if has_intercept(rows) else 0.0
        for entry in entries(rows, row):
            length += _score(state, X.indices[entry], X.data[entry], 1.0, tile)
        state.totals[TOTAL] += tile.shares[0]
        _measure(state, loss, tile)
        for k in range(outputs):
            state.totals[LENGTH] += tile.anchored[k, 0] * length / outputs
        if has_intercept(rows):
            _stiffen(state, one, 1.0, 0.0, tile)
        for entry in entries(rows, row):
            _stiffen(state, X.indices[entry], X.data[entry], 1.0, tile)
        for k in range(outputs):
            slope = tile.scores[k, 0] / (1.0 + tile.anchored[k, 0] * tile.anchored_slopes[k, 0])
            if has_intercept(rows):
                state.table[one, k, PULL] -= slope
            for entry in entries(rows, row):
                state.table[X.indices[entry], k, PULL] -= slope * X.data[entry]
