"""What a stream needs from a learner, and the learner for least squares."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg

from fastgd import data, fitting
from fastgd.arrays import Floats, is_sparse
from fastgd.losses import AnyLoss
from fastgd.settings import Settings
from fastgd.solvers.metrics import inverse_root
from fastgd.sources.memory import Memory
from fastgd.sources.sketch import Sketch
from fastgd.sources.sparse import in_memory

_WORST_CONDITION = 1e5


class Batch(NamedTuple):
    """Checked rows. Their weights are above 0, and as the user gave them."""

    X: Any
    targets: Floats
    weights: Floats | None

    def cut(self, start: int, stop: int) -> "Batch":
        return Batch._make(None if part is None else part[start:stop] for part in self)

    def dense(self) -> "Batch":
        return self._replace(X=self.X.toarray()) if is_sparse(self.X) else self

    def source(self, settings: Settings) -> Memory:
        return in_memory(*self, settings.intercept, settings.threads)


class Estimate(NamedTuple):
    weights: Floats  # a line for each output, with any intercept last
    objective: float
    solver: str
    status: str = "running"


@dataclass
class Learner:
    """Its fields are plain data, and are all of its state."""

    def learned(self, batch: Batch, loss: AnyLoss, settings: Settings) -> Self:
        """Return the learner after some rows. If this fails, ``self`` is as it was."""
        raise NotImplementedError

    def estimate(self, loss: AnyLoss, settings: Settings) -> Estimate:
        raise NotImplementedError

    def widened(self, old: Floats) -> Self:
        """Return the learner with more classes. ``old`` times the new scores gives the old ones."""
        raise NotImplementedError

    def but(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)


@dataclass
class Exact(Learner):
    """Squared loss. A sketch loses nothing, so the model is the fit of all rows, in any order."""

    sketch: tuple[Floats, Floats] | None = None
    gram: Floats | float = 0.0  # of further rows, while that is well enough conditioned
    inverse: Floats | None = None  # the diagonal of its inverse at some time. Rows only lower it

    def learned(self, batch: Batch, loss: AnyLoss, settings: Settings) -> Self:
        if self.sketch is None:
            X, targets, _ = batch.cut(0, 64).dense()
            first = np.column_stack([targets, X])
            sketch = Sketch.empty().widened(first[0] + (first - first[0]).mean(axis=0))
        else:
            sketch = Sketch(*self.sketch)
        if len(batch.targets) >= 256 and not is_sparse(batch.X):
            gram = _gram(batch, sketch.shift, settings)
            gram += self.gram
            inverse = self.inverse
            if inverse is None or not inverse @ gram.diagonal() < _WORST_CONDITION:
                root = inverse_root(gram, np.ones(len(gram), bool))
                inverse = None if root is None else np.einsum("ij,ij->i", root, root)
            if inverse is not None and inverse @ gram.diagonal() < _WORST_CONDITION:
                return self.but(sketch=tuple(sketch), gram=gram, inverse=inverse)
        for start in range(0, len(batch.targets), 4096):
            X, targets, weights = batch.cut(start, start + 4096).dense()
            sketch = sketch.plus([targets[:, None], X], weights)
        return self.but(sketch=tuple(sketch if np.ndim(self.gram) else sketch.centred()))

    def estimate(self, loss: AnyLoss, settings: Settings) -> Estimate:
        assert self.sketch
        sketch = Sketch(*self.sketch)
        if np.ndim(self.gram):
            sketch = sketch.plus_root(linalg.cholesky(self.gram))
        solver = "auto" if settings.l1 else "normal"
        settings = settings._replace(
            solver=solver, init=None, tol=settings.tol or "auto", max_epochs=10_000
        )
        X, y = sketch.rows()
        rows = data.from_arrays(X, y, None, settings)._replace(may_be_collinear=True)
        model = fitting.train(rows, None, settings)
        weights = np.append(model.coef, [model.intercept] * settings.intercept)
        return Estimate(weights[None], model.objective, model.solver, model.status)


def _gram(batch: Batch, shift: Floats, settings: Settings) -> Floats:
    """Return the Gram matrix of a sketch's columns, which takes a tenth of the time of its QR."""
    source = batch._replace(targets=batch.targets - shift[0]).source(
        settings._replace(intercept=True)
    )
    value, slope, hessian = source.centred(shift[1:]).quadratic()
    gram = np.empty((len(hessian) + 1,) * 2)  # ones, the target, the columns
    np.multiply(hessian[:-1, :-1], source.total, out=gram[2:, 2:])
    ones = np.concatenate([hessian[-1, -1:], -slope[0, -1:], hessian[-1, :-1]])
    target = np.concatenate([-slope[0, -1:], [2 * value], -slope[0, :-1]])
    gram[:2] = gram.T[:2] = source.total * np.array([ones, target])
    return gram
