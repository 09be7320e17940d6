"""``init`` as starting weights."""

from typing import Any, NamedTuple

import numpy as np

from fastgd import faults, inputs, options
from fastgd.arrays import Array, Floats
from fastgd.model import Model
from fastgd.schema import Schema
from fastgd.solvers.routes import Start
from fastgd.updates import Resume


class Shape(NamedTuple):
    """What the weights are for."""

    outputs: int
    columns: int
    intercept: bool
    classes: Array | None
    names: list[Any] | None
    schema: Schema | None = None


def start_from(init: Any, shape: Shape, seed: int) -> Start:
    if init is None:
        return Start()
    weights = _weights(init, shape, seed)
    resume = getattr(init, "resume", None)
    fits = isinstance(resume, Resume) and resume.memory[1].shape == weights.shape
    return Start(weights, resume if fits and init.feature_names in (shape.names, None) else None)


def _weights(init: Any, shape: Shape, seed: int) -> Floats:
    outputs, columns, intercept, classes, names, schema = shape
    weights = np.zeros((outputs, columns + intercept))
    if isinstance(init, str):
        options.choice(init, "init", ["random"], ", None, coefficients or a Model")
        return np.random.default_rng(seed).standard_normal(out=weights)
    if isinstance(init, Model):
        if not np.array_equal(np.array(init.classes), np.array(classes)):
            raise ValueError(f"init has the classes {init.classes}, but y has {classes}.")
        weights[:, columns:] = np.reshape(init.intercept, (-1, 1))
        known, its_schema, init = init.feature_names, init.schema, init.coef
        if names and known and names != known:
            if differing := _columns(names, schema) ^ _columns(known, its_schema):
                raise ValueError(f"init and X differ in the columns {differing}.")
            places = {name: place for place, name in enumerate(known)}  # a new level starts at 0
            init = np.insert(init, len(known), 0.0, -1)[..., [places.get(n, -1) for n in names]]
    coef = inputs.matrix(np.atleast_2d(init), "init")[0]
    if coef.shape != (outputs, columns):
        wanted = (outputs, columns)[outputs == 1 :]
        raise ValueError(f"init has shape {np.shape(init)}, but the coefficients have {wanted}.")
    faults.refuse(coef, ~np.isfinite(coef), "init", "It must be finite.")
    weights[:, :columns] = coef
    return weights


def _columns(names: list[Any], schema: Schema | None) -> set[Any]:
    return {column.name for column in schema.used} if schema else set(names)
