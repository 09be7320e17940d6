"""Approximations of the Hessian that turn a gradient into a step."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fastgd.arrays import Array, Floats
from fastgd.losses import RoundedKink, Squared
from fastgd.solvers.problem import EPS, Problem, recentred, require_finite
from fastgd.sources.source import Source
from fastgd.sources.threads import patiently

# A combination of columns smaller than this, next to the size of their values, is rounding error.
RESOLUTION = 1e-14
Mixing = Callable[[Floats], Floats]  # multiplies lines of scaled weights by inverse correlations


class Diagonal(NamedTuple):
    """Centres and scales the columns. Of how they move together, it knows only ``mixing``."""

    means: Floats  # of each column, weighted by curvature; zeros without an intercept
    variances: Floats  # about those means, without l2
    inverse: Floats  # of variance + l2; zero for a weight that must not move
    magnitudes: Floats  # root mean squares of the columns as stored
    mixing: Mixing | None = None

    @classmethod
    def of(cls, problem: Problem, sums: Floats, squares: Floats) -> "Diagonal":
        source = problem.source
        means, variances, magnitudes = np.zeros(source.columns), squares.copy(), np.sqrt(squares)
        if source.intercept and (mass := squares[:, -1:]).any():
            means = sums[:, :-1].sum(axis=0) / mass.sum()
            variances[:, :-1] += means * (means * mass - 2.0 * sums[:, :-1])
            np.maximum(variances, EPS * squares, out=variances)
            magnitudes[:, :-1] += np.abs(source.centre) * np.sqrt(mass)
        bends = variances + problem.l2s
        live = bends > (RESOLUTION * magnitudes) ** 2 + 1e-300
        return cls(means, variances, live / (bends + 1e-300), magnitudes)

    def centred(self, gradient: Floats) -> Floats:
        """Return the gradient for columns from which ``means`` have been subtracted."""
        out = gradient.copy()
        if out.shape[1] > len(self.means):
            out[:, :-1] -= gradient[:, -1:] * self.means
        return out

    def uncentred(self) -> "Diagonal":
        """Return the metric that only scales."""
        offsets = np.zeros_like(self.variances)
        offsets[:, : len(self.means)] = self.means**2 * self.variances[:, -1:]
        inverse = self.inverse / (1.0 + offsets * self.inverse)
        return Diagonal(0.0 * self.means, self.variances + offsets, inverse, self.magnitudes)

    def solve(self, gradient: Floats) -> Floats:
        step = self.centred(gradient) * self.inverse
        if self.mixing is not None:
            scales = np.sqrt(self.inverse[:, : len(self.means)])
            lines = step[:, : len(self.means)]
            lines[...] = self.mixing(lines / (scales + 1e-300)) * scales
        return recentred(step, -self.means)


class Full(NamedTuple):
    """The inverse of a whole Hessian, as ``root @ root.T``, over the flattened weights."""

    root: Floats
    flat: Floats  # directions without curvature, of unit length when scaled by the magnitudes

    def solve(self, gradient: Floats) -> Floats:
        return (self.root @ (gradient.ravel() @ self.root)).reshape(gradient.shape)


Metric = Diagonal | Full


def diagonal(problem: Problem, weights: Floats, caution: float) -> Diagonal:
    # l1 pulls on a weight even if none of its rows bends, so every column needs a step size.
    # And where a level has only one class, its steps must not grow as its curvature vanishes.
    bends_alike = isinstance(problem.loss, Squared)
    least = 0.0 if bends_alike else 0.03 if problem.l1 else 0.0 if problem.l2 else 1e-4
    moments = problem.source.moments(problem.loss, weights, caution, least)
    found, source = Diagonal.of(problem, *require_finite(moments)), problem.source
    stiff = isinstance(problem.loss, RoundedKink) and source.columns > source.count
    if (problem.is_wide or stiff) and not problem.l1:
        # The optimum is a combination of the rows. Scaling columns apart would lead away from
        # those, into directions that only l2 pulls back from.
        penalised = found.inverse[:, : source.columns]
        bends = found.variances[:, : source.columns].mean() + problem.l2 + 1e-300
        penalised[...] = (penalised > 0) / bends
    return found


class Curvature:
    """The objective's Hessian at some weights, from a sample of the rows or all of them."""

    def __init__(
        self,
        problem: Problem,
        sample: Source,
        weights: Floats,
        caution: float,
        hessian: Floats | None = None,
    ) -> None:
        self.problem, self.sample, self.weights, self.caution = problem, sample, weights, caution
        if hessian is None:
            hessian = sample.hessian(problem.loss, weights, caution)
        self.hessian = require_finite(hessian)
        blocks = own_blocks(self.hessian, problem.outputs)
        self.diagonal = Diagonal.of(problem, blocks[:, -1], blocks.diagonal(axis1=1, axis2=2))
        blocks += np.diag(problem.l2s)

    @cached_property
    def inverse(self) -> Full:
        """Invert the Hessian. Where rounding has spoiled it, read the rows again."""
        hessian = _anchored(self.hessian, self.problem.outputs)
        live = hessian.diagonal() > 0
        root = inverse_root(hessian, live)
        if root is not None and condition(root, hessian) < 1e10:
            lengths = root * self.diagonal.magnitudes.reshape(-1, 1)
            if np.vdot(lengths, lengths) < 1e22:
                return Full(root, self._dead(live))
        return patiently(self._inverted_again) if len(hessian) > 1000 else self._inverted_again()

    def _inverted_again(self) -> Full:
        """Whiten the columns as far as the Hessian allows, and take the Hessian of the result.

        One Hessian tells columns apart down to 1e-7 of their size. Two reach RESOLUTION.
        """
        problem, outputs = self.problem, self.problem.outputs
        shared = own_blocks(self.hessian, outputs).mean(axis=0)
        sizes = np.sqrt((self.diagonal.magnitudes**2).mean(axis=0) + problem.l2s)
        live = shared.diagonal() > 0
        scaling = _unit_columns(live) / sizes[live]
        values, vectors = np.linalg.eigh(scaling.T @ shared @ scaling)
        basis = scaling @ vectors / np.sqrt(np.maximum(values, RESOLUTION))
        hessian = self.sample.hessian(problem.loss, self.weights, self.caution, basis)
        own_blocks(hessian, outputs)[...] += basis.T @ (problem.l2s[:, None] * basis)
        values, vectors = np.linalg.eigh(_anchored(hessian, outputs))
        directions = (basis @ vectors.reshape(outputs, basis.shape[1], -1)).reshape(
            problem.size, -1
        )
        firm = values > RESOLUTION * values.max(initial=1.0)
        root, flat = directions[:, firm] / np.sqrt(values[firm]), directions[:, ~firm]
        flat /= np.linalg.norm(np.tile(sizes, outputs)[:, None] * flat, axis=0)
        # Of all equally good steps, take the least in standardised columns, leaving the intercept
        # free.
        spread = np.maximum(np.sqrt(self.diagonal.variances), 1e-6 * sizes)
        spread[:, problem.source.columns :] *= 1e-6
        spread = spread.reshape(-1, 1)
        root -= flat @ np.linalg.lstsq(spread * flat, spread * root, rcond=1e-14)[0]
        return Full(root, np.hstack([flat, self._dead(np.tile(live, outputs))]))

    def _dead(self, live: Array) -> Floats:
        """Return a flat direction for each weight that has no curvature at all."""
        return _unit_columns(~live) / np.maximum(self.diagonal.magnitudes.ravel()[~live], 1e-150)

    def dependent(self) -> tuple[int, ...]:
        """Return the columns that vary and take part in a flat direction."""
        metric = self.inverse
        if not metric.flat.size:
            return ()
        parts = np.abs(metric.flat) * np.sqrt(self.diagonal.variances).reshape(-1, 1)
        involved = (parts > 1e-4 * parts.max(axis=0)).any(axis=1) & (
            self.diagonal.inverse.ravel() > 0
        )
        columns = involved.reshape(self.weights.shape)[:, : self.problem.source.columns]
        return tuple(np.flatnonzero(columns.all(axis=0)).tolist())


