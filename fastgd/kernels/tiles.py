"""A loss applied to a tile of scores, in loops that the compiler vectorises."""

from typing import Any

import fastgd.kernels.elementary  # noqa: F401  (compiles the losses' exp and log)
from fastgd.arrays import Floats
from fastgd.kernels import softmax
from fastgd.kernels.compiling import helper, method, operation
from fastgd.kernels.loops import rolled
from fastgd.kernels.packs import LANES, load, sums, zeros
from fastgd.kernels.rows import Part, Tile, within
from fastgd.losses import AnyLoss, Softmax

value = method("value")
derivative = method("derivative")
curvature = method("curvature")


def _or_softmax(scalar: Any) -> Any:
    """Use the function of the same name in ``softmax`` for that loss, and ``scalar`` otherwise."""
    coupled = getattr(softmax, scalar.__name__)
    return operation(scalar, lambda loss, *_: coupled if loss.instance_class is Softmax else scalar)


@_or_softmax
def to_slopes(loss: AnyLoss, scores: Floats, tile: Tile, part: Part, measure: bool) -> None:
    """Replace scores by weighted derivatives. If ``measure``, leave the losses in ``spare[0]``."""
    for i in within(part):
        score, target = scores[0, i], tile.targets[i]
        if measure:
            tile.spare[0, i] = tile.shares[i] * value(loss, score, target)
        scores[0, i] = tile.shares[i] * derivative(loss, score, target)


@_or_softmax
def row_to_slopes(loss: AnyLoss, scores: Floats, target: float) -> None:
    """Replace one row's scores by derivatives."""
    scores[0] = derivative(loss, scores[0], target)


@helper
def measure(loss: AnyLoss, scores: Floats, tile: Tile, count: int) -> float:
    """Replace scores by weighted derivatives, and return the weighted sum of their losses."""
    to_slopes(loss, scores, tile, (0, count), True)
    total, whole = zeros(1), count & -LANES
    for i in rolled(whole, LANES):
        total = total + load(tile.spare, i)
    result = sums(total)[0]
    for i in range(whole, count):
        result += tile.spare[0, i]
    return result


@_or_softmax
def curvatures(loss: AnyLoss, tile: Tile, count: int, caution: float, out: Floats, at: int) -> None:
    """Write the weighted second derivatives at ``tile.scores`` to ``out``, from column ``at``.

    Where a loss is nearly straight, Newton's step overshoots. So each is at least ``caution`` times
    the curvature of the parabola that touches the loss here and has its minimum at 0.
    """
    line = out[0, at:]
    for i in range(count):
        score, target = tile.scores[0, i], tile.targets[i]
        height, slope = value(loss, score, target), derivative(loss, score, target)
        touching = slope * slope / (2.0 * height) if height > 1e-300 else 0.0
        line[i] = tile.shares[i] * max(curvature(loss, score, target), caution * touching)
