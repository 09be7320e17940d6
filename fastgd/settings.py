"""The keywords of ``fit``, checked together."""

import warnings
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from fastgd import options
from fastgd.losses import AnyLoss, has_kink
from fastgd.model import Model
from fastgd.schedules import Schedule
from fastgd.sources.spool import default_budget
from fastgd.sources.threads import available
from fastgd.updates import Plain, Update

SOLVERS = ("auto", "batch", "minibatch", "sgd", "normal")
READING = (
    "drop",
    "text",
    "missing",
    "encoding",
    "delimiter",
    "decimal",
    "header",
    "date_format",
    "sheet",
)


class Settings(NamedTuple):
    solver: str
    loss: Any
    l2: float
    l1: float
    intercept: bool
    schedule: Schedule | None  # None for "auto"
    update: Update
    batch_size: int
    max_epochs: int
    tol: Any
    min_delta: float | None
    init: Any
    shuffle: bool
    seed: int
    validation: Any
    patience: int
    callback: Callable[[Model], Any] | None
    progress: bool | None
    threads: int
    device: str | None
    memory: int | None
    checkpoint: Any
    reading: dict[str, Any]

    @property
    def budget(self) -> int:
        """Return the bytes that the data may take."""
        return self.memory or default_budget()

    @property
    def part_size(self) -> int:
        return min(self.budget // 64 + 1, 2**24)

    @property
    def leaves_epochs_free(self) -> bool:
        """Return whether a method may take many epochs, gain nothing in some, and not resume."""
        unset = self.init is None and self.min_delta is None and self.checkpoint is None
        return unset and self.max_epochs >= 10_000

    @property
    def needs_only_moments(self) -> bool:
        """Return whether any rows with the same means and covariances would give the same fit."""
        return self.loss in ("auto", "squared") and self.solver not in ("sgd", "minibatch")

    def tol_for(self, loss: AnyLoss) -> float | None:
        return (1e-3 if has_kink(loss) else 1e-6) if self.tol == "auto" else self.tol


def checked(keywords: dict[str, Any]) -> Settings:
    given = SimpleNamespace(**keywords)
    if not (given.callback is None or callable(given.callback)):
        raise TypeError(f"callback must be a function, not {given.callback!r}.")
    pair = given.validation
    if not (pair is None or (isinstance(pair, tuple | list) and len(pair) == 2)):
        raise TypeError("validation must be a pair (X, y).")
    schedule, update, tol = (
        _schedule(given.learning_rate),
        options.update_rule(given.update),
        given.tol,
    )
    if schedule is None and not isinstance(update, Plain):
        warnings.warn(
            'With learning_rate="auto" the solver chooses its own steps, and update is not used. '
            "To run that rule, set a rate.",
            stacklevel=3,
        )
    if not (tol is None or (isinstance(tol, str) and tol == "auto")):
        tol = options.number(tol, "tol", otherwise=', "auto" or None')

    def optional(check: Callable[[Any, str], Any], name: str, default: Any = None) -> Any:
        return default if keywords[name] is None else check(keywords[name], name)

    return Settings(
        solver=options.choice(given.solver, "solver", SOLVERS),
        loss=given.loss,
        l2=options.number(given.l2, "l2"),
        l1=options.number(given.l1, "l1"),
        intercept=options.flag(given.fit_intercept, "fit_intercept"),
        schedule=schedule,
        update=update,
        batch_size=options.whole(given.batch_size, "batch_size"),
        max_epochs=optional(
            options.whole, "max_epochs", 10_000 if schedule is None and tol is not None else 1_000
        ),
        tol=tol,
        min_delta=optional(options.number, "min_delta"),
        init=given.init,
        shuffle=options.flag(given.shuffle, "shuffle"),
        seed=options.whole(given.seed, "seed", 0),
        validation=pair,
        patience=options.whole(given.patience, "patience"),
        callback=given.callback,
        progress=optional(options.flag, "progress"),
        threads=optional(options.whole, "threads") or available(),
        device=given.device and options.choice(given.device, "device", ("cpu", "cuda")),
        memory=optional(options.size, "memory"),
        checkpoint=given.checkpoint and Path(given.checkpoint),
        reading={name: keywords[name] for name in READING if keywords[name] is not None},
    )


def _schedule(learning_rate: Any) -> Schedule | None:
    if isinstance(learning_rate, str) and learning_rate == "auto":
        return None
    if callable(learning_rate) and not isinstance(learning_rate, type):
        return learning_rate
    return options.number(
        learning_rate, "learning_rate", True, ', "auto" or a function of the epoch'
    )
