"""Losses, as functions of one prediction and one target.

A smooth loss has ``value``, ``derivative`` and ``curvature``. A loss with a kink has ``smoothed``
in place of ``curvature``. Every loss is convex and never negative, which the stopping rule relies
on. Losses for two classes see the targets -1 and +1.
"""

from typing import NamedTuple

from fastgd.elementary import exp, log


class Squared(NamedTuple):
    """Half the squared residual."""

    def value(self, prediction: float, target: float) -> float:
        return 0.5 * (prediction - target) * (prediction - target)

    def derivative(self, prediction: float, target: float) -> float:
        return prediction - target

    def curvature(self, prediction: float, target: float) -> float:
        return 1.0


class Logistic(NamedTuple):
    """``log(1 + exp(-target * prediction))``, arranged so that ``exp`` cannot overflow."""

    def value(self, prediction: float, target: float) -> float:
        return max(-target * prediction, 0.0) + log(1.0, exp(-abs(prediction)))

    def derivative(self, prediction: float, target: float) -> float:
        odds = exp(-abs(prediction))
        return -target * (odds if target * prediction > 0.0 else 1.0) / (1.0 + odds)

    def curvature(self, prediction: float, target: float) -> float:
        odds = exp(-abs(prediction))
        return odds / ((1.0 + odds) * (1.0 + odds))


class Poisson(NamedTuple):
    """Half the Poisson deviance. The prediction is the logarithm of the mean."""

    def value(self, prediction: float, target: float) -> float:
        miss = prediction - log(max(target, 1e-300), 0.0)
        # Near a perfect fit the formula cancels, and its series does not.
        series = 1 / 2 + miss * (1 / 6 + miss * (1 / 24 + miss * (1 / 120 + miss * (1 / 720))))
        formula = exp(prediction) - target - target * miss
        return target * miss * miss * series if abs(miss) < 0.01 else formula

    def derivative(self, prediction: float, target: float) -> float:
        return exp(prediction) - target

    def curvature(self, prediction: float, target: float) -> float:
        return exp(prediction)


class Huber(NamedTuple):
    """Half the squared residual within ``delta`` of the target, and linear beyond it."""

    delta: float

    def value(self, prediction: float, target: float) -> float:
        inner = min(abs(prediction - target), self.delta)
        return inner * (abs(prediction - target) - 0.5 * inner)

    def derivative(self, prediction: float, target: float) -> float:
        return min(max(prediction - target, -self.delta), self.delta)

    def curvature(self, prediction: float, target: float) -> float:
        return 1.0 if abs(prediction - target) <= self.delta else 0.0


class SquaredHinge(NamedTuple):
    """``max(0, 1 - target * prediction) ** 2``."""

    def value(self, prediction: float, target: float) -> float:
        shortfall = max(1.0 - target * prediction, 0.0)
        return shortfall * shortfall

    def derivative(self, prediction: float, target: float) -> float:
        return -2.0 * target * max(1.0 - target * prediction, 0.0)

    def curvature(self, prediction: float, target: float) -> float:
        return 2.0 if target * prediction <= 1.0 else 0.0


class Quantile(NamedTuple):
    """The pinball loss: ``q`` for each unit below the target, ``1 - q`` for each unit above."""

    q: float = 0.5

    def value(self, prediction: float, target: float) -> float:
        return max(self.q * (target - prediction), (1.0 - self.q) * (prediction - target))

    def derivative(self, prediction: float, target: float) -> float:
        return 1.0 - self.q if prediction > target else -self.q if prediction < target else 0.0

    def smoothed(self, width: float) -> "RoundedKink":
        return RoundedKink(width, 0.5 - self.q, 0.0)


class Hinge(NamedTuple):
    """``max(0, 1 - target * prediction)``."""

    def value(self, prediction: float, target: float) -> float:
        return max(1.0 - target * prediction, 0.0)

    def derivative(self, prediction: float, target: float) -> float:
        return -target if target * prediction < 1.0 else 0.0

    def smoothed(self, width: float) -> "RoundedKink":
        return RoundedKink(width, 0.0, -0.5)


class RoundedKink(NamedTuple):
    """Two lines that meet at the target, joined by a parabola ``width`` wide: Moreau's envelope.

    Their slopes are half a unit either side of ``lean + lean_per_target * target``.
    """

    width: float
    lean: float
    lean_per_target: float

    def value(self, prediction: float, target: float) -> float:
        middle = self.lean + self.lean_per_target * target
        slope = min(max((prediction - target) / self.width, middle - 0.5), middle + 0.5)
        return slope * (prediction - target - 0.5 * self.width * slope)

    def derivative(self, prediction: float, target: float) -> float:
        middle = self.lean + self.lean_per_target * target
        return min(max((prediction - target) / self.width, middle - 0.5), middle + 0.5)

    def curvature(self, prediction: float, target: float) -> float:
        middle = self.lean + self.lean_per_target * target
        inside = abs((prediction - target) / self.width - middle) <= 0.5
        return 1.0 / self.width if inside else 0.0


class Softmax(NamedTuple):
    """Cross-entropy of several classes, numbered from 0.

    Its predictions depend on each other, so it works on whole tiles: see ``kernels.softmax``.
    """

    classes: int


AnyLoss = (
    Squared | Logistic | Poisson | Huber | SquaredHinge | Quantile | Hinge | RoundedKink | Softmax
)


def is_convex(loss: AnyLoss) -> bool:
    """Only a user's own loss can fail to be."""
    return getattr(loss, "convex", True)


def has_kink(loss: AnyLoss) -> bool:
    return hasattr(loss, "smoothed")
