"""How well a model predicts, from rows that come a piece at a time."""

import math

import numpy as np

from fastgd.arrays import Floats
from fastgd.model import Model


class Scores:
    """Weighted MSE, MAE and R², or accuracy and log loss."""

    def __init__(self, model: Model) -> None:
        self.model, self.rows, self.total = model, 0, 0.0
        self.sums = np.zeros(2)
        self.mean = self.scatter = 0.0  # of the targets

    def add(self, scores: Floats, targets: Floats, shares: Floats | None) -> None:
        """``targets`` are numbers, or positions in the model's classes."""
        shares = np.ones(len(targets)) if shares is None else shares
        if not (weight := float(shares.sum())):
            return
        if self.model.classes is None:
            misses = np.abs(self.model.from_scores(scores) - targets)
            terms = misses * misses, misses
        else:
            scores = scores if scores.ndim == 2 else np.column_stack([0.0 * scores, scores])
            own = scores[np.arange(len(scores)), targets.astype(np.intp)]
            terms = scores.argmax(axis=1) == targets, np.logaddexp.reduce(scores, axis=1) - own
        self.sums += [np.sum(shares * term) for term in terms]
        self.rows, self.total = self.rows + len(targets), self.total + weight
        mean = float(targets[0] + np.sum(shares * (targets - targets[0])) / weight)
        gap, share = mean - self.mean, weight / self.total
        self.scatter += np.sum(shares * (targets - mean) ** 2) + gap * gap * weight * (1 - share)
        self.mean += gap * share

    def results(self) -> dict[str, float]:
        first, second = (self.sums / self.total).tolist()
        if self.model.classes is not None:
            return {"accuracy": first} | (
                {"log_loss": second} if self.model.loss == "logistic" else {}
            )
        explained = 1.0 - self.sums[0] / self.scatter if self.scatter else math.nan
        return {"mse": first, "mae": second, "r2": float(explained)}
