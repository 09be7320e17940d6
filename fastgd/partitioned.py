"""Training data in parts: checked where each part is kept, and summed up in one round."""

import functools
import mmap
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgd import data, faults, inputs, targets
from fastgd.arrays import Array, Floats, digest
from fastgd.data import Data
from fastgd.settings import Settings
from fastgd.sources.parts import Block, Census, Keeper, Local, Parts, joined_digests, or_either
from fastgd.targets import Task


class Raw(NamedTuple):
    """A part as the user has it."""

    X: Any
    y: Any
    weights: Any
    first: int = 0  # the number of its first row
    place: str = ""  # added to the names of arguments in messages


class _Checked(NamedTuple):
    X: Any
    y: Array
    weights: Floats | None
    blame: Callable[[], None]


class _Findings(NamedTuple):
    census: Census
    targets: tuple[Array, Floats]  # each class or a digest of the numbers, and their weights


def from_parts(
    keeper: Keeper, settings: Settings, names: list[Any] | None, labels: Array | None = None
) -> Data:
    """``keeper`` has Raw parts. If ``labels`` are given, each ``y`` holds positions in them."""
    classifies, loss = targets.classifies(settings.loss), settings.loss
    checked = keeper.converted(lambda raw: _checked(raw, names, loss))
    found = checked.fold(
        lambda part: part and _findings(part, classifies),
        or_either(functools.partial(_joined, classifies)),
    )
    if found is None:
        raise ValueError("X has no rows with a weight above zero, so there is nothing to fit.")
    census, (values, weights) = found
    y = values if labels is None else labels[values.astype(np.intp)]
    task = targets.task_for(loss, y, len(y), weights, settings.schedule is None, census.rows)
    coded = task.encode(y, len(y), "y")
    lookup = None if labels is None else (values, coded)
    encode = functools.partial(_encoded, task, census.rows / census.total, lookup)
    source = Parts(checked.converted(encode), census, settings.intercept, settings.threads)
    return Data(
        source,
        task,
        names,
        lambda: task.baseline(coded, weights),
        lambda: checked.fold(lambda part: part and part.blame(), lambda _, __: None),
    )


def from_slices(X: Array, y: Any, sample_weight: Any, settings: Settings) -> Data:
    """Take a memory map, or an array too large to copy, a slice at a time."""
    y = inputs.column(y, len(X), "y")
    weights = (
        None if sample_weight is None else inputs.column(sample_weight, len(X), "sample_weight")
    )
    step = max(settings.part_size // (8 * X.shape[1] + 32), 1)

    def load(start: int) -> Raw:
        _release(X)
        rows = slice(start, start + step)
        return Raw(X[rows], y[rows], None if weights is None else weights[rows], start)

    loaders = [functools.partial(load, start) for start in range(0, len(X), step)]
    return from_parts(local(loaders, settings), settings, None)


def local(loaders: list[Any], settings: Settings) -> Local:
    return Local(loaders, settings.threads, min(settings.budget // (4 * settings.part_size), 64))


def _release(X: Any) -> None:
    """Let go of a memory map's pages, unless they hold changes that are private to it."""
    if getattr(X, "mode", "c") != "c" and hasattr(mmap, "MADV_DONTNEED"):
        while isinstance(X, np.ndarray):
            X = X.base
        if isinstance(X, mmap.mmap):
            X.madvise(mmap.MADV_DONTNEED)


def _checked(raw: Raw | None, names: list[Any] | None, loss: Any) -> _Checked | None:
    if raw is None or not raw.X.shape[0]:
        return None
    with faults.counting_from(raw.first):
        name, rows, weights = f"X{raw.place}", raw.X.shape[0], None
        X = data.readable(inputs.matrix(raw.X, name)[0], name)
        faults.require_visible(X, name, names)
        y = targets.checked(raw.y, rows, loss, f"y{raw.place}")
        if raw.weights is not None:
            weights = inputs.weights(raw.weights, rows, f"sample_weight{raw.place}")
    blame = functools.partial(_blame, X, name, names, raw.first)
    if weights is not None and not weights.all():  # no sum will pass over the rows of weight 0
        blame()
    return _Checked(X, y, weights, blame) if weights is None or weights.any() else None


def _blame(X: Any, name: str, names: list[Any] | None, first: int) -> None:
    with faults.counting_from(first):
        faults.require_usable(X, name, names)


def _findings(part: _Checked, classifies: bool) -> _Findings:
    summary = targets.tally if classifies else digest
    return _Findings(Census.of(part.X, part.weights, 15), summary(part.y, part.weights))


def _joined(classifies: bool, first: _Findings, second: _Findings) -> _Findings:
    pair = first.targets, second.targets
    both = (
        targets.tally(*map(np.concatenate, zip(*pair, strict=True)))
        if classifies
        else joined_digests(*pair)
    )
    return _Findings(first.census.joined(second.census), both)


def _encoded(
    task: Task, scale: float, lookup: tuple[Array, Floats] | None, part: _Checked | None
) -> Block | None:
    """``lookup`` has the sorted positions that ``y`` may hold, and the target for each."""
    if part is None:
        return None
    if lookup is None:
        coded = task.encode(part.y, len(part.y), "y", part.weights)
    else:
        coded = lookup[1][lookup[0].searchsorted(part.y)]
    return part.X, coded, None if part.weights is None else part.weights * scale
