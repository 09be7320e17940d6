"""A model applied to tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastgd.arrays import Array, Floats
from fastgd.progress import reading_bar
from fastgd.schema import Column, Schema
from fastgd.sources.threads import available
from fastgd.tables import encoding, opening
from fastgd.tables.frames import Frame
from fastgd.tables.table import Piece, tidy


def schema_of(model: Any) -> Schema:
    """Return a model's schema. One that was fitted on arrays needs a number in every cell."""
    if model.schema:
        return model.schema
    names = model.feature_names or range(model.coef.shape[-1])
    return Schema([Column(tidy(str(name)), "number") for name in names])


class Rows:
    """New rows, as features a piece at a time."""

    def __init__(
        self, schema: Schema, source: Any, keywords: dict[str, Any], origin: str = "X"
    ) -> None:
        reading = opening.reading_from(keywords, available())
        reading = reading._replace(missing=[*schema.missing, *reading.missing], fitted=schema)
        self.progress = None if reading.command_line else False
        self.encoders = [
            encoding.Encoder(schema, t) for t in opening.tables(source, reading, origin)
        ]

    def __iter__(self) -> Iterator[tuple[Any, Piece, encoding.Encoder]]:
        rows, first = 0, self.encoders[0].table
        with reading_bar(self.progress) as bar:
            for done, encoder in enumerate(self.encoders):
                for features, piece in encoder:
                    yield features, piece, encoder
                    rows += len(piece)
                    bar.show(int(1000 * (done + piece.table.share_read) / len(self.encoders)))
        if not (rows or isinstance(first, Frame)):
            raise ValueError(f"{first.origin} has no rows.")

    def labelled(
        self, target: Any, classes: Array | None, weighted: bool
    ) -> Iterator[tuple[Any, Floats, Floats | None]]:
        """Yield features, targets and any weights, for the rows that have a target."""
        self.skipped = 0
        for features, piece, encoder in self:
            schema = encoder.schema
            own = target in (None, schema.named("target"))
            if own and schema.named("target") is None:
                raise ValueError("The model does not know its target's name. Pass --target.")
            column = encoder.place(schema.named("target")) if own else piece.table.find(target)
            targets = encoder.targets(piece, column, classes)
            if not (kept := ~np.isnan(targets)).all():
                self.skipped += int((~kept & ~piece.blank()).sum())
                features, piece, targets = features[kept], piece.only(kept), targets[kept]
            place = encoder.places.get(schema.named("weight") or "") if weighted else None
            yield features, targets, None if place is None else encoding.weights(piece, place)


def scores(model: Any, source: Any, keywords: dict[str, Any]) -> Floats:
    parts = [model.decision_function(X) for X, _, _ in Rows(schema_of(model), source, keywords)]
    return np.concatenate([np.empty((0, *model.coef.shape[:-1])), *parts])
