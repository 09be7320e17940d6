"""New rows of a table, read as a model's schema says."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastgd.arrays import Array, Floats
from fastgd.schema import Column, Schema, counted, listed, quoted
from fastgd.tables import cells, spelling
from fastgd.tables.expansion import expand
from fastgd.tables.table import Piece, Table, lookalikes, loosely
from fastgd.targets import positions


class Encoder:
    """Columns are matched by name."""

    def __init__(self, schema: Schema, table: Table) -> None:
        self.schema, self.table = schema, table
        if table.has_pairs != bool(schema.indices):
            fitted = "an svmlight file" if schema.indices else "a table with columns"
            raise ValueError(f"The model was fitted on {fitted}, and {table.origin} is not one.")
        names = [column.name for column in schema.columns]
        self.places = dict(zip(names, table.lookup(names), strict=True))
        numbered = all(name.isdigit() for name in names)
        if not table.headed or (numbered and None in map(self.places.get, self._needed())):
            self.places = self._in_order()
        if lacking := [name for name in self._needed() if self.places.get(name) is None]:
            raise ValueError(
                f"{table.origin} lacks columns that the model was fitted on: {listed(lacking)}."
            )
        self.date_formats: dict[int, str] = {}
        self.unseen: dict[str, tuple[int, str]] = {}

    def __iter__(self) -> Iterator[tuple[Any, Piece]]:
        """Yield the features of each piece, and at the end warn of new levels."""
        for piece in self.table.pieces():
            yield self.features(piece), piece
        self.warn()

    def features(self, piece: Piece) -> Any:
        columns = {self.place(column.name): column for column in self.schema.used}
        values = cells.numbers(piece, list(columns), lambda i: self._read(piece, i, columns[i]))
        for position, (index, column) in enumerate(columns.items()):
            if (
                column.fill is None
                and not column.levels
                and (gaps := np.isnan(values[:, position])).any()
            ):
                raise ValueError(f"{piece.place(gaps.argmax(), index)}: the cell is empty.")
        return expand(self.schema, values, piece.pairs)

    def place(self, name: Any) -> int:
        if (index := self.places.get(name)) is None:
            raise self.table.lacking([name])
        return index

    def targets(self, piece: Piece, column: int, classes: Array | None) -> Floats:
        """Return each row's number or the position of its class, with NaN if it has none."""
        if classes is None or classes.dtype.kind in "fiub":
            [values] = cells.numbers(
                piece, [column], lambda i: cells.spelled(piece, i, "boolean")
            ).T
            if classes is None:
                return values
            codes = np.where(np.isnan(values), values, positions(values, classes))
        else:
            found = cells.distinct(piece, column)
            known = {cells.as_text(label): code for code, label in enumerate(classes)}
            codes = found.spread(_codes(found.texts, known))
        for row in np.flatnonzero(codes == -1)[:1]:
            raise ValueError(
                f"{piece.place(row, column)}: {quoted(piece.cells(column).iloc[row])} is not one "
                f"of the model's classes, {listed(list(map(str, classes)))}."
            )
        return codes

    def warn(self) -> None:
        for name, (rows, example) in self.unseen.items():
            warnings.warn(
                f"{self.table.origin}, column {quoted(name)}: a level that the model has not seen, "
                f"such as {quoted(example)}, adds nothing to the score of {counted(rows, 'row')}.",
                stacklevel=2,
            )

    def _needed(self) -> list[str]:
        return [column.name for column in self.schema.used]

    def _in_order(self) -> dict[str, int | None]:
        """Without names, a table has all the columns, all but the target, or only the features."""
        columns, real = self.schema.columns, self.table.real
        for left_out in ((), ("target",), ("target", "weight", "row numbers"), None):
            kept = (
                self.schema.used
                if left_out is None
                else [c for c in columns if c.kind not in left_out]
            )
            for places in (real, range(len(self.table.names))):
                if len(kept) == len(places):
                    return {column.name: index for column, index in zip(kept, places, strict=True)}
        raise ValueError(
            f"{self.table.origin} has {counted(len(real), 'column')} and none of the model's "
            f"names, which are for {len(columns)} columns: {listed([c.name for c in columns])}."
        )

    def _date_format(self, piece: Piece, index: int, fitted: str) -> str:
        """Dates are as they were in the fit, unless these can be read in only one other way."""
        texts = cells.distinct(piece, index).texts
        formats = spelling.likely_date_formats(texts, fitted)
        return self.table.reading.date_format or (formats[0] if len(formats) == 1 else fitted)

    def _read(self, piece: Piece, index: int, column: Column) -> Floats | None:
        if column.kind in ("date", "duration"):
            if index not in self.date_formats:
                self.date_formats[index] = self._date_format(piece, index, column.date_format)
            return cells.dated(piece, index, self.date_formats[index])
        if column.kind != "text":
            return cells.spelled(piece, index, "boolean" if column.kind == "boolean" else "number")
        found = cells.distinct(piece, index)
        known = _codes(found.texts, column.codes)
        if -1 in known:
            new = np.equal(known, -1)
            rows, example = self.unseen.get(column.name, (0, found.first(new)[1]))
            self.unseen[column.name] = rows + int(found.spread(new, False).sum()), example
        return found.spread(known, float(column.codes.get("", -1)))


def weights(piece: Piece, column: int) -> Floats:
    shares = cells.numbers(piece, [column], lambda _: cells.spelled(piece, column))[:, 0]
    for row in np.flatnonzero(~(shares >= 0))[:1]:
        value = "empty" if np.isnan(shares[row]) else f"{shares[row]:g}"
        raise ValueError(
            f"{piece.place(row, column)}: the weight is {value}. It must be 0 or more."
        )
    return shares


def _codes(texts: list[str], known: dict[str, int]) -> list[int]:
    """Return each text's code, or that of the one known text which is very like it, or -1."""
    codes = [known.get(text, -1) for text in texts]
    if -1 not in codes:
        return codes
    alike = lookalikes(known) if len(known) <= 10_000 else {}
    numbers = {spelling.number(text, "."): text for text in alike.values()} | {None: "\0"}
    return [
        code
        if code >= 0
        else known.get(
            alike.get(loosely(text)) or numbers.get(spelling.number(text, "."), "\0"), -1
        )
        for text, code in zip(texts, codes, strict=True)
    ]
