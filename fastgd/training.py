"""``fit``: check the input, choose a solver, run it, and return a Model."""

import math
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Literal

import numpy as np

from fastgd import faults, inputs, options
from fastgd.arrays import Array, Floats, is_sparse
from fastgd.custom import Loss
from fastgd.errors import CollinearityWarning, ConvergenceWarning
from fastgd.losses import Huber, Quantile, has_kink
from fastgd.model import Model
from fastgd.schedules import Schedule
from fastgd.solvers import loop, routes
from fastgd.solvers.problem import NotFinite, Problem
from fastgd.solvers.threshold import robust_huber
from fastgd.sources import blas
from fastgd.sources.memory import Memory
from fastgd.sources.sparse import SparseMemory
from fastgd.sources.threads import available
from fastgd.starts import start_from
from fastgd.targets import Task, task_for
from fastgd.updates import Plain, Update

MOST_ROWS = 2**32 - 1


def fit(
    X: Any,
    y: Any,
    *,
    solver: str = "auto",
    loss: str | Huber | Quantile | Loss = "squared",
    l2: float = 0.0,
    l1: float = 0.0,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    learning_rate: Literal["auto"] | Schedule = "auto",
    update: str | Update = "plain",
    batch_size: int = 32,
    max_epochs: int | None = None,
    tol: Literal["auto"] | float | None = "auto",
    min_delta: float | None = None,
    init: Any = None,
    shuffle: bool = True,
    seed: int = 0,
    validation: tuple[Any, Any] | None = None,
    patience: int = 5,
    callback: Callable[[Model], Any] | None = None,
    progress: bool | None = None,
    threads: int | None = None,
    device: Literal["cpu"] | None = None,
) -> Model:
    """Fit a linear model by minimising, with the intercept ``b`` unpenalised::

        weighted mean of loss(y, x·w + b)  +  l2/2 · ‖w‖²  +  l1 · ‖w‖₁

    Args:
        X: A 2-D array, a numeric frame or a SciPy sparse matrix. It is never changed.
        y: A number or a label for each row.
        solver: "auto", "batch", "minibatch", "sgd" or "normal".
        loss: "squared", "logistic", "poisson", "huber", "quantile", "hinge", "squared_hinge",
            ``Huber(delta)``, ``Quantile(q)`` or your own ``Loss``.
        l2, l1: The strengths of the penalties.
        fit_intercept: Whether there is a ``b``.
        sample_weight: A weight of 0 or more for each row.
        learning_rate: "auto" reaches the optimum on raw data. A number or a function of the epoch
            runs the textbook algorithm, ``w -= rate * mean gradient of the batch``.
        update: With a set rate: "plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam", or
            one of their objects, such as ``Adam(beta1=0.8)``.
        batch_size: Rows in a step of "minibatch".
        max_epochs: By default 10,000, or 1,000 with a set rate or ``tol=None``.
        tol: The objective's allowed excess over its minimum, relative to that minimum. "auto" is
            1e-6, or 1e-3 for hinge and quantile. None runs every epoch.
        min_delta: Stop once an epoch changes the objective by less than this.
        init: None for zeros, "random" for standard normal, coefficients, or a Model to resume.
        shuffle: Whether each epoch visits the rows in a fresh random order.
        seed: Decides the shuffles and ``init="random"``.
        validation, patience: Stop after ``patience`` epochs without a lower loss on the pair
            ``(X, y)``, and keep the weights that did best on it.
        callback: Called with the Model after each epoch. Returning True stops the fit.
        progress: Whether to show a bar. By default, for long fits on a terminal or in a notebook.
        threads: How many cores to use; by default all. It never changes the result.
        device: Where to compute, "cpu".

    Raises:
        ValueError, TypeError: For bad input, naming the argument, row and column.
        DivergenceError: If a set rate is too large, naming one that is not.
    """
    options.choice(solver, "solver", routes.SOLVERS)
    update = options.update_rule(update)
    options.choice("cpu" if device is None else device, "device", ["cpu"])
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be a function, not {callback!r}.")
    intercept = options.flag(fit_intercept, "fit_intercept")
    threads = available() if threads is None else options.whole(threads, "threads")
    seed = options.whole(seed, "seed", 0)
    schedule = _schedule(learning_rate)
    if schedule is None and not isinstance(update, Plain):
        warnings.warn(
            'With learning_rate="auto" the solver chooses its own steps, and update is not used. '
            "To run that rule, set a rate.",
            stacklevel=2,
        )

    X, names = inputs.matrix(X)
    X = _table(X, "X")
    faults.require_visible(X, "X", names)
    shares = inputs.row_weights(sample_weight, X.shape[0])
    task = task_for(loss, y, X.shape[0], shares, schedule is None)
    targets = task.encode(y, X.shape[0], "y", shares)
    source = _source(X, targets, shares, intercept, threads)
    if source.count < X.shape[0]:  # no sum will pass over the rows of weight 0
        faults.require_usable(X, "X", names)
    problem = Problem(source, task.loss, options.number(l2, "l2"), options.number(l1, "l1"))

    if isinstance(tol, str) and tol == "auto":
        tol = 1e-3 if has_kink(task.loss) else 1e-6
    elif tol is not None:
        tol = options.number(tol, "tol", otherwise=', "auto" or None')
    if max_epochs is None:
        max_epochs = 10_000 if schedule is None and tol is not None else 1_000
    held_out = None if validation is None else _held_out(validation, task, source, names)
    plan = routes.Plan(
        routes.choose(solver, problem, schedule, needs_epochs=tol is None or held_out is not None),
        schedule,
        options.whole(batch_size, "batch_size"),
        seed if options.flag(shuffle, "shuffle") else None,
        tol,
        update,
    )
    rules = loop.Rules(
        options.whole(max_epochs, "max_epochs"),
        None if min_delta is None else options.number(min_delta, "min_delta"),
        None if callback is None else lambda outcome: callback(to_model(outcome)),
        None if held_out is None else lambda weights: held_out.loss(task.loss, weights),
        options.whole(patience, "patience"),
    )
    progress = None if progress is None else options.flag(progress, "progress")
    start = start_from(init, problem, task, names, seed)

    def baseline() -> Floats:
        weights = np.zeros((problem.outputs, source.width))
        if intercept:
            weights[:, -1] = task.baseline(targets, shares)
        return weights

    def to_model(outcome: loop.Outcome) -> Model:
        coef = outcome.weights[:, : source.columns].copy()
        bias = outcome.weights[:, source.columns :].sum(axis=1)
        history, lowest = outcome.history, getattr(task.loss, "lowest", 0.0)
        if lowest:  # the solvers saw the user's loss raised by this much
            history = history.copy()
            history.objective += lowest
        return Model(
            coef=coef if problem.outputs > 1 else coef[0],
            intercept=bias if problem.outputs > 1 else float(bias[0]),
            classes=task.classes,
            feature_names=names,
            loss=task.public_loss,
            solver=plan.solver,
            objective=outcome.objective + lowest,
            history=history,
            status=outcome.status,
            resume=outcome.resume,
        )

    try:
        with np.errstate(all="ignore"), blas.one_thread() if problem.size > 64 else nullcontext():
            if isinstance(task.loss, Huber) and math.isnan(task.loss.delta):
                problem = robust_huber(problem, baseline())
                task = task._replace(loss=problem.loss)
            outcome = routes.follow(plan, problem, start, baseline, rules, progress)
    except NotFinite:
        # Any bad cell spoils the first sum over the rows, so good data is spared a pass of its own.
        faults.require_usable(X, "X", names)
        raise ValueError(
            "The objective overflows. Pass a smaller init, or change the units."
        ) from None
    _warn(outcome, tol, names)
    return to_model(outcome)


