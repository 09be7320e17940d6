"""``fastgd fit``."""

import warnings
from argparse import Namespace
from typing import Any

from fastgd import fitting, storage, training
from fastgd.cli import arguments, outputs, show
from fastgd.cli.evaluate import Evaluation
from fastgd.settings import Settings
from fastgd.tables import opening

_KEYWORDS = (
    *("loss", "l2", "l1", "fit_intercept", "solver", "learning_rate", "update", "batch_size"),
    *("max_epochs", "tol", "min_delta", "shuffle", "seed", "patience", "threads", "progress"),
)


def run(settings: Namespace) -> int:
    start = None if settings.init in (None, "random") else settings.init
    given = opening.paths([*settings.files, *filter(None, [settings.validation])])
    outputs.require_free([settings.model, settings.plot], [*given, start])
    if settings.plot:
        from fastgd import plots

        plots.require_format(settings.plot)
    checked = settings_from(
        settings,
        init=storage.load(start) if start else settings.init,
        validation=settings.validation and (settings.validation, settings.target),
    )
    data, held_out = training.prepared(settings.files, settings.target, settings.weight, checked)
    model = fitting.train(data, held_out, checked)
    if settings.model:
        model.save(settings.model)

    evaluation = Evaluation(model, bool(settings.plot))
    for X, targets, shares in data.source.stored_rows():
        evaluation.add(X, targets if model.classes is None else targets.clip(0), shares)
    if settings.loss is None and model.classes is None and len(evaluation.values) == 2:
        warnings.warn(
            "The target has only two values. To classify, pass --loss logistic.", stacklevel=1
        )
    if settings.plot:
        plots.save_model(settings.plot, model, evaluation.sample())
    if settings.json:
        print(outputs.as_json(evaluation.results() | show.facts(model)))
    else:
        print(show.report(model, evaluation.results()))
        print(
            f"\nSaved {settings.model}." if settings.model else "\nTo keep the model, pass --model."
        )
    return 3 if model.status == "max_epochs" and checked.tol is not None else 0


def settings_from(settings: Namespace, **others: Any) -> Settings:
    keywords = arguments.keywords(settings, _KEYWORDS) | others
    if keywords.get("tol") == "none":
        keywords["tol"] = None
    return training.settings_for(**keywords)._replace(reading=arguments.reading(settings))
