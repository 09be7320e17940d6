"""Plain per-sample steps on sparse rows."""

from typing import NamedTuple

import numpy as np

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper
from fastgd.kernels.packs import fma
from fastgd.kernels.rows import Rows, Tile, gather
from fastgd.kernels.samples import move_of
from fastgd.kernels.sparse import entries, fetch_ahead, fetch_column, hop_ahead
from fastgd.kernels.steps import State
from fastgd.kernels.tiles import measure
from fastgd.losses import AnyLoss


class SparseSamples(NamedTuple):
    """Steps that touch only a row's own columns, for one output and no ``l1``.

    The decay of all weights is one shared factor.
    """

    l2: float
    intercept: float

    def visit(
        self,
        rows: Rows,
        start: int,
        stop: int,
        loss: AnyLoss,
        rate: float,
        state: State,
        tile: Tile,
    ) -> float:
        one, decay, columns = self.intercept, 1.0 - rate * self.l2, rows.X.shape[1]
        weights, anchor, data, indices = (
            state.weights[0],
            state.anchor[0],
            rows.X.data,
            rows.X.indices,
        )
        bias, anchor_bias = (weights[columns], anchor[columns]) if one else (0.0, 0.0)
        anchored, factor = 0.0, 1.0
        for first in range(start, stop, len(tile.targets)):
            count = min(len(tile.targets), stop - first)
            gather(rows, first, count, tile)
            for i in range(count):
                fetch_ahead(rows, tile, i)
                score, anchor_score = 0.0, anchor_bias
                hop = hop_ahead(rows, tile, i)
                for k in entries(rows, tile.starts[i]):
                    fetch_column(rows, weights, k + hop)
                    fetch_column(rows, anchor, k + hop)
                    score = fma(np.float64(data[k]), weights[indices[k]], score)
                    anchor_score = fma(np.float64(data[k]), anchor[indices[k]], anchor_score)
                tile.anchored[0, i] = anchor_score
                move = move_of(loss, fma(factor, score, bias), rate, tile, i, count)
                bias, factor = fma(one, move, bias), factor * decay
                if not 1e-100 < abs(factor) < 1e100:
                    factor = _multiply_out(weights, columns, factor)
                move /= factor
                for k in entries(rows, tile.starts[i]):
                    weights[indices[k]] = fma(np.float64(data[k]), move, weights[indices[k]])
            anchored += measure(loss, tile.anchored, tile, count)
        _multiply_out(weights, columns, factor)
        if one:
            weights[columns] = bias
        return anchored


@helper
def _multiply_out(weights: Floats, columns: int, factor: float) -> float:
    for j in range(columns):
        weights[j] *= factor
    return 1.0
