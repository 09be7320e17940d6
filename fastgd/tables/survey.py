"""One pass over some tables, which tallies each column.

Means and levels are known only at the end. So meanwhile rows come out *compact*, with one number
for each column: NaN for a gap, and a code for text. ``expansion.expand`` finishes them.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastgd import targets
from fastgd.arrays import Floats
from fastgd.schema import listed, quoted
from fastgd.tables import cells, encoding
from fastgd.tables.table import Piece, Table
from fastgd.tables.tallies import Reread, Tally

Result = TypeVar("Result")


class Compact(NamedTuple):
    values: Floats
    pairs: Any  # svmlight's, as a CSR array, or None
    targets: Floats
    shares: Floats | None

    @property
    def size(self) -> int:
        """Return about how many bytes a fit needs for these rows."""
        return self.values.nbytes + 32 * len(self.targets) + 12 * getattr(self.pairs, "nnz", 0)


def surveying(
    first: Table,
    target: Any,
    weight: Any,
    revised: dict[str, str],
    read: Callable[["Survey"], Result],
) -> Result:
    """Give ``read`` a blank survey, and again each time that a misread column joins ``revised``."""
    while True:
        try:
            return read(Survey(first, target, weight, revised))
        except Reread as reread:
            revised.update([reread.args])


class Survey:
    def __init__(self, first: Table, target: Any, weight: Any, revised: dict[str, str]) -> None:
        """``revised`` has what earlier passes found out too late: see ``Reread``."""
        self.first, self.notes = first.heading(), list(first.notes)
        reading, self.names = first.reading, first.names
        self.roles = {first.find(name): "dropped" for name in reading.drop}
        for wanted, role in ((weight, "weight"), (target, "target")):
            if wanted is not None:
                if (index := first.find(wanted)) in self.roles:
                    name, other = quoted(first.names[index]), self.roles[index]
                    raise ValueError(f"{name} cannot be both the {role} and a {other} column.")
                self.roles[index] = role
        # Whether the first column may yet be the row numbers that pandas writes.
        self.numbered = first.names[0] == "Unnamed: 0" and 0 not in self.roles
        texts = {first.find(name) for name in reading.text}
        self.tallies = [
            Tally(name, i in texts, revised.get(name, reading.date_format))
            for i, name in enumerate(first.names)
        ]
        self.kept = [i for i in range(len(first.names)) if i not in self.roles]
        self.target = next(i for i, role in self.roles.items() if role == "target")
        self.weight = None if weight is None else first.find(weight)
        self.rows = self.skipped = 0
        self.total = 0.0
        self.sums, self.gaps, self.gap_weights = np.zeros((3, len(self.kept)))
        self.indices = (1, 1) if first.has_pairs else None

    def compacted(self, table: Table, loss: Any) -> Iterator[tuple[Compact, Piece]]:
        """Yield a table's rows, unless their targets do not suit ``loss``."""
        columns, target = self._columns_of(table), self.tallies[self.target]
        for piece in table.pieces():
            if not len(piece) or piece.places[-1] <= table.done:
                continue
            piece, y, shares = self._with_targets(piece, columns)
            if target.kind == "text" and target.levels and not targets.classifies(loss, "auto"):
                raise ValueError(
                    f"{table.origin}: the target {quoted(target.name)} holds text, such as "
                    f"{quoted(next(iter(target.levels)))}, and this loss needs numbers."
                )
            if loss == "poisson" and (y < 0).any():
                place = piece.place(y.argmin(), columns[self.target])
                raise ValueError(f'{place}: it is negative, and loss="poisson" needs 0 or more.')
            if len(piece):
                yield Compact(self._values(piece, columns, shares), piece.pairs, y, shares), piece
        self.notes += dict.fromkeys(table.notes)

    def features(self) -> list[Tally]:
        """Return the tally of each compact column."""
        return [self.tallies[index] for index in self.kept]

    def target_levels(self) -> dict[str, int]:
        return self.tallies[self.target].levels

    def copy(self) -> "Survey":
        return copy.deepcopy(self)

    def merged(self, other: "Survey") -> "Survey":
        """Return the survey of both parts of a table."""
        both = copy.copy(self)
        both.tallies = [
            a.merged(b, self.first) for a, b in zip(self.tallies, other.tallies, strict=True)
        ]
        for name in ("rows", "skipped", "total", "sums", "gaps", "gap_weights", "notes"):
            setattr(both, name, getattr(self, name) + getattr(other, name))
        both.numbered &= other.numbered
        if self.indices and other.indices:
            both.indices = (
                min(self.indices[0], other.indices[0]),
                max(self.indices[1], other.indices[1]),
            )
        return both

    def state(self) -> dict[str, Any]:
        """Return what has been learned so far, as plain data."""
        plain = {"first": None, "tallies": [vars(tally) for tally in self.tallies]}
        return vars(self) | plain

    def restore(self, state: dict[str, Any]) -> None:
        for tally, saved in zip(self.tallies, state["tallies"], strict=True):
            vars(tally).update(saved)
        vars(self).update(state, first=self.first, tallies=self.tallies)

    def _columns_of(self, table: Table) -> list[int]:
        """Return where ``table`` has each of the first table's columns."""
        first = self.first
        found = table.lookup(self.names)
        lacking = [
            self.names[i] for i in first.real if found[i] is None and self.roles.get(i) != "dropped"
        ]
        if lacking or table.has_pairs != first.has_pairs:
            raise table.lacking(lacking or self.names)
        if surplus := [table.names[i] for i in table.real if i not in found]:
            raise ValueError(
                f"{table.origin} has columns that {first.origin} lacks: {listed(surplus)}."
            )
        return [-1 if index is None else index for index in found]

    def _with_targets(
        self, piece: Piece, columns: list[int]
    ) -> tuple[Piece, Floats, Floats | None]:
        """Leave out the rows without a target or without weight."""
        tally, column = self.tallies[self.target], columns[self.target]
        y = cells.numbers(piece, [column], lambda _: tally.read(piece, column))[:, 0]
        if tally.kind in ("date", "identifier"):
            raise ValueError(
                f"{piece.place(0, column)}: a target cannot be a date or an identifier."
            )
        kept = ~np.isnan(y)
        if not kept.all():
            self.skipped += int((~kept & ~piece.blank()).sum())
            piece, y = piece.only(kept), y[kept]
        if self.weight is None:
            return piece, y, None
        shares = encoding.weights(piece, columns[self.weight])
        return piece.only(shares > 0), y[shares > 0], shares[shares > 0]

    def _values(self, piece: Piece, columns: list[int], shares: Floats | None) -> Floats:
        tallies = {columns[index]: self.tallies[index] for index in self.kept}

        def read(column: int) -> Floats | None:
            absent = column < 0  # an empty, unnamed column of the first table
            return (
                np.full(len(piece), np.nan)
                if absent
                else tallies[column].read(piece, column, shares)
            )

        values = cells.numbers(piece, [columns[index] for index in self.kept], read)
        weights = np.ones(len(piece)) if shares is None else shares
        sums = np.einsum("i,ij->j", weights, values)
        for index in np.flatnonzero(np.isnan(sums)):
            gaps = np.isnan(values[:, index])
            sums[index] = np.einsum("i,i", weights[~gaps], values[~gaps, index])
            self.gaps[index] += gaps.sum()
            self.gap_weights[index] += weights[gaps].sum()
        self.sums += sums
        self.rows, self.total = self.rows + len(piece), self.total + float(weights.sum())
        if self.numbered:
            self.numbered = not (values[:, 0] % 1).any()
        if self.indices and piece.pairs.nnz:
            low, high = int(piece.pairs.indices.min()), piece.pairs.shape[1]
            self.indices = min(self.indices[0], low), max(self.indices[1], high)
        return values
