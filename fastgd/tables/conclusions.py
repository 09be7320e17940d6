"""What a finished survey shows: the schema, and how to finish its compact rows."""

from collections.abc import Iterator

import numpy as np

from fastgd.arrays import Array
from fastgd.schema import Column, Schema, quoted
from fastgd.tables.expansion import Finisher
from fastgd.tables.survey import Survey
from fastgd.tables.table import loosely


def schema_of(survey: Survey) -> Schema:
    if not survey.rows:
        name = quoted(survey.names[survey.target])
        wanted = "a value" if survey.weight is None else "a weight above 0 and a value"
        raise ValueError(f"{survey.first.origin} has no rows with {wanted} in {name}.")
    columns = {i: Column(survey.names[i], role) for i, role in survey.roles.items()}
    means = survey.sums / np.maximum(survey.total - survey.gap_weights, 1e-300)
    for place, index in enumerate(survey.kept):
        gaps = int(survey.gaps[place]), survey.gap_weights[place]
        columns[index] = survey.tallies[index].column(*gaps, float(means[place]))
        if gaps[0] == survey.rows and columns[index].features:
            columns[index] = Column(survey.names[index], "empty")
    if survey.numbered and columns[0].kind == "number":
        columns[0] = Column(survey.names[0], "row numbers")
    first = survey.first
    real = [columns[i] for i in sorted(columns) if i not in first.fillers or columns[i].features]
    notes = [*dict.fromkeys(survey.notes), *_lookalikes(survey, real)]
    schema = Schema(
        real,
        survey.rows,
        survey.skipped,
        [*first.reading.missing],
        survey.indices,
        first.decimal,
        notes,
    )
    if not (schema.used or (survey.indices and survey.indices[1] > survey.indices[0])):
        raise ValueError(
            f"{first.origin} has no column to learn from. "
            + "; ".join(f"{quoted(column.name)} is {column}" for column in real[:5])
            + "."
        )
    return schema


def finisher(survey: Survey, schema: Schema) -> Finisher:
    """Return what turns compact rows into the features of ``schema``."""
    places = {survey.names[index]: place for place, index in enumerate(survey.kept)}
    chosen = [places[column.name] for column in schema.used]
    recodings = {}
    for place, column in enumerate(schema.used):
        if column.levels:
            seen = [*survey.tallies[survey.kept[chosen[place]]].levels, ""]
            recodings[place] = np.array([column.codes.get(level, -1) for level in seen], float)
    return Finisher(schema, chosen, recodings)


def labels(survey: Survey) -> Array | None:
    """Return what each of the target's codes stands for, unless it holds numbers."""
    tally = survey.tallies[survey.target]
    if tally.kind != "text":
        return np.array([False, True]) if tally.kind == "boolean" else None
    tally.require_text()
    if tally.is_identifier() and len(tally.levels) > 20:
        raise ValueError(
            f"{survey.first.origin}: the target {quoted(tally.name)} has a different text in "
            f"most rows, such as {quoted(tally.values[0])}. It needs classes, or plain numbers."
        )
    if not any(type(value) is str for value in tally.values):
        return np.array(tally.values)
    return np.array([v if survey.first.is_given else str(v).strip() for v in tally.values], object)


def _lookalikes(survey: Survey, columns: list[Column]) -> Iterator[str]:
    """Yield a note for each column with levels that may be one, spelled in two ways."""
    named = [(column.name, column.levels) for column in columns]
    for name, levels in [
        *named,
        (survey.names[survey.target], [*survey.tallies[survey.target].levels]),
    ]:
        seen: dict[str, str] = {}
        for level in levels[:10_000]:
            if (other := seen.setdefault(loosely(level), level)) != level:
                yield f"In {quoted(name)}, {quoted(other)} and {quoted(level)} are kept apart."
                break
