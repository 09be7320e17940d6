"""``fit(table, "target")``: frames and files as training data."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastgd import data, inputs, targets
from fastgd.arrays import Array, Floats
from fastgd.data import Data
from fastgd.progress import reading_bar
from fastgd.schema import quoted
from fastgd.settings import Settings
from fastgd.sources.memory import Memory
from fastgd.tables import opening, scoring
from fastgd.tables.survey import Compact, Survey
from fastgd.tables.tallies import Reread

_TARGET, _WEIGHT = "(target)", "(weight)"


def from_tables(X: Any, y: Any, sample_weight: Any, settings: Settings) -> Data:
    X, y = _as_column(X, y, _TARGET, "y")
    X, weight = (
        (X, None)
        if sample_weight is None
        else _as_column(X, sample_weight, _WEIGHT, "sample_weight")
    )
    tables = opening.tables(X, opening.reading_from(settings.reading, settings.threads))
    date_formats: dict[str, str] = {}
    while True:
        survey = Survey(tables, y, weight, date_formats)
        try:
            return _in_memory(survey, settings)
        except Reread as reread:
            date_formats.update([reread.args])


def held_out(X: Any, y: Any, known: Data, settings: Settings) -> Memory:
    """Return the rows of ``validation``, for a fit on a table."""
    assert known.schema
    X, y = _as_column(X, y, _TARGET, "validation y")
    rows, classes = (
        scoring.Rows(known.schema, X, settings.reading, "validation X"),
        known.task.classes,
    )
    features, values, _ = map(list, zip(*rows.labelled(y, classes, False), strict=True))
    return data.held_out(
        scoring.stacked(features), _labelled(np.concatenate(values), classes), known
    )


def _as_column(table: Any, values: Any, column: str, name: str) -> tuple[Any, Any]:
    """Return the table and the column that has ``values``, which may be its name already."""
    if inputs.is_name(values):
        return table, values
    if not inputs.is_frame(table):
        raise TypeError(f"With a file, {name} must be a column's name or position.")
    return table.assign(**{column: inputs.column(values, len(table), name)}), column


def _compacted(survey: Survey, settings: Settings) -> Iterator[Compact]:
    """Yield the rows, unless their targets do not suit the loss."""
    target = survey.tallies[survey.target]
    with reading_bar(settings.progress) as bar:
        for compact, piece in survey.compacted():
            table = piece.table
            if target.kind == "text" and not targets.classifies(settings.loss, "auto"):
                raise ValueError(
                    f"{table.origin}: the target {quoted(target.name)} holds text, such as "
                    f"{quoted(next(iter(target.levels)))}, and this loss needs numbers."
                )
            if settings.loss == "poisson" and (compact.targets < 0).any():
                place = piece.place(compact.targets.argmin())
                raise ValueError(
                    f'{place}: the target is negative, and loss="poisson" needs 0 or more.'
                )
            yield compact
            bar.show(
                int(1000 * (survey.tables.index(table) + table.share_read) / len(survey.tables))
            )


def _in_memory(survey: Survey, settings: Settings) -> Data:
    values, pairs, codes, shares = map(list, zip(*_compacted(survey, settings), strict=True))
    schema, labels = survey.schema(), survey.labels()
    finish = survey.finisher(schema)
    if schema.indices:
        X = scoring.stacked([finish(*each) for each in zip(values, pairs, strict=True)])
    else:
        X = finish(scoring.stacked(values), None)
    if settings.loss == "auto":
        settings = settings._replace(loss="squared" if labels is None else "logistic")
    y = np.concatenate(codes)
    if targets.classifies(settings.loss):
        y = _labelled(y, labels) if labels is not None else _whole(y)
    weights = None if survey.weight is None else np.concatenate(shares)
    found = data.from_arrays(X, y, weights, settings)
    return found._replace(names=schema.feature_names, schema=schema)


def _labelled(codes: Floats, labels: Array | None) -> Array:
    return codes if labels is None else labels[codes.astype(np.intp)]


def _whole(labels: Floats) -> Array:
    """Tables are read as floats, but whole labels should be predicted as 3, not 3.0."""
    if np.abs(labels).max() >= 2**53:
        raise ValueError("The target's labels have too many digits for numbers. Read it as text.")
    return labels if (labels % 1).any() else labels.astype(np.int64)
