"""A fitted model. It predicts with NumPy alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastgd import faults, inputs
from fastgd.arrays import Array, Floats, is_sparse
from fastgd.updates import Resume


@dataclass(eq=False, repr=False)
class Model:
    """The result of ``fit``.

    Attributes:
        coef: One for each column, in the data's own units. With three or more classes, a row of
            them for each class.
        intercept: A number, or one for each class.
        classes: The sorted labels, or None for regression. With two, ``coef`` scores the second.
        feature_names: The columns of the frame that was fitted, or None for an array.
        loss: The loss, with any threshold that was chosen from the data.
        solver: The solver that ran.
        objective: The mean loss plus penalties, at exactly these coefficients.
        history: A record for each epoch: the ``objective`` after it, and the ``seconds`` it took.
        status: "converged" if ``tol`` was met, "stopped" if a rule of yours ended the fit, and
            otherwise "max_epochs". A callback sees "running".
        resume: After a fit at a set rate, what ``init=model`` needs to go on exactly.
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
    resume: Resume | None = None

    @property
    def epochs(self) -> int:
        return len(self.history)

    def predict(self, X: Any) -> Array:
        """Return a value for each row: a number, the mean for Poisson, or the likeliest label."""
        scores = self.decision_function(X)
        if self.classes is None:
            return np.exp(scores) if self.loss == "poisson" else scores
        return self.classes[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0) * 1]

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each class, in the order of ``classes``."""
        if self.loss != "logistic":
            raise ValueError(
                f'Only loss="logistic" gives probabilities, and this is {self.loss!r}.'
            )
        scores = self.decision_function(X)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros_like(scores), scores])
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def decision_function(self, X: Any) -> Floats:
        """Return ``x · coef + intercept`` for each row. A frame's columns are matched by name."""
        X, names = inputs.matching(X, self.feature_names, self.coef.shape[-1], "X")
        with np.errstate(invalid="ignore", over="ignore"):
            # Other dense types become doubles a block at a time, within the cache.
            whole = X.dtype == np.float64 or is_sparse(X) or X.size <= 2**16
            blocks = [X] if whole else np.array_split(X, min(X.size >> 16, len(X)))
            products = [block @ self.coef.T for block in blocks]
        scores = products[0] if whole else np.concatenate(products)
        if not np.isfinite(scores).all():
            faults.require_usable(X, "X", names)
        scores += self.intercept
        return scores

    def __repr__(self) -> str:
        classes = "" if self.classes is None else f", classes={len(self.classes)}"
        return (
            f"Model(loss={self.loss!r}, solver={self.solver!r}, columns={self.coef.shape[-1]}"
            f"{classes}, status={self.status!r}, epochs={self.epochs}, "
            f"objective={self.objective:.8g})"
        )
