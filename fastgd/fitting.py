"""Runs a solver on checked data, and makes its outcome a Model."""

import math
import warnings
from contextlib import nullcontext

import numpy as np

from fastgd import faults
from fastgd.arrays import Floats
from fastgd.data import Data
from fastgd.errors import CollinearityWarning, ConvergenceWarning
from fastgd.losses import Huber
from fastgd.model import Model
from fastgd.schema import Schema, listed
from fastgd.settings import Settings
from fastgd.solvers import loop, routes
from fastgd.solvers.problem import NotFinite, Problem
from fastgd.solvers.threshold import robust_huber
from fastgd.sources import blas
from fastgd.sources.memory import Memory
from fastgd.starts import Shape, start_from


def train(data: Data, held_out: Memory | None, settings: Settings) -> Model:
    if settings.checkpoint is None:
        return _train(data, held_out, settings)
    from fastgd.checkpoints import with_checkpoints

    return with_checkpoints(
        data, held_out, settings, lambda settings: _train(data, held_out, settings)
    )


def _train(data: Data, held_out: Memory | None, settings: Settings) -> Model:
    source, task = data.source, data.task
    problem = Problem(source, task.loss, settings.l2, settings.l1)
    tol, callback = settings.tol_for(task.loss), settings.callback
    needs_epochs = tol is None or held_out is not None
    plan = routes.Plan(
        routes.choose(settings.solver, problem, settings.schedule, needs_epochs),
        settings.schedule,
        settings.batch_size,
        settings.seed if settings.shuffle else None,
        tol,
        settings.update,
        settings.solver in ("auto", "sgd") and not needs_epochs and settings.leaves_epochs_free,
    )
    rules = loop.Rules(
        settings.max_epochs,
        settings.min_delta,
        None if callback is None else lambda outcome: callback(to_model(outcome)),
        None if held_out is None else lambda weights: held_out.loss(task.loss, weights),
        settings.patience,
    )
    shape = Shape(
        problem.outputs, source.columns, source.intercept, task.classes, data.names, data.schema
    )
    start = start_from(settings.init, shape, settings.seed)

    def baseline() -> Floats:
        weights = np.zeros((problem.outputs, source.width))
        if source.intercept:
            weights[:, -1] = data.baseline()
        return weights

    def to_model(outcome: loop.Outcome) -> Model:
        coef = outcome.weights[:, : source.columns].copy()
        bias = outcome.weights[:, source.columns :].sum(axis=1)
        if data.schema and source.intercept and not (problem.l2 or problem.l1 or plan.schedule):
            _centre_levels(coef, bias, data.schema)
        history, lowest = outcome.history, getattr(task.loss, "lowest", 0.0)
        if lowest:  # the solvers saw the user's loss raised by this much
            history = history.copy()
            history.objective += lowest
        return Model(
            coef=coef if problem.outputs > 1 else coef[0],
            intercept=bias if problem.outputs > 1 else float(bias[0]),
            classes=task.classes,
            feature_names=data.names,
            loss=task.public_loss,
            solver="sgd" if outcome.report.is_by_duals else plan.solver,
            objective=outcome.objective + lowest,
            history=history,
            status=outcome.status,
            resume=outcome.resume,
            schema=data.schema,
        )

    try:
        with np.errstate(all="ignore"), blas.one_thread() if problem.size > 64 else nullcontext():
            if isinstance(task.loss, Huber) and math.isnan(task.loss.delta):
                problem = robust_huber(problem, baseline())
                task = task._replace(loss=problem.loss)
            outcome = routes.follow(plan, problem, start, baseline, rules, settings.progress)
    except NotFinite:
        # Any bad cell spoils the first sum over the rows, so good data is spared a pass of its own.
        data.blame()
        raise ValueError(
            "The objective overflows. Pass a smaller init, or change the units."
        ) from None
    _warn(outcome, tol, data)
    model = to_model(outcome)
    if data.schema and not (problem.l2 or problem.l1) and model.status == "converged":
        _warn_of_pure_levels(model, data.schema)
    return model


def _centre_levels(coef: Floats, bias: Floats, schema: Schema) -> None:
    """Without a penalty, only the differences between a column's levels matter. Make 0 their mean.

    Then a new level, which sets no indicator, counts as an average one.
    """
    for column, span in schema.spans():
        if column.levels:
            mean = coef[:, span] @ column.shares
            coef[:, span] -= mean[:, None]
            bias += mean


def _warn_of_pure_levels(model: Model, schema: Schema) -> None:
    sizes, names = np.abs(np.atleast_2d(model.coef)).max(axis=0), model.feature_names or []
    spans = (range(span.start, span.stop) for column, span in schema.spans() if column.levels)
    pure = [names[index] for span in spans for index in span if sizes[index] > 12]
    if pure and model.loss in ("logistic", "poisson"):
        warnings.warn(
            f"The rows of {listed(pure)} lack a class, or count only 0. So their coefficients are "
            "as good as infinite, and the model overconfident. A penalty cures that: l2=1e-4.",
            stacklevel=5,
        )


def _warn(outcome: loop.Outcome, tol: float | None, data: Data) -> None:
    names, schema = data.names, data.schema
    dependent = [] if data.may_be_collinear else list(outcome.report.dependent)
    for column, span in schema.spans() if schema else ():  # indicators always sum to 1
        dependent = [i for i in dependent if not (column.levels and span.start <= i < span.stop)]
    if dependent:
        shown = ", ".join(faults.label(index, names) for index in dependent[:20])
        more = f" and {len(dependent) - 20} more" if len(dependent) > 20 else ""
        subject = (
            f"Columns {shown}{more} are" if dependent[1:] else f"Column {shown} and some others are"
        )
        warnings.warn(
            f"{subject} collinear, so their coefficients are not unique. The "
            "predictions are unaffected. To settle them, drop a column or pass l2.",
            CollinearityWarning,
            stacklevel=5,
        )
    if outcome.status == "max_epochs" and tol is not None:
        reason = outcome.report.obstacle or (
            f"it ran out of epochs after {len(outcome.history)}. Raise max_epochs, loosen tol, or "
            'use learning_rate="auto" if you set a rate.'
        )
        warnings.warn(
            f"The fit did not meet tol={tol:g}: {reason}", ConvergenceWarning, stacklevel=5
        )
