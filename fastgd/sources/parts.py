"""Rows in parts that are never in one memory together: on a disk, or on a cluster's workers.

Each part becomes a ``Memory`` where it is kept, and answers for itself. Only the answers travel.
"""

import copy
import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from fastgd.arrays import Array, Floats, digest, is_sparse, stacked
from fastgd.losses import AnyLoss
from fastgd.sources.memory import Memory
from fastgd.sources.sparse import in_memory
from fastgd.sources.threads import in_order

Block = tuple[Any, Any, Floats | None]  # X, and the target and weight of each row
Step = Callable[[Memory], Memory | None]


class Keeper(Protocol):
    """Has the parts, and runs tasks on them."""

    def converted(self, convert: Callable[[Any], Any]) -> Self:
        """Return a keeper of ``convert(part)`` for each part."""

    def fold(self, task: Callable[[Any], Any], join: Callable[[Any, Any], Any]) -> Any:
        """Return the parts' results, joined in a fixed order. This is one *round*."""


class Local(NamedTuple):
    """Parts that this process loads when they are needed."""

    loaders: list[Callable[[], Any]]
    threads: int
    at_once: int = 1  # how many fit in memory

    def converted(self, convert: Callable[[Any], Any]) -> "Local":
        return self._replace(loaders=[lambda load=load: convert(load()) for load in self.loaders])  # type: ignore[misc]

    def fold(self, task: Callable[[Any], Any], join: Callable[[Any, Any], Any]) -> Any:
        threads = max(min(self.threads, self.at_once // 2), 1)
        return functools.reduce(join, in_order(lambda load: task(load()), self.loaders, threads))


class Census(NamedTuple):
    """What one round finds out about the rows whose weight is not 0."""

    rows: int
    total: float
    least: float  # weight
    work: float
    filled: Any  # for each sparse column, the rows that have it
    specimen: Any  # a few rows, spread over all

    @classmethod
    def of(cls, X: Any, weights: Floats | None, specimens: int) -> "Census":
        view = in_memory(X, np.empty(0), weights, False, 1)
        filled = 0
        if is_sparse(X):  # rows of weight 0 count against a column, as they do in memory
            filled = np.bincount(X.indices, minlength=X.shape[1]) - (X.shape[0] - view.count)
        least, work = view.least_share() * view.total, view.row_work * view.count
        return cls(view.count, view.total, least, work, filled, view.spread(specimens))

    def joined(self, other: "Census") -> "Census":
        rows = stacked([self.specimen, other.specimen])
        return Census(
            self.rows + other.rows,
            self.total + other.total,
            min(self.least, other.least),
            self.work + other.work,
            self.filled + other.filled,
            rows[:: rows.shape[0] // 64 + 1],
        )


class Parts:
    """A source over blocks of checked rows. A view is a list of steps for each part to take."""

    is_whole = False

    def __init__(self, keeper: Keeper, census: Census, intercept: bool, threads: int) -> None:
        self.keeper, self.census, self.intercept, self.threads = keeper, census, intercept, threads
        self.count, self.row_work = census.rows, census.work / census.rows
        self._total: float | None = float(census.rows)  # shares average 1
        self._steps: tuple[Step, ...] = ()
        rows = census.specimen
        self._adopt(in_memory(rows, np.zeros(rows.shape[0]), None, intercept, 1))

    def _adopt(self, specimen: Memory) -> None:
        self._latest: tuple[Any, Any] = None, None
        self._specimen, self.is_sparse, self.centre = specimen, specimen.is_sparse, specimen.centre
        self.columns, self.width = specimen.columns, specimen.width

    @property
    def total(self) -> float:
        if self._total is None:
            self._mean(lambda _: ())
        return self._total or 0.0

    def hessian_work(self, outputs: int) -> float:
        return self._specimen.hessian_work(outputs)

    # Other views of the same rows.

    def centred(self, centre: Floats) -> Self:
        return self._then(operator.methodcaller("centred", centre), self._specimen.centred(centre))

    def with_columns(self, chosen: Array) -> Self:
        step = operator.methodcaller("with_columns", chosen)
        other = self._then(step, step(self._specimen))
        other.row_work = self.row_work * len(chosen) / self.columns + 8
        return other

    def sample(self, count: int) -> Self:
        if count >= self.count:
            return self
        share = count / self.count
        other = self._then(lambda part: part.sample(math.ceil(share * part.count)), self._specimen)
        other.count, other._total = count, None
        return other

    def fading(self, loss: AnyLoss, weights: Floats, moved: Floats) -> Self | None:
        other = self._then(operator.methodcaller("fading", loss, weights, moved), self._specimen)
        other._total = None
        return other if other.total else None

    def over_rows(self, task: Callable[..., Any], join: Callable[[Any, Any], Any]) -> Any:
        return self.keeper.fold(lambda block: block and task(*block), or_either(join))

    def viewer(self, threads: int = 1) -> Callable[[Block | None], Memory | None]:
        """Return what makes this view of a block. It holds no reference to the other blocks."""
        return functools.partial(_viewed, self._steps, self.intercept, threads)

    # What the rows are like.

    def typical_centre(self) -> Floats:
        centre = self._specimen.typical_centre()
        return centre * (self.census.filled == self.count) if self.is_sparse else centre

    def ordinary_sizes(self) -> Floats:
        return self._specimen.ordinary_sizes()

    def least_share(self) -> float:
        return self.census.least / self.census.total

    def largest_square(self) -> float:
        return self.fold(operator.methodcaller("largest_square"), max)

    def largest_target(self) -> float:
        return self.fold(operator.methodcaller("largest_target"), max)

    # Sums.

    def loss(self, loss: AnyLoss, weights: Floats) -> float:
        return self._mean(lambda part: (part.loss(loss, weights),))[0]

    def loss_and_gradient(self, loss: AnyLoss, weights: Floats) -> tuple[float, Floats]:
        question = type(loss), loss, weights.tobytes()
        if self._latest[0] != question:  # a round is too dear to repeat
            self._latest = question, self._mean(lambda part: part.loss_and_gradient(loss, weights))
        return self._latest[1]

    def exact_loss_and_gradient(self, uncentred: Floats) -> tuple[float, Floats]:
        return self._mean(lambda part: part.exact_loss_and_gradient(uncentred))

    def moments(self, loss: AnyLoss, weights: Floats, caution: float, least: float = 0) -> Floats:
        return self._mean(lambda part: (part.moments(loss, weights, caution, least),))[0]

    def hessian(
        self, loss: AnyLoss, weights: Floats, caution: float, basis: Floats | None = None
    ) -> Floats:
        return self._mean(lambda part: (part.hessian(loss, weights, caution, basis),))[0]

    def quadratic(self) -> tuple[float, Floats, Floats]:
        return self._mean(lambda part: part.quadratic())

    def residuals(self, weights: Floats) -> tuple[Floats, Floats | None]:
        return self.fold(lambda part: digest(*part.residuals(weights)), joined_digests)

    def fold(self, task: Callable[[Memory], Any], join: Callable[[Any, Any], Any]) -> Any:
        """Run a round. Parts without rows in this view have no say."""
        view = self.viewer()

        def answer(block: Block | None) -> Any:
            with np.errstate(all="ignore"):
                return None if (part := view(block)) is None else task(part)

        return self.keeper.fold(answer, or_either(join))

    def _mean(self, task: Callable[[Memory], tuple[Any, ...]]) -> Any:
        def summed(part: Memory) -> list[Any]:
            return [part.total, *(part.total * value for value in task(part))]

        self._total, *sums = self.fold(summed, added) or [0.0]
        return tuple(value / self._total for value in sums)

    def _then(self, step: Step, specimen: Memory) -> Self:
        other = copy.copy(self)
        other._steps = (*self._steps, step)
        other._adopt(specimen)
        return other


def _viewed(
    steps: tuple[Step, ...], intercept: bool, threads: int, block: Block | None
) -> Memory | None:
    part = None if block is None else in_memory(*block, intercept, threads)
    for step in steps:
        part = None if part is None else step(part)
    return part


def added(first: list[Any], second: list[Any]) -> list[Any]:
    with np.errstate(all="ignore"):
        return list(map(operator.add, first, second))


def joined_digests(*digests: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    values, weights = map(np.concatenate, zip(*digests, strict=True))
    return digest(values, weights, 4096)


def or_either(join: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Extend ``join`` to results that are None."""
    return lambda a, b: b if a is None else a if b is None else join(a, b)
