"""Training data on a GPU: checked where it is, or moved there once it has been checked."""

from typing import Any

import numpy as np

from fastgd import faults, inputs, targets
from fastgd.custom import Loss
from fastgd.data import MOST_ROWS, Data
from fastgd.gpu.arrays import on_device, on_host, uploaded, xp
from fastgd.gpu.predicting import blame, matrix
from fastgd.gpu.source import Device
from fastgd.settings import Settings
from fastgd.sources.memory import Memory

SPARSE = (
    'The GPU takes only dense rows. For sparse ones, use SciPy\'s on the host, with device="cpu".'
)


def require_suitable(settings: Settings) -> None:
    if settings.solver == "sgd":
        raise ValueError(
            'solver="sgd" takes one row after another, which a GPU cannot share out. Use '
            '"minibatch", "batch" or "auto", or device="cpu".'
        )
    if isinstance(settings.loss, Loss):
        raise ValueError('A Loss of your own runs only on the CPU. Pass device="cpu".')


def moved(data: Data) -> Data:
    source = data.source
    if source.is_sparse:
        raise ValueError(SPARSE)
    if not isinstance(source, Memory):
        raise ValueError('The data exceeds the memory budget, or is on Dask. Pass device="cpu".')
    shares = None if source.shares is None else on_device(source.shares)
    return data._replace(
        source=Device(
            uploaded(source.stored), on_device(source.rows.targets), shares, source.intercept
        )
    )


def from_device(X: Any, y: Any, sample_weight: Any, settings: Settings) -> Data:
    if hasattr(X, "nnz") or "sparse" in str(getattr(X, "layout", "")):
        raise ValueError(SPARSE)
    X = matrix(X)
    if not 0 < len(X) <= MOST_ROWS:
        raise ValueError(f"X has {len(X)} rows. It needs from 1 to {MOST_ROWS}.")
    X = xp.ascontiguousarray(X, xp.float32 if X.dtype.str[1:] in ("f2", "f4", "b1") else xp.float64)
    peaks = xp.abs(X[:: len(X) // 8 + 1]).max(axis=0).astype(xp.float64)
    if faults.is_tiny(peaks).any():
        blame(X)
        faults.require_usable(on_host(xp.maximum(X.max(axis=0), -X.min(axis=0)))[None], "X")
    shares = None
    if sample_weight is not None:
        shares = _numbers(sample_weight, len(X), "sample_weight")
        if not (shares.min() >= 0 and shares.max() > 0):
            inputs.row_weights(on_host(shares), len(X))
        shares = shares * (xp.count_nonzero(shares) / shares.sum())
        if not shares.all():  # no sum will pass over the rows of weight 0
            blame(X)
    read = _classes if targets.classifies(settings.loss) else _values
    task, coded, baseline = read(y, len(X), shares, settings)
    return Data(
        Device(X, coded, shares, settings.intercept), task, None, baseline, lambda: blame(X)
    )


def _column(values: Any, rows: int, name: str) -> Any:
    if not inputs.is_on_device(values):
        return on_device(inputs.vector(values, rows, name))
    values = on_device(values)
    inputs.column(np.broadcast_to(0, values.shape), rows, name)  # for its errors
    if values.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {values.dtype} values.")
    return values.reshape(rows)


def _numbers(values: Any, rows: int, name: str) -> Any:
    numbers = xp.ascontiguousarray(_column(values, rows, name), xp.float64)
    blame(numbers, name)
    return numbers


def _values(y: Any, rows: int, shares: Any, settings: Settings) -> tuple[Any, Any, Any]:
    y = _numbers(y, rows, "y")
    if settings.loss == "poisson" and y.min() < 0:
        targets.checked(on_host(y), len(y), "poisson", "y")
    task = targets.task_for(settings.loss, None, rows, None, settings.schedule is None)
    if settings.loss in ("auto", "squared", "poisson"):
        summary = np.array([float(y.mean() if shares is None else y @ shares / shares.sum())])
    else:  # a quantile of a sample will do for a start
        summary = on_host((y if shares is None else y[shares > 0])[:: rows // 4096 + 1])
    return task, y, lambda: task.baseline(summary, None)


def _classes(y: Any, rows: int, shares: Any, settings: Settings) -> tuple[Any, Any, Any]:
    if inputs.is_on_device(y):
        y = _column(y, rows, "y")
        if y.dtype.kind == "f" and not xp.isfinite(y).all():
            targets.checked(on_host(y), len(y), "logistic", "y")
        labels, positions = xp.unique(y, return_inverse=True)
        labels = on_host(labels)
    else:
        y = inputs.column(y, rows, "y")
        labels = targets.tally(y, None)[0]
        positions = on_device(targets.positions(y, labels))
    weights = on_host(xp.bincount(positions, shares, len(labels))).astype(np.float64)
    task = targets.task_for(
        settings.loss, labels, len(labels), weights, settings.schedule is None, rows
    )
    coded = task.encode(labels, len(labels), "y", weights)
    return task, on_device(coded)[positions], lambda: task.baseline(coded, weights)
