"""Tables whose cells have types: pandas frames, Parquet files and Excel sheets."""

import copy
import importlib
import warnings
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from fastgd.schema import quoted
from fastgd.tables import spelling
from fastgd.tables.cells import as_text
from fastgd.tables.layout import Grid
from fastgd.tables.table import Piece, Reading, Table, piece_of, tidy

_CELLS = 2**19  # in a piece


class Frame(Table):
    is_given = True

    def __init__(self, frame: Any, reading: Reading, origin: str = "X") -> None:
        super().__init__(origin, [tidy(str(name)) for name in frame.columns], reading)
        self.frame = frame

    def pieces(self) -> Iterator[Piece]:
        return _sliced(self, self.frame, 0)

    def __repr__(self) -> str:
        return repr((self.names, len(self.frame), self.frame[:: len(self.frame) // 9 + 1].to_csv()))


class Parquet(Table):
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path = path
        with self._opened() as file:
            schema = file.schema_arrow
            self.groups, self.first = list(range(file.num_row_groups)), 0
        # pandas stores an index last, where it would be taken for the target.
        index = [
            name
            for name in (schema.pandas_metadata or {}).get("index_columns", [])
            if isinstance(name, str)
        ]
        names = sorted(schema.names, key=lambda name: name not in index)
        self.stored = [name for name in names if not name.startswith("__index_level_")]
        # A partitioned table has columns in the names of its folders.
        folders = takewhile(lambda name: "=" in name, reversed(path.parent.parts))
        pairs = (map(unquote, name.split("=", 1)) for name in folders)
        self.constants = {key: value for key, value in pairs if key not in names}
        super().__init__(
            str(path), [tidy(name) for name in [*self.constants, *self.stored]], reading
        )

    def pieces(self) -> Iterator[Piece]:
        done = self.first
        with self._opened() as file:
            try:
                for batch in file.iter_batches(_length(self), self.groups, self.stored):
                    frame = batch.to_pandas(ignore_metadata=True, date_as_object=False)[self.stored]
                    for place, (key, value) in enumerate(self.constants.items()):
                        frame.insert(
                            place, key, None if value == "__HIVE_DEFAULT_PARTITION__" else value
                        )
                    self.share_read = (done + len(frame)) / file.metadata.num_rows
                    yield _piece(self, frame, done)
                    done += len(frame)
            except (OSError, ValueError) as error:
                raise ValueError(f"{self.path} is damaged: {error}") from None

    def split(self, size: int) -> list[Table]:
        parts: list[Any] = []
        first = filled = 0
        with self._opened() as file:
            for number in self.groups:
                if not parts or filled >= size:
                    parts.append(copy.copy(self))
                    parts[-1].groups, parts[-1].first, filled = [], first, 0
                group = file.metadata.row_group(number)
                parts[-1].groups.append(number)
                first, filled = first + group.num_rows, filled + group.total_byte_size
        return parts

    def _opened(self) -> Any:
        parquet = extra("pyarrow.parquet", "parquet", self.path)
        try:  # a buffer, or whole column chunks would be held in memory
            return parquet.ParquetFile(self.path, buffer_size=2**18, pre_buffer=False)
        except ValueError as error:
            raise ValueError(f"{self.path} is not a Parquet file: {error}") from None


class Sheet(Grid):
    """The named sheet of a workbook, or the one with the most cells."""

    def __init__(self, path: Path, reading: Reading) -> None:
        openpyxl, sheets = extra("openpyxl", "excel", path), {}
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles
            try:  # pandas' own reader would turn #DIV/0! into a gap
                for sheet in openpyxl.load_workbook(
                    file, read_only=True, data_only=True
                ).worksheets:
                    sheet.reset_dimensions()
                    sheets[sheet.title] = pd.DataFrame(list(sheet.values), dtype=object)
            except Exception as error:  # zipfile, the XML parser and openpyxl each have their own
                raise ValueError(f"{path} is not an xlsx workbook: {error}") from None
        name = reading.sheet or max(sheets, key=lambda name: sheets[name].count().sum())
        if name not in sheets:
            raise ValueError(f"{path} has no sheet {quoted(name)}, only {list(sheets)}.")
        top = sheets[name].iloc[:200].to_numpy(na_value="")
        super().__init__(str(path), [list(map(as_text, row)) for row in top], reading)
        self.frame = sheets[name].iloc[self.start :].infer_objects()
        typed = [cell for cell in top[self.start :].ravel() if isinstance(cell, str)]
        self.decimal = reading.decimal or spelling.decimal_mark(typed, False)[0] or self.decimal
        if len(sheets) > 1 and not reading.sheet:
            self.notes.append(f"Read the largest of {len(sheets)} sheets, {quoted(name)}.")

    def _all_pieces(self) -> Iterator[Piece]:
        return _sliced(self, self.frame, self.start + 1)


def extra(module: str, name: str, purpose: Any) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.split(".")[0]
        raise ImportError(
            f'{purpose} needs {package}: pip install {package}, or the extra "{name}" of fastgd.'
        ) from None


def _length(table: Table) -> int:
    return max(_CELLS // max(len(table.names), 1), 512)


def _sliced(table: Table, frame: Any, first: int) -> Iterator[Piece]:
    for start in range(0, len(frame), step := _length(table)):
        table.share_read = min((start + step) / len(frame), 1.0)
        yield _piece(table, frame.iloc[start : start + step], first + start)


def _piece(table: Table, frame: Any, first: int) -> Piece:
    places = np.arange(first, first + len(frame))
    return piece_of(table, frame, places, lambda column: frame.iloc[:, column])
