"""Single rows wait to be learned together, because checking one is far quicker than learning it."""

from typing import Any

import numpy as np

from fastgd.arrays import Array
from fastgd.settings import Settings
from fastgd.streams.batches import coded
from fastgd.streams.learners import Batch
from fastgd.updates import Plain

_LENGTH, _WIDEST = 512, 4096
_REAL = float, int, np.floating, np.integer
_PLAIN = 1e30  # no sum of such values overflows


class Queue:
    """Takes only rows that cannot be rejected later."""

    def __init__(self, settings: Settings, columns: int, classes: Array | None) -> None:
        self.count, self._longest = 0, _PLAIN**2
        self._least = 0.0 if settings.loss == "poisson" else -_PLAIN
        self._codes = (
            None
            if classes is None
            else dict(zip(classes.tolist(), coded(classes, classes), strict=True))
        )
        rate = settings.schedule
        if callable(rate) or (rate and (settings.solver == "batch" or settings.loss == "poisson")):
            columns = 0
        elif rate:  # a step that cannot diverge
            self._longest = (
                (0.5 if isinstance(settings.update, Plain) else 0.05) / rate - 1 - settings.l2
            )
        self._shapes = [(columns,), (1, columns)] if 0 < columns <= _WIDEST else []
        self._X = np.zeros((_LENGTH, columns if self._shapes else 0))
        self._targets = np.zeros(_LENGTH)

    @property
    def is_full(self) -> bool:
        return self.count == _LENGTH

    def takes(self, X: Any, y: Any) -> bool:
        if not (type(X) is np.ndarray and X.shape in self._shapes and X.dtype.char in "df"):
            return False
        try:
            if type(y) is np.ndarray:
                y = y.item()
            elif type(y) is list:
                [y] = y
            target = y if self._codes is None else self._codes[y]
        except (KeyError, TypeError, ValueError):
            return False
        is_plain = isinstance(target, _REAL) and self._least <= target <= _PLAIN
        if not (is_plain and float(np.vdot(X, X)) < self._longest):
            return False
        self._X[self.count], self._targets[self.count] = X, target
        self.count += 1
        return True

    def rows(self) -> Batch:
        return Batch(self._X[: self.count], self._targets[: self.count], None)
