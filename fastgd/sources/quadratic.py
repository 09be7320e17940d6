"""Full-batch epochs of squared loss from the Gram matrix, which never touch the rows."""

import numpy as np

from fastgd.arrays import Floats
from fastgd.kernels.textbook import run_quadratic_epochs
from fastgd.losses import Squared
from fastgd.sources.layout import blocked, padded
from fastgd.sources.memory import Memory
from fastgd.sources.visits import new_state


class Quadratic:
    """Squared loss, expanded about an anchor that moves up whenever the expansion loses digits."""

    def __init__(self, source: Memory, l2: Floats, l1: Floats) -> None:
        self.source = source
        value, slope, hessian = source.quadratic()
        [self.hessian] = blocked([hessian], 1, source.width)
        self.spreads = np.sqrt(hessian.diagonal())
        self.state = new_state(np.zeros_like(slope), l2, l1)
        self.expansion: tuple[Floats, float] | None = padded(slope[0]), value

    def objective(self, weights: Floats) -> float | None:
        """Return the objective, unless the expansion would give it to fewer than 12 digits."""
        [objective] = self.descend(weights.copy(), np.zeros(1))
        moved = np.abs(weights[0] - self.state.anchor[0, : self.source.width])
        assert self.expansion is not None
        largest_terms = self.expansion[1] + (moved @ self.spreads) ** 2
        return objective if largest_terms <= 1e3 * objective else None

    def descend(self, weights: Floats, rates: Floats) -> Floats:
        """Step ``weights`` once for each rate. Return the objective before each step."""
        state, width = self.state, self.source.width
        state.weights[:, :width] = weights
        opening, moved, done = np.empty(len(rates)), np.empty(len(state.l2)), 0
        while done < len(rates):
            if self.expansion is None:
                state.anchor[...] = state.weights
                value, slope = self.source.loss_and_gradient(Squared(), state.weights[:, :width])
                self.expansion = padded(slope[0]), value
            done += run_quadratic_epochs(
                self.hessian, *self.expansion, rates[done:], state, moved, opening[done:]
            )
            if done < len(rates):
                self.expansion = None
        weights[...] = state.weights[:, :width]
        return opening
