"""The softmax versions of the operations in ``tiles``. Inner loops run along the tile."""

from fastgd.arrays import Floats
from fastgd.elementary import exp, log
from fastgd.kernels.compiling import helper
from fastgd.kernels.packs import plus
from fastgd.kernels.rows import Part, Tile, within
from fastgd.losses import Softmax


@helper
def _to_probabilities(scores: Floats, tile: Tile, part: Part) -> None:
    """Replace scores by probabilities, and leave each row's loss in ``spare[0]``.

    ``spare[2]`` gets one minus the top probability, summed from the others so as to keep its
    digits.
    """
    losses, top, rest = tile.spare[0], tile.spare[1], tile.spare[2]
    for i in within(part):
        top[i], losses[i] = scores[0, i], -1.0
    for k in range(1, len(scores)):
        for i in within(part):
            top[i] = max(top[i], scores[k, i])
    for k in range(len(scores)):
        for i in within(part):
            losses[i] += 1.0 if scores[k, i] == top[i] else 0.0  # counts ties, for now
    for i in within(part):
        rest[i], losses[i] = losses[i], top[i] - scores[int(tile.targets[i]), i]
    for k in range(len(scores)):
        for i in within(part):
            odds = exp(scores[k, i] - top[i])
            rest[i] += 0.0 if scores[k, i] == top[i] else odds
            scores[k, i] = odds
    for i in within(part):
        losses[i] = tile.shares[i] * (losses[i] + log(1.0, rest[i]))
        top[i] = 1.0 / (1.0 + rest[i])
        rest[i] *= top[i]
    for k in range(len(scores)):
        for i in within(part):
            scores[k, i] *= top[i]


@helper
def _complement(probability: float, tile: Tile, i: int) -> float:
    rest = tile.spare[2, i]
    return rest if probability > 0.75 else 1.0 - probability


def to_slopes(loss: Softmax, scores: Floats, tile: Tile, part: Part, measure: bool) -> None:
    _to_probabilities(scores, tile, part)
    for i in within(part):
        k = int(tile.targets[i])
        scores[k, i] = -_complement(scores[k, i], tile, i)
    for k in range(loss.classes):
        for i in within(part):
            scores[k, i] *= tile.shares[i]


def row_to_slopes(loss: Softmax, scores: Floats, target: float) -> None:
    """With a single row, only loops along the classes can be vectorised."""
    top, total = scores[0], 0.0
    for k in range(1, len(scores)):
        top = max(top, scores[k])
    for k in range(len(scores)):
        scores[k] = exp(scores[k] - top)
        total = plus(total, scores[k])
    share = 1.0 / total
    for k in range(len(scores)):
        scores[k] = scores[k] * share - (k == target)


@helper
def _slope(tile: Tile, k: int, i: int) -> float:
    return tile.scores[k, i] - (1.0 if tile.targets[i] == k else 0.0)


def curvatures(loss: Softmax, tile: Tile, count: int, caution: float, out: Floats, at: int) -> None:
    """Write a line for each class and, if ``out`` has room, for each pair: 10, 20, 21, 30...

    The Hessian has the target's odds times the gradient's outer product in it. Caution adds more.
    """
    p, extra = tile.scores, tile.spare[1]
    _to_probabilities(p, tile, (0, count))
    for i in range(count):
        own, height = p[int(tile.targets[i]), i], tile.spare[0, i] / tile.shares[i]
        extra[i] = max(caution / (2.0 * height) - own / (1.0 - own), 0.0) if own < 0.5 else 0.0
    for k in range(loss.classes):
        line = out[k, at:]
        for i in range(count):
            bend = p[k, i] * _complement(p[k, i], tile, i)
            line[i] = tile.shares[i] * (bend + extra[i] * _slope(tile, k, i) ** 2)
        for other in range(k if len(out) > loss.classes else 0):
            line = out[loss.classes + k * (k - 1) // 2 + other, at:]
            for i in range(count):
                more = extra[i] * _slope(tile, k, i) * _slope(tile, other, i)
                line[i] = tile.shares[i] * (more - p[k, i] * p[other, i])
