"""Users' SciPy sparse matrices as checked CSR. Kernels trust every index."""

from typing import Any

import numpy as np
from scipy import sparse


def canonical(X: Any, name: str) -> Any:
    """Return a CSR array of floats with sorted, unique indices, uncopied if ``X`` is one."""
    if X.ndim != 2:
        raise ValueError(f"{name} must have rows and columns, but its shape is {X.shape}.")
    if X.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {X.dtype} values.")
    if X.shape[1] >= 2**31:
        raise ValueError(f"{name} has {X.shape[1]} columns, and the limit is {2**31 - 1}.")
    # SciPy's own conversions read out of bounds on a bad index, so check before converting.
    if X.format == "coo":
        for axis, places, limit in (("row", X.row, X.shape[0]), ("column", X.col, X.shape[1])):
            _require_within(places, limit, name, axis)
    elif X.format in ("csr", "csc", "bsr"):
        _require_compressed(X, name)
    if X.format != "csr":
        X = X.tocsr()
        _require_compressed(X, name)
    dtype = np.float32 if X.dtype == np.float32 else np.float64
    # A new wrapper forgets what the old one remembers of its order, which may no longer be true.
    X = sparse.csr_array((X.data.astype(dtype, copy=False), X.indices, X.indptr), X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _require_compressed(X: Any, name: str) -> None:
    lines, limit = np.array(X.shape[:: -1 if X.format == "csc" else 1]) // getattr(
        X, "blocksize", 1
    )
    ends = X.indptr
    fits = len(ends) == lines + 1 and ends[0] == 0 and ends[-1] <= min(len(X.indices), len(X.data))
    if not fits or (ends[1:] < ends[:-1]).any():
        raise ValueError(f"{name} is not a valid sparse matrix: its indptr does not fit its data.")
    _require_within(X.indices[: ends[-1]], limit, name, "row" if X.format == "csc" else "column")


def _require_within(places: Any, limit: int, name: str, axis: str) -> None:
    unsigned = places.view(f"u{places.itemsize}")  # so that a negative index is a huge one
    if unsigned.max(initial=0) >= max(limit, 1):
        entry = unsigned.argmax()
        raise ValueError(
            f"{name}, stored entry {entry}: its {axis} index {places[entry]} is out of range for "
            f"{limit} {axis}s."
        )
