"""``fit(table, "target")``: frames and files as training data, within the memory budget."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from fastgd import data, inputs, partitioned, targets
from fastgd.arrays import Array, Floats, stacked
from fastgd.checkpoints import Checkpoint
from fastgd.data import Data
from fastgd.partitioned import Raw
from fastgd.progress import reading_bar
from fastgd.schema import Schema
from fastgd.settings import Settings
from fastgd.sources import blas
from fastgd.sources.memory import Memory
from fastgd.sources.parts import Keeper
from fastgd.sources.sketch import Sketch
from fastgd.sources.spool import Spool
from fastgd.tables import conclusions, expansion, opening, scoring
from fastgd.tables.stores import WIDEST_SKETCH, Pile, Sketcher, Unsketchable, slices
from fastgd.tables.survey import Compact, Survey, surveying
from fastgd.tables.table import Table
from fastgd.tables.tallies import Reread


def from_tables(X: Any, y: Any, weight: Any, settings: Settings, cleanup: ExitStack) -> Data:
    X, y = as_column(X, y, "y")
    X, weight = as_column(X, weight, "sample_weight")
    tables = opening.tables(X, opening.reading_from(settings.reading, settings.threads))

    def read(may_sketch: bool, survey: Survey) -> Data:
        try:
            with ExitStack() as attempt:
                found = _Intake(tables, survey, settings, attempt).data(may_sketch)
                cleanup.push(attempt.pop_all())
                return found
        except (Reread, Unsketchable):
            if settings.checkpoint:
                Checkpoint(settings).discard("reading")
            raise

    revised: dict[str, str] = {}
    if settings.needs_only_moments and not tables[0].has_pairs:
        with suppress(Unsketchable):
            return surveying(tables[0], y, weight, revised, functools.partial(read, True))
    return surveying(tables[0], y, weight, revised, functools.partial(read, False))


def held_out(X: Any, y: Any, known: Data, settings: Settings) -> Memory:
    """Return the rows of ``validation``, for a fit on a table."""
    assert known.schema
    X, y = as_column(X, y, "validation y")
    rows = scoring.Rows(known.schema, X, settings.reading, "validation X")
    classes = known.task.classes
    features, values, _ = map(list, zip(*rows.labelled(y, classes, False), strict=True))
    return data.held_out(stacked(features), _labelled(np.concatenate(values), classes), known)


def as_column(table: Any, values: Any, name: str) -> tuple[Any, Any]:
    """Return the table and the column that has ``values``, which may be its name already."""
    if inputs.is_name(values) or (values is None and name == "sample_weight"):
        return table, values
    if not inputs.is_frame(table):
        raise TypeError(f"With a file, {name} must be a column's name or position.")
    column = f"({name})"
    return table.assign(**{column: inputs.column(values, len(table), name)}), column


def from_compact_parts(keeper: Keeper, survey: Survey, settings: Settings) -> Data:
    """``keeper`` has Raw parts with finished features, and the survey's codes as targets."""
    schema, labels = conclusions.schema_of(survey), conclusions.labels(survey)
    settings = _with_loss(settings, labels)
    if labels is None and targets.classifies(settings.loss):
        keeper = keeper.converted(lambda raw: raw and raw._replace(y=_as_integers(raw.y)))
    labels = labels if targets.classifies(settings.loss) else None
    found = partitioned.from_parts(keeper, settings, schema.feature_names, labels)
    return found._replace(schema=schema)


