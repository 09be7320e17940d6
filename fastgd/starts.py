"""``init`` as starting weights."""

from typing import Any

import numpy as np

from fastgd import faults, inputs, options
from fastgd.arrays import Floats
from fastgd.data import Data
from fastgd.model import Model
from fastgd.schema import Schema
from fastgd.solvers.problem import Problem
from fastgd.solvers.routes import Start


def start_from(init: Any, problem: Problem, data: Data, seed: int) -> Start:
    if init is None:
        return Start()
    weights = _weights(init, problem, data, seed)
    same_layout = isinstance(init, Model) and init.feature_names in (data.names, None)
    resume = init.resume if same_layout else None
    return Start(weights, resume if resume and resume.memory[1].shape == weights.shape else None)


def _weights(init: Any, problem: Problem, data: Data, seed: int) -> Floats:
    task, names = data.task, data.names
    source, weights = problem.source, np.zeros((problem.outputs, problem.source.width))
    if isinstance(init, str):
        options.choice(init, "init", ["random"], ", None, coefficients or a Model")
        return np.random.default_rng(seed).standard_normal(out=weights)
    if isinstance(init, Model):
        if not np.array_equal(np.array(init.classes), np.array(task.classes)):
            raise ValueError(f"init has the classes {init.classes}, but y has {task.classes}.")
        weights[:, source.columns :] = np.reshape(init.intercept, (-1, 1))
        known, schema, init = init.feature_names, init.schema, init.coef
        if names and known and names != known:
            if differing := _columns(names, data.schema) ^ _columns(known, schema):
                raise ValueError(f"init and X differ in the columns {differing}.")
            places = {name: place for place, name in enumerate(known)}  # a new level starts at 0
            init = np.insert(init, len(known), 0.0, -1)[..., [places.get(n, -1) for n in names]]
    coef = inputs.matrix(np.atleast_2d(init), "init")[0]
    shape = (problem.outputs, source.columns)
    if coef.shape != shape:
        wanted = shape[problem.outputs == 1 :]
        raise ValueError(f"init has shape {np.shape(init)}, but the coefficients have {wanted}.")
    faults.refuse(coef, ~np.isfinite(coef), "init", "It must be finite.")
    weights[:, : source.columns] = coef
    return weights


def _columns(names: list[Any], schema: Schema | None) -> set[Any]:
    return {column.name for column in schema.used} if schema else set(names)
