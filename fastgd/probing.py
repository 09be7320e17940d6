"""What a user's own loss is like on their targets, found by evaluating it."""

from typing import Any, NamedTuple

import numpy as np

from fastgd.arrays import Floats
from fastgd.custom import Loss
from fastgd.kernels.custom import compiled, tabulate

_SIZES = np.geomspace(1.1e-6, 0.9e6, 81)
_OFFSETS = np.concatenate([-_SIZES, [0.0], _SIZES])


class Probed(NamedTuple):
    loss: Any
    intercept: float  # about the best, with no columns
    kinked: bool


def probe(own: Loss, targets: Floats, shares: Floats | None) -> Probed:
    """Check the derivative, and find out whether the loss is convex, smooth and non-negative."""
    loss = compiled(own)()
    if shares is not None:
        targets, shares = targets[shares > 0], shares[shares > 0]
    ordered = np.sort(targets)
    sample = ordered[np.linspace(0, len(ordered) - 1, 65).astype(int)]
    spread = float(np.ptp(sample[16:49]) or np.ptp(sample) or 1.0)
    with np.errstate(all="ignore"):
        _check_derivative(loss, sample, spread)
        slopes = _table(loss, _grid(sample, spread), sample)[1]
        slopes = np.where(np.isfinite(slopes), slopes, np.nan)
        highest = np.fmax.accumulate(slopes, axis=1)
        convex = not (slopes < highest - 1e-7 * np.abs(highest) - 1e-12).any()

        best, least = _minima(loss, sample, spread)
        sides = _table(loss, best[:, None] + spread * np.array([-1e-4, -1e-7, 1e-7, 1e-4]), sample)[
            1
        ]
        kinked = bool((sides[:, 2] - sides[:, 1] > 0.5 * (sides[:, 3] - sides[:, 0]) + 1e-9).any())
        lowest = 0.0
        if least.min() < -1e-9:
            distinct, which = np.unique(targets, return_inverse=True)
            parts = np.array_split(distinct, len(distinct) // 2000 + 1)
            minima = np.concatenate([_minima(loss, part, spread)[1] for part in parts])
            lowest = float(np.average(minima[which], weights=shares))
        means = _table(loss, np.tile(best, (len(sample), 1)), sample)[0].mean(axis=0)
    intercept = best[np.argmin(np.nan_to_num(means, nan=np.inf))]
    step = 1e-8 * min(spread, max(1.0, float(np.ptp(best))))
    return Probed(type(loss)(lowest, step, convex), float(intercept), kinked)


def _table(loss: Any, predictions: Floats, targets: Floats) -> Floats:
    out = np.empty((2, *predictions.shape))
    tabulate(loss, np.array(predictions, order="C"), np.array(targets), out)
    return out


def _grid(targets: Floats, spread: float) -> Floats:
    """Return predictions about each target, and about zero for losses with a link."""
    around_zero = np.broadcast_to(_OFFSETS, (len(targets), len(_OFFSETS)))
    return np.sort(np.hstack([targets[:, None] + spread * _OFFSETS, around_zero]), axis=1)


def _check_derivative(loss: Any, targets: Floats, spread: float) -> None:
    offsets = _OFFSETS[(np.abs(_OFFSETS) > 1e-2) & (np.abs(_OFFSETS) < 30)]
    at = np.hstack([targets[:, None] + spread * offsets, np.tile(offsets, (len(targets), 1))])
    step = 1e-5 * np.concatenate([spread * np.abs(offsets), np.abs(offsets)]) + 1e-11 * np.abs(at)
    (values, slopes), before, after = (_table(loss, at + k * step, targets) for k in (0, -1, 1))
    left, right = (values - before[0]) / step, (after[0] - values) / step
    numerical = (left + right) / 2
    rounding = 1e-13 * (1 + np.abs(values) + np.abs(at * numerical)) / step
    allowed = 1e-4 * np.abs(numerical) + np.abs(right - left) + rounding  # a kink widens it
    if not np.isfinite(numerical).any():
        raise ValueError("The loss's value is not finite anywhere near these targets.")
    wrong = (
        np.isfinite(allowed) & (np.abs(values) < 1e100) & ~(np.abs(slopes - numerical) <= allowed)
    )
    wrong &= np.isfinite(slopes) | (np.abs(at) < 30)  # far out, a fair formula may overflow
    if wrong.any():
        row, column = np.unravel_index(np.argmin(np.where(wrong, np.abs(at), np.inf)), at.shape)
        raise ValueError(
            f"The loss's derivative is wrong: at prediction {at[row, column]:.6g} and target "
            f"{targets[row]:.6g} it returns {slopes[row, column]:.6g}, but the value's slope there "
            f"is {numerical[row, column]:.6g}. It must be the derivative by the prediction."
        )


def _minima(loss: Any, targets: Floats, spread: float) -> tuple[Floats, Floats]:
    """Return each target's best prediction and the loss there: a grid's best, then bisection."""
    grid, rows = _grid(targets, spread), np.arange(len(targets))
    values, slopes = _table(loss, grid, targets)
    values = np.where(np.isfinite(values), values, np.inf)
    # Where the loss levels off, prefer the prediction nearest to zero.
    level = values <= values.min(axis=1, keepdims=True) + 1e-12
    best = np.argmin(np.where(level, np.abs(grid), np.inf), axis=1)
    at_edge = (best == 0) | (best == grid.shape[1] - 1)
    if (at_edge & (values[rows, best] < 0) & (np.abs(slopes[rows, best]) > 1e-9)).any():
        raise ValueError("The loss falls without limit for some target, so it has no minimum.")
    low, high = (
        grid[rows, np.maximum(best - 2, 0)],
        grid[rows, np.minimum(best + 2, grid.shape[1] - 1)],
    )
    for _ in range(50):
        middle = (low + high) / 2
        value, slope = _table(loss, middle[:, None], targets)[:, :, 0]
        low, high = np.where(slope < 0, middle, low), np.where(slope < 0, high, middle)
    return middle, np.fmin(value, values[rows, best])
