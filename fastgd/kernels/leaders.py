"""Follow the regularised leader, on sparse rows (FTRL-Proximal: McMahan and others, 2013).

Each weight minimises a parabola of its own plus the penalties, so it is found only when a row needs
it. The parabola stiffens with the root of the summed squared gradients. It is measured against the
column's largest value and the size of the residuals, so units do not matter.
"""

import math
from typing import NamedTuple

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.matrices import shrink
from fastgd.kernels.rows import Rows, Tile, gather, has_intercept
from fastgd.kernels.sparse import entries
from fastgd.kernels.tiles import to_slopes
from fastgd.losses import AnyLoss

PULL, STIFFNESS, SQUARES = range(3)
TOTAL, LOSS, SCALE, LENGTH = range(4)


class Leaders(NamedTuple):
    table: Floats  # PULL, STIFFNESS and SQUARES, for each column and output
    peaks: Floats  # each column's largest size
    totals: Floats  # the rows' weight, loss, typical residual, and summed squared relative length
    l2: float
    l1: float
    in_units: bool  # whether scores are in the target's units


@helper
def _weight(state: Leaders, j: int, k: int, penalised: float) -> float:
    total = penalised * state.totals[TOTAL]
    pull = shrink(state.table[j, k, PULL], total * state.l1)
    return pull / (state.table[j, k, STIFFNESS] + total * state.l2)


@helper
def _score(state: Leaders, j: int, x: float, penalised: float, tile: Tile) -> float:
    """Add an entry to the scores, and return its squared size next to the column's largest."""
    if abs(x) > state.peaks[j]:  # keep what the column adds at its largest
        for k in range(len(tile.scores) if state.peaks[j] else 0):
            state.table[j, k, STIFFNESS] *= abs(x) / state.peaks[j]
        state.peaks[j] = abs(x)
    for k in range(len(tile.scores)):
        tile.scores[k, 0] += x * _weight(state, j, k, penalised)
    return (x / state.peaks[j]) ** 2 if x else 0.0


@helper
def _step(state: Leaders, j: int, x: float, penalised: float, rate: float, tile: Tile) -> None:
    for k in range(len(tile.scores)):
        gradient, weight = x * tile.scores[k, 0], _weight(state, j, k, penalised)
        state.table[j, k, SQUARES] += gradient * gradient
        wanted = state.peaks[j] * math.sqrt(state.table[j, k, SQUARES]) / rate
        growth = max(wanted - state.table[j, k, STIFFNESS], 0.0)
        state.table[j, k, STIFFNESS] += growth
        state.table[j, k, PULL] += growth * weight - gradient


@kernel
def follow(rows: Rows, state: Leaders, loss: AnyLoss, tile: Tile) -> None:
    totals, one = state.totals, rows.X.shape[1]
    for row in range(rows.last + 1):
        gather(rows, row, 1, tile)
        for k in range(len(tile.scores)):
            tile.scores[k, 0] = 0.0
        length = _score(state, one, 1.0, 0.0, tile) if has_intercept(rows) else 0.0
        for entry in entries(rows, row):
            length += _score(state, rows.X.indices[entry], rows.X.data[entry], 1.0, tile)
        share = tile.shares[0]
        totals[TOTAL] += share
        totals[LENGTH] += share * length
        residual = min(abs(tile.scores[0, 0] - tile.targets[0]), 3.0 * totals[SCALE])
        totals[SCALE] += max(share / totals[TOTAL], 0.002) * (residual - totals[SCALE]) * 0.5
        to_slopes(loss, tile.scores, tile, (0, 1), True)
        totals[LOSS] += tile.spare[0, 0]
        unit = totals[SCALE] + 1e-140 if state.in_units else 1.0
        rate = unit * math.sqrt(totals[TOTAL] / (totals[LENGTH] + 1e-300))
        if has_intercept(rows):
            _step(state, one, 1.0, 0.0, rate, tile)
        for entry in entries(rows, row):
            _step(state, rows.X.indices[entry], rows.X.data[entry], 1.0, rate, tile)
