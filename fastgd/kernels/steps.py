"""Applying an update rule: to every weight, or lazily to those that sparse rows touch."""

from typing import NamedTuple

import fastgd.kernels.elementary  # noqa: F401  (compiles exp and log)
from fastgd import penalties, updates
from fastgd.arrays import Array, Floats, Indices
from fastgd.kernels.compiling import helper, method
from fastgd.kernels.matrices import shrink
from fastgd.updates import AnyUpdate, Idle

penalty = helper(penalties.penalty)
turn, coast = method("turn"), method("coast")
for _name in ("powers", "raised", "decayed", "adaptive_gain", "coast_on_momentum"):
    helper(getattr(updates, _name))

STEPS, AWAKE = 0, 1


class State(NamedTuple):
    """What steps read and write. Each matrix has a padded line for each output."""

    weights: Floats
    anchor: Floats  # the weights that the epoch began with
    gradient: Floats  # zero between steps
    first: Floats  # the update rule's memory
    second: Floats
    l2: Floats  # for each column: all alike, but for the intercept
    l1: Floats
    counts: Array  # STEPS taken, and columns AWAKE for the coming step
    # Empty for dense rows:
    stamps: Array  # the steps that each column has taken, the coming one included if it is awake
    awake: Indices


@helper
def step_one(
    update: AnyUpdate,
    state: State,
    at: tuple[int, int],
    like: int,
    rate: float,
    share: float,
    count: int,
) -> None:
    """Step the weight ``at``, with the penalties of the column ``like``."""
    weight = state.weights[at]
    gradient = share * state.gradient[at] + state.l2[like] * weight
    direction, gain, first, second = turn(
        update, gradient, state.first[at], state.second[at], count
    )
    state.first[at], state.second[at] = first, second
    state.weights[at] = shrink(weight - rate * direction, rate * gain * state.l1[like])
    state.gradient[at] = 0.0


@helper
def step_all(update: AnyUpdate, state: State, rate: float, share: float) -> None:
    """Step every weight by ``share`` of the summed gradient."""
    count = state.counts[STEPS] + 1
    for k in range(len(state.weights)):
        for j in range(len(state.l2)):
            step_one(update, state, (k, j), j, rate, share, count)
    state.counts[STEPS] = count


@helper
def catch_up(update: AnyUpdate, state: State, j: int, rate: float) -> None:
    """Take the steps that column ``j`` has slept through."""
    stamp = state.stamps[j]
    idle = Idle(state.counts[STEPS] - stamp, stamp, rate, state.l2[0], state.l1[0])
    for k in range(len(state.weights) if idle.steps else 0):
        memory = coast(update, state.weights[k, j], state.first[k, j], state.second[k, j], idle)
        state.first[k, j], state.second[k, j] = memory[1], memory[2]
        state.weights[k, j] = memory[0]


@helper
def wake_all(update: AnyUpdate, state: State, rate: float) -> None:
    """Bring every column up to date: at the end of an epoch, before the rate changes."""
    for j in range(len(state.stamps)):
        catch_up(update, state, j, rate)
        state.stamps[j] = state.counts[STEPS]
