"""What is known of one column so far: its kind, and its levels or the form of its dates."""

import copy
from itertools import filterfalse, islice
from typing import Any

import numpy as np

from fastgd.arrays import Array, Floats
from fastgd.schema import Column, quoted
from fastgd.tables import cells, spelling
from fastgd.tables.table import Piece, Table

MOST_LEVELS = 500_000


TEXT = "text"


class Reread(Exception):
    """A column has been misread so far. The arguments are its name, and TEXT or a date format."""


class Tally:
    """The first cells that a column fills decide its kind, until later ones show it to be wrong."""

    def __init__(self, name: str, is_forced: bool, form: str | None) -> None:
        self.name, self.is_forced = name, is_forced
        self.kind = "text" if is_forced or form == TEXT else "empty"
        self.formats = [form] if form and form != TEXT else []  # that fit every date so far
        self.is_category = False  # by its dtype
        self.doubt = ""  # a date that they read differently
        self.levels: dict[str, int] = {}  # numbered as they appear
        self.values: list[Any] = []  # the levels as they were given
        self.sizes = np.zeros((2, 0))  # the rows of each level, and their weight
        self.misfit = ""  # the error for if the text turns out to be mostly numbers

    def read(self, piece: Piece, column: int, shares: Floats | None = None) -> Floats | None:
        """Return numbers, or the codes of text, with NaN for gaps. None means ``piece.numbers``."""
        if is_first := self.kind == "empty":
            self._decide(piece, column)
        if self.kind in ("number", "boolean"):
            try:
                return cells.spelled(piece, column, self.kind)
            except ValueError:  # in a sorted file, the levels "1" and "2" come before "A"
                if not is_first and len(cells.distinct(piece, column).texts) <= 100:
                    raise Reread(self.name, TEXT) from None
                raise
        if self.kind in ("date", "duration"):
            return self._dates(piece, column)
        if self.kind == "text":
            return self._codes(piece, column, shares)
        return np.full(len(piece), np.nan)

    def column(self, gaps: int, gap_weight: float, mean: float) -> Column:
        """Return what to do with the column, now that all of it has been seen."""
        if len(self.formats) > 1 and self.doubt:
            raise ValueError(self.doubt)
        if self.kind != "text":
            return Column(
                self.name,
                self.kind,
                gaps,
                mean,
                date_format="".join(self.formats[:1]) * (self.kind == "date"),
            )
        self.require_text()
        levels = sorted([*self.levels, ""] if gaps else self.levels)
        if self.is_identifier() or len(levels) < 2:
            return Column(self.name, "identifier" if len(levels) > 1 else "constant")
        weights = np.append(self.sizes[1], gap_weight)[
            [self.levels.get(text, -1) for text in levels]
        ]
        return Column(self.name, "text", gaps, None, levels, weights / weights.sum())

    def merged(self, other: "Tally", table: Table) -> "Tally":
        """Return the tally of both parts of a column."""
        kinds = {self.kind, other.kind}
        if "empty" in kinds or kinds == {"identifier", "text"}:
            return other if self.kind == "empty" or other.kind == "identifier" else self
        if "text" in kinds and kinds & {"number", "boolean"}:
            raise Reread(self.name, TEXT)
        formats = [format for format in self.formats if format in other.formats]
        if len(kinds) > 1 or (self.kind == "date" and not formats):
            raise ValueError(
                f"{table.origin}, column {quoted(self.name)}: its parts differ, as "
                f"{' and '.join(' '.join([each.kind, *each.formats]) for each in (self, other))}. "
                f"Fix the cells, or pass {table.reading.option('text', self.name)} for categories."
            )
        if any(t.doubt and t.formats[0] != formats[0] for t in (self, other)):
            raise Reread(self.name, formats[0])
        both = copy.copy(self)
        both.levels, both.values, both.sizes = dict(self.levels), [*self.values], self.sizes.copy()
        both.formats, both.doubt = formats, self.doubt or other.doubt
        both.misfit = self.misfit or other.misfit
        both._count([*other.levels], other.values, other.sizes, table)
        return both

    def require_text(self) -> None:
        if self.misfit and _plain_kind(list(self.levels), self.sizes[0]):
            raise ValueError(self.misfit)

    def is_identifier(self) -> bool:
        count, rows = len(self.levels), self.sizes[0].sum()
        many = 2 * count > rows and (count > 10 or count == rows > 4)
        return self.kind == "identifier" or (many and not self.is_forced)

    def _decide(self, piece: Piece, column: int) -> None:
        if piece.numeric[column]:
            self.kind = "empty" if np.isnan(piece.numbers[column]).all() else "number"
            return
        dtype, found = piece.cells(column).dtype, cells.distinct(piece, column)
        texts, rows = found.texts, np.bincount(found.codes + 1)[1:]
        if not texts:
            return
        if dtype.kind in "Mm":
            self.kind, self.formats = "date" if dtype.kind == "M" else "duration", [spelling.ISO]
        elif dtype.name == "category" and dtype.categories.dtype.kind != "b":
            self.kind, self.is_category = "text", True
        elif formats := spelling.likely_date_formats(texts, *self.formats):
            self.kind, self.formats = "date", formats
        else:
            self.kind = _plain_kind(texts, rows) or "text"

    def _dates(self, piece: Piece, column: int) -> Floats:
        if len(self.formats) > 1:
            found = cells.distinct(piece, column)
            first, second = (spelling.dates(found.texts, format) for format in self.formats)
            failures = np.isnan(first).sum(), np.isnan(second).sum()
            if failures[0] > failures[1] and self.doubt:
                raise Reread(self.name, self.formats[1])
            if any(failures):
                self.formats = [self.formats[int(np.argmin(failures))]]
            elif not self.doubt and (first != second).any():
                row, text = found.first(first != second)
                options = [piece.table.reading.option("date_format", f) for f in self.formats]
                self.doubt = (
                    f"{piece.place(row, column)}: in {quoted(text)}, the day and the month could "
                    f"be either way round. Pass {' or '.join(options)}."
                )
        return cells.dated(piece, column, self.formats[0])

    def _codes(self, piece: Piece, column: int, shares: Floats | None) -> Floats:
        found = cells.distinct(piece, column)
        if not (self.misfit or self.is_forced or self.is_category):
            kind = (
                "boolean"
                if spelling.BOOLEANS.keys() & map(str.lower, [*self.levels][:9] + found.texts[:9])
                else "number"
            )
            fits = spelling.looks_numeric if kind == "number" else _is_boolean
            for word in islice(filterfalse(fits, found.texts), 1):
                row, _ = found.first([text == word for text in found.texts])
                self.misfit = str(cells.not_a(kind, piece, row, column, word))
        sizes = [
            np.bincount(found.codes + 1, each, len(found.texts) + 1)[1:] for each in (None, shares)
        ]
        return found.spread(self._count(found.texts, found.values, sizes, piece.table))

    def _count(self, texts: list[str], values: list[Any], sizes: Any, table: Table) -> Array:
        """Take note of the rows and the weight of some texts, and return their codes."""
        levels = self.levels
        codes = np.array([levels.setdefault(text, len(levels)) for text in texts], np.intp)
        if len(levels) > len(self.values):
            fresh = dict(zip(codes.tolist(), values, strict=True))
            self.values += map(fresh.get, range(len(self.values), len(levels)))
            self.sizes = np.pad(self.sizes, ((0, 0), (0, len(levels) - self.sizes.shape[1])))
        for line, more in zip(self.sizes, sizes, strict=True):
            np.add.at(line, codes, more)
        if len(levels) > MOST_LEVELS:
            self.require_text()
            if not self.is_identifier():
                raise ValueError(
                    f"{table.origin}, column {quoted(self.name)}: it has over {MOST_LEVELS:,} "
                    f"levels, which is the limit. Pass {table.reading.option('drop', self.name)}."
                )
            self.kind, self.levels, self.values, self.sizes = "identifier", {}, [], np.zeros((2, 0))
        return codes


def _plain_kind(texts: list[str], rows: Array) -> str | None:
    """Return "boolean" or "number" if any other cells among these must be mistakes."""
    if (
        len(texts) < 20
        and 10 * rows @ np.array(list(map(_is_boolean, texts)), bool) > 9 * rows.sum()
    ):
        return "boolean"
    if len(texts) > 10 and _mostly(spelling.has_unit, texts, rows):
        return "number"
    sample = texts[:: len(texts) // 1000 + 1]
    if sum(text[0].isalpha() for text in sample) > max(10, len(sample) / 10):
        return None  # codes, of which many are only digits
    return "number" if _mostly(spelling.looks_numeric, texts, rows) else None


def _is_boolean(text: str) -> bool:
    return text.lower() in spelling.BOOLEANS


def _mostly(test: Any, texts: list[str], rows: Array) -> bool:
    """Return whether over half of the rows pass, or over half of the different texts."""
    step = len(texts) // 200 + 1
    passed = np.array([test(text) for text in texts[::step]], bool)
    return bool(2 * passed.sum() > len(passed) or 2 * rows[::step] @ passed > rows[::step].sum())
