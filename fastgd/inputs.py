"""Users' arrays and frames as checked numbers."""

import os
import sys
from typing import Any

import numpy as np

from fastgd.arrays import Array, Floats, is_sparse
from fastgd.faults import LARGEST, SMALLEST, label, refuse, require_usable
from fastgd.sources.threads import over_blocks

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def is_frame(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def is_on_device(value: Any) -> bool:
    """Return whether ``value`` is on a GPU. A frame would take these names for columns."""
    kind = type(value)
    if kind.__module__.startswith("cupy"):
        return True
    return value.is_cuda if hasattr(kind, "is_cuda") else hasattr(kind, "__cuda_array_interface__")


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def is_path(value: Any) -> bool:
    """Return whether ``value`` is a path, or a list of them."""
    many = isinstance(value, list | tuple) and value
    return isinstance(value[0] if many else value, str | os.PathLike)


def is_name(value: Any) -> bool:
    """Return whether ``value`` can only be the name or position of a column."""
    return isinstance(value, str | int | np.integer)


def is_table(X: Any, y: Any, has_options: bool) -> bool:
    """Return whether ``X`` needs a schema. A frame of numbers beside its ``y`` is just a matrix."""
    if not is_frame(X):
        return is_path(X)
    return has_options or is_name(y) or any(dtype.kind not in "fiub" for dtype in X.dtypes.values)


def matrix(X: Any, name: str = "X") -> tuple[Array, list[Any] | None]:
    """Return ``X`` as a 2-D array of numbers or a CSR array, and its column names."""
    names = None
    if is_frame(X):
        names, X = list(X.columns), _frame_values(X, name)
    elif is_sparse(X):
        from fastgd.sparse_inputs import canonical

        return canonical(X, name), None
    X = _array(X, name)
    if X.ndim != 2:
        hints = (
            " Pass an array, a pandas frame or a path.",
            f" For one feature, pass {name}.reshape(-1, 1).",
        )
        hint = hints[X.ndim] if X.ndim < 2 else ""
        raise ValueError(f"{name} must have rows and columns, but its shape is {X.shape}.{hint}")
    return _numbers(X, name), names


def matching(
    X: Any, names: list[Any] | None, columns: int, name: str
) -> tuple[Array, list[Any] | None]:
    """Like ``matrix``, for data that must have the columns that a model was fitted on."""
    if names is not None and is_frame(X) and list(X.columns) != names:
        if missing := [wanted for wanted in names if wanted not in X.columns]:
            raise ValueError(f"{name} lacks columns that the model was fitted on: {missing[:10]}.")
        X = X[names]
    X, names = matrix(X, name)
    if X.shape[1] != columns:
        raise ValueError(f"{name} has {X.shape[1]} columns, but the model has {columns}.")
    return X, names


def is_native(X: Array) -> bool:
    return X.dtype in _FLOATS and X.flags.c_contiguous and X.flags.aligned


def row_major(X: Array, threads: int = 1) -> Array:
    """Return ``X`` itself if kernels can read it, or else one copy that they can."""
    if is_sparse(X):
        return X
    if is_native(X):
        return X
    out = np.empty(X.shape, np.float32 if X.dtype.str[1:] in ("f2", "f4", "b1") else np.float64)
    step = max(16, 2**15 // X.shape[1])  # transposing is twice as fast within the cache

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            rows = slice(first, min(first + step, stop))
            out[rows] = X[rows]

    list(over_blocks(fill, len(X), 4 * X.shape[1], threads))
    return out


def column(values: Any, rows: int, name: str) -> Array:
    """Return one value of any type for each row."""
    if values is None:
        raise TypeError(f"{name} is None. It needs one value for each row of X.")
    if is_sparse(values) and values.shape[1:] in ((), (1,)):
        values = values.toarray()
    if isinstance(values, str):
        raise TypeError(f"{name} must hold the values themselves, unless X is a frame or a file.")
    given, values = values, _array(values, name)
    if values.dtype.kind == "U" and isinstance(given, list | tuple):
        values = np.array(given, dtype=object)  # or a NaN or a number among text would become text
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} must be a single column, but its shape is {values.shape}.")
    if len(values) != rows:
        raise ValueError(f"{name} has {len(values)} values, but X has {rows} rows.")
    return values


def vector(values: Any, rows: int, name: str) -> Floats:
    """Return one finite number for each row."""
    numbers = np.require(_numbers(column(values, rows, name), name), np.float64, ["C", "A"])
    if not SMALLEST**2 < np.einsum("i,i", numbers, numbers) < LARGEST**2:
        require_usable(numbers, name)
    return numbers


def weights(values: Any, rows: int, name: str) -> Floats:
    numbers = vector(values, rows, name)
    refuse(numbers, numbers < 0, name, "Weights cannot be negative.")
    return numbers


def row_weights(sample_weight: Any, rows: int) -> Floats | None:
    """Return the weights, scaled so that those above zero average 1."""
    if sample_weight is None:
        return None
    given = weights(sample_weight, rows, "sample_weight")
    if not given.any():
        raise ValueError("sample_weight is zero for every row, so there is nothing to fit.")
    return given * (np.count_nonzero(given) / given.sum())


def _array(values: Any, name: str) -> Array:
    if np.ma.isMaskedArray(values) if "numpy.ma" in sys.modules else False:
        mask = np.ma.getmaskarray(values)
        refuse(values, mask, name, "It is masked: drop the row, or fill the value in.")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a table: its rows differ in length.") from error


def _numbers(values: Array, name: str) -> Array:
    if values.dtype.kind in "fiub":
        return values
    if values.dtype.kind != "O":
        raise TypeError(f"{name} must hold real numbers, not {values.dtype} values.")
    strange = np.vectorize(lambda value: not hasattr(value, "__float__"), otypes=[bool])(values)
    refuse(values, strange, name, "It must be a number.")
    return values.astype(np.float64)


def _frame_values(frame: Any, name: str) -> Array:
    """Return a view of a frame's values if there is one, or else one row-major copy."""
    dtypes = list(frame.dtypes)
    for index, dtype in enumerate(dtypes):
        if dtype.kind not in "fiub":
            raise TypeError(
                f"{name}, column {label(index, list(frame.columns))}: it holds {dtype} values, not "
                "numbers. Drop it, or encode it, as with pandas.get_dummies."
            )
    single = all(dtype == np.float32 for dtype in dtypes)
    # pandas cannot say whether it would copy, but two copies would not share their memory.
    if len(frame) and np.shares_memory(frame.iloc[:1].to_numpy(), frame.iloc[:1].to_numpy()):
        return frame.to_numpy()
    out = np.empty(frame.shape, np.float32 if single else np.float64)
    step = max(4096, 2**19 // max(len(dtypes), 1))
    for start in range(0, len(out), step):
        out[start : start + step] = frame.iloc[start : start + step].to_numpy(
            out.dtype, na_value=np.nan
        )
    return out
