"""Checked training data, as the solvers take it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fastgd import faults, inputs
from fastgd.arrays import Array, Floats
from fastgd.schema import Schema
from fastgd.settings import Settings
from fastgd.sources.memory import Memory
from fastgd.sources.source import Source
from fastgd.sources.sparse import in_memory
from fastgd.targets import Task, task_for

MOST_ROWS = 2**32 - 1


class Data(NamedTuple):
    source: Source
    task: Task
    names: list[Any] | None
    baseline: Callable[[], Floats]  # the intercepts of the best model without columns
    blame: Callable[[], None]  # raises for any cell that could have spoiled a sum
    schema: Schema | None = None
    is_sketch: bool = False  # whether the rows only stand for the real ones, under squared loss
    may_be_collinear: bool = False  # without a warning, as a stream's first rows are


def from_arrays(X: Any, y: Any, sample_weight: Any, settings: Settings) -> Data:
    X, names = inputs.matrix(X)
    X = readable(X, "X", settings.threads)
    faults.require_visible(X, "X", names)
    shares = inputs.row_weights(sample_weight, X.shape[0])
    task = task_for(settings.loss, y, X.shape[0], shares, settings.schedule is None)
    targets = task.encode(y, X.shape[0], "y", shares)
    source = in_memory(X, targets, shares, settings.intercept, settings.threads)

    def blame() -> None:
        faults.require_usable(X, "X", names)

    if source.count < X.shape[0]:  # no sum will pass over the rows of weight 0
        blame()
    return Data(source, task, names, lambda: task.baseline(targets, shares), blame)


def held_out(X: Any, y: Any, data: Data) -> Memory:
    """Return the rows of ``validation``."""
    source = data.source
    X, names = inputs.matching(X, data.names, source.columns, "validation X")
    X = readable(X, "validation X")
    faults.require_usable(X, "validation X", names)
    targets = data.task.encode(y, X.shape[0], "validation y")
    return in_memory(X, targets, None, source.intercept, source.threads)


def readable(X: Array, name: str, threads: int = 1) -> Array:
    if 0 in X.shape:
        raise ValueError(f"{name} is empty: its shape is {X.shape}.")
    if X.shape[0] > MOST_ROWS:
        raise ValueError(f"{name} has {X.shape[0]} rows, and the limit is {MOST_ROWS}.")
    return inputs.row_major(X, threads)
