"""Which of a table's first rows, if any, names its columns."""

from collections import Counter
from itertools import pairwise

import numpy as np

from fastgd.tables import spelling
from fastgd.tables.table import MISSING, Reading, loosely

Row = list[str]
_DEPTH = 50  # rows in which to look for a header, and to compare it with


def kind(cell: str) -> str:
    if spelling.looks_numeric(cell):
        return "number"
    if cell.lower() in spelling.BOOLEANS:
        return "boolean"
    return "date" if spelling.date_formats(cell) else "text"


class Headers:
    """Judges rows against the ``body``, which is surely data, and fills the ``used`` columns."""

    def __init__(self, body: list[Row], used: set[int], reading: Reading) -> None:
        self.used, self.reading, self.gaps = used, reading, {*MISSING, *reading.missing}
        self.kinds: dict[int, str] = {}  # of the columns that are not text
        for i in sorted(used):
            cells = [row[i] for row in body if i < len(row) and row[i] not in self.gaps][:5]
            for found, count in Counter(map(kind, cells)).most_common(1):
                if found != "text" and 2 * count > len(cells):
                    self.kinds[i] = found

    def find(self, rows: list[Row]) -> int | None:
        """Return the fullest row that looks like a header, down to the first that is full."""
        header, most = None, 0
        for index, row in enumerate(rows[:_DEPTH]):
            filled = sum(map(bool, row))
            count = filled + (not row[0])  # row numbers have no name
            if count > max(most, len(self.used) / 2) and self._is_header(row, rows[index + 1 :]):
                header, most = index, count
            if filled >= len(self.used) and (header == index or not self._split(row)[0]):
                break
        return header

    def _split(self, row: Row) -> tuple[Row, Row]:
        """Return the cells that do not suit their column's kind, and those that do."""
        cells = [
            (row[i], k) for i, k in self.kinds.items() if i < len(row) and row[i] not in self.gaps
        ]
        suits = [(cell, kind(cell) == wanted) for cell, wanted in cells]
        return [cell for cell, fits in suits if not fits], [cell for cell, fits in suits if fits]

    def _is_header(self, row: Row, below: list[Row]) -> bool:
        if self.reading.header is not None:
            return self.reading.header
        if not self.kinds:
            return self._names_text(row, below)
        words, values = self._split(row)
        return len(words) > len(values) or self._names_by_number(
            values, bool(words), below[:_DEPTH]
        )

    def _names_text(self, row: Row, below: list[Row]) -> bool:
        """Among text, names are those that a model expects, or those that do not come again."""
        if fitted := self.reading.fitted:
            names, loose = [column.name for column in fitted.used], set(map(loosely, row))
            return not set(row).isdisjoint(names) or all(loosely(name) in loose for name in names)
        others = [other for other in below if other != row]
        again = {i for other in others for i, cell in enumerate(other) if row[i : i + 1] == [cell]}
        return 2 * len(again) < len(row) and any(kind(cell) == "text" for cell in row if cell)

    def _names_by_number(self, values: Row, has_words: bool, below: list[Row]) -> bool:
        """Rising numbers can be names: years, wavelengths, or pandas' own 0, 1, 2."""
        series = _numbers(values)
        if not (len(series) and all(a < b for a, b in pairwise(series))):
            return False
        is_whole = all(cell.isdigit() for cell in values)
        counts = is_whole and bool((np.diff(series) == 1).all())
        if has_words and ((counts and (len(series) > 1 or series[0] == 0)) or len(series) > 4):
            return True
        others = np.array([_numbers([(row[i:] or [""])[0] for i in self.kinds]) for row in below])
        if not len(others):
            return False
        others = others[:, -len(series) :]
        if is_whole and _are_years(series):  # unless the columns hold years
            if len(series) == 1:
                return len(others) > 9 and _is_apart(series, others)
            return not _are_years(others[~np.isnan(others)], 0.3) and (counts or len(others) > 4)
        if counts and series[0] == 0 and len(series) > 2:  # unless rows of data count up too
            return len(others) > 4 and not (np.diff(others) == 1).all(axis=1).any()
        return len(series) > 1 and len(others) > 9 and _is_apart(series, others)


def _numbers(cells: Row) -> np.ndarray:
    return np.array([spelling.number(cell, ".") for cell in cells], float)


def _are_years(numbers: np.ndarray, share: float = 1.0) -> bool:
    return bool(((numbers >= 1900) & (numbers <= 2100)).sum() >= share * len(numbers))


def _is_apart(series: np.ndarray, others: np.ndarray) -> bool:
    """Return whether each number lies three times its column's range away from that range."""
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    return bool((np.abs(series - (low + high) / 2) > 3.5 * (high - low)).all())
