"""Finds the values that no fit can use, and names their row and column."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from fastgd.arrays import Array, is_sparse

LARGEST = 1e140  # so that sums of squares stay finite
SMALLEST = 1e-140
_first_row = ContextVar("first_row", default=0)


@contextlib.contextmanager
def counting_from(row: int) -> Iterator[None]:
    """Number rows from ``row`` in messages, while a slice of the user's data is checked."""
    token = _first_row.set(row)
    try:
        yield
    finally:
        _first_row.reset(token)


def is_tiny(sizes: Array) -> Array:
    """Return whether each size is too small to square, and yet not 0."""
    return (sizes > 0) & (sizes < SMALLEST)


def require_usable(values: Array, name: str, names: list[Any] | None = None) -> None:
    """Raise for the first value that is missing, infinite, or too large or small to square."""
    if is_sparse(values):
        return _require_usable_entries(values, name)
    step = max(1, 2**20 // max(values[:1].size, 1))
    peaks = np.zeros(values.shape[1:])
    for start in range(0, len(values), step):
        block = values[start : start + step].astype(np.float64)
        refuse(
            block, ~np.isfinite(block), name, "Drop the row, or fill the value in.", names, start
        )
        advice = f"The limit is {LARGEST:g}: change the units."
        refuse(block, np.abs(block) > LARGEST, name, advice, names, start)
        peaks = np.maximum(peaks, np.abs(block).max(axis=0))
    for index in np.flatnonzero(is_tiny(peaks)):
        place = name if values.ndim == 1 else f"{name}, column {label(index, names)}"
        raise ValueError(f"{place}: every value is below {SMALLEST:g}. Change the units.")


def _require_usable_entries(X: Any, name: str) -> None:
    sizes = np.abs(X.data.astype(np.float64))
    for entry in np.flatnonzero(~(sizes <= LARGEST))[:1]:
        row = np.searchsorted(X.indptr, entry, side="right") - 1
        place = f"{name}, row {row}, column {X.indices[entry]}"
        raise ValueError(
            f"{place}: the value is {X.data[entry]}. It must be finite, and at most {LARGEST:g}."
        )
    peaks = np.zeros(X.shape[1])
    np.maximum.at(peaks, X.indices, sizes)
    require_usable(peaks[None], name)


def require_visible(X: Any, name: str, names: list[Any] | None) -> None:
    """Raise for a column too small to square. Unlike other bad values, it spoils no sum."""
    if X.dtype != np.float64:
        return None
    if is_sparse(X):
        sample = np.abs(X.data[:: X.data.size // 1000 + 1])
        return require_usable(X, name) if is_tiny(sample).any() else None
    peaks = np.abs(X[:: len(X) // 8 + 1]).max(axis=0)
    if is_tiny(peaks).any():
        require_usable(X, name, names)


def refuse(
    values: Array,
    bad: Array,
    name: str,
    advice: str,
    names: list[Any] | None = None,
    first: int = 0,
) -> None:
    """Raise a ValueError that names the first place where ``bad`` is true, if there is one."""
    if bad.any():
        index = np.unravel_index(np.argmax(bad), bad.shape)
        place = f"{name}, row {_first_row.get() + first + index[0]}"
        if len(index) > 1:
            place += f", column {label(index[1], names)}"
        shown = str(values[index])
        raise ValueError(f"{place}: the value is {'NaN' if shown == 'nan' else shown}. {advice}")


def label(index: Any, names: list[Any] | None) -> str:
    return str(index) if names is None else f'"{names[index]}"'
