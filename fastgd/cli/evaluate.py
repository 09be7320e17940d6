"""``fastgd evaluate``."""

import functools
from argparse import Namespace

from fastgd import storage
from fastgd.cli import arguments, outputs, show
from fastgd.schema import counted
from fastgd.scores import Scores
from fastgd.tables import opening, scoring


def run(settings: Namespace) -> None:
    outputs.require_free([settings.plot], [settings.model, *opening.paths(settings.files)])
    model = storage.load(settings.model)
    rows = scoring.Rows(scoring.schema_of(model), settings.files, arguments.reading(settings))
    pieces = rows.labelled(settings.target, model.classes, True)
    each = (Scores.of(model, bool(settings.plot), *piece) for piece in pieces)
    scores = functools.reduce(Scores.joined, each)
    if not scores.total:
        raise ValueError(f"{settings.files[0]} has no rows with a target.")
    if settings.plot:
        from fastgd import plots

        plots.save_fit(settings.plot, model, scores.sample)
    if settings.json:
        counts = {"rows": scores.rows, "rows_without_target": rows.skipped}
        print(outputs.as_json(counts | scores.results(model)))
    else:
        skipped = f" (and {rows.skipped:,} without a target)" if rows.skipped else ""
        print(f"On {counted(scores.rows, 'row')}{skipped}: {show.figures(scores.results(model))}")