def condition(root: Floats, hessian: Floats) -> float:
    """Return about the condition number of a Hessian scaled to a unit diagonal, from its root."""
    return float(np.einsum("ij,ij->i", root, root) @ hessian.diagonal())


def inverse_root(hessian: Floats, chosen: Array) -> Floats | None:
    """Return a root of the inverse over the chosen weights, or None if Cholesky's method fails."""
    whole = chosen.all()
    root = hessian if whole else hessian[np.ix_(chosen, chosen)]
    if root.size:
        factor, failed = lapack.dpotrf(root.T)
        if failed:
            return None
        root = lapack.dtrtri(factor, overwrite_c=True)[0]
    if whole:
        return root
    spread = np.zeros((len(hessian), len(root)))
    spread[chosen] = root
    return spread


def own_blocks(hessian: Floats, outputs: int) -> Floats:
    """Return a writable view of the block that each output has with itself."""
    width = len(hessian) // outputs
    return np.einsum("kikj->kij", hessian.reshape(outputs, width, outputs, width))


def _anchored(hessian: Floats, outputs: int) -> Floats:
    """Softmax ignores a change made to every class alike. Give such changes some curvature."""
    if outputs == 1:
        return hessian
    shared = own_blocks(hessian, outputs).mean(axis=0)
    return hessian + np.tile(shared / outputs, (outputs, outputs))


def _unit_columns(chosen: Array) -> Floats:
    return (np.arange(len(chosen))[:, None] == np.flatnonzero(chosen)).astype(np.float64)
