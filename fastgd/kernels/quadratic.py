"""Full-batch epochs of squared loss from its Hessian."""

from fastgd.arrays import Floats
from fastgd.kernels.compiling import kernel
from fastgd.kernels.matrices import multiply
from fastgd.kernels.steps import State, penalty, step_all
from fastgd.updates import AnyUpdate


@kernel
def run_quadratic_epochs(
    hessian: Floats,
    slope: Floats,
    value: float,
    rates: Floats,
    update: AnyUpdate,
    state: State,
    moved: Floats,
    opening: Floats,
) -> int:
    """Run full-batch epochs for squared loss without the data.

    The loss has ``value``, ``slope`` and ``hessian`` at the anchor. Return the number of epochs
    run: it stops early once cancellation would cost the objective more than four digits.
    """
    weights, width = state.weights, len(state.l2)
    for epoch in range(len(rates)):
        loss, penalties = value, 0.0
        for j in range(width):
            moved[j] = weights[0, j] - state.anchor[0, j]
        multiply(hessian, moved, state.gradient)
        for j in range(width):
            loss += moved[j] * (slope[j] + 0.5 * state.gradient[0, j])
            penalties += penalty(weights[0, j], state.l2[j], state.l1[j])
        if loss + penalties < 1e-4 * value:
            return epoch
        opening[epoch] = loss + penalties
        for j in range(width):
            state.gradient[0, j] += slope[j]
        step_all(update, state, rates[epoch], 1.0)
    return len(rates)
