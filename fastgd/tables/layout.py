"""Where a table starts among the first rows of a text file or a sheet, and what its names are."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastgd.schema import counted, quoted
from fastgd.tables.headers import Headers, kind
from fastgd.tables.table import MISSING, Piece, Reading, Table, require_width, tidy

_TOTAL = re.compile(
    r"(grand )?(totals?|sum|average|mean|summe|gesamt|合计|总计|合計)( ?:)?", re.IGNORECASE
)


class Layout(NamedTuple):
    titles: int  # rows above the header, or above the data
    header: list[str] | None
    width: int
    used: set[int]  # the columns that have cells


class Grid(Table):
    """A table that people lay out by hand: with titles above it, and empty rows and columns."""

    def __init__(self, origin: str, rows: list[list[str]], reading: Reading) -> None:
        require_width(origin, max(map(len, rows), default=0))
        rows = [[tidy(cell) for cell in row] for row in rows]
        if not any(map(any, rows)):
            raise ValueError(f"{origin} has no rows.")
        titles, header, width, used = _layout(rows, reading)
        given = header or []
        if given[:1] == ["#"] and len(given) > width:  # as NumPy writes a header
            given = given[1:]
        elif given and given[0].startswith("# ") and not given[0].startswith("# of"):
            given = [given[0][2:], *given[1:]]
        while given and not given[-1]:
            given = given[:-1]
        if len(given) == width - 1 == len(header or []) and width - 1 in used:
            labels = [row[0] for row in rows[titles + 1 :] if row]
            counts = any(labels == list(map(str, range(n, n + len(labels)))) for n in (0, 1))
            if not (
                counts or (len(set(labels)) == len(labels) and set(map(kind, labels)) == {"text"})
            ):
                raise ValueError(f"{origin} has {width} columns, but its header names {width - 1}.")
            given = ["Unnamed: 0", *given]  # R writes no name above its row names
        width = max(width, len(given))
        given = given + [""] * (width - len(given))
        names = [name or f"{'Unnamed: ' if header else ''}{i}" for i, name in enumerate(given)]
        super().__init__(origin, names, reading)
        self.headed, self.start = header is not None, titles + (header is not None)
        self.fillers = frozenset(i for i in range(width) if not given[i] and i not in used)
        if skipped := sum(map(any, rows[:titles])):
            self.notes.append(f"Skipped {counted(skipped, self.unit)} above the table.")
        if not self.headed:
            self.notes.append("There is no header, so the columns are numbered from 0.")

    def pieces(self) -> Iterator[Piece]:
        """Empty rows at the end are no part of the table, and a row of totals would spoil it."""
        held: list[Piece] = []
        last = None
        for piece in self._all_pieces():
            end = piece.written
            if end is None:
                end = 1 + int(np.flatnonzero(~piece.blank()).max(initial=-1))
            if self.headed and end and not piece.numeric.any():
                _refuse_second_header(piece)
            if end:
                yield from held
                held, last = [], piece if end == len(piece) else piece.only(slice(end))
                if self.share_read >= 1:
                    _refuse_totals(last)
                yield last
            if end < len(piece):
                held.append(piece.only(slice(end, None)))
        if last is not None:
            _refuse_totals(last)

    def _all_pieces(self) -> Iterator[Piece]:
        raise NotImplementedError


def _refuse_second_header(piece: Piece) -> None:
    """Among numbers it would be an error anyway."""
    names = piece.table.names
    for row in np.flatnonzero((piece.cells(0) == names[0]).to_numpy(bool, na_value=False)):
        if len(names) > 1 and all(piece.cells(i).iloc[row] == name for i, name in enumerate(names)):
            raise ValueError(f"{piece.place(row)}: it repeats the header. Delete it.")


def _refuse_totals(piece: Piece) -> None:
    table, reading = piece.table, piece.table.reading
    if reading.fitted and table.lookup([reading.fitted.named("target") or ""]) == [None]:
        return  # a prediction for it does no harm
    if len(piece) > 5 and piece.places[0] < 200:  # the whole table, so the sums can be checked
        numbers = np.nan_to_num(piece.numbers[piece.numeric], posinf=0.0, neginf=0.0)
        last, rest = numbers[:, -1], numbers[:, :-1]
        sums = np.isclose(last, rest.sum(axis=1), 1e-4, 0) & (abs(last) > 2 * abs(rest).max(axis=1))
        if sums.sum() > 1 and 2 * sums.sum() >= np.count_nonzero(last):
            raise ValueError(f"{piece.place(-1)}: it holds the totals of the others. Delete it.")
    for column in np.flatnonzero(~piece.numeric).tolist():
        cells, name = piece.cells(column), table.names[column]
        if {name, str(column)} & set(map(str, reading.text)):
            continue
        if _TOTAL.fullmatch(tidy(str(cells.iloc[-1]))) and (cells == cells.iloc[-1]).sum() == 1:
            raise ValueError(
                f"{piece.place(-1, column)}: {quoted(cells.iloc[-1])} marks a row of totals. "
                f"Delete it, or if it is a level, pass {reading.option('text', name)}."
            )


def _layout(rows: list[list[str]], reading: Reading) -> Layout:
    filled = [index for index, row in enumerate(rows) if any(row)]
    body = [rows[index] for index in filled[len(filled) // 2 :]]  # surely below any title
    width = max(Counter(map(len, body)).items(), key=lambda pair: pair[::-1])[0]
    used = {i for row in body for i, cell in enumerate(row[:width]) if cell}
    found = Headers(body, used, reading).find([rows[index] for index in filled])
    header = None if found is None else filled[found]
    first = header
    if first is None:
        first = next((i for i in filled if not _is_title(rows[i], width, used)), filled[0])
    used |= {i for row in rows[first + (header is not None) :] for i, c in enumerate(row) if c}
    return Layout(first, None if header is None else rows[header], width, used)


def _is_title(row: list[str], width: int, used: set[int]) -> bool:
    cells = [cell for cell in row if cell]
    misfits = len(row) != width or (len(cells) == 1 and len(used) > 2)
    return misfits and any(cell not in MISSING and kind(cell) == "text" for cell in cells)
