"""A fitted model. It predicts with NumPy alone."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastgd import faults, inputs
from fastgd.arrays import Array, Floats, is_sparse
from fastgd.schema import Schema
from fastgd.sources import threads


@dataclass(eq=False, repr=False)
class Model:
    """The result of ``fit``.

    Attributes:
        coef: One for each column, in the data's own units. With three or more classes, a row of
            them for each class.
        intercept: A number, or one for each class.
        classes: The sorted labels, or None for regression. With two, ``coef`` scores the second.
        feature_names: What each coefficient is for, such as "age" or "colour=red", or None.
        loss: The loss, with any threshold that was chosen from the data.
        solver: The solver that ran.
        objective: The mean loss plus penalties, at exactly these coefficients.
        history: A record for each epoch: the ``objective`` after it, and the ``seconds`` it took.
        status: "converged" if ``tol`` was met, "stopped" if a rule of yours ended the fit, and
            otherwise "max_epochs". A callback sees "running", as does a Stream's user.
        resume: From a fit at a set rate or a Stream, what ``init=model`` needs to go on exactly.
        schema: After a fit on a table, what was done to each column. Print it.
    """

    coef: Floats
    intercept: float | Floats
    classes: Array | None
    feature_names: list[Any] | None
    loss: Any
    solver: str
    objective: float
    history: np.recarray
    status: str
    resume: Any = None
    schema: Schema | None = None

    @property
    def epochs(self) -> int:
        return len(self.history)

    def predict(self, X: Any, **reading: Any) -> Array:
        """Return a value for each row: a number, the mean for Poisson, or the likeliest label.

        ``X`` may be a file. ``reading`` takes the keywords of ``fit`` that say how one is written.
        """
        if type(X) is not np.ndarray and _is_elsewhere(X):
            return self._elsewhere("predict", X)
        return self.from_scores(self.decision_function(X, **reading))

    def from_scores(self, scores: Floats, labels: bool = True) -> Array:
        """Return the predictions for some scores. Without ``labels``, a class is its position."""
        if self.classes is None:
            return np.exp(scores) if self.loss == "poisson" else scores
        positions = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).view(np.uint8)
        return self.classes.take(positions) if labels else positions

    def predict_proba(self, X: Any, **reading: Any) -> Floats:
        """Return each row's probability of each class, in the order of ``classes``."""
        if self.loss != "logistic":
            raise ValueError(
                f'Only loss="logistic" gives probabilities, and this is {self.loss!r}.'
            )
        if _is_elsewhere(X):
            return self._elsewhere("predict_proba", X)
        return self.probabilities(self.decision_function(X, **reading))

    @staticmethod
    def probabilities(scores: Floats) -> Floats:
        """Classes run down the first axis meanwhile, where NumPy's reductions are fast."""
        lines = np.stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores.T.copy()
        lines -= lines.max(axis=0)
        np.exp(lines, out=lines)
        lines /= lines.sum(axis=0)
        return lines.T

    def decision_function(self, X: Any, **reading: Any) -> Floats:
        """Return ``x · coef + intercept`` for each row. A table's columns are matched by name."""
        if (
            type(X) is np.ndarray
            and X.shape == (1, self.coef.size)
            and X.dtype.char in "df"
            and self.coef.ndim == 1
        ):
            score = float(np.vdot(X, self.coef)) + self.intercept  # one row, without the overheads
            if math.isfinite(score):
                return np.array([score])
        if _is_elsewhere(X):
            return self._elsewhere("decision_function", X)
        if inputs.is_path(X) or (self.schema and inputs.is_frame(X)):
            from fastgd.tables import scoring

            return scoring.scores(self, X, reading)
        X, names = inputs.matching(X, self.feature_names, self.coef.shape[-1], "X")
        scores = _product(X, self.coef.T)
        if not np.isfinite(scores).all():
            faults.require_usable(X, "X", names)
        scores += self.intercept
        return scores

    def largest(self, count: int | None = None) -> list[tuple[str, float]]:
        """Return the names and values of the largest coefficients, in order."""
        names, found = self.feature_names or range(self.coef.shape[-1]), []
        sizes = np.abs(self.coef).ravel()
        places = np.flatnonzero(sizes) if sizes.size > 1000 and count else np.arange(sizes.size)
        for place in places[np.argsort(-sizes[places], kind="stable")[:count]]:
            line, column = divmod(int(place), len(names))
            label = (
                "" if self.classes is None or self.coef.ndim == 1 else f" → {self.classes[line]}"
            )
            found.append((f"{names[column]}{label}", float(self.coef.flat[place])))
        return found

    def save(self, path: Any) -> None:
        """Write one file, for ``fastgd.load``. A failure leaves any old file intact."""
        from fastgd import storage

        storage.save(self, path)

    def _elsewhere(self, method: str, X: Any) -> Any:
        """Predict on Dask's workers or on a GPU, and leave the result there."""
        if not inputs.is_dask(X):
            from fastgd.gpu.predicting import predicted

            return predicted(self, method, X)
        from fastgd.clusters import lazily

        function = getattr(self, method)
        return lazily(function, X, function(np.empty((0, self.coef.shape[-1]))))

    def __repr__(self) -> str:
        classes = "" if self.classes is None else f", classes={len(self.classes)}"
        return (
            f"Model(loss={self.loss!r}, solver={self.solver!r}, columns={self.coef.shape[-1]}"
            f"{classes}, status={self.status!r}, epochs={self.epochs}, "
            f"objective={self.objective:.8g})"
        )


def _is_elsewhere(X: Any) -> bool:
    return inputs.is_dask(X) or inputs.is_on_device(X)


def _product(X: Any, weights: Floats) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        if X.dtype == np.float64 or is_sparse(X) or X.size <= 2**16:
            return X @ weights
    out, step = np.empty((len(X), *weights.shape[1:])), 100_000 // X.shape[1] + 1

    def fill(start: int, stop: int) -> None:
        """Other types become doubles a block at a time, within the cache."""
        doubles = np.empty_like(X[:step], np.float64)
        for first in range(start, stop, step):
            rows = slice(first, min(first + step, stop))
            block = doubles[: rows.stop - first]
            block[...] = X[rows]
            with np.errstate(invalid="ignore", over="ignore"):
                np.dot(block, weights, out=out[rows])

    list(threads.over_blocks(fill, len(X), X.shape[1], threads.available()))
    return out
