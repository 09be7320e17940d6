"""One column of a piece as numbers or as text. A bad cell is an error that names its place."""

import math
import re
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastgd.arrays import Array, Floats
from fastgd.faults import LARGEST
from fastgd.schema import quoted
from fastgd.tables import spelling
from fastgd.tables.table import MISSING, Piece, tidy

NOT_A_NUMBER = ("none", "na", "nan", "null")  # in any case; in text they may be levels


class Distinct(NamedTuple):
    """A column's different cells, and which of them each row has: -1 for a gap."""

    codes: Array
    texts: list[str]
    values: list[Any]  # as they were given

    def spread(self, results: Any, gap: Any = math.nan) -> Array:
        """Return a result for each row, from one for each different cell."""
        return np.append(results, gap)[self.codes]

    def first(self, flags: Any) -> tuple[int, str]:
        """Return the first row whose cell is flagged, and its text."""
        row = int(self.spread(flags, False).argmax())
        return row, self.texts[self.codes[row]]


def distinct(piece: Piece, column: int) -> Distinct:
    try:
        codes, found = pd.factorize(piece.cells(column))
    except (TypeError, NotImplementedError):
        place = f"{piece.table.origin}, column {quoted(piece.table.names[column])}"
        raise TypeError(f"{place}: its cells hold lists or the like. Drop it.") from None
    values = found.tolist()
    texts = [tidy(value) if type(value) is str else as_text(value) for value in values]
    gaps = {*MISSING, *piece.table.reading.missing}
    if gaps.isdisjoint(texts):
        return Distinct(codes, texts, values)
    kept = [index for index, text in enumerate(texts) if text not in gaps]
    renumbered = np.full(len(texts) + 1, -1)
    renumbered[kept] = np.arange(len(kept))
    return Distinct(renumbered[codes], [texts[i] for i in kept], [values[i] for i in kept])


def as_text(value: Any) -> str:
    """pandas turns whole numbers beside a gap into floats, so 7.0 is "7"."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else tidy(str(value))


def numbers(piece: Piece, columns: list[int], read: Callable[[int], Floats | None]) -> Floats:
    """Return a row-major matrix with NaN for gaps. ``read`` gives any column that needs it."""
    in_turn = columns and columns == [*range(max(columns[0], 0), columns[-1] + 1)]
    out = piece.numbers[slice(columns[0], columns[-1] + 1) if in_turn else columns].T.copy()
    for mark in piece.table.reading.missing:
        value = spelling.number(mark, ".") if "," not in mark else spelling.number(mark, ",")
        if value is not None or mark.lower().lstrip("+-") in ("inf", "infinity"):
            out[out == (float(mark) if value is None else value)] = math.nan
    for index, column in enumerate(columns):
        if (values := read(column)) is not None:
            out[:, index] = values
    if out.size and max(np.fmax.reduce(out, None), -np.fmin.reduce(out, None)) > LARGEST:
        row, index = np.argwhere(np.abs(out) > LARGEST)[0]
        mark = piece.table.reading.option("missing", f"{out[row, index]:g}")
        raise ValueError(
            f"{piece.place(row, columns[index])}: the value is {out[row, index]:g}, and the limit "
            f"is {LARGEST:g}. Fix the cell, or pass {mark}."
        )
    return out


def spelled(piece: Piece, column: int, kind: str = "number") -> Floats | None:
    """Return a column of numbers or booleans, unless ``piece.numbers`` has it already."""
    if piece.numeric[column]:
        return None
    table, cells = piece.table, distinct(piece, column)
    marks = {spelling.number(mark, table.decimal) for mark in table.reading.missing} - {None}

    def read(value: Any, text: str) -> float | None:
        if text.lower() in NOT_A_NUMBER:
            return math.nan
        if kind == "boolean" and text.lower() in spelling.BOOLEANS:
            return spelling.BOOLEANS[text.lower()]
        if isinstance(value, Real) or not isinstance(value, str):
            return float(value) if isinstance(value, Real) else spelling.number(text, ".")
        return spelling.number(text, table.decimal)

    values = list(map(read, cells.values, cells.texts))
    if None in values:
        row, text = cells.first([value is None for value in values])
        raise not_a(kind, piece, row, column, text)
    plain = [
        "%" not in text and bool(value) and value == value
        for text, value in zip(cells.texts, values, strict=True)
    ]
    if any(plain) and any("%" in text for text in cells.texts):
        row, text = cells.first(plain)
        raise ValueError(f"{piece.place(row, column)}: {quoted(text)} lacks the others' % sign.")
    if len(signs := set(re.findall(spelling.CURRENCY, "".join(cells.texts)))) > 1:
        row, text = cells.first([max(signs) in text for text in cells.texts])
        raise ValueError(f"{piece.place(row, column)}: {quoted(text)} is in another currency.")
    return cells.spread([math.nan if value in marks else value for value in values])


def dated(piece: Piece, column: int, format: str) -> Floats:
    if piece.cells(column).dtype.kind in "Mm":
        return spelling.days(piece.cells(column))
    cells = distinct(piece, column)
    values = spelling.dates(cells.texts, format)
    if np.isnan(values).any():
        row, text = cells.first(np.isnan(values))
        raise not_a("date", piece, row, column, text, format)
    return cells.spread(values)


def not_a(kind: str, piece: Piece, row: int, column: int, text: str, form: str = "") -> ValueError:
    table, option = piece.table, piece.table.reading.option
    wanted = {"number": "a number", "boolean": "true or false", "date": f"a date ({form})"}[kind]
    advice = f"Fix the cell, or pass {option('missing', text)}."
    if kind == "number" and spelling.looks_numeric(text):
        mark = option("decimal", "," if spelling.number(text, ",") is not None else ".")
        advice = f"If that is how this table writes numbers, pass {mark}"
    elif kind == "number" and spelling.has_unit(text) and not table.reading.fitted:
        advice = f"Remove the unit, or pass {option('text', table.names[column])} for categories."
    elif kind == "date" and (formats := spelling.date_formats(text)):
        advice = f"Fix the cell, or pass {option('date_format', formats[0])}."
    elif not table.headed and piece.places[row] == 1:
        advice += f" If this line is a header, pass {option('header', True)}."
    elif not table.reading.fitted:
        name = table.names[column]
        advice += f" For the column, there are {option('text', name)} and {option('drop', name)}."
    return ValueError(f"{piece.place(row, column)}: {quoted(text)} is not {wanted}. {advice}")
