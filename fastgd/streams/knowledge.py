"""All that a stream has learned: how it begins, gains classes, becomes a Model and comes back."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from fastgd import targets
from fastgd.arrays import Array
from fastgd.losses import Huber, Softmax, Squared
from fastgd.model import Model
from fastgd.settings import Settings
from fastgd.solvers.loop import HISTORY
from fastgd.solvers.routes import LARGEST_NORMAL
from fastgd.starts import Shape, start_from
from fastgd.streams import newton
from fastgd.streams.learners import Batch, Exact, Learner
from fastgd.streams.newton import Newton
from fastgd.streams.stepwise import Stepwise
from fastgd.streams.wide import Wide
from fastgd.targets import Task

_LEARNERS = {kind.__name__: kind for kind in (Exact, Newton, Stepwise, Wide)}


class Known(NamedTuple):
    learner: Learner
    columns: int
    names: list[Any] | None
    classes: Any  # as they arrived, which is the order of the learner's outputs; or None
    seconds: float = 0.0

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.classes is not None and len(self.classes) > 2 else 1

    def loss(self, task: Task) -> Any:
        return Softmax(self.outputs) if self.outputs > 1 else task.loss

    def begun(self, batch: Batch, task: Task, settings: Settings) -> "Known":
        """Choose the learner."""
        shape = Shape(self.outputs, self.columns, settings.intercept, self.classes, self.names)
        weights, resume = start_from(settings.init, shape, settings.seed)
        if weights is None:
            weights = np.zeros((self.outputs, self.columns + settings.intercept))
        is_narrow = weights.size <= newton.LARGEST
        learner: Learner
        if settings.schedule is not None:
            if isinstance(task.loss, Huber) and math.isnan(task.loss.delta):
                raise ValueError("At a set rate, a Stream needs the threshold: pass Huber(delta).")
            learner = Stepwise(
                weights, (0, 0 * weights, 0 * weights), resume.epochs if resume else 0
            )
            if resume and type(resume.update) is type(settings.update):
                learner.memory = resume.memory
        elif isinstance(task.loss, Squared) and (
            (is_narrow and settings.init is None) or settings.solver == "normal"
        ):
            if self.columns > LARGEST_NORMAL:
                raise ValueError(f'solver="normal" is limited to {LARGEST_NORMAL} columns.')
            learner = Exact()
        elif is_narrow:
            learner = Newton.starting(batch, weights, settings.init is None, task.loss)
        else:
            learner = Wide.starting(weights)
        return self._replace(learner=learner)

    def widened(self, classes: Array, task: Task, settings: Settings) -> "Known":
        """Give the learner an output for each class that is new."""
        before, after, learner = len(self.classes), len(classes), self.learner
        if after > max(before, 2):
            if (
                isinstance(learner, Newton)
                and after * learner.weights.shape[1] > 2 * newton.LARGEST
            ):
                learner = Wide.starting(learner.estimate(self.loss(task), settings).weights)
            difference = np.eye(1, after, 1) - np.eye(1, after)  # the one score of two classes
            learner = learner.widened(np.eye(before, after) if before > 2 else difference)
        return self._replace(learner=learner, classes=classes)

    def model(self, task: Task, settings: Settings) -> Model:
        loss, classes = self.loss(task), self.classes
        weights, objective, solver, status = self.learner.estimate(loss, settings)
        if classes is not None:
            classes = targets.in_order(classes)
            order = targets.positions(classes, self.classes)
            weights = weights[order] if len(order) != 2 else -weights if order[0] else weights
        coef, bias = weights[:, : self.columns].copy(), weights[:, self.columns :].sum(axis=1)
        is_flat = classes is None or len(classes) == 2
        loss = newton.with_threshold(loss, getattr(self.learner, "scale", 0.0))
        objective += getattr(loss, "lowest", 0.0)
        return Model(
            coef=coef[0] if is_flat else coef,
            intercept=float(bias[0]) if is_flat else bias,
            classes=classes,
            feature_names=self.names,
            loss=task._replace(loss=loss).public_loss,
            solver=solver,
            objective=objective,
            history=np.array([(objective, self.seconds)], HISTORY).view(np.recarray),
            status=status,
            resume={
                "learner": type(self.learner).__name__,
                "state": copy.deepcopy(vars(self.learner)),
                "classes": self.classes,
                "keywords": _essence(settings),
            },
        )

    @classmethod
    def resumed(cls, model: Model, settings: Settings) -> "Known":
        saved = model.resume
        if saved["keywords"] != _essence(settings):
            raise ValueError(
                f"init is from a Stream with {saved['keywords']}. Pass the same keywords."
            )
        learner = _LEARNERS[saved["learner"]](**copy.deepcopy(saved["state"]))
        seconds = float(model.history.seconds.sum())
        return cls(learner, model.coef.shape[-1], model.feature_names, saved["classes"], seconds)


def _essence(settings: Settings) -> str:
    """Return the keywords that a learner's state depends on."""
    rule = settings.solver, settings.batch_size, type(settings.update).__name__
    loss = "squared" if settings.loss == "auto" else settings.loss
    steps = "auto" if settings.schedule is None else rule
    return f"loss={loss!r}, fit_intercept={settings.intercept}, steps={steps}"
