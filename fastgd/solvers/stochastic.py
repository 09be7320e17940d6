"""An epoch of per-sample or per-batch steps, as a way to turn a gradient into a direction."""

import numpy as np

from fastgd.arrays import Floats
from fastgd.solvers.metrics import Diagonal, Metric, inverse_root
from fastgd.solvers.problem import Problem, recentred
from fastgd.sources.visits import Visits


class Walker:
    """Runs preconditioned epochs with reduced variance, and learns how bold they can be.

    In the metric, no row has more curvature than all of them together, and the average row has
    about as much as there are weights. The rate allows for both.
    """

    def __init__(self, problem: Problem, batch: int, seed: int | None) -> None:
        self.problem, self.visits = problem, Visits(problem.source, batch, seed)
        self.epoch = 0
        # A root, and its matrices for the kernel.
        self._prepared: tuple[Floats, list[Floats]] = np.empty(0), []
        self.boldness = 2.0  # about the sum of an epoch's rates

    def walk(self, anchor: Floats, metric: Metric, pull: Floats) -> Floats:
        """Return the move that an epoch makes from ``anchor``, where the gradient is ``pull``."""
        problem, visits = self.problem, self.visits
        steps = problem.source.count / visits.batch
        means = np.zeros(problem.source.columns)
        matrices: list[Floats]
        if isinstance(metric, Diagonal):
            if problem.source.is_sparse:  # a centred step would touch every column
                metric = metric.uncentred()
            # Columns that move together can have all the curvature in one direction.
            rate = 1.0 / (np.vdot(metric.variances, metric.inverse) + 1 + steps / self.boldness)
            means, scale, matrices = metric.means, metric.inverse, []
            pull = metric.centred(pull)
        else:
            root = metric.root
            rate = 1.0 / (1.0 + root.shape[1] / visits.batch * (steps > 1) + steps / self.boldness)
            scale = np.where(root.any(axis=1), 1.0, 0.0).reshape(anchor.shape)
            if self._prepared[0] is not root:
                self._prepared = root, _as_matrices(root)
            matrices = self._prepared[1]
        self.epoch += 1
        centre, anchor = problem.source.centre + means, recentred(anchor, means)
        move = visits.reduced(
            self.epoch, problem.loss, problem.l2s, anchor, pull, centre, rate * scale, matrices
        )
        # Even on an exact parabola, the steps cover only this share of the way.
        return recentred(move, -means) / (1.0 - (1.0 - rate) ** steps)

    def review(self, length: float, metric: Metric) -> None:
        """Take note of how much of the last move the line search kept."""
        limit = np.inf if isinstance(metric, Diagonal) else 2.0
        change = 0.5 if length < 0.7 else 1.5 if length > 1 or self.boldness < 2 else 1.0
        self.boldness = min(max(change * self.boldness, 1e-3), limit)


def _as_matrices(root: Floats) -> list[Floats]:
    """Return the inverse Hessian, or its two factors where their product would lose its digits."""
    inverse = root @ root.T
    lengths = np.sqrt(inverse.diagonal()) + 1e-300
    moving = inverse.diagonal() > 0
    scaled = (inverse / lengths / lengths[:, None])[np.ix_(moving, moving)]
    if inverse_root(scaled - 1e-11 * np.eye(len(scaled)), moving[moving]) is not None:
        return [inverse]
    square = np.pad(root, ((0, 0), (0, len(root) - root.shape[1])))
    return [square.T, square]
