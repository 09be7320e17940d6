"""The array types that the package passes around, and small helpers on them."""

import math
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
    if shares is None:  # NumPy's own takes several times as long
        rank = max(math.ceil(q * len(values)) - 1, 0)
        return float(np.partition(values, rank)[rank])
    return float(np.quantile(values, q, method="inverted_cdf", weights=shares))


def digest(values: Floats, shares: Floats | None, size: int = 1024) -> tuple[Floats, Floats]:
    """Return about ``size`` values and weights with the same mean and ends, and close quantiles."""
    if shares is None:
        values, shares = np.sort(values), np.ones(len(values))
    else:
        order = np.flatnonzero(shares)
        order = order[np.argsort(values[order])]
        values, shares = values[order], shares[order]
    if len(values) <= size:
        return values, shares
    reached = np.cumsum(shares)
    edges = reached.searchsorted(np.linspace(0, reached[-1], size, endpoint=False))
    edges = np.unique(np.append(edges, [1, len(values) - 1]))
    weights = np.add.reduceat(shares, edges)
    return np.add.reduceat(values * shares, edges) / weights, weights


def stacked(blocks: list[Any]) -> Any:
    """Join dense or CSR blocks of rows."""
    if len(blocks) == 1:
        return blocks[0]
    if is_sparse(blocks[0]):
        return sys.modules["scipy.sparse"].vstack(blocks, "csr")
    return np.concatenate(blocks)
