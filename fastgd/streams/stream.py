"""``Stream``: checks rows as they come, and hands them to the learner that suits."""

import copy
import math
import time
import warnings
from contextlib import nullcontext
from typing import Any, NamedTuple, Self

import numpy as np

from fastgd import data, faults, inputs, targets, training
from fastgd.arrays import Array, Floats, is_sparse
from fastgd.errors import DivergenceError
from fastgd.losses import Huber, Logistic, Poisson, Softmax, Squared
from fastgd.model import Model
from fastgd.solvers.loop import HISTORY
from fastgd.solvers.routes import LARGEST_NORMAL, Start
from fastgd.sources import blas
from fastgd.starts import Shape, start_from
from fastgd.streams import newton
from fastgd.streams.learners import Batch, Exact, Learner
from fastgd.streams.newton import Newton
from fastgd.streams.stepwise import Stepwise
from fastgd.streams.wide import Wide
from fastgd.targets import Task
from fastgd.updates import Plain

_LEARNERS = {kind.__name__: kind for kind in (Exact, Newton, Stepwise, Wide)}
_REAL = float, int, np.floating, np.integer
_PLAIN = 1e30  # no sum of such values overflows, so a row in the queue cannot be rejected later
_QUEUE = 512  # single rows that wait to be learned together


class _Known(NamedTuple):
    """All that a stream has learned."""

    learner: Learner
    columns: int
    names: list[Any] | None
    classes: Array | None  # as they arrived, which is the order of the learner's outputs


