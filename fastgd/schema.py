"""What a fit did to each column of a table, so that prediction can do the same."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

_LEFT_OUT = {
    "target": "the target",
    "weight": "the row weights",
    "dropped": "left out, as asked",
    "identifier": "left out: an identifier, with a different text in most rows",
    "row numbers": "left out: row numbers",
    "constant": "left out: the same text in every row",
    "empty": "left out: empty",
}


@dataclass
class Column:
    """One column of the table. The kinds that are not left out, above, give features."""

    name: str
    kind: str
    gaps: int = 0  # empty cells
    fill: float | None = None  # for them; None if they are an error
    levels: list[str] = field(default_factory=list)  # of text, sorted; "" is the empty cell
    shares: Any = field(default=None, compare=False)  # of the rows' weight, at each level
    date_format: str = ""

    @property
    def features(self) -> list[str]:
        if self.kind == "text":
            return [f"{self.name}={level or '(empty)'}" for level in self.levels]
        return [] if self.kind in _LEFT_OUT else [self.name]

    @cached_property
    def codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def __str__(self) -> str:
        if self.kind in _LEFT_OUT:
            return _LEFT_OUT[self.kind]
        what = {
            "number": "a number",
            "boolean": "true or false, as 1 or 0",
            "duration": "a duration, as days",
            "date": f"a date ({self.date_format}), as days since 1970",
            "text": f"text, as {len(self.levels):,} indicators",
        }[self.kind]
        if not self.gaps:
            return what
        rule = "as a level of their own" if self.levels else f"filled with the mean, {self.fill:g}"
        return f"{what}; {counted(self.gaps, 'empty cell')}, {rule}"


@dataclass(repr=False)
class Schema:
    """The columns of the table that a model was fitted on, in order. Print it for a report."""

    columns: list[Column]
    rows: int = 0  # that were fitted
    skipped: int = 0  # for lack of a target
    missing: list[str] = field(default_factory=list)  # the user's own marks of an empty cell
    indices: tuple[int, int] | None = None  # the range of an svmlight file's features
    decimal: str | None = None  # for new files that do not show their own
    notes: list[str] = field(default_factory=list)  # on how the file was read

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.kind not in _LEFT_OUT]

    @property
    def feature_names(self) -> Any:
        """Return a list, or the range of an svmlight file's indices."""
        if self.indices:
            return range(*self.indices)
        return [name for column in self.used for name in column.features]

    def named(self, kind: str) -> str | None:
        """Return the name of the "target" or "weight" column."""
        return next((column.name for column in self.columns if column.kind == kind), None)

    def spans(self) -> Iterator[tuple[Column, slice]]:
        """Yield each used column with the place of its features."""
        start = 0
        for column in self.used:
            stop = start + (len(column.levels) or 1)
            yield column, slice(start, stop)
            start = stop

    def __repr__(self) -> str:
        skipped = f", after leaving out {self.skipped:,} without a target" if self.skipped else ""
        lines = [f"{counted(self.rows, 'row')}{skipped}.", *self.notes]
        alike: dict[str, list[str]] = {}
        for column in self.columns:
            alike.setdefault(str(column), []).append(column.name)
        lines += [f"  {listed(names)}: {what}" for what, names in alike.items()]
        if self.indices:
            lines.append(f"  indices {self.indices[0]} to {self.indices[1] - 1}: sparse numbers")
        return "\n".join(lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str]) -> str:
    """Return some names in quotes, without the middle of a long list."""
    shown = [quoted(name) for name in names]
    if len(shown) > 16:
        shown[8:-3] = [f"({len(shown) - 11:,} more)"]
    return ", ".join(shown)


def quoted(text: object) -> str:
    """Return users' text as part of a one-line message."""
    line = repr(str(text))[1:-1].replace("\\'", "'")
    return f'"{line if len(line) <= 60 else line[:57] + "..."}"'
