"""The textbook algorithm: epochs of per-sample or per-batch steps at set rates.

While a row is in the cache, it is also scored under the *anchor*, the weights that the epoch began
with. That gives the exact objective between epochs without another pass over the data.
"""

from typing import Any, NamedTuple

from fastgd import penalties
from fastgd.arrays import Floats, Indices
from fastgd.kernels.compiling import helper, kernel, method
from fastgd.kernels.loops import rolled
from fastgd.kernels.matrices import multiply
from fastgd.kernels.packs import (
    LANES,
    combine,
    fma,
    load,
    load_rows,
    pair_products,
    prefetch,
    store,
    sums,
    zeros,
)
from fastgd.kernels.rows import (
    Group,
    Rows,
    Tile,
    accumulate,
    coming,
    gather,
    group_at,
    predict,
    row_at,
)
from fastgd.kernels.shuffling import deal
from fastgd.kernels.tiles import derivative, measure, to_slopes
from fastgd.losses import Loss

penalty, stepped = helper(penalties.penalty), helper(penalties.stepped)
visit = method("visit")


class State(NamedTuple):
    """What steps read and write. Each matrix has a padded line for each output."""

    weights: Floats
    anchor: Floats
    gradient: Floats  # zero between steps
    l2: Floats  # for each column
    l1: Floats


class Epochs(NamedTuple):
    """Which epochs to run, and over which positions."""

    first: int
    rates: Floats
    start: int
    stop: int
    seed: int  # of the shuffle before each epoch; negative for none
    members: Indices


class Batches(NamedTuple):
    """Steps on batches of any size, for any loss and penalty."""

    size: int

    def visit(
        self, rows: Rows, start: int, stop: int, loss: Loss, rate: float, state: State, tile: Tile
    ) -> float:
        anchored, batch = 0.0, start
        for first in range(start, stop, len(tile.targets)):
            count = min(len(tile.targets), stop - first)
            gather(rows, first, count, tile)
            predict(rows, tile, (0, count), state.anchor, tile.anchored, True)
            anchored += measure(loss, tile.anchored, tile, count)
            while batch < first + count:
                end = min(batch + self.size, stop)
                part = max(batch - first, 0), min(end - first, count)
                predict(rows, tile, part, state.weights, tile.scores, False)
                to_slopes(loss, tile.scores, tile, part, False)
                accumulate(rows, tile, part, tile.scores, state.gradient)
                if end > first + count:
                    break
                _step(state, rate, 1.0 / (end - batch))
                batch = end
        return anchored


class Samples(NamedTuple):
    """Per-sample steps for one output and no ``l1``, four to a sweep over the weights.

    A step changes a later row's score by a multiple of the two rows' inner product. So one sweep
    takes four scores and six inner products, the four steps happen in scalars, and the next sweep
    applies them. This is exactly SGD, with a quarter of the waiting for each result.
    """

    l2: float
    intercept: float  # 1 or 0. The intercept does not decay, so it is kept apart, in a register

    def visit(
        self, rows: Rows, start: int, stop: int, loss: Loss, rate: float, state: State, tile: Tile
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
                s0 = _move(loss, p[0] + bias, rate, tile, i, count)
                score = fma(s0, g[0] + one, fma(decay, p[1], bias))
                s1 = _move(loss, score, rate, tile, i + 1, count)
                score = fma(s0, fma(decay, g[1], one), fma(decay**2, p[2], bias))
                s2 = _move(loss, fma(s1, g[2] + one, score), rate, tile, i + 2, count)
                score = fma(s0, fma(decay**2, g[3], one), fma(decay**3, p[3], bias))
                score = fma(s1, fma(decay, g[4], one), score)
                s3 = _move(loss, fma(s2, g[5] + one, score), rate, tile, i + 3, count)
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
def _move(loss: Loss, score: float, rate: float, tile: Tile, i: int, count: int) -> float:
    """Return the multiple of its row that one sample adds to the weights."""
    return -rate * tile.shares[i] * derivative(loss, score, tile.targets[i]) if i < count else 0.0


@helper
def _step(state: State, rate: float, share: float) -> None:
    for output in range(len(state.weights)):
        for j in range(len(state.l2)):
            weight, gradient = state.weights[output, j], share * state.gradient[output, j]
            state.weights[output, j] = stepped(weight, gradient, rate, state.l2[j], state.l1[j])
            state.gradient[output, j] = 0.0


@helper
def _drop_anchor(state: State) -> float:
    """Copy the weights to the anchor, and return their penalty."""
    total = 0.0
    for output in range(len(state.weights)):
        for j in range(len(state.l2)):
            state.anchor[output, j] = state.weights[output, j]
            total += penalty(state.weights[output, j], state.l2[j], state.l1[j])
    return total


@kernel
def run_epochs(
    rows: Rows, steps: Any, epochs: Epochs, loss: Loss, state: State, tile: Tile, opening: Floats
) -> None:
    """Run epochs, and add to ``opening`` the objective at the start of each."""
    count = rows.last + 1
    for i in range(len(epochs.rates)):
        if epochs.seed >= 0:
            deal(rows.order, epochs.members, epochs.seed, epochs.first + i, 0, count)
        if epochs.start == 0:
            opening[i] = _drop_anchor(state)
        rate = epochs.rates[i]
        opening[i] += visit(steps, rows, epochs.start, epochs.stop, loss, rate, state, tile) / count


@kernel
def run_quadratic_epochs(
    hessian: Floats,
    slope: Floats,
    value: float,
    rates: Floats,
    state: State,
    moved: Floats,
    opening: Floats,
) -> int:
    """Run full-batch epochs for squared loss without the data.

    The loss has ``value``, ``slope`` and ``hessian`` at the anchor. Return the number of epochs
    run: it stops early once cancellation would cost the objective more than four digits.
    """
    weights, width = state.weights, len(state.l2)
    for epoch in range(len(rates)):
        loss, penalties = value, 0.0
        for j in range(width):
            moved[j] = weights[0, j] - state.anchor[0, j]
        multiply(hessian, moved, state.gradient)
        for j in range(width):
            loss += moved[j] * (slope[j] + 0.5 * state.gradient[0, j])
            penalties += penalty(weights[0, j], state.l2[j], state.l1[j])
        if loss + penalties < 1e-4 * value:
            return epoch
        opening[epoch] = loss + penalties
        for j in range(width):
            state.gradient[0, j] += slope[j]
        _step(state, rates[epoch], 1.0)
    return len(rates)
