"""A start near the optimum for one round, where rounds are what a fit pays for."""

from collections import deque
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from fastgd.arrays import Floats
from fastgd.losses import AnyLoss, has_kink, is_convex
from fastgd.solvers.descent import descend
from fastgd.solvers.problem import LARGEST_HESSIAN, Goal, NotFinite, Problem
from fastgd.sources.memory import Memory
from fastgd.sources.parts import Local, Parts, added


def head_start(problem: Problem, start: Floats) -> Floats:
    """Each worker fits a sample of its own rows. Return the mean of those fits, if that is better.

    It is not if the rows are sorted.
    """
    source, loss = problem.source, problem.loss
    if not isinstance(source, Parts) or isinstance(source.keeper, Local):
        return start
    if problem.size > LARGEST_HESSIAN or has_kink(loss) or not is_convex(loss):
        return start
    share = max(2000 * problem.size / source.count, 0.02)
    fit = partial(_fitted, loss, problem.l2, problem.l1, start, share)
    total, opening, rows, summed = source.fold(fit, added)
    if not rows:
        return start
    mean = summed / rows
    return mean if problem.at(mean).objective < opening / total + problem.penalty(start) else start


def _fitted(loss: AnyLoss, l2: float, l1: float, start: Floats, share: float, part: Memory) -> Any:
    sample = part.sample(max(int(share * part.count), 100 * start.size))
    answer = [part.total, part.total * part.loss(loss, start), 0, 0.0 * start]
    if sample.count < 10 * start.size:
        return answer
    try:
        reports = descend(Problem(sample, loss, l2, l1), start, Goal(1e-4, proven=False))
        [last] = deque(islice(reports, 20), maxlen=1)
    except NotFinite:  # the first round on all rows will find the cell
        return answer
    usable = last.converged and np.isfinite(last.weights).all()
    return [*answer[:2], sample.total, sample.total * last.weights] if usable else answer
