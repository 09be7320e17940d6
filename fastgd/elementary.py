"""The two transcendental functions that losses use.

In Python they are the standard library's. In a kernel, ``kernels.elementary`` replaces them with
polynomials that the compiler can inline and vectorise.
"""

import math


def exp(x: float) -> float:
    """Return e to the power ``x``."""
    return math.exp(x)


def log(x: float, small: float) -> float:
    """Return the logarithm of ``x + small``, without losing the digits of ``small``."""
    return math.log(x) + math.log1p(small / x)
