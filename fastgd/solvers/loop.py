"""The one loop over epochs: history, the user's stopping rules, and the status."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgd.arrays import Floats
from fastgd.progress import Bar
from fastgd.solvers.problem import Report, Reports
from fastgd.updates import Resume

HISTORY = np.dtype((np.record, [("objective", np.float64), ("seconds", np.float64)]))


class Outcome(NamedTuple):
    weights: Floats
    objective: float
    history: np.recarray
    status: str
    report: Report
    resume: Resume | None = None


class Rules(NamedTuple):
    """What may end a fit, apart from convergence."""

    max_epochs: int
    min_delta: float | None = None
    callback: Callable[[Outcome], Any] | None = None
    validate: Callable[[Floats], float] | None = None
    patience: int = 0

    @property
    def watch_each_epoch(self) -> bool:
        return not (self.min_delta is None and self.callback is None and self.validate is None)


class _History:
    """Objectives and seconds for each epoch. Epochs run in one call share its time equally."""

    def __init__(self) -> None:
        self.table = np.empty((256, 2))
        self.epochs = self.known = 0
        self.clock = time.perf_counter()

    def add(self, report: Report) -> None:
        if self.epochs + report.epochs > len(self.table):
            self.table = np.concatenate([self.table, np.empty((self.epochs + report.epochs, 2))])
        if report.epochs:
            now = time.perf_counter()
            self.table[self.epochs : self.epochs + report.epochs, 1] = (
                now - self.clock
            ) / report.epochs
            self.clock = now
        self.table[self.known : self.known + len(report.objectives), 0] = report.objectives
        self.epochs += report.epochs
        self.known += len(report.objectives)

    def outcome(self, report: Report, status: str) -> Outcome:
        history = np.recarray(self.known, HISTORY, buf=self.table.data)
        return Outcome(
            report.weights, float(self.table[self.known - 1, 0]), history, status, report
        )


def run(
    reports: Reports, rules: Rules, opening: Callable[[], float], progress: bool | None
) -> Outcome:
    """Follow a solver's reports to the end of the fit. ``opening`` gives the starting objective."""
    previous = math.nan if rules.min_delta is None else opening()
    history = _History()
    best: Outcome | None = None
    least, status = math.inf, "max_epochs"
    with Bar(rules.max_epochs, progress, desc="fastgd", unit="epoch") as bar:
        for coming in reports:
            if history.epochs + coming.epochs > rules.max_epochs:
                break
            report = coming
            history.add(report)
            bar.show(history.epochs, *report.objectives[-1:])
            stop = False
            if report.epochs and rules.watch_each_epoch:
                now = history.outcome(report, "running")
                if rules.min_delta is not None:
                    stop, previous = abs(previous - now.objective) < rules.min_delta, now.objective
                if rules.validate:
                    score = rules.validate(now.weights)
                    if best is None or score < least:
                        best, least = now, score
                    stop |= history.epochs - len(best.history) >= rules.patience
                if rules.callback:
                    answer = rules.callback(now)
                    stop |= isinstance(answer, bool | np.bool_) and bool(answer)
                    history.clock = time.perf_counter()
            if report.converged or stop:
                status = "converged" if report.converged else "stopped"
                break
    outcome = history.outcome(report, status)
    if best and len(best.history) < history.epochs:
        return outcome._replace(weights=best.weights, objective=best.objective, status="stopped")
    return outcome
