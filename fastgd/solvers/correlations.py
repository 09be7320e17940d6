"""Cheap guesses at how dense columns move together, from a sample of the rows."""

import numpy as np

from fastgd.arrays import Floats
from fastgd.losses import Squared
from fastgd.solvers.metrics import Diagonal, Mixing
from fastgd.solvers.problem import Goal, Problem
from fastgd.sources.memory import Memory


class Mixer:
    """Chooses among the guesses as a descent goes on."""

    def __init__(self, problem: Problem, goal: Goal) -> None:
        source = problem.source
        applies = not (source.is_sparse or problem.l1 or goal.batch)
        self.source = source if applies and isinstance(source, Memory) else None
        self.is_quadratic = isinstance(problem.loss, Squared)
        self.awaits_blocks = source.columns < source.count
        self.mixing: Mixing | None = None

    def first(self, diagonal: Diagonal) -> Mixing | None:
        if self.source and not self.is_quadratic:  # whose secants learn a factor for good
            self.mixing = _common_factor(self.source, diagonal)
        return self.mixing

    def next(self, diagonal: Diagonal, spent: float, pace: float) -> Mixing | None:
        """Buy blocks once as much work has been ``spent``.

        Several blocks hinder columns that all move together, so they also wait for a slow ``pace``.
        """
        if self.source and self.awaits_blocks:
            columns = self.source.columns
            size = columns if columns <= 512 else 64
            helps = size == columns or (pace > -0.6 and self.mixing is None)
            if helps and spent >= columns * size * (size + 400):
                self.mixing, self.awaits_blocks = _within_blocks(self.source, diagonal, size), False
        return self.mixing


def _common_factor(source: Memory, diagonal: Diagonal) -> Mixing | None:
    """Allow for one direction in which all columns move, if it stands far above the others."""
    x = source.sample(min(128, source.count // 3 + 1)).values(slice(None))
    x -= diagonal.means
    x *= np.sqrt(diagonal.inverse.mean(axis=0)[: source.columns])
    factor = x[0]
    for _ in range(3):  # power iteration
        factor = (x @ factor) @ x
        factor /= np.linalg.norm(factor)
    top = np.square(x @ factor).sum()
    # The largest eigenvalue of noise of the remaining size (Marchenko and Pastur, 1967).
    rest = (np.vdot(x, x) - top) * (len(x) ** -0.5 + source.columns**-0.5) ** 2
    if not rest < 0.2 * top:
        return None
    excess = (1.0 - max(rest / top, 1e-4)) * factor
    return lambda lines: lines - (lines @ factor)[:, None] * excess


def _within_blocks(source: Memory, diagonal: Diagonal, size: int) -> Mixing:
    """Allow for the correlations within each block of ``size`` neighbouring columns."""
    sample, columns = source.sample(16 * size), source.columns
    # Where l2 outweighs a column's variance, its correlations count for little.
    relevance = np.sqrt((diagonal.variances * diagonal.inverse).mean(axis=0)[:columns])
    blocks = np.tile(np.eye(size), (-(-columns // size), 1, 1))
    for block, start in zip(blocks, range(0, columns, size), strict=True):
        chosen = slice(start, min(start + size, columns))
        x = sample.columns_at(chosen) - diagonal.means[chosen]
        products = x.T @ x
        scales = relevance[chosen] / (np.sqrt(products.diagonal()) + 1e-300)
        block[: len(scales), : len(scales)] = 0.99 * products * scales * scales[:, None]
        np.fill_diagonal(block, 1.0)
    inverses = np.linalg.inv(blocks)

    def mix(lines: Floats) -> Floats:
        whole = np.zeros((len(lines), len(inverses), size))
        whole.reshape(len(lines), -1)[:, :columns] = lines
        return (whole.swapaxes(0, 1) @ inverses).swapaxes(0, 1).reshape(len(lines), -1)[:, :columns]

    return mix
