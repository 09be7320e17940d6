"""``fastgd fit``."""

import warnings
from argparse import Namespace
from contextlib import ExitStack
from functools import partial
from typing import Any

from fastgd import fitting, storage, training
from fastgd.cli import arguments, outputs, show
from fastgd.scores import Scores
from fastgd.settings import Settings
from fastgd.tables import opening
from fastgd.tables.frames import extra

_KEYWORDS = (
    *("loss", "l2", "l1", "fit_intercept", "solver", "learning_rate", "update", "batch_size"),
    *("max_epochs", "tol", "min_delta", "shuffle", "seed", "patience", "threads", "progress"),
    *("device", "memory", "checkpoint"),
)


def run(settings: Namespace) -> int:
    start = None if settings.init in (None, "random") else settings.init
    given = opening.paths([*settings.files, *filter(None, [settings.validation])])
    outputs.require_free([settings.model, settings.plot, settings.checkpoint], [*given, start])
    if settings.model and {".csv", ".tsv", ".xlsx", ".parquet"} & set(settings.model.suffixes):
        raise ValueError(
            f"{settings.model} is a table's name. Give the model one such as model.fgd."
        )
    if settings.plot:
        from fastgd import plots

        plots.require_format(settings.plot)
    checked = settings_from(
        settings,
        init=storage.load(start) if start else settings.init,
        validation=settings.validation and (settings.validation, settings.target),
    )
    with ExitStack() as cleanup:
        if remote := bool(settings.scheduler):
            distributed = extra("distributed", "dask", "--scheduler")
            client = cleanup.enter_context(distributed.Client(settings.scheduler, timeout=10))
            client.wait_for_workers(1, timeout=60)
        data, held_out = training.prepared(
            settings.files, settings.target, settings.weight, checked, cleanup, remote
        )
        model = fitting.train(data, held_out, checked)
        if settings.model:
            model.save(settings.model)
        drawn = bool(settings.plot) and not data.is_sketch
        scores = data.source.over_rows(partial(Scores.of, model, drawn), Scores.joined)
    results = scores.results(model)
    if data.is_sketch:  # absolute errors would take a second pass
        del results["mae"]
    elif settings.loss is None and model.classes is None and len(scores.values) == 2:
        warnings.warn(
            "The target has only two values. To classify, pass --loss logistic.", stacklevel=1
        )
    if settings.plot:
        plots.save_model(settings.plot, model, scores.sample if drawn else None)
    if settings.json:
        print(outputs.as_json(results | show.facts(model)))
    else:
        print(show.report(model, results))
        print(
            f"\nSaved {settings.model}." if settings.model else "\nTo keep the model, pass --model."
        )
    return 3 if model.status == "max_epochs" and checked.tol is not None else 0


def settings_from(settings: Namespace, **others: Any) -> Settings:
    keywords = arguments.keywords(settings, _KEYWORDS) | others
    if keywords.get("tol") == "none":
        keywords["tol"] = None
    return training.settings_for(**keywords)._replace(reading=arguments.reading(settings))
