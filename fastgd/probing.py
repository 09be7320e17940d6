"""What a user's own loss is like on their targets, found by evaluating it."""

from typing import Any, NamedTuple

import numpy as np

from fastgd.arrays import Floats
from fastgd.custom import Loss
from fastgd.kernels.custom import compiled, tabulate


def _both_ways(least: float, most: float, count: int) -> Floats:
    sizes = np.geomspace(least, most, count)
    return np.concatenate([-sizes[::-1], sizes])


_OFFSETS = np.append(_both_ways(1.1e-6, 0.9e6, 81), 0.0)


class Probed(NamedTuple):
    loss: Any
    intercept: float  # about the best, with no columns
    kinked: bool


def probe(own: Loss, targets: Floats, shares: Floats | None) -> Probed:
    """Check the derivative, and find out whether the loss is convex, smooth and non-negative."""
    loss = compiled(own)()
    if shares is not None:
        targets, shares = targets[shares > 0], shares[shares > 0]
    sample = targets[:: len(targets) // 10_000 + 1]
    sample = np.sort(np.append(sample, [targets.min(), targets.max()]))
    sample = sample[np.linspace(0, len(sample) - 1, 65).astype(int)]
    spread = float(np.ptp(sample[16:49]) or np.ptp(sample) or 1.0)
    with np.errstate(all="ignore"):
        _check_derivative(loss, sample, spread)
        best, least = _minima(loss, sample, spread)
        lowest = 0.0
        if least.min() < 0:
            distinct, which = np.unique(targets, return_inverse=True)
            parts = np.array_split(distinct, len(distinct) // 2000 + 1)
            minima = np.concatenate([_minima(loss, part, spread)[1] for part in parts])
            lowest = float(np.average(minima[which], weights=shares))
        candidates = np.concatenate([[0.0], best, _OFFSETS])
        means = _table(loss, np.tile(candidates, (len(sample), 1)), sample)[0].mean(axis=0)
        intercept = float(candidates[np.argmin(np.where(np.isfinite(means), means, np.inf))])
        loss = type(loss)(lowest, 1e-8 * min(spread, 1.0), _is_convex(loss, sample, spread))
        return Probed(loss, intercept, _is_kinked(loss, sample, best, spread))


def _table(loss: Any, predictions: Floats, targets: Floats) -> Floats:
    out = np.empty((2, *predictions.shape))
    tabulate(loss, np.array(predictions, order="C"), np.array(targets), out)
    return out


def _grid(targets: Floats, spread: float) -> Floats:
    """Return predictions about each target, and about zero for losses with a link."""
    around_zero = np.broadcast_to(_OFFSETS, (len(targets), len(_OFFSETS)))
    return np.sort(np.hstack([targets[:, None] + spread * _OFFSETS, around_zero]), axis=1)


def _check_derivative(loss: Any, targets: Floats, spread: float) -> None:
    """Raise where six numerical slopes agree with each other, and not with the derivative.

    Their agreement rules out a kink, and rounding inside the user's formula.
    """
    near = _both_ways(1.3e-3 * min(spread, 1.0), 4.1 * spread, 40)
    near_zero = _both_ways(0.013, 4.1, 10)
    at = np.hstack([targets[:, None] + near, np.tile(near_zero, (len(targets), 1))])
    values, slopes = _table(loss, at, targets)
    if not np.isfinite(values).any():
        raise ValueError("The loss's value is not finite anywhere near these targets.")
    steps = [(at + size * np.append(near, near_zero)) - at for size in _both_ways(1.9e-5, 1e-3, 3)]
    numerical = np.array([(_table(loss, at + h, targets)[0] - values) / h for h in steps])
    middle = numerical[2:4].mean(axis=0)
    miss = np.abs(slopes - middle)
    visible = numerical.all(axis=0) | (miss * np.abs(steps[0]) > 1e-9 * (1 + np.abs(values)))
    wrong = visible & (miss > 1e-3 * np.abs(middle) + 3 * np.ptp(numerical, axis=0))
    wrong |= np.isfinite(middle) & np.isnan(slopes) & (np.abs(at) < 5)
    wrong &= wrong.sum(axis=0) >= 3
    if wrong.any():
        row, column = np.unravel_index(np.argmin(np.where(wrong, np.abs(at), np.inf)), at.shape)
        raise ValueError(
            f"The loss's derivative is wrong: at prediction {at[row, column]:.6g} and target "
            f"{targets[row]:.6g} it returns {slopes[row, column]:.6g}, but the value's slope there "
            f"is {middle[row, column]:.6g}. It must be the derivative by the prediction."
        )


def _is_convex(loss: Any, targets: Floats, spread: float) -> bool:
    values, slopes = _table(loss, _grid(targets, spread), targets)
    slopes = np.where(np.isfinite(values + slopes), slopes, np.nan)
    highest = np.fmax.accumulate(slopes, axis=1)
    noise = 1e-13 * min(1.0, float(np.nanmax(np.abs(slopes))))
    return not (slopes < highest - 1e-7 * np.abs(highest) - noise).any()


def _is_kinked(loss: Any, targets: Floats, best: Floats, spread: float) -> bool:
    """Return whether the derivative rises at the minimum as much in a hair as in a hundred."""
    hair = 1e-12 * (np.abs(best) + spread)
    around = best[:, None] + hair[:, None] * np.array([-1e6, -100, -1, 1, 100, 1e6])
    slopes = _table(loss, around, targets)[1]
    rises = slopes[:, 3:] - slopes[:, 2::-1]
    return bool((rises[:, 0] > 0.5 * np.abs(rises[:, 1:]).max(axis=1) + 1e-12).any())


def _minima(loss: Any, targets: Floats, spread: float) -> tuple[Floats, Floats]:
    """Return each target's best prediction and the loss there: a grid's best, then bisection."""
    grid, rows = _grid(targets, spread), np.arange(len(targets))
    values, slopes = _table(loss, grid, targets)
    values = np.where(np.isfinite(values), values, np.inf)
    # Where the loss levels off, prefer the prediction nearest to zero.
    level = values <= values.min(axis=1, keepdims=True)
    best, last = np.argmin(np.where(level, np.abs(grid), np.inf), axis=1), grid.shape[1] - 1
    least, still_falling = values[rows, best], np.abs(slopes[rows, best] * grid[rows, best])
    if ((best % last == 0) & (least < 0) & (still_falling > -1e-3 * least)).any():
        raise ValueError("The loss falls without limit for some target, so it has no minimum.")
    low, high = grid[rows, np.maximum(best - 2, 0)], grid[rows, np.minimum(best + 2, last)]
    for _ in range(50):
        middle = (low + high) / 2
        value, slope = _table(loss, middle[:, None], targets)[:, :, 0]
        low, high = np.where(slope < 0, middle, low), np.where(slope < 0, high, middle)
    return middle, np.fmin(value, least)
