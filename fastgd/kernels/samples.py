"""Plain per-sample steps on dense rows: the commonest case, rearranged for speed."""

from typing import Any, NamedTuple

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper
from fastgd.kernels.dense import Group, coming, group_at, read
from fastgd.kernels.loops import rolled
from fastgd.kernels.packs import (
    LANES,
    combine,
    fma,
    load,
    load_rows,
    numbers,
    pair_products,
    prefetch,
    store,
    sums,
    within_size,
    zeros,
)
from fastgd.kernels.rows import Rows, Tile, gather, row_at
from fastgd.kernels.steps import State
from fastgd.kernels.storage import predict
from fastgd.kernels.tiles import derivative, measure, row_to_slopes
from fastgd.losses import AnyLoss


class DenseSamples(NamedTuple):
    """Four steps to a sweep over the weights, for one output and no ``l1``.

    A step changes a later row's score by a multiple of the two rows' inner product. So one sweep
    takes four scores and six inner products, the four steps happen in scalars, and the next sweep
    applies them. This is exactly SGD, with a quarter of the waiting for each result.
    """

    l2: float
    intercept: float  # 1 or 0. The intercept does not decay, so it is kept apart, in a register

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
        bias = state.weights[0, columns] if one else 0.0
        anchor_bias = state.anchor[0, columns] if one else 0.0
        nothing = row_at(rows, start) * columns  # any row will do for a move of 0
        anchored, due = 0.0, _Due((nothing, nothing, nothing, nothing), (0.0, 0.0, 0.0, 0.0), 1.0)
        for first in range(start, stop, len(tile.targets)):
            count = min(len(tile.targets), stop - first)
            gather(rows, first, count, tile)
            for i in rolled(count, 4):
                p, g = _sweep(rows, tile, i, due, state)
                s0 = move_of(loss, p[0] + bias, rate, tile, i, count)
                score = fma(s0, g[0] + one, fma(decay, p[1], bias))
                s1 = move_of(loss, score, rate, tile, i + 1, count)
                score = fma(s0, fma(decay, g[1], one), fma(decay**2, p[2], bias))
                s2 = move_of(loss, fma(s1, g[2] + one, score), rate, tile, i + 2, count)
                score = fma(s0, fma(decay**2, g[3], one), fma(decay**3, p[3], bias))
                score = fma(s1, fma(decay, g[4], one), score)
                s3 = move_of(loss, fma(s2, g[5] + one, score), rate, tile, i + 3, count)
                bias = fma(one, s0 + s1 + s2 + s3, bias)
                # What the later steps of the group leave of each move.
                left2 = decay if i + 3 < count else 1.0
                left1 = decay * left2 if i + 2 < count else 1.0
                left0 = decay * left1 if i + 1 < count else 1.0
                due = _Due(
                    group_at(tile, i), (s0 * left0, s1 * left1, s2 * left2, s3), decay * left0
                )
            for i in range(count):
                tile.anchored[0, i] += anchor_bias
            anchored += measure(loss, tile.anchored, tile, count)
        for column in rolled(columns, LANES):
            _apply(rows, due, state.weights, column)
        if one:
            state.weights[0, columns] = bias
        return anchored


class DenseSingles(NamedTuple):
    """For softmax or ``l1``: one sweep takes a row's step, and scores the next row."""

    scores: Floats  # scratch, for each output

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
        anchored, width, weights, scores = 0.0, len(rows.centre), state.weights, self.scores
        for first in range(start, stop, len(tile.targets)):
            count = min(len(tile.targets), stop - first)
            gather(rows, first, count, tile)
            predict(rows, tile, (0, count), state.anchor, tile.anchored, True)
            anchored += measure(loss, tile.anchored, tile, count)
            predict(rows, tile, (0, 1), weights, tile.scores, False)
            for output in range(len(scores)):
                scores[output] = tile.scores[output, 0]
            for i in range(count):
                row_to_slopes(loss, scores, tile.targets[i])
                row, following = numbers(tile.starts, i, 1), numbers(tile.starts, i + 1, 1)
                for output in rolled(len(scores), 1):
                    move, score = -rate * tile.shares[i] * scores[output], zeros(1)
                    for column in rolled(width, LANES):
                        weight = load(weights, output * width + column)
                        weight = fma(load(state.l2, column) * -rate, weight, weight)
                        weight = fma(read(rows, row, column), move, weight)
                        weight = weight - within_size(weight, load(state.l1, column) * rate)
                        store(weights, output * width + column, weight)
                        score = fma(read(rows, following, column), weight, score)
                    scores[output] = sums(score)[0]
        return anchored


class _Due(NamedTuple):
    """Four steps that the weights have yet to take."""

    group: Group
    moves: tuple[float, ...]
    decay: float


@helper
def _apply(rows: Rows, due: _Due, weights: Floats, column: int) -> Any:
    x = load_rows(rows.X, due.group, column)
    vector = combine(x, due.moves, load(weights, column) * due.decay)
    store(weights, column, vector)
    return vector


@helper
def _sweep(rows: Rows, tile: Tile, i: int, due: _Due, state: State) -> tuple[Any, Any]:
    """Take the steps that are due. Return the next group's scores and its inner products."""
    group, (places, pace) = group_at(tile, i), coming(rows, tile, i)
    scores, anchored, inner = zeros(4), zeros(4), zeros(8)
    for column in rolled(rows.X.shape[1], LANES):
        prefetch(rows.X, places, pace * column)
        x = load_rows(rows.X, group, column)
        scores = fma(x, _apply(rows, due, state.weights, column), scores)
        anchored = fma(x, load(state.anchor, column), anchored)
        inner = pair_products(x, inner)
    store(tile.anchored, i, sums(anchored))
    return sums(scores), sums(inner)


@helper
def move_of(loss: AnyLoss, score: float, rate: float, tile: Tile, i: int, count: int) -> float:
    """Return the multiple of its row that one sample adds to the weights."""
    return -rate * tile.shares[i] * derivative(loss, score, tile.targets[i]) if i < count else 0.0
