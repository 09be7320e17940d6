"""Coordinate ascent on the dual of a loss with a kink (Shalev-Shwartz and Zhang, 2013)."""

from typing import NamedTuple

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.matrices import shrink
from fastgd.kernels.packs import plus
from fastgd.kernels.rows import Rows, Tile, gather, has_intercept, row_at
from fastgd.kernels.storage import entries, entry, fetch_ahead
from fastgd.kernels.tiles import derivative
from fastgd.losses import RoundedKink


class Duals(NamedTuple):
    """Each weight is ``shrink(pull, l1) * give``, and the rows' slopes take from the pulls."""

    slopes: Floats  # for each row of X: between the two that its loss has
    pulls: Floats
    gives: Floats
    l1: float
    total: float  # of the rows' shares


@kernel
def ascend(rows: Rows, start: int, stop: int, kink: RoundedKink, state: Duals, tile: Tile) -> None:
    """Give each row in turn the best slope, with the others held."""
    slopes, pulls, gives, one = state.slopes, state.pulls, state.gives, rows.X.shape[1]
    for first in range(start, stop, len(tile.targets)):
        count = min(len(tile.targets), stop - first)
        gather(rows, first, count, tile)
        for i in range(count):
            fetch_ahead(rows, tile, i)
            row, share = row_at(rows, first + i), tile.shares[i] / state.total
            score, reach = (pulls[one] * gives[one], gives[one]) if has_intercept(rows) else (0, 0)
            for k in entries(rows, row):
                j, x = entry(rows, row, k)
                score = plus(score, x * gives[j] * shrink(pulls[j], state.l1))
                reach = plus(reach, x * gives[j] * x)
            slope = _best_slope(kink, score, tile.targets[i], slopes[row], share * reach + 1e-300)
            change, slopes[row] = share * (slope - slopes[row]), slope
            if change:
                for k in entries(rows, row):
                    j, x = entry(rows, row, k)
                    pulls[j] -= change * x
                if has_intercept(rows):
                    pulls[one] -= change


@helper
def _best_slope(kink: RoundedKink, score: float, target: float, old: float, reach: float) -> float:
    """A unit of slope lowers the score by ``reach``, which is like rounding the kink so widely."""
    rounded = RoundedKink(reach, kink.lean, kink.lean_per_target)
    return derivative(rounded, score + reach * old, target)
