"""Steps under an ``l1`` penalty.

Once each weight's sign is chosen, the penalty is linear. So each epoch first chooses the signs, a
*face* of the penalty, and then takes the usual smooth step within that face.
"""

from typing import NamedTuple

import numpy as np

from fastgd.arrays import Array, Floats
from fastgd.kernels.matrices import coordinate_descent
from fastgd.penalties import shrink
from fastgd.solvers.metrics import Curvature, Diagonal, Full, Metric, condition, inverse_root
from fastgd.solvers.problem import Point, Problem, recentred


class Face(NamedTuple):
    """The smooth problem of one epoch, and the best ``step`` that the metric alone can see."""

    step: Floats
    metric: Metric  # moves the free weights only
    pull: Floats
    scale: float = 1.0  # by which a diagonal metric's steps have been too long or short
    # With l1:
    leaving: Floats = np.zeros(1)  # takes weights that are no longer free to zero
    signs: Floats | None = None  # that the penalised weights may take
    free: Array | None = None
    solved: bool = True  # whether ``step`` is known to minimise the quadratic model

    def confined(self, origin: Floats, move: Floats) -> Floats:
        """Return ``origin + move``, with zero for any weight that strays onto a third sign."""
        weights = origin + move
        if self.signs is not None:
            penalised = np.s_[:, : self.signs.shape[1]]
            part = weights[penalised]
            strayed = part * ((part * self.signs <= 0) & (part * origin[penalised] <= 0))
            part -= strayed
            if isinstance(self.metric, Diagonal):  # keep the mean prediction as it was
                weights[:, part.shape[1] :] += (strayed @ self.metric.means)[:, None]
        return weights


def steepest(point: Point, l1: Floats) -> Floats:
    """Return the objective's smallest subgradient, which is zero at the optimum."""
    signs = np.sign(point.weights)
    return np.where(signs, point.gradient + l1 * signs, shrink(point.gradient, l1))


def choose(
    problem: Problem, point: Point, diagonal: Diagonal, scale: float, curvature: Curvature | None
) -> Face:
    if curvature and problem.l1:
        return _by_newton(problem, point, curvature)
    if curvature:
        return Face(-curvature.inverse.solve(point.gradient), curvature.inverse, point.gradient)
    if problem.l1:
        return _by_shrinking(problem, point, diagonal, scale)
    return Face(-diagonal.solve(point.gradient), diagonal, point.gradient, scale)


def _by_shrinking(problem: Problem, point: Point, diagonal: Diagonal, scale: float) -> Face:
    """Take a proximal gradient step, and return the face of the result."""
    weights, l1, rates = point.weights, problem.l1s, scale * diagonal.inverse
    target = shrink(weights - rates * diagonal.centred(point.gradient), rates * l1)
    signs, free = np.sign(target), (target != 0) | (l1 == 0)
    step, leaving = (
        recentred(move, -diagonal.means) for move in (target - weights, -weights * ~free)
    )
    metric = diagonal._replace(inverse=diagonal.inverse * free)
    pull = point.gradient + l1 * signs
    return Face(step, metric, pull, scale, leaving, signs[:, : problem.source.columns], free)


def _by_newton(problem: Problem, point: Point, curvature: Curvature) -> Face:
    """Minimise the quadratic model with its penalty, and return the face of the result."""
    shape, start = point.weights.shape, point.weights.ravel()
    l1 = np.tile(problem.l1s, problem.outputs)
    hessian = curvature.hessian.copy()
    ridge = 1e-13 * hessian.diagonal() + (1e-14 * curvature.diagonal.magnitudes.ravel()) ** 2
    np.einsum("ii->i", hessian)[...] += ridge + 1e-12 * l1**2 / (point.objective + 1e-100) + 1e-100
    weights, signs, root, solved = penalised_minimum(hessian, l1, start, point.gradient.ravel())
    free = (signs != 0) | (l1 == 0)
    leaving = -start * ~free
    pull = (point.gradient.ravel() + l1 * signs + hessian @ leaving) * free
    metric = Full(root, np.empty((len(root), 0)))
    parts = weights - start, pull, leaving, signs, free
    step, pull, leaving, signs, free = (part.reshape(shape) for part in parts)
    return Face(step, metric, pull, 1.0, leaving, signs[:, : problem.source.columns], free, solved)


def penalised_minimum(
    hessian: Floats, l1: Floats, start: Floats, slope: Floats
) -> tuple[Floats, Floats, Floats, bool]:
    """Minimise a quadratic, whose gradient at ``start`` is ``slope``, plus an ``l1`` penalty.

    Coordinate descent finds the signs. Newton's method on their face undoes the correlations that
    would slow it down. Return the weights, the last face's signs and inverse root, and whether the
    minimum is certain.
    """
    weights, gradient = start.copy(), slope.copy()
    settled, solved = True, False
    for _ in range(int(np.clip(2e9 / len(l1) ** 3, 20, 300))):
        if settled:  # otherwise it would bring back the weights that the last move set to zero
            coordinate_descent(hessian, l1, weights, gradient, 20 + len(l1) // 4)
        signs, free = np.sign(weights), (weights != 0) | (l1 == 0)
        root = inverse_root(hessian, free)
        if root is None:
            root = np.diag(free / np.sqrt(hessian.diagonal()))
            break
        newton = -root @ ((gradient + l1 * signs) @ root)
        move = _best_move(hessian, l1, weights, gradient, newton)
        weights += move
        gradient += hessian @ move
        settled = move is newton
        if settled and (np.abs(gradient) <= l1 * (1 + 1e-9))[~free].all():
            solved = condition(root, hessian) < 1e10
            break
    assert root is not None
    return weights, signs, root, solved


def _best_move(
    hessian: Floats, l1: Floats, weights: Floats, gradient: Floats, step: Floats
) -> Floats:
    """Follow ``step`` as far as pays, holding each penalised weight at zero once it gets there."""
    crossing = (l1 > 0) & (weights * (weights + step) < 0)
    if not crossing.any():
        return step
    arrivals = np.where(crossing, -weights / np.where(crossing, step, 1.0), np.inf)
    lengths = np.append(np.sort(arrivals[crossing]), 1.0)
    lengths = lengths[np.unique(np.geomspace(1, len(lengths), 12).round().astype(int)) - 1, None]
    moves = np.where(arrivals <= lengths, -weights, lengths * step)
    changes = np.einsum("ij,ij->i", moves, gradient + l1 * np.sign(weights) + 0.5 * moves @ hessian)
    return moves[np.argmin(changes)]
