"""L-BFGS: what recent epochs have shown of the curvature."""

from collections.abc import Callable

import numpy as np

from fastgd.arrays import Floats
from fastgd.kernels.secants import rewind, unwind
from fastgd.solvers.faces import Face
from fastgd.solvers.problem import Point, Problem
from fastgd.sources.layout import aligned, rounded_up


class Secants:
    """Keeps up to 20 moves and changes in the gradient: fewer where they would rival a pass."""

    def __init__(self, problem: Problem) -> None:
        source, self.size = problem.source, problem.size
        affordable = (source.count * source.row_work + 1e7) / (40 * source.width)
        self.pairs = aligned(int(np.clip(affordable, 6, 20)), 2, rounded_up(self.size))
        self.free, self.vector = aligned(2, rounded_up(self.size))
        self.free[: self.size] = 1.0
        self.count = 0

    def add(self, origin: Point, point: Point) -> tuple[Floats, Floats]:
        move, change = self.pairs[self.count % len(self.pairs), :, : self.size]
        np.subtract(point.weights.ravel(), origin.weights.ravel(), out=move)
        np.subtract(point.gradient.ravel(), origin.gradient.ravel(), out=change)
        self.count += 1
        return move.reshape(point.weights.shape), change.reshape(point.weights.shape)

    def rescale(self, factor: float) -> None:
        """Take note that all curvature has changed by this factor."""
        self.pairs[:, 1] *= factor

    def clear(self) -> None:
        self.count = 0

    def solve(self, face: Face, guess: Callable[[Floats], Floats]) -> Floats:
        """Apply the inverse Hessian to the pull, with ``guess`` for what no pair explains."""
        if not self.count:
            return guess(face.pull)
        if face.free is not None:
            self.free[: self.size] = face.free.ravel()
        newest_first = (self.count - 1 - np.arange(min(self.count, len(self.pairs)))) % len(
            self.pairs
        )
        arguments = self.pairs, newest_first, self.free, self.vector, np.empty((len(self.pairs), 2))
        vector = self.vector[: self.size].reshape(face.pull.shape)
        self.vector[self.size :], vector[...] = 0.0, face.pull
        unwind(*arguments)
        vector[...] = guess(vector)
        rewind(*arguments)
        return vector
