"""The array types that the package passes around, and small helpers on them."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.uint32]
Array = NDArray[Any]


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def quantile(values: Floats, q: float, shares: Floats | None) -> float:
    """Return a quantile for which a whole-number share is the same as repeating the value."""
    return float(np.quantile(values, q, method="inverted_cdf", weights=shares))
