"""The elastic-net penalty. Each function works on one weight or on an array of them."""

from typing import Any

import numpy as np


def penalty(weight: Any, l2: Any, l1: Any) -> Any:
    """Return what ``weight`` adds to the objective."""
    return 0.5 * l2 * weight * weight + l1 * abs(weight)


def shrink(weight: Any, amount: Any) -> Any:
    """Move ``weight`` toward zero by ``amount``, and stop at exactly zero."""
    return weight - np.minimum(np.maximum(weight, -amount), amount)
