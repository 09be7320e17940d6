"""``fastgd show``, and the report on a model that ``fit`` prints too."""

from argparse import Namespace
from typing import Any

import numpy as np

from fastgd import storage
from fastgd.cli import outputs
from fastgd.model import Model
from fastgd.schema import counted, listed, quoted

_TITLES = {"mse": "MSE", "mae": "MAE", "r2": "R²", "accuracy": "accuracy", "log_loss": "log loss"}


def run(settings: Namespace) -> None:
    outputs.require_free([settings.plot], [settings.model])
    model = storage.load(settings.model)
    if settings.plot:
        from fastgd import plots

        plots.save_model(settings.plot, model)
    print(outputs.as_json(facts(model)) if settings.json else report(model, {}, settings.all))


def facts(model: Model) -> dict[str, Any]:
    schema = model.schema
    table = schema and {
        "target": schema.named("target"),
        "rows": schema.rows,
        "rows_without_target": schema.skipped,
        "notes": schema.notes,
        "columns": [
            {
                "name": column.name,
                "kind": column.kind,
                "empty_cells": column.gaps,
                "use": str(column),
            }
            for column in schema.columns
        ],
    }
    names = (
        "status",
        "solver",
        "epochs",
        "objective",
        "classes",
        "intercept",
        "feature_names",
        "coef",
    )
    return (
        {"loss": str(model.loss)} | {name: getattr(model, name) for name in names} | (table or {})
    )


def report(model: Model, scores: dict[str, float], every: bool = False) -> str:
    lines = [str(model.schema), ""] if model.schema else []
    lines.append(
        f"{model.status}: {model.loss} loss, {model.solver} solver, "
        f"{counted(model.epochs, 'epoch')}, objective {model.objective:.10g}"
    )
    if model.classes is not None:
        lines.append(f"Classes: {listed(list(map(str, model.classes)))}")
    if scores:
        lines.append(f"On the training rows: {figures(scores)}")
    largest = model.largest(None if every else 10)
    which = "Coefficients" if len(largest) == model.coef.size else "The largest coefficients"
    toward = (
        ""
        if model.classes is None or model.coef.ndim == 2
        else f", toward {quoted(model.classes[1])}"
    )
    lines += ["", f"{which}, in their columns' units{toward}:"]
    lines += [f"{value:>14.6g}  {quoted(name)[1:-1]}" for name, value in largest]
    if np.ndim(model.intercept) == 0:
        lines.append(f"{model.intercept:>14.6g}  (intercept)")
    return "\n".join(lines)


def figures(scores: dict[str, float]) -> str:
    return ", ".join(f"{_TITLES[name]} {value:.6g}" for name, value in scores.items())
