"""``Stream``, the public face of the learners."""

import contextlib
import time
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from fastgd import targets, training
from fastgd.custom import Loss
from fastgd.errors import DivergenceError
from fastgd.losses import Squared
from fastgd.model import Model
from fastgd.sources import blas
from fastgd.streams import batches
from fastgd.streams.knowledge import Known
from fastgd.streams.learners import Batch, Learner
from fastgd.streams.queue import Queue

_ONLY_FOR_FIT = {"sample_weight", "min_delta", "validation", "callback", "checkpoint"}


class Stream:
    """Learns from rows as they come, and keeps none of them. It takes the keywords of ``fit``.

    >>> stream = Stream()
    >>> stream.update([[0.0], [1.0]], [1.0, 3.0]).update([2.0], 5.0).model.predict([[10.0]])
    array([21.])

    To go on later, save ``model``, and pass it as ``init`` with the same keywords.
    """

    def __init__(self, **keywords: Any) -> None:
        self._settings = settings = training.settings_for(**keywords)
        for name in keywords.keys() & {*settings.reading, *_ONLY_FOR_FIT}:
            if keywords[name] is not None:
                raise TypeError(f"{name} is for fit. A Stream sees each row once, in update.")
        if settings.device == "cuda":
            raise ValueError("A Stream runs only on the CPU.")
        self._task: Any = None
        if not isinstance(settings.loss, Loss):  # which has to see some targets first
            self._task = targets.task_for(settings.loss, [0, 1], 2, None, False)
        is_exact = self._task and isinstance(self._task.loss, Squared) and not settings.l1
        if settings.solver == "normal" and not (is_exact and settings.schedule is None):
            raise ValueError('solver="normal" takes only loss="squared", without l1 or a rate.')
        self._known: Known | None = None
        self._model: Model | None = None
        self._queue = Queue(settings, 0, None)
        if isinstance(getattr(settings.init, "resume", None), dict):
            self._task = self._task or targets.task_for(settings.loss, [0, 1], 2, None, False)
            self._adopt(Known.resumed(settings.init, settings))
        elif settings.init is not None and settings.solver == "normal":
            raise ValueError('solver="normal" has no use for init, unless that is from a Stream.')
        elif isinstance(settings.init, Model) and settings.schedule is None:
            warnings.warn(
                "This model is not from a Stream, so the rows that it was fitted on are forgotten, "
                "and new rows soon outweigh it. To add to them, stream them too.",
                stacklevel=2,
            )

    def update(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Learn from one row or many. If they are rejected, the stream stays as it was.

        ``classes`` may name classes that are yet to come.
        """
        if self._queue.is_full:
            self._drain()
        if sample_weight is None and classes is None and self._queue.takes(X, y):
            return self
        self._drain()
        settings, known = self._settings, self._known
        batch, names = batches.checked(X, y, sample_weight, settings.loss, known)
        if not len(y := batch.targets):
            return self
        is_automatic = settings.schedule is None
        self._task = self._task or targets.task_for(
            settings.loss, y, len(y), batch.weights, is_automatic
        )
        first = found = None
        if targets.classifies(settings.loss):
            first = found = getattr(known or settings.init, "classes", None)
            for labels in [y] if classes is None else [np.asarray(classes), y]:
                found = batches.with_classes(found, labels, settings.loss)
            batch = batch._replace(targets=batches.coded(y, found))  # type: ignore[arg-type]
        if settings.shuffle and is_automatic and not isinstance(self._task.loss, Squared):
            batch = batches.mixed(batch, settings.seed)
        if known is None:
            known = Known(Learner(), batch.X.shape[1], names, found if first is None else first)
            known = known.begun(batch, self._task, settings)
        if found is not None:
            known = known.widened(found, self._task, settings)
        self._learn(batch, known, settings.shuffle)
        return self

    @property
    def model(self) -> Model:
        """The model of the rows so far."""
        self._drain()
        if self._known is None:
            raise ValueError("The stream has no model yet. Call update first.")
        if self._model is None:
            with _computing(self._known):
                self._model = self._known.model(self._task, self._settings)
        return self._model

    def _drain(self) -> None:
        if self._known and self._queue.count:
            try:
                self._learn(self._queue.rows(), self._known, False)
            except DivergenceError:
                self._queue.count = 0
                raise
            self._queue.count = 0

    def _learn(self, batch: Batch, known: Known, shuffle: bool) -> None:
        start, settings = time.perf_counter(), self._settings._replace(shuffle=shuffle)
        with _computing(known):
            learner = known.learner.learned(batch, known.loss(self._task), settings)
        seconds = known.seconds + time.perf_counter() - start
        self._adopt(known._replace(learner=learner, seconds=seconds))

    def _adopt(self, known: Known) -> None:
        if self._known is None or known.classes is not self._known.classes:
            self._queue = Queue(self._settings, known.columns, known.classes)
        self._known, self._model = known, None


@contextlib.contextmanager
def _computing(known: Known) -> Iterator[None]:
    is_large = known.outputs * known.columns > 32
    with np.errstate(all="ignore"), blas.one_thread() if is_large else contextlib.nullcontext():
        yield