class Stream:
    """Learns from rows as they come, and keeps none of them. It takes the keywords of ``fit``.

    >>> stream = Stream()
    >>> stream.update([[0.0], [1.0]], [1.0, 3.0]).update([2.0], 5.0).model.predict([[10.0]])
    array([21.])

    To go on later, save ``model``, and pass it as ``init`` with the same keywords.
    """

    def __init__(self, **keywords: Any) -> None:
        self._settings = settings = training.settings_for(**keywords)
        for name in keywords.keys() & {
            *settings.reading,
            "sample_weight",
            "min_delta",
            "validation",
            "callback",
            "checkpoint",
        }:
            if keywords[name] is not None:
                raise TypeError(f"{name} is for fit. A Stream sees each row once, in update.")
        self._classifies = targets.classifies(settings.loss)
        self._task: Task | None = None
        if not isinstance(settings.loss, targets.Loss):  # which has to see some targets first
            self._task = targets.task_for(settings.loss, [0, 1], 2, None, False)
        exact = self._task and isinstance(self._task.loss, Squared) and not settings.l1
        if settings.solver == "normal" and not (exact and settings.schedule is None):
            raise ValueError('solver="normal" takes only loss="squared", without l1 or a rate.')
        self._known: _Known | None = None
        self._model: Model | None = None
        self._seconds, self._queued = 0.0, 0
        self._shapes: tuple[Any, ...] = ()  # of an X that may wait in the queue
        if isinstance(settings.init, Model):
            self._resume(settings.init)

    def update(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Learn from one row or many. If they are rejected, the stream stays as it was.

        ``classes`` may name classes that are yet to come.
        """
        if (
            type(X) is np.ndarray
            and X.shape in self._shapes
            and sample_weight is None
            and classes is None
            and self._enqueue(X, y)
        ):
            return self
        self._drain()
        self._learn(*self._checked(X, y, sample_weight, classes))
        return self

    @property
    def model(self) -> Model:
        """The model of the rows so far. Its ``objective`` is exact only for squared loss."""
        self._drain()
        if self._known is None:
            raise ValueError("The stream has no model yet. Call update first.")
        if self._model is None:
            with self._computing(self._known):
                self._model = self._modelled(self._known)
        return self._model

    # Single rows wait in a queue, because checking one is far quicker than learning it.

    def _enqueue(self, X: Array, y: Any) -> bool:
        """Take a row if it is plainly good."""
        try:
            y = (
                y.item()
                if type(y) is np.ndarray
                else y[0]
                if type(y) is list and len(y) == 1
                else y
            )
            target = (
                self._codes[y]
                if self._classifies
                else float(y)
                if isinstance(y, _REAL)
                else math.nan
            )
        except (KeyError, TypeError, ValueError):
            return False
        if not (
            X.dtype.char in "df"
            and np.vdot(X, X) < self._longest
            and self._least <= target <= _PLAIN
        ):
            return False
        if self._queued == _QUEUE:
            self._drain()
        self._queue[self._queued], self._targets[self._queued] = X, target
        self._queued += 1
        return True

    def _drain(self) -> None:
        if count := self._queued:
            assert self._known
            try:
                self._learn(
                    Batch(self._queue[:count], self._targets[:count], None), self._known, False
                )
            except DivergenceError:
                self._queued = 0
                raise
            self._queued = 0

    def _open_queue(self, known: _Known) -> None:
        settings, loss = self._settings, self._loss(known)
        self._longest = _PLAIN**2
        if settings.schedule is not None:  # only steps that cannot diverge may wait
            if (
                callable(settings.schedule)
                or settings.solver == "batch"
                or isinstance(loss, Poisson)
            ):
                return
            self._longest = (
                (0.5 if isinstance(settings.update, Plain) else 0.05) / settings.schedule
                - 1
                - settings.l2
            )
        if not self._shapes and known.columns <= 4096:
            self._queue, self._targets = np.empty((_QUEUE, known.columns)), np.empty(_QUEUE)
            self._shapes = (known.columns,), (1, known.columns)
        self._least = 0.0 if isinstance(loss, Poisson) else -_PLAIN
        labels = [] if known.classes is None else known.classes.tolist()
        self._codes = dict(zip(labels, _coded(np.arange(len(labels)), len(labels)), strict=True))

    # Any rows.

    def _checked(
        self, X: Any, y: Any, sample_weight: Any, expected: Any
    ) -> tuple[Batch, _Known | None]:
        """Return the rows, and what is known once any new classes are added."""
        known = self._known
        if not (inputs.is_frame(X) or is_sparse(X)) and np.ndim(X) == 1 and np.size(y) == 1:
            X = X.to_frame().T.infer_objects() if hasattr(X, "to_frame") else np.reshape(X, (1, -1))
        X, names = (
            inputs.matrix(X)
            if known is None
            else inputs.matching(X, known.names, known.columns, "X")
        )
        rows = X.shape[0]
        y, sample_weight = (
            each if each is None or np.ndim(each) else [each] for each in (y, sample_weight)
        )
        weights = (
            None if sample_weight is None else inputs.weights(sample_weight, rows, "sample_weight")
        )
        if self._classifies:
            targets.require_labels(y := inputs.column(y, rows, "y"), "y")
        else:
            y = inputs.vector(y, rows, "y")
            if self._settings.loss == "poisson":
                targets.require_counts(y, "y")
        if rows:
            X = data.readable(X, "X")
            stored = X.data if is_sparse(X) else X
            if not float(np.vdot(stored, stored)) < faults.LARGEST**2:
                faults.require_usable(X, "X", names)
        if weights is not None and not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        if not len(y):
            return Batch(X, y, weights), None
        classes = None
        if self._classifies:
            classes = self._classes(y, expected)
            y = _coded(targets.positions(y, classes), len(classes))
        self._task = self._task or targets.task_for(
            self._settings.loss, y, len(y), weights, self._settings.schedule is None
        )
        batch = Batch(X, y, weights)
        if known is None:
            first = getattr(self._settings.init, "classes", classes) if self._classifies else None
            known = self._begun(batch, _Known(Learner(), X.shape[1], names, first))
        return batch, known if classes is None else self._widened(known, classes)

    def _classes(self, y: Array, expected: Any) -> Array:
        init = self._settings.init
        classes = self._known.classes if self._known else getattr(init, "classes", None)
        for labels in (y,) if expected is None else (np.asarray(expected), y):
            new = labels if classes is None else labels[targets.positions(labels, classes) < 0]
            if len(new):
                new = targets.tally(new, None)[0]
                mixed = classes is not None and (classes.dtype.kind in "fiub") != (
                    new.dtype.kind in "fiub"
                )
                if mixed:
                    raise TypeError(
                        f"y has the label {new[0]!r}, but the classes so far are {classes}."
                    )
                classes = new if classes is None else np.concatenate([classes, new])
        assert classes is not None
        if len(classes) > (targets.MOST_CLASSES if self._settings.loss == "logistic" else 2):
            raise ValueError(
                f'y would make {len(classes)} classes: too many for loss="{self._settings.loss}".'
            )
        return classes

    def _loss(self, known: _Known) -> Any:
        assert self._task
        many = known.classes is not None and len(known.classes) > 2
        return Softmax(len(known.classes)) if many else self._task.loss  # type: ignore[arg-type]

    def _begun(self, batch: Batch, known: _Known) -> _Known:
        settings, loss = self._settings, self._loss(known)
        weights, resume = self._start(known)
        assert weights is not None
        learner: Learner
        if settings.schedule is not None:
            if isinstance(loss, Huber) and math.isnan(loss.delta):
                raise ValueError("At a set rate, a Stream needs the threshold: pass Huber(delta).")
            learner = Stepwise(
                weights, (0, 0 * weights, 0 * weights), resume.epochs if resume else 0
            )
            if resume and type(resume.update) is type(settings.update):
                learner.memory = resume.memory
        elif isinstance(loss, Squared) and (
            settings.solver == "normal" or weights.size <= newton.LARGEST
        ):
            if known.columns > LARGEST_NORMAL:
                raise ValueError(f'solver="normal" is limited to {LARGEST_NORMAL} columns.')
            learner = Exact()
        elif weights.size <= newton.LARGEST:
            learner = Newton.starting(batch, weights, settings.init is None, loss)
        else:
            learner = Wide.starting(weights)
        return known._replace(learner=learner)

    def _start(self, known: _Known) -> Start:
        settings, outputs = self._settings, getattr(self._loss(known), "classes", 1)
        shape = Shape(outputs, known.columns, settings.intercept, known.classes, known.names)
        start = start_from(settings.init, shape, settings.seed)
        return (
            start
            if settings.init is not None
            else Start(np.zeros((outputs, known.columns + settings.intercept)))
        )

    def _widened(self, known: _Known, classes: Array) -> _Known:
        """Give the learner an output for each class that is new."""
        assert known.classes is not None
        if len(classes) in (len(known.classes), 2):
            return known._replace(classes=classes)
        learner, old = known.learner, _old_scores(len(known.classes), len(classes))
        if (
            isinstance(learner, Newton)
            and old.shape[1] * learner.weights.shape[1] > 2 * newton.LARGEST
        ):
            learner = Wide.starting(learner.estimate(Logistic(), self._settings).weights)
        return known._replace(learner=learner.widened(old), classes=classes)

    def _learn(self, batch: Batch, known: _Known | None, may_shuffle: bool = True) -> None:
        if known is None:  # no rows
            return
        settings = self._settings if may_shuffle else self._settings._replace(shuffle=False)
        start = time.perf_counter()
        with self._computing(known), np.errstate(all="ignore"):
            learner = known.learner.learned(batch, self._loss(known), settings)
        if isinstance(learner, Newton) and not np.isfinite(
            learner.hessian.trace() + learner.value + learner.weights.sum()
        ):
            raise ValueError("The objective overflows on these rows. Change the units.")
        if self._known is None or known.classes is not self._known.classes:
            self._open_queue(known)
        self._known, self._model = known._replace(learner=learner), None
        self._seconds += time.perf_counter() - start

    def _computing(self, known: _Known) -> Any:
        outputs = 1 if known.classes is None else len(known.classes)
        return blas.one_thread() if outputs * known.columns > 32 else nullcontext()

    # Models.

    def _modelled(self, known: _Known) -> Model:
        assert self._task
        loss, classes = self._loss(known), known.classes
        with np.errstate(all="ignore"):
            weights, objective, solver, status = known.learner.estimate(loss, self._settings)
        if classes is not None:
            order = targets.positions(classes := targets.in_order(classes), known.classes)  # type: ignore[arg-type]
            weights = weights[order] if len(order) != 2 else -weights if order[0] else weights
        coef, bias = weights[:, : known.columns].copy(), weights[:, known.columns :].sum(axis=1)
        flat = classes is None or len(classes) == 2
        task = self._task._replace(
            loss=newton.with_threshold(loss, getattr(known.learner, "scale", 0.0))
        )
        state = copy.deepcopy(vars(known.learner))
        return Model(
            coef=coef[0] if flat else coef,
            intercept=float(bias[0]) if flat else bias,
            classes=classes,
            feature_names=known.names,
            loss=task.public_loss,
            solver=solver,
            objective=objective + getattr(loss, "lowest", 0.0),
            history=np.array([(objective, self._seconds)], HISTORY).view(np.recarray),
            status=status,
            resume={
                "learner": type(known.learner).__name__,
                "state": state,
                "classes": known.classes,
                "keywords": self._essence(),
            },
        )

    def _essence(self) -> str:
        """Return the keywords that a learner's state depends on."""
        settings = self._settings
        rule = (
            "auto"
            if settings.schedule is None
            else (settings.solver, settings.batch_size, type(settings.update).__name__)
        )
        loss = "squared" if settings.loss == "auto" else settings.loss
        return f"loss={loss!r}, fit_intercept={settings.intercept}, steps={rule}"

    def _resume(self, model: Model) -> None:
        saved = model.resume
        if not isinstance(saved, dict):
            if self._settings.schedule is None:
                warnings.warn(
                    "This model is not from a Stream, so the rows that it was fitted on are "
                    "forgotten, and new rows soon outweigh it. To add to them, stream them too.",
                    stacklevel=3,
                )
            return
        if saved["keywords"] != self._essence():
            raise ValueError(
                f"init is from a Stream with {saved['keywords']}. Pass the same keywords."
            )
        learner = _LEARNERS[saved["learner"]](**copy.deepcopy(saved["state"]))
        self._known = _Known(learner, model.coef.shape[-1], model.feature_names, saved["classes"])
        self._seconds = float(model.history.seconds.sum())
        if self._task:
            self._open_queue(self._known)


def _coded(positions: Array, classes: int) -> Floats:
    return positions * 1.0 if classes > 2 else positions * 2.0 - 1.0


def _old_scores(before: int, after: int) -> Floats:
    """Return the matrix that gives the scores of fewer classes from those of more."""
    return np.eye(before, after) if before > 2 else np.eye(1, after, 1) - np.eye(1, after)
