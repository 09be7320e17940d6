"""Too many weights for a Hessian: a step size for each, at the cost of the non-zeros alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from fastgd.arrays import Floats
from fastgd.kernels import leaders
from fastgd.losses import AnyLoss, CappedPoisson, Huber, Poisson, Quantile, Squared
from fastgd.penalties import penalty, shrink
from fastgd.settings import Settings
from fastgd.sources.layout import new_tile
from fastgd.streams.learners import Batch, Estimate, Learner
from fastgd.streams.newton import with_threshold


@dataclass
class Wide(Learner):
    """See ``kernels.leaders``. Its arrays are too large to copy, so rows change them in place."""

    table: Floats
    peaks: Floats
    totals: Floats

    @classmethod
    def starting(cls, weights: Floats, target: float) -> Self:
        table, totals = np.zeros((*weights.T.shape, 3)), np.zeros(4)
        table[..., leaders.PULL], table[..., leaders.STIFFNESS] = 1e-100 * weights.T, 1e-100
        totals[leaders.SCALE] = 1e-3 * abs(target) or 1e-3
        return cls(table, np.zeros(len(table)), totals)

    @property
    def scale(self) -> float:
        return float(self.totals[leaders.SCALE])

    def learned(self, batch: Batch, loss: AnyLoss, settings: Settings) -> Self:
        in_units = isinstance(loss, Squared | Huber | Quantile)
        if isinstance(loss, Poisson):
            loss = CappedPoisson(float(np.log(batch.targets.max() + 1.0) + 1.0))
        step = 2**22 * len(batch.targets) // (batch.X.size * self.table.shape[1] + 1) + 1
        for start in range(0, len(batch.targets), step):
            part = batch.cut(start, start + step)
            rows = part._replace(X=sparse.csr_array(part.X)).source(settings).rows
            state = leaders.Leaders(
                self.table, self.peaks, self.totals, settings.l2, settings.l1, in_units
            )
            smooth = with_threshold(loss, self.scale)
            leaders.follow(rows, state, smooth, new_tile(rows, self.table.shape[1]))
        return self

    def estimate(self, loss: AnyLoss, settings: Settings) -> Estimate:
        total = self.totals[leaders.TOTAL]
        penalised = total * (np.arange(len(self.table)) < len(self.table) - settings.intercept)
        pull, stiffness = self.table[..., leaders.PULL].T, self.table[..., leaders.STIFFNESS].T
        weights = shrink(pull, settings.l1 * penalised) / (stiffness + settings.l2 * penalised)
        cost = penalty(weights[:, penalised > 0], settings.l2, settings.l1).sum()
        return Estimate(weights, float(self.totals[leaders.LOSS] / total + cost), "sgd")

    def widened(self, old: Floats) -> Self:
        table, known = np.zeros((len(self.table), old.shape[1], 3)), max(len(old), 2)
        table[..., leaders.STIFFNESS] = 1e-100
        table[:, :known] = self.table
        table[..., leaders.PULL] = self.table[..., leaders.PULL] @ np.linalg.pinv(old).T
        return self.but(table=table)
