"""The arguments of ``Stream.update``, checked."""

from typing import Any

import numpy as np

from fastgd import data, faults, inputs, targets
from fastgd.arrays import Array, Floats, is_sparse
from fastgd.streams.learners import Batch


def checked(X: Any, y: Any, weights: Any, loss: Any, known: Any) -> tuple[Batch, list[Any] | None]:
    """Return the rows that have weight, with any labels as given, and the columns' names."""
    if inputs.is_on_device(X):
        raise TypeError("A Stream takes rows on the host. For a GPU, use fit.")
    if not (inputs.is_frame(X) or is_sparse(X)) and np.ndim(X) == 1 and np.size(y) == 1:
        X = X.to_frame().T.infer_objects() if hasattr(X, "to_frame") else np.reshape(X, (1, -1))
    X, names = inputs.matching(X, known.names, known.columns, "X") if known else inputs.matrix(X)
    rows = X.shape[0]
    y, weights = (each if each is None or np.ndim(each) else [each] for each in (y, weights))
    y = targets.checked(y, rows, loss, "y")
    if rows:
        X = data.readable(X, "X")
        stored = X.data if is_sparse(X) else X.ravel()
        if not float(np.einsum("i,i", stored, stored)) < faults.LARGEST**2:
            faults.require_usable(X, "X", names)
    if weights is not None:
        weights = inputs.weights(weights, rows, "sample_weight")
        if not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    return Batch(X, y, weights), names


def with_classes(classes: Array | None, labels: Array, loss: str) -> Array:
    """Return the classes so far, followed by any that are new among ``labels``."""
    new = labels if classes is None else labels[targets.positions(labels, classes) < 0]
    if classes is not None and not len(new):
        return classes
    new = targets.tally(new, None)[0]
    if classes is not None:
        if (classes.dtype.kind in "fiub") != (new.dtype.kind in "fiub"):
            raise TypeError(f"y has the label {new[0]!r}, but the classes so far are {classes}.")
        new = np.concatenate([classes, new])
    if len(new) > (targets.MOST_CLASSES if loss == "logistic" else 2):
        raise ValueError(f'y would make {len(new)} classes: too many for loss="{loss}".')
    return new


def coded(labels: Array, classes: Array) -> Floats:
    """Return labels as the targets that a loss expects."""
    positions = targets.positions(labels, classes)
    return positions * 1.0 if len(classes) > 2 else positions * 2.0 - 1.0


def mixed(batch: Batch, seed: int) -> Batch:
    """Shuffle rows whose targets follow each other, as sorted ones do. Others need no copy."""
    y = batch.targets - batch.targets.mean()
    alike, spread = np.einsum("i,i", y[1:], y[:-1]), np.einsum("i,i", y, y)
    if not alike > max(0.1, 4 / len(y) ** 0.5) * spread:
        return batch
    order = np.random.default_rng(seed).permutation(len(y))
    return Batch._make(None if part is None else part[order] for part in batch)