class _Intake:
    """One pass over some tables."""

    def __init__(
        self, tables: list[Table], survey: Survey, settings: Settings, cleanup: ExitStack
    ) -> None:
        self.tables, self.survey, self.settings, self.cleanup = tables, survey, settings, cleanup
        self.checkpoint = (
            Checkpoint(settings, tables, survey.roles) if settings.checkpoint else None
        )
        self.reached = 0, -1  # a table, and the last place in it that has been read

    def data(self, may_sketch: bool) -> Data:
        if may_sketch and self.checkpoint and (saved := self.checkpoint.restored("reading")):
            sketcher = Sketcher(self.survey)
            self.reached, state, sketch, sketcher.terms, sketcher.ignored = saved
            sketcher.sketch = Sketch(*sketch)
            self.survey.restore(state)
            return self._sketched(sketcher, iter([]), self._compacted())
        pile, rows = Pile(self.settings.budget // 2), self._compacted()
        for compact, share_read in rows:
            if not pile.takes(compact):
                held = iter([*slices(pile.taken(), 2**21), compact])
                del pile
                numeric = conclusions.labels(self.survey) is None or self.settings.loss == "squared"
                if may_sketch and numeric and len(self.survey.kept) <= WIDEST_SKETCH:
                    return self._sketched(Sketcher(self.survey), held, rows)
                return self._spooled(held, rows)
            pile.add(compact, share_read)
        schema, compact = conclusions.schema_of(self.survey), pile.taken()
        if compact.size * expansion.growth(schema) > pile.limit * 2:
            return self._spooled(slices(compact, 2**21), rows)
        X = conclusions.finisher(self.survey, schema)(compact.values, compact.pairs)
        return self._whole(X, compact.targets, compact.shares, schema)

    def _compacted(self) -> Iterator[tuple[Compact, float]]:
        """Yield rows, and the share of the input that has been read."""
        with reading_bar(self.settings.progress) as bar:
            first, done = self.reached
            for number, table in enumerate(self.tables[first:], first):
                table.done = done if number == first else -1
                for compact, piece in self.survey.compacted(table, self.settings.loss):
                    self.reached = number, int(piece.places[-1])
                    share = (number + table.share_read) / len(self.tables)
                    yield compact, share
                    bar.show(int(1000 * share))

    def _whole(self, X: Any, y: Floats, weights: Floats | None, schema: Schema) -> Data:
        labels = conclusions.labels(self.survey)
        settings = _with_loss(self.settings, labels)
        if targets.classifies(settings.loss):
            y = _as_integers(y) if labels is None else _labelled(y, labels)
        found = data.from_arrays(X, y, weights, settings)
        return found._replace(names=schema.feature_names, schema=schema)

    def _sketched(self, sketcher: Sketcher, held: Iterator[Compact], rows: Iterator[Any]) -> Data:
        with blas.one_thread():
            for compact in held:
                sketcher.add(compact)
            for compact, _ in rows:
                sketcher.add(compact)
                if self.checkpoint and self.checkpoint.is_due():
                    state = (
                        self.survey.state(),
                        tuple(sketcher.sketch),
                        sketcher.terms,
                        sketcher.ignored,
                    )
                    self.checkpoint.save("reading", (self.reached, *state))
        schema = conclusions.schema_of(self.survey)
        return self._whole(*sketcher.rows(schema), None, schema)._replace(is_sketch=True)

    def _spooled(self, held: Iterator[Compact], rows: Iterator[Any]) -> Data:
        size, spool = self.settings.part_size, self._spool()
        pile = Pile(size)
        for source in (held, (compact for compact, _ in rows)):
            for compact in (each for whole in source for each in slices(whole, size)):
                if not pile.takes(compact):
                    spool.add(pile.taken())
                pile.add(compact)
        spool.add(pile.taken())
        schema = conclusions.schema_of(self.survey)
        finish, columns = conclusions.finisher(self.survey, schema), schema.used
        if (
            len(columns) < len(self.survey.kept)
            or any(c.gaps or c.levels for c in columns)
            or schema.indices
        ):
            compacts, spool = spool, self._spool()
            for load in compacts.loaders:
                for part in slices(Compact(*load()), size / expansion.growth(schema)):
                    pairs = None if part.pairs is None else part.pairs.copy()
                    spool.add((finish(part.values.copy(), pairs), None, part.targets, part.shares))
            compacts.close()
        loaders = [functools.partial(_raw, load) for load in spool.loaders]
        return from_compact_parts(
            partitioned.local(loaders, self.settings), self.survey, self.settings
        )

    def _spool(self) -> Spool:
        self.cleanup.callback((spool := Spool()).close)
        return spool


def _raw(load: Any) -> Raw:
    X, _, y, weights = load()
    return Raw(X, y, weights)


def _with_loss(settings: Settings, labels: Array | None) -> Settings:
    chosen = "squared" if labels is None else "logistic"
    return settings._replace(loss=chosen) if settings.loss == "auto" else settings


def _labelled(codes: Floats, labels: Array | None) -> Array:
    return codes if labels is None else labels[codes.astype(np.intp)]


def _as_integers(labels: Floats) -> Array:
    """Tables are read as floats, but whole labels should be predicted as 3, not 3.0."""
    if np.abs(labels).max() >= 2**53:
        raise ValueError("The target's labels have too many digits for numbers. Read it as text.")
    return labels if (labels % 1).any() else labels.astype(np.int64)
