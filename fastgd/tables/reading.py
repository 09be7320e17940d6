"""Delimited text files of numbers."""

import csv
import io
import re
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null"}


def read_numbers(
    path: Path, encoding: str = "utf-8-sig", decimal: str = ".", wanted: list[str] | None = None
) -> pd.DataFrame:
    """Read a table whose cells are all numbers. Without a header, columns are numbered from 0.

    ``wanted`` names the columns of rows to predict. Others are ignored, and no row may be empty.
    """
    try:
        # Read once: the path may be a pipe.
        file = io.TextIOWrapper(io.BytesIO(path.read_bytes()), encoding)
        frame, first_line = _parse(path, file, decimal)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Name its encoding, as in "
            "--encoding cp1252, utf-16 or gbk."
        ) from None
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise ValueError(
            f"{path}: its lines have different numbers of cells. Is there a title above the table? "
            f"({str(error).strip()})"
        ) from None
    filled = frame.dropna(how="all")
    if filled.empty:
        raise ValueError(f"{path} has no rows of numbers.")
    frame = frame.loc[filled.index[0] : filled.index[-1]] if wanted else filled
    frame = frame.loc[:, [not _is_filler(name, cells) for name, cells in frame.items()]]
    frame.columns = [str(name).strip() for name in frame.columns]
    for name in frame.columns[frame.columns.duplicated()]:
        raise ValueError(f'{path} has two columns named "{name}".')
    if frame.columns[1:].str.startswith("Unnamed: ").all() and frame.shape[1] > 1:
        raise ValueError(f"{path}: its first line names only one column. Is it a title?")
    if wanted and set(wanted) <= set(frame.columns):
        frame = frame[wanted]
    for name, cells in frame.items():
        numbers = cells if cells.dtype.kind in "fiu" else _numbers(cells, decimal)
        if (bad := ~np.isfinite(numbers)).any():
            cell, place = cells[bad].iloc[0], f"{path}, line {first_line + bad.idxmax()}"
            fault = "the cell is empty" if pd.isna(cell) else f'"{cell}" is not a number'
            comma = decimal != "," and re.fullmatch(r"-?\d*,\d+", str(cell).strip())
            hint = " For decimal commas, pass --decimal ," if comma else ""
            raise ValueError(f'{place}, column "{name}": {fault}.{hint}')
        frame[name] = numbers
    return frame


def _is_filler(name: object, cells: pd.Series) -> bool:
    """Return whether a column is unnamed and empty, or is the row numbers that pandas writes."""
    if name == "Unnamed: 0" and cells.dtype.kind in "if" and cells.dropna().is_unique:
        return bool((cells.dropna() % 1 == 0).all())
    return (isinstance(name, int) or str(name).startswith("Unnamed: ")) and cells.isna().all()


def _parse(path: Path, file: io.TextIOBase, decimal: str) -> tuple[pd.DataFrame, int]:
    """Return the cells, with a row for every line, and the number of the first such line."""
    head = list(islice(file, 50))
    file.seek(0)
    filled = [line for line in head if line.strip(",; \t\r\n")]
    if not filled:
        raise ValueError(f"{path} has no rows of numbers.")
    # Numbers hold no delimiter, so the last line shows it, whatever the header holds.
    found = [mark for mark in "\t;|," if mark in filled[-1].strip(" ") and mark != decimal]
    separator, skipped = found[0] if found else r"\s+", head.index(filled[0])
    cells = next(csv.reader(filled[:1], delimiter=found[0])) if found else filled[0].split()
    header = bool(
        _numbers(
            pd.Series([cell for cell in cells if cell.strip().lower() not in _MISSING]), decimal
        )
        .isna()
        .any()
    )
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        frame = pd.read_csv(
            file,
            sep=separator,
            header=0 if header else None,
            skiprows=skipped,
            decimal=decimal,
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            float_precision="round_trip",
        )
    return frame, skipped + header + 1


def _numbers(cells: pd.Series, decimal: str) -> pd.Series:
    """Return NaN for each cell that is not a number."""
    text = cells.astype(str).str.strip()
    if decimal != ".":
        text = text.str.replace(".", "?").str.replace(decimal, ".")
    return pd.to_numeric(text, errors="coerce")
