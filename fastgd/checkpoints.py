"""A file from which a killed fit goes on."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fastgd import storage
from fastgd.data import Data
from fastgd.losses import Huber, Squared
from fastgd.model import Model
from fastgd.settings import Settings
from fastgd.sources.memory import Memory

_HARMLESS = ("callback", "progress", "threads", "init", "validation", "max_epochs", "memory")


class Checkpoint:
    """Holds the state of one phase: the one pass of "reading", or the "epochs"."""

    def __init__(self, settings: Settings, *inputs: Any) -> None:
        """``inputs`` tell this job's data from other data."""
        self.path = Path(settings.checkpoint).expanduser()
        kept = {name: value for name, value in settings._asdict().items() if name not in _HARMLESS}
        kept["schedule"] = getattr(settings.schedule, "__qualname__", settings.schedule)
        self.job, self.inputs = repr(kept | {"checkpoint": None}), repr(inputs)
        self._next = 0.0

    def restored(self, phase: str) -> Any:
        """Return the state that was saved in this phase, if any."""
        if not self.path.exists():
            return None
        try:
            saved = storage.read(self.path)
        except ValueError:
            saved = None
        if not isinstance(saved, tuple):
            raise ValueError(f"{self.path} exists, and is not a checkpoint. Choose another name.")
        if saved[0] != self.job or (saved[1] == phase and saved[2] != self.inputs):
            raise ValueError(
                f"{self.path} is the checkpoint of a fit with other data or options. "
                "Delete it to start afresh."
            )
        return saved[3] if saved[1] == phase else None

    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def save(self, phase: str, state: Any) -> None:
        """Saves are spaced so as to take a twentieth of the time."""
        start = time.monotonic()
        storage.save((self.job, phase, self.inputs, state), self.path)
        self._next = start + 20 * (time.monotonic() - start)

    def discard(self, phase: str | None = None) -> None:
        if self.path.exists() and phase in (None, storage.read(self.path)[1]):
            self.path.unlink()


def with_checkpoints(
    data: Data, held_out: Memory | None, settings: Settings, train: Callable[[Settings], Model]
) -> Model:
    """Train from the last epoch that was saved, if any. The file goes once the fit has ended."""
    source = data.source
    with np.errstate(all="ignore"):  # a sum that depends on every cell, and on which row it is in
        probe = np.cos(np.arange(source.width))[None]
        value, gradient = source.loss_and_gradient(Squared(), 1e-3 * probe)
    marks = [f"{mark:.9g}" for mark in (value, *gradient[0, :50], gradient.sum())]
    checkpoint = Checkpoint(settings, source.count, source.columns, data.names, marks)
    earlier: Model | None = checkpoint.restored("epochs")

    least, before, safe = np.inf, earlier, earlier

    def whole(model: Model) -> Model:
        if earlier is None:
            return model
        history = np.concatenate([earlier.history, model.history]).view(np.recarray)
        return dataclasses.replace(model, history=history)

    def save(model: Model) -> Any:
        nonlocal least, before, safe
        model = whole(model)
        if held_out is None:
            safe = model
        elif (score := _score(model, data, held_out)) < least:
            least, safe = score, before  # going on from here finds the best epoch again
        before = model
        if safe and checkpoint.is_due() and safe.epochs < settings.max_epochs:
            checkpoint.save("epochs", safe)
        return settings.callback and settings.callback(model)

    rest = settings._replace(callback=save)
    if earlier:
        rest = rest._replace(init=earlier, max_epochs=max(settings.max_epochs - earlier.epochs, 1))
    model = whole(train(rest))
    checkpoint.discard()
    return model


def _score(model: Model, data: Data, held_out: Memory) -> float:
    weights = np.column_stack([np.atleast_2d(model.coef), model.intercept])[:, : held_out.width]
    return held_out.loss(model.loss if isinstance(model.loss, Huber) else data.task.loss, weights)
