"""How well a model predicts, from rows that come a part at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastgd.arrays import Floats, is_sparse
from fastgd.model import Model

_DRAWN = 5000  # rows for a picture


class Scores(NamedTuple):
    """Weighted sums over some rows."""

    rows: int
    total: float
    sums: Floats  # of squared and absolute errors, or of hits and log losses
    mean: float  # of the targets
    scatter: float
    values: list[float]  # of the targets, up to three
    drawn: Floats  # a random key, the first feature, the target and the prediction of some rows

    @classmethod
    def of(
        cls, model: Model, draw: bool, X: Any, targets: Floats, shares: Floats | None
    ) -> "Scores":
        """``targets`` are numbers, or positions in the model's classes, where -1 also means 0."""
        scores, shares = (
            model.decision_function(X),
            np.ones(len(targets)) if shares is None else shares,
        )
        predicted = model.from_scores(scores, labels=False)
        if model.classes is None:
            terms = (predicted - targets) ** 2, np.abs(predicted - targets)
        else:
            targets = targets.clip(0)
            scores = scores if scores.ndim == 2 else np.column_stack([0.0 * scores, scores])
            own = scores[np.arange(len(scores)), targets.astype(np.intp)]
            terms = predicted == targets, np.logaddexp.reduce(scores, axis=1) - own
        total, first = float(shares.sum()), targets[:1].sum()
        mean = float(first + np.sum(shares * (targets - first)) / (total or 1.0))
        values = np.unique(targets[:50])
        drawn = np.empty((0, 4))
        if draw:
            keys = np.random.default_rng(abs(hash(mean))).random(len(targets))
            feature = X[:, [0]].toarray() if is_sparse(X) else X[:, 0]
            drawn = _lowest(np.column_stack([keys, feature, targets, predicted]))
        return cls(
            len(targets),
            total,
            np.array([np.sum(shares * term) for term in terms]),
            mean,
            float(np.sum(shares * (targets - mean) ** 2)),
            (values if len(values) > 2 else np.unique(targets))[:3].tolist(),
            drawn,
        )

    def joined(self, other: "Scores") -> "Scores":
        total, gap = self.total + other.total, other.mean - self.mean
        share = other.total / (total or 1.0)
        return Scores(
            self.rows + other.rows,
            total,
            self.sums + other.sums,
            self.mean + gap * share,
            self.scatter + other.scatter + gap * gap * self.total * share,
            [*{*self.values, *other.values}][:3],
            _lowest(np.vstack([self.drawn, other.drawn])),
        )

    @property
    def sample(self) -> Floats:
        return self.drawn[:, 1:].T

    def results(self, model: Model) -> dict[str, float]:
        first, second = (self.sums / self.total).tolist()
        if model.classes is not None:
            return {"accuracy": first} | ({"log_loss": second} if model.loss == "logistic" else {})
        explained = 1.0 - float(self.sums[0]) / self.scatter if self.scatter else math.nan
        return {"mse": first, "mae": second, "r2": explained}


def _lowest(rows: Floats) -> Floats:
    return rows[np.argsort(rows[:, 0])[:_DRAWN]]
