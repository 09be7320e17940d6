"""CSV and its kin. pandas parses a block of lines at a time, on all threads."""

import csv
import functools
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from fastgd.arrays import Array
from fastgd.schema import Schema, counted, quoted
from fastgd.sources.threads import in_order
from fastgd.tables import spelling
from fastgd.tables.layout import Grid
from fastgd.tables.table import MISSING, Piece, Table, loosely, piece_of
from fastgd.tables.text import BLOCK, LONGEST_LINE, TextFile, split

_DELIMITERS = "\t;|, "  # where several fit, the first wins: so decimal commas do not
_DIGIT = re.compile(r"\d")
_SWALLOWED = "Some quoted cells span lines that look like whole rows. Is there a stray quote?"
csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_LINE))


class Delimited(Grid):
    unit = "line"

    def __init__(self, file: TextFile, head: str) -> None:
        self.file, reading = file, file.reading
        self.delimiter = reading.delimiter or _sniffed(head, reading.fitted)
        records = list(islice(self._records(head), min(1000, 200_000 // _cells_a_line(head) + 3)))
        super().__init__(str(file.path), [row for _, row in records[:200]], reading)
        self.skipped = records[self.start - 1][0] if self.start else 0  # lines
        body = [row for _, row in records[self.start :]]
        self._has_long_cells = records[-1][0] > len(records)  # with line breaks in them
        self._texts = {
            index
            for row in body[:5]
            for index, cell in enumerate(row[: len(self.names)])
            if cell.strip() not in MISSING and not spelling.looks_numeric(cell.strip())
        }
        if not reading.decimal:
            fitted = self.decimal if self.delimiter != "," or self.decimal == "." else None
            cells = (cell.strip() for row in body for cell in row)
            self.decimal, doubtful = spelling.decimal_mark(
                cells, self.delimiter == ";" or _mixes_thousands(body)
            )
            self.decimal = self.decimal or fitted
            if doubtful and (
                not fitted or (self.delimiter == ";" and fitted == "." and "," in doubtful)
            ):
                raise ValueError(
                    f"{self.origin}: {quoted(doubtful)} could be a fraction or thousands. Name the "
                    f"decimal mark: {reading.option('decimal', '.')} or "
                    f"{reading.option('decimal', ',')}"
                )
        if not (reading.encoding or file.encoding.startswith("utf")):
            self.doubt = (
                f" The text was read as {file.encoding}. If it is garbled, name its encoding."
            )
            self.notes.append(self.doubt.strip())

    def split(self, size: int) -> list[Table]:
        return [self] if self._has_long_cells else split(self, size)

    def _all_pieces(self) -> Iterator[Piece]:
        size = min(max(BLOCK, 4096 * len(self.names)), 16 * BLOCK)  # each column has an overhead
        blocks = self.file.blocks(size, quoted=True)
        line = self.skipped if self.file.origin == str(self.file.path) else 0
        first = next(blocks, "").split("\n", line)[line:]
        while first and self.done > 0 and line + (count := first[0].count("\n")) <= self.done:
            line, first = line + count, [*islice(blocks, 1)]
        try:
            for piece, lines in in_order(self._parsed, chain(first, blocks), self.reading.threads):
                piece.places += line
                line += lines
                self.share_read = self.file.share_read
                yield piece
        except _Misfit as misfit:
            place, fault = misfit.args
            if self.file.span:
                fault += " If cells hold line breaks, workers cannot share the file: compress it."
            raise ValueError(f"{self.origin}, line {line + place}: {fault}") from None

    def _parsed(self, block: str) -> tuple[Piece, int]:
        """Return a block's rows, placed from its top, and how many lines it has."""
        block = block if block.endswith("\n") or not block else block + "\n"
        block = block.replace("\0", "") if "\0" in block else block  # pandas would end a cell there
        original = block
        try:
            frame = self._frame(block, self._texts)
            lines = block.count("\n") if '"' in block else len(frame)
            # pandas fills up a short line in silence. That leaves a gap in the last column.
            regular = lines == len(frame) and not (frame.iloc[:, -1].hasnans and self._short(block))
        except pd.errors.ParserError:
            regular = False
        if regular:
            places = np.arange(1, lines + 1)
        else:
            lines = block.count("\n")
            block, places = self._mended(block)
            frame = self._frame(block, self._texts)

        @functools.cache
        def cells(column: int) -> Any:
            if frame[column].dtype.kind not in "fiub":
                return frame[column]
            return self._frame(block, {column}, [column])[column]  # "007" is not "7"

        piece = piece_of(self, frame, places, cells)
        bare = self.delimiter + " \t\n" + '"' * (len(self.names) > 1)
        end = len(original.rstrip(bare))
        piece.written = (
            int(places.searchsorted(lines + 1 - original.count("\n", end), "right")) if end else 0
        )
        return piece, lines

    def _frame(self, block: str, texts: set[int], columns: list[int] | None = None) -> Any:
        ruler = self.delimiter.join(["NA"] * len(self.names))  # pandas measures the first line
        frame = pd.read_csv(
            io.BytesIO(f"{ruler}\n{block}".encode()),
            sep=r"\s+" if self.delimiter == " " else self.delimiter,
            header=None,
            usecols=columns,
            dtype=dict.fromkeys(texts, object) or None,
            decimal=self.decimal or ".",
            skipinitialspace=" " in block,  # which slows the parser by half
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=MISSING,
            low_memory=False,
        )
        return frame.iloc[1:]

    def _short(self, block: str) -> bool:
        """Return whether some line might have too few cells."""
        if self.delimiter == " ":
            return True
        bare = re.sub(r'"[^"\n]*"', "", block) if '"' in block else block
        return bare.count(self.delimiter) != (len(self.names) - 1) * block.count("\n")

    def _mended(self, block: str) -> tuple[str, Array]:
        """Return a block without empty lines or surplus empty cells, and where its rows were."""
        width, needed = len(self.names), self.real[-1] + 1
        out, places, before = io.StringIO(), [], 0
        texts = block.split("\n")
        writer = csv.writer(out, delimiter=self.delimiter, lineterminator="\n")
        for line, row in self._records(block + "\0"):
            if row == ["\0"]:
                break
            if row and "\0" in row[-1]:
                raise _Misfit(before + 1, "a quote opens here and is never closed.")
            if len(row) > 1 or "".join(row).strip():
                if "".join(row[width:] if len(row) >= needed else row).strip():
                    mark = self.reading.option("delimiter", self.delimiter)
                    raise _Misfit(
                        before + 1,
                        f"it has {counted(len(row), 'cell')}, and the table has {needed} columns "
                        f"(read with {mark}). Fix or delete the line.",
                    )
                if line > before + 1 and all(
                    text.count(self.delimiter) == width - 1 for text in texts[before:line]
                ):
                    self.notes.append(_SWALLOWED)
                writer.writerow([cell or "NA" for cell in (row + [""] * width)[:width]])
                places.append(before + 1)
            before = line
        return out.getvalue(), np.array(places, np.int64)

    def _records(self, block: str) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's last line and its cells."""
        lines: Any = io.StringIO(block)
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        return ((reader.line_num, row) for row in reader)


class _Misfit(Exception):
    """A line of a block, and what is wrong with it."""


def _mixes_thousands(rows: list[list[str]]) -> bool:
    """Return whether a column goes from such as 974 to such as 1.011."""
    shapes = (
        set(_DIGIT.sub("0", "\n".join(cells)).split()) for cells in zip(*rows[:200], strict=False)
    )
    return any({"000", "0.000"} <= each for each in shapes)


def _cells_a_line(head: str) -> int:
    return len(head) // (4 * head.count("\n") + 4) + 1


def _sniffed(head: str, fitted: Schema | None) -> str:
    """Ask the standard library, about lines without the quotes and padding that mislead it."""
    first = loosely(head[:1000].strip().split("\n")[0].strip('"'))
    if fitted and [loosely(column.name) for column in fitted.used] == [first]:
        return "\x1f"  # one column, whose cells may hold any of the usual delimiters
    text = re.sub(r'"[^"]*"', "x", head[:200_000])
    lines = [line.strip(" ") for line in text.split("\n")[:-1][:30] or [text] if line.strip()]
    if lines and re.search(r"\d  +[-\d]", lines[-1]):  # numbers aligned by spaces, and maybe tabs
        lines = [line.replace("\t", " ").strip() for line in lines]
    if lines and re.fullmatch(r"(-?\d+,\d+ +)+-?\d+,\d+", lines[-1]):  # decimal commas
        return " "
    lines = [re.sub(r"[^\t;|, ]+", "x", re.sub(" +", " ", line)) for line in lines]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:  # the later lines, repeated, outvote any title
        return sniffer.sniff(
            "\n".join(lines + (lines[len(lines) // 2 :] * 300)[:300]), _DELIMITERS
        ).delimiter
    except csv.Error:  # one column, or lines that differ: reading will say where
        return ","
