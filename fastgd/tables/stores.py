"""Where a survey's compact rows go: to memory while they fit, and then elsewhere."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastgd.arrays import Floats, stacked
from fastgd.schema import Schema
from fastgd.sources.sketch import Sketch
from fastgd.tables import conclusions
from fastgd.tables.survey import Compact, Survey

WIDEST_SKETCH = 512


class Pile:
    """Rows in memory. The values share one array, of which only the filled part takes up memory."""

    def __init__(self, limit: int) -> None:
        self.limit, self.size, self.rows = limit, 0, 0
        self._values = np.empty((0, 0))
        self._others: list[tuple[Any, Floats, Floats | None]] = []

    def takes(self, compact: Compact) -> bool:
        return not self.rows or self.size + compact.size <= self.limit

    def add(self, compact: Compact, share_read: float = 0.0) -> None:
        (rows, columns), start = compact.values.shape, self.rows
        self.rows, self.size = start + rows, self.size + compact.size
        if self.rows > len(self._values):
            most = self.rows * self.limit / self.size
            room = max(int(min(1.5 * self.rows / (share_read + 1e-9), 1.1 * most)), self.rows)
            old, self._values = self._values, np.empty((room, columns))
            self._values[:start] = old[:start] if start else 0.0
        self._values[start : self.rows] = compact.values
        self._others.append((compact.pairs, compact.targets, compact.shares))

    def taken(self) -> Compact:
        """Return all the rows. They are valid until more are added."""
        pairs, targets, shares = map(list, zip(*self._others, strict=True))
        values, self._others, self.size, self.rows = self._values[: self.rows], [], 0, 0
        if pairs[0] is not None:
            width = max(block.shape[1] for block in pairs)
            for block in pairs:
                block.resize(block.shape[0], width)
        joined: list[Any] = [
            None if parts[0] is None else stacked(parts) for parts in (pairs, targets, shares)
        ]
        return Compact(values, *joined)


def slices(compact: Compact, size: float) -> Iterator[Compact]:
    """Yield the rows in runs of about ``size`` bytes."""
    rows = len(compact.targets)
    step = max(int(rows * size / compact.size), 1)
    for start in range(0, rows, step):
        yield Compact._make(
            None if part is None else part[start : start + step] for part in compact
        )


class Unsketchable(Exception):
    """The table needs a binary copy after all."""


class Sketcher:
    """Least squares in one pass, although means and levels are known only at its end.

    Each column is sketched as terms, from which its features follow by a linear map: a number and
    a flag for its gaps, or an indicator for each level.
    """

    NUMBER, GAP = -2, -1

    def __init__(self, survey: Survey) -> None:
        self.survey, self.sketch = survey, Sketch.empty()
        self.terms: list[tuple[int, int]] = []  # a compact column, and a level's code or the above
        self.ignored = [  # what looks like an identifier so far
            place for place, tally in enumerate(survey.features()) if tally.is_identifier()
        ]

    def add(self, compact: Compact) -> None:
        values, gaps = compact.values, np.isnan(compact.values)
        if not len(self.sketch.shift):
            self.sketch = self.sketch.widened(compact.targets[:1])
        self._add_terms(values, gaps)
        places, codes = np.array(self.terms, np.intp).reshape(-1, 2).T
        is_plain = places.tolist() == [*range(values.shape[1])] and (codes == self.NUMBER).all()
        for part in slices(compact, compact.size * 2**18 / len(values) / (len(places) + 1)):
            block = part.values if is_plain else part.values[:, places]
            if not is_plain:
                gaps = np.isnan(block)
                numbers = np.where(gaps, self.sketch.shift[1:], block)
                flags = np.where(codes == self.GAP, gaps, block == codes)
                block = np.where(codes == self.NUMBER, numbers, flags)
            self.sketch = self.sketch.plus([part.targets[:, None], block], part.shares)

    def rows(self, schema: Schema) -> tuple[Floats, Floats]:
        """Return an X, with the features of ``schema``, and a y that stand for all the rows."""
        finisher, width = conclusions.finisher(self.survey, schema), len(schema.feature_names)
        lines = {term: line for line, term in enumerate(self.terms, 1)}
        features = np.zeros((len(self.terms) + 2, width))  # the last line is spare
        offset = np.zeros(width)
        for index, (column, span) in enumerate(schema.spans()):
            place = finisher.chosen[index]
            if place in self.ignored:
                raise Unsketchable
            gap = lines.get((place, self.GAP), -1)
            if column.levels:
                *recoded, empty = finisher.recodings[index].astype(int)
                features[
                    [lines[place, code] for code in range(len(recoded))],
                    span.start + np.array(recoded),
                ] = 1
                features[gap, span.start + max(empty, 0)] = 1
            else:
                offset[span] = self.sketch.shift[lines[place, self.NUMBER]]
                features[lines[place, self.NUMBER], span] = 1
                features[gap, span] = (column.fill or 0.0) - offset[span]
        return self.sketch.rows(features[:-1], offset)

    def _add_terms(self, values: Floats, gaps: Any) -> None:
        wanted: dict[tuple[int, int], float] = {}
        some, every = gaps.any(axis=0), gaps.all(axis=0)
        for place, tally in enumerate(self.survey.features()):
            if place in self.ignored:
                continue
            if some[place] or (not self.terms and every[place]):
                wanted[place, self.GAP] = 0.0
            if tally.kind == "text":
                wanted |= {
                    (place, code): 0.0 for code in range(min(len(tally.levels), WIDEST_SKETCH + 1))
                }
            elif not every[place]:  # until now it was all gaps, which stand at the shift
                wanted[place, self.NUMBER] = values[
                    gaps[:, place].argmin() if some[place] else 0, place
                ]
        for term in self.terms:
            wanted.pop(term, None)
        if len(self.terms) + len(wanted) > WIDEST_SKETCH:
            raise Unsketchable
        if wanted:
            self.terms += wanted
            self.sketch = self.sketch.widened(np.array([*wanted.values()]))
