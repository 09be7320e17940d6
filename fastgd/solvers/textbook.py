"""A set learning rate: the textbook algorithm, on the data as given."""

from collections.abc import Callable

import numpy as np

from fastgd.arrays import Floats
from fastgd.solvers.problem import Report, Reports
from fastgd.solvers.stability import Guard, Target
from fastgd.sources.stepping import Stepper
from fastgd.sources.threads import CALL


def descend(
    stepper: Stepper,
    rates_of: Callable[[int, int], Floats],
    epochs: range,
    guard: Guard,
    target: Target | None,
    watched: bool,
) -> Reports:
    """Run the epochs. If ``watched``, report each one as it ends.

    Kernels find the objective before each epoch at no cost, so otherwise reports lag by one.
    """
    done, total, settled = 0, epochs.stop - epochs.start, True
    while done < total:
        count = 1 if watched else int(4 * CALL / stepper.work)
        count = max(1, min(count, total - done, done // 8 if target else count))
        rates = rates_of(epochs.start + done, count)
        opening = stepper.run(epochs.start + done, rates)
        done += count
        objectives = opening[1:] if settled else opening
        settled = bool(target and target.is_near(opening)) or watched or done == total
        if settled:
            objectives = np.concatenate((objectives, (stepper.objective(done < total),)))
        guard.check(stepper.weights, opening[0], objectives, rates, done)
        converged = bool(settled and target and target.is_met(objectives[-1]))
        yield Report(stepper.weights.copy(), count, objectives, converged)
        if converged:
            return
