"""Too many weights for a Hessian: a step size for each, at the cost of the non-zeros alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastgd.arrays import Floats, is_sparse
from fastgd.kernels import leaders
from fastgd.losses import AnyLoss, Hinge, Poisson, Quantile
from fastgd.penalties import penalty, shrink
from fastgd.settings import Settings
from fastgd.solvers.problem import recentred
from fastgd.sources.layout import new_tile
from fastgd.streams.learners import Batch, Estimate, Learner
from fastgd.streams.newton import ROUNDING, with_threshold

_OPENING = 32  # rows that teach only the intercept, so that no other weight takes up its offset


@dataclass
class Wide(Learner):
    """See ``kernels.leaders``. Its arrays are too large to copy, so rows change them in place."""

    table: Floats
    peaks: Floats
    totals: Floats
    rows: int = 0
    centre: Any = None  # of dense columns: their means, whenever the rows have doubled
    sums: Any = None  # of the rows since then, minus ``centre``

    @classmethod
    def starting(cls, weights: Floats) -> Self:
        table, totals = np.zeros((*weights.T.shape, 3)), np.zeros(5)
        table[..., leaders.PULL], table[..., leaders.STIFFNESS] = 1e-100 * weights.T, 1e-100
        return cls(table, np.zeros((len(table), 2)), totals, _OPENING * bool(weights.any()))

    @property
    def scale(self) -> float:
        return float(self.totals[leaders.SCALE]) or 1.0

    def learned(self, batch: Batch, loss: AnyLoss, settings: Settings) -> Self:
        smooth: Any = with_threshold(loss, 1.0)
        degree = 2.0 * (smooth is not loss) + isinstance(loss, Quantile)
        if isinstance(loss, Hinge | Quantile):
            smooth = loss.smoothed(ROUNDING)
        if not is_sparse(batch.X):  # so that loops along a row are vectorised
            self.table, self.peaks = np.asfortranarray(self.table), np.asfortranarray(self.peaks)
            if not self.rows and settings.intercept:
                self.centre, self.sums = batch.X[0].astype(np.float64), np.zeros(batch.X.shape[1])
        fixed = settings.l2, settings.l1, degree, isinstance(loss, Poisson)
        start, count = 0, len(batch.targets)
        entries = batch.X.size / count if self.centre is None else len(self.centre)
        while start < count:
            end = max(_OPENING, 1 << self.rows.bit_length())
            stop = min(start + end - self.rows, start + int(2**21 / (entries + 1)) + 1, count)
            part, start = batch.cut(start, stop), stop
            opens = self.rows < _OPENING and settings.intercept
            if self.centre is None:
                rows, sums = part.source(settings).rows, np.empty(0)
            else:
                rows, sums = part.dense().source(settings).centred(self.centre).rows, self.sums
            state = leaders.Leaders(self.table, self.peaks, sums, self.totals, *fixed, opens)
            leaders.follow(rows, state, smooth, new_tile(rows, self.table.shape[1]))
            self.rows += len(part.targets)
            if self.centre is not None and self.rows == end:
                self._recentre(self.sums / end, settings)
        return self

    def _recentre(self, shift: Floats, settings: Settings) -> None:
        bias = self.table[-1]
        bias[:, leaders.PULL] += bias[:, leaders.STIFFNESS] * (
            self._weights(settings)[:, :-1] @ shift
        )
        self.centre, self.sums = self.centre + shift, 0.0 * shift

    def _weights(self, settings: Settings) -> Floats:
        total = self.totals[leaders.TOTAL]
        penalised = total * (np.arange(len(self.table)) < len(self.table) - settings.intercept)
        pull, stiffness = self.table[..., leaders.PULL].T, self.table[..., leaders.STIFFNESS].T
        return shrink(pull, settings.l1 * penalised) / (stiffness + settings.l2 * penalised)

    def estimate(self, loss: AnyLoss, settings: Settings) -> Estimate:
        weights = self._weights(settings)
        cost = penalty(weights[:, : len(self.table) - settings.intercept], settings.l2, settings.l1)
        objective = self.totals[leaders.LOSS] / self.totals[leaders.TOTAL] + cost.sum()
        weights = weights if self.centre is None else recentred(weights, -self.centre)
        return Estimate(weights, float(objective), "sgd")

    def widened(self, old: Floats) -> Self:
        table, known = np.zeros((len(self.table), old.shape[1], 3)), max(len(old), 2)
        table[..., leaders.STIFFNESS] = 1e-100
        table[:, :known] = self.table
        table[..., leaders.PULL] = self.table[..., leaders.PULL] @ np.linalg.pinv(old).T
        return self.but(table=table)
