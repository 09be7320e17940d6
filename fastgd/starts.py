"""``init`` as starting weights."""

from typing import Any

import numpy as np

from fastgd import faults, inputs, options
from fastgd.arrays import Floats
from fastgd.model import Model
from fastgd.solvers.problem import Problem
from fastgd.solvers.routes import Start
from fastgd.targets import Task


def start_from(
    init: Any, problem: Problem, task: Task, names: list[Any] | None, seed: int
) -> Start:
    if init is None:
        return Start()
    weights = _weights(init, problem, task, names, seed)
    same_layout = isinstance(init, Model) and init.feature_names in (names, None)
    resume = init.resume if same_layout else None
    return Start(weights, resume if resume and resume.memory[1].shape == weights.shape else None)


def _weights(init: Any, problem: Problem, task: Task, names: list[Any] | None, seed: int) -> Floats:
    source, weights = problem.source, np.zeros((problem.outputs, problem.source.width))
    if isinstance(init, str):
        options.choice(init, "init", ["random"], ", None, coefficients or a Model")
        return np.random.default_rng(seed).standard_normal(out=weights)
    if isinstance(init, Model):
        if not np.array_equal(np.array(init.classes), np.array(task.classes)):
            raise ValueError(f"init has the classes {init.classes}, but y has {task.classes}.")
        weights[:, source.columns :] = np.reshape(init.intercept, (-1, 1))
        known, init = init.feature_names, init.coef
        if names and known and names != known:
            if set(names) != set(known):
                raise ValueError(f"init and X differ in the columns {set(names) ^ set(known)}.")
            init = init[..., [known.index(name) for name in names]]
    coef = inputs.matrix(np.atleast_2d(init), "init")[0]
    shape = (problem.outputs, source.columns)
    if coef.shape != shape:
        wanted = shape[problem.outputs == 1 :]
        raise ValueError(f"init has shape {np.shape(init)}, but the coefficients have {wanted}.")
    faults.refuse(coef, ~np.isfinite(coef), "init", "It must be finite.")
    weights[:, : source.columns] = coef
    return weights
