"""A loss by name, and ``y`` as the numbers that it expects."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastgd import faults, inputs, options
from fastgd.arrays import Array, Floats, quantile
from fastgd.custom import Loss
from fastgd.losses import (
    AnyLoss,
    Hinge,
    Huber,
    Logistic,
    Poisson,
    Quantile,
    Softmax,
    Squared,
    SquaredHinge,
)

_NAMED: dict[str, AnyLoss] = {
    "squared": Squared(),
    "logistic": Logistic(),
    "poisson": Poisson(),
    "huber": Huber(math.nan),  # the threshold comes from the data
    "quantile": Quantile(0.5),
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
}
MOST_CLASSES = 10_000


class Task(NamedTuple):
    """A loss, and for classification the label of each class."""

    loss: AnyLoss
    classes: Array | None
    own: Loss | None = None  # the user's, if ``loss`` was compiled from one
    own_intercept: float = 0.0

    @property
    def public_loss(self) -> str | Huber | Quantile | Loss:
        """Return the value of ``fit``'s ``loss`` that gives this same objective."""
        if self.own:
            return self.own
        if isinstance(self.loss, Huber | Quantile):
            return self.loss
        kind = Logistic if isinstance(self.loss, Softmax) else type(self.loss)
        return next(name for name, loss in _NAMED.items() if type(loss) is kind)

    def encode(self, y: Any, rows: int, name: str, shares: Floats | None = None) -> Floats:
        if self.classes is None:
            return checked(y, rows, self.public_loss, name)
        labels = inputs.column(y, rows, name)
        if len(self.classes) == 2:
            codes = labels == self.classes[1]
            known = codes | (labels == self.classes[0])
        else:
            codes = positions(labels, self.classes)
            known = codes >= 0
        unknown = ~known if shares is None else ~known & (shares > 0)
        faults.refuse(labels, unknown, name, "It is not one of the classes being fitted.")
        return codes * 2.0 - 1.0 if len(self.classes) == 2 else codes.astype(np.float64)

    def baseline(self, targets: Floats, shares: Floats | None) -> Floats:
        """Return an intercept for each output that is best, or close, when there are no columns."""
        if self.own:
            return np.array([self.own_intercept])
        if isinstance(self.loss, Softmax):
            counts = np.bincount(np.maximum(targets, 0).astype(np.intp), shares)
            return np.log(counts) - np.log(counts).mean()
        if isinstance(self.loss, Huber | Quantile):
            return np.array([quantile(targets, getattr(self.loss, "q", 0.5), shares)])
        if isinstance(self.loss, Logistic):
            positive = targets > 0
            odds = np.average(positive, weights=shares) / np.average(~positive, weights=shares)
            return np.log([odds])
        mean = (
            targets.sum() / len(targets) if shares is None else np.average(targets, weights=shares)
        )
        if isinstance(self.loss, Poisson):
            if not mean:
                raise ValueError('y is 0 in every row, so loss="poisson" has no minimum.')
            return np.log([mean])
        return np.array([mean])


def classifies(loss: Any, *others: str) -> bool:
    return isinstance(loss, str) and loss in ("logistic", "hinge", "squared_hinge", *others)


def task_for(
    loss: Any, y: Any, rows: int, shares: Floats | None, automatic: bool, stands_for: int = 0
) -> Task:
    """``y`` may be a summary that ``stands_for`` more rows than it has."""
    if isinstance(loss, Loss):
        from fastgd.probing import probe

        probed = probe(loss, inputs.vector(y, rows, "y"), shares)
        if probed.kinked and automatic:
            raise ValueError(
                'The loss\'s derivative jumps, and learning_rate="auto" needs a continuous one. '
                'Set a rate, or use Quantile(q) or "hinge".'
            )
        return Task(probed.loss, None, loss, probed.intercept)
    if isinstance(loss, Huber):
        return Task(Huber(options.number(loss.delta, "Huber's delta", positive=True)), None)
    if isinstance(loss, Quantile):
        if options.number(loss.q, "Quantile's q", positive=True) >= 1:
            raise ValueError(f"Quantile's q must be between 0 and 1, not {loss.q}.")
        return Task(Quantile(float(loss.q)), None)
    loss = "squared" if loss == "auto" else loss
    named = _NAMED[options.choice(loss, "loss", _NAMED, ", Huber(delta), Quantile(q) or Loss(...)")]
    if not classifies(loss):
        return Task(named, None)
    classes = _classes(inputs.column(y, rows, "y"), shares)
    if len(classes) < 2:
        raise ValueError(f'loss="{loss}" needs two classes, but y has one class, {classes[0]}.')
    if len(classes) == 2:
        return Task(named, classes)
    if (
        classes.dtype.kind == "f"
        and (classes % 1).any()
        and len(classes) > (rows := stands_for or rows) / 4
    ):
        raise ValueError(
            f'loss="{loss}" needs classes, but y looks continuous: {len(classes)} different '
            f'numbers in {rows} rows. For regression, use loss="squared".'
        )
    if not isinstance(named, Logistic):
        raise ValueError(
            f'loss="{loss}" is for two classes, but y has {len(classes)}. Use loss="logistic".'
        )
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"y has {len(classes)} classes, and the limit is {MOST_CLASSES}.")
    return Task(Softmax(len(classes)), classes)


def checked(y: Any, rows: int, loss: Any, name: str) -> Array:
    """Return a label for each row if the loss classifies, and otherwise a number that it takes."""
    if classifies(loss):
        _require_labels(labels := inputs.column(y, rows, name), name)
        return labels
    numbers = inputs.vector(y, rows, name)
    if loss == "poisson":
        faults.refuse(numbers, numbers < 0, name, 'loss="poisson" needs 0 or more.')
    return numbers


def _require_labels(labels: Array, name: str) -> None:
    if labels.dtype.kind in "fiub":
        absent = ~np.isfinite(labels)
    else:
        import pandas

        absent = pandas.isna(labels)
    faults.refuse(labels, absent, name, "Every row needs a class.")


def tally(labels: Array, shares: Floats | None) -> tuple[Array, Floats]:
    """Return the classes that have weight, and their weights."""
    classes = _classes(labels, shares)
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y has over {MOST_CLASSES} classes, which is the limit. Is it continuous?"
        )
    weights = np.bincount(positions(labels, classes) + 1, shares, len(classes) + 1)
    return classes, weights[1:].astype(np.float64)


def positions(labels: Array, classes: Array) -> Array:
    """Return each label's position in ``classes``, or -1."""
    if len(classes) <= 2:
        found = (labels == classes[0]) - 1  # arithmetic is far quicker than np.where
        return found if len(classes) == 1 else found + 2 * (labels == classes[1])
    if labels.dtype.kind in "fiub" and classes.dtype.kind in "fiub":
        order = classes.argsort()
        found = order[np.minimum(classes[order].searchsorted(labels), len(classes) - 1)]
        return np.where(classes[found] == labels, found, -1)
    import pandas

    return pandas.Index(classes).get_indexer(labels)


def _classes(labels: Array, shares: Floats | None) -> Array:
    """Return the sorted labels of the rows that have weight."""
    _require_labels(labels, "y")
    labels = labels if shares is None else labels[shares > 0]
    if labels.dtype.kind in "fiub":
        ends = np.array([labels.min(), labels.max()])
        return np.unique(ends if ((labels == ends[0]) | (labels == ends[1])).all() else labels)
    import pandas

    return in_order(pandas.unique(labels))


def in_order(classes: Array) -> Array:
    try:
        return np.sort(classes)
    except TypeError:  # labels of several types
        return classes[np.argsort([repr(label) for label in classes])]
