"""What every kind of table offers: names, and rows a piece at a time."""

import os
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastgd.arrays import Array, Floats
from fastgd.schema import Schema, listed, quoted

MOST_COLUMNS = 100_000
MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
_PLAIN = str.maketrans("\xa0‘’“”–—", " ''\"\"--", "\0")


class Reading(NamedTuple):
    """How to read a table. None lets the table decide."""

    drop: Sequence[Any] = ()
    text: Sequence[Any] = ()
    missing: Sequence[str] = ()
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    date_format: str | None = None
    sheet: str | None = None
    fitted: Schema | None = None  # when the rows are for a model
    threads: int = 1
    command_line: bool = False  # how to spell options in messages

    def option(self, name: str, value: Any) -> str:
        if not self.command_line:
            return f"{name}={value!r}"
        if isinstance(value, bool):
            return f"--{'' if value else 'no-'}{name}"
        joint = "=" if str(value).startswith("-") else " "
        return f"--{name.replace('_', '-')}{joint}{shlex.quote(quoted(value)[1:-1])}"


class Table:
    """A frame or a file."""

    unit = "row"  # what places are counted in
    headed = True  # or else the names are positions
    is_given = False  # as a frame, so that its labels are the user's own objects
    has_pairs = False  # svmlight's index:value
    fillers: frozenset[int] = frozenset()  # columns that seem to have no name and no cells
    share_read = 0.0
    doubt = ""  # about the names
    done = -1  # rows up to this place need not be read

    def __init__(self, origin: str, names: list[str], reading: Reading) -> None:
        self.origin, self.names, self.reading = origin, names, reading
        self.decimal: str | None = reading.decimal or getattr(reading.fitted, "decimal", None)
        self.notes: list[str] = []
        require_width(origin, len(names))
        for name, count in Counter(names).most_common(1):
            if count > 1:
                raise ValueError(f"{origin} has two columns named {quoted(name)}.")

    def pieces(self) -> Iterator["Piece"]:
        """Yield the rows from the top."""
        raise NotImplementedError

    def split(self, size: int) -> list["Table"]:
        """Return tables that share out the rows, with about ``size`` bytes each if that can be."""
        return [self]

    def heading(self) -> "Table":
        """Return the table without its rows."""
        bare = Table(self.origin, self.names, self.reading)
        for name in ("headed", "has_pairs", "fillers", "notes", "is_given", "decimal"):
            setattr(bare, name, getattr(self, name))
        return bare

    def __repr__(self) -> str:
        """Tell this table from others, and from other versions of its file."""
        file = None if self.is_given else os.stat(self.origin)
        return repr((self.origin, self.names, file and (file.st_size, file.st_mtime_ns)))

    @property
    def real(self) -> list[int]:
        return [index for index in range(len(self.names)) if index not in self.fillers]

    def find(self, wanted: Any) -> int:
        """Return the column with this name, or else at this position."""
        [index] = self.lookup([tidy(str(wanted))])
        if index is not None:
            return index
        try:
            named = [i for i in self.real if not self.names[i].startswith("Unnamed: ")]
            return (named if int(wanted) < 0 else self.real)[
                int(wanted)
            ]  # not a note in the margin
        except (ValueError, TypeError, IndexError):
            raise self.lacking([str(wanted)]) from None

    def lookup(self, names: list[str]) -> list[int | None]:
        """Return the column with each name, or else the only one with a name very like it."""
        exact = {name: index for index, name in enumerate(self.names)}
        if set(names) <= exact.keys():
            return [exact[name] for name in names]
        alike = lookalikes(exact.keys() - set(names))
        return [exact.get(name, exact.get(alike.get(loosely(name), "\0"))) for name in names]

    def lacking(self, names: list[str]) -> ValueError:
        has = f"Its columns are {listed([self.names[index] for index in self.real])}."
        if not self.headed:
            has = (
                f"It seems to have no header, so its {len(self.real)} columns are numbered from 0. "
                f"If it has one, pass {self.reading.option('header', True)}."
            )
        return ValueError(f"{self.origin} has no column {listed(names)}. {has}{self.doubt}")


@dataclass
class Piece:
    """Consecutive rows of a table."""

    table: Table
    places: Array  # each row's line or position
    numbers: Floats  # a line for each column: its values, with NaN for gaps, if it is ``numeric``
    numeric: Array
    cells: Callable[[int], Any]  # a column as a Series, as it was written
    pairs: Any = None  # a CSR array
    written: int | None = None  # the rows up to the last with anything in it, even NA

    def __len__(self) -> int:
        return len(self.places)

    def only(self, rows: Array | slice) -> "Piece":
        return replace(
            self,
            places=self.places[rows],
            numbers=self.numbers[:, rows],
            cells=lambda column: self.cells(column).iloc[rows],
            pairs=None if self.pairs is None else self.pairs[rows],
        )

    def blank(self) -> Array:
        """Return whether each row is empty in every column."""
        blank = np.ones(len(self), bool)
        for column, numeric in enumerate(self.numeric):
            blank &= np.isnan(self.numbers[column]) if numeric else self.cells(column).isna().values
            if not blank.any():
                break
        return blank

    def place(self, row: Any, column: int | None = None) -> str:
        table = self.table
        place = f"{table.origin}, {table.unit} {self.places[row]}"
        return place if column is None else f"{place}, column {quoted(table.names[column])}"


def require_width(origin: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"{origin} has {columns} columns, and the limit is {MOST_COLUMNS}.")


def piece_of(table: Table, frame: Any, places: Array, cells: Callable[[int], Any]) -> Piece:
    dtypes = frame.dtypes.values
    numeric = np.array([dtype.kind in "fiu" for dtype in dtypes], bool)
    if numeric.all() and all(isinstance(dtype, np.dtype) for dtype in dtypes):
        numbers = frame.to_numpy(np.float64).T
    else:
        numbers = np.empty(frame.shape[::-1])
        numbers[numeric] = frame.iloc[:, numeric].to_numpy(np.float64, na_value=np.nan).T
    return Piece(table, places, numbers, numeric, cells)


def tidy(text: str) -> str:
    """Return a name or a level without the differences that an editor makes unasked."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text).translate(_PLAIN)
    return text.strip()


def loosely(text: str) -> str:
    """Return a name or a level without its case, its spacing or a last full stop."""
    return re.sub(r"[\s_]+|\.$", "", unicodedata.normalize("NFKC", text).casefold())


def lookalikes(texts: Any) -> dict[str, str]:
    """Return the text for each loose form that only one has."""
    forms = [(loosely(text), text) for text in texts]
    counts = Counter(form for form, _ in forms)
    return {form: text for form, text in forms if counts[form] == 1}