def _schedule(learning_rate: Any) -> Schedule | None:
    if isinstance(learning_rate, str) and learning_rate == "auto":
        return None
    if callable(learning_rate) and not isinstance(learning_rate, type):
        return learning_rate
    return options.number(
        learning_rate, "learning_rate", True, ', "auto" or a function of the epoch'
    )


def _table(X: Array, name: str) -> Array:
    if 0 in X.shape:
        raise ValueError(f"{name} is empty: its shape is {X.shape}.")
    if X.shape[0] > MOST_ROWS:
        raise ValueError(f"{name} has {X.shape[0]} rows, and the limit is {MOST_ROWS}.")
    return inputs.row_major(X)


def _source(X: Any, *arguments: Any) -> Memory:
    return (SparseMemory if is_sparse(X) else Memory)(X, *arguments)


def _held_out(validation: Any, task: Task, source: Memory, names: list[Any] | None) -> Memory:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise TypeError("validation must be a pair (X, y).")
    X, names = inputs.matching(validation[0], names, source.columns, "validation X")
    X = _table(X, "validation X")
    faults.require_usable(X, "validation X", names)
    targets = task.encode(validation[1], X.shape[0], "validation y")
    return _source(X, targets, None, source.intercept, source.threads)


def _warn(outcome: loop.Outcome, tol: float | None, names: list[Any] | None) -> None:
    if dependent := outcome.report.dependent:
        listed = ", ".join(faults.label(index, names) for index in dependent[:20])
        more = f" and {len(dependent) - 20} more" if len(dependent) > 20 else ""
        warnings.warn(
            f"Columns {listed}{more} are collinear, so their coefficients are not unique. The "
            "predictions are unaffected. To settle them, drop a column or pass l2.",
            CollinearityWarning,
            stacklevel=3,
        )
    if outcome.status == "max_epochs" and tol is not None:
        reason = outcome.report.obstacle or (
            f"it ran out of epochs after {len(outcome.history)}. Raise max_epochs, loosen tol, or "
            'use learning_rate="auto" if you set a rate.'
        )
        warnings.warn(
            f"The fit did not meet tol={tol:g}: {reason}", ConvergenceWarning, stacklevel=3
        )
