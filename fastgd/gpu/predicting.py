"""Predictions for rows on a device, which stay there."""

from typing import Any

from fastgd import faults
from fastgd.gpu.arrays import BLOCK, card_of, like, on_device, on_host, xp


def predicted(model: Any, method: str, given: Any) -> Any:
    with card_of(given):
        X, coef = matrix(given), on_device(model.coef)
        if X.shape[1] != coef.shape[-1]:
            raise ValueError(f"X has {X.shape[1]} columns, but the model has {coef.shape[-1]}.")
        scores, step = xp.empty((len(X), *coef.shape[:-1])), BLOCK // X.shape[1] + 1
        for start in range(0, len(X), step):
            scores[start : start + step] = X[start : start + step] @ coef.T
        if not xp.isfinite(scores).all():
            blame(X)
        scores += on_device(model.intercept)
        if method == "predict_proba":
            scores = model.probabilities(scores)
        elif method == "predict":
            scores = model.from_scores(scores, labels=False)
            if model.classes is not None:  # a device cannot hold text
                numeric = model.classes.dtype.kind in "fiub"
                scores = (
                    on_device(model.classes)[scores] if numeric else model.classes[on_host(scores)]
                )
        return like(given, scores)


def matrix(X: Any) -> Any:
    X = on_device(X)
    if X.ndim != 2 or not X.shape[1]:
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}.")
    if X.dtype.kind not in "fiub":
        raise TypeError(f"X must hold real numbers, not {X.dtype} values.")
    return X


def blame(values: Any, name: str = "X") -> None:
    """Raise for the first unusable value. Only its row comes to the host."""
    step = BLOCK // values[:1].size + 1
    for start in range(0, len(values), step):
        block = values[start : start + step].astype(xp.float64)
        bad = ~(xp.abs(block) <= faults.LARGEST).reshape(len(block), -1).all(axis=1)
        if bad.any():
            row = int(bad.argmax())
            with faults.counting_from(start + row):
                faults.require_usable(on_host(block[row : row + 1]), name)
