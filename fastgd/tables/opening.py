"""A frame, a path, a folder, a pattern or a list of paths, as tables."""

import codecs
import errno
import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fastgd import inputs, options
from fastgd.tables.cells import as_text
from fastgd.tables.delimited import Delimited
from fastgd.tables.frames import Frame, Parquet, Sheet
from fastgd.tables.svmlight import Svmlight, is_svmlight
from fastgd.tables.table import Reading, Table
from fastgd.tables.text import TextFile


def reading_from(keywords: dict[str, Any], threads: int) -> Reading:
    """Check the keywords that say how to read a table."""
    given = {name: value for name, value in keywords.items() if value is not None}
    for name in given.keys() & {"drop", "text", "missing"}:
        many = isinstance(given[name], Iterable) and not isinstance(given[name], str)
        given[name] = list(given[name]) if many else [given[name]]
    reading = Reading(**given, threads=threads)
    delimiter = {"\\t": "\t", "tab": "\t", "space": " "}.get(
        reading.delimiter or "", reading.delimiter
    )
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
        raise ValueError(f'delimiter must be one ASCII character, "tab" or "space": {delimiter!r}.')
    options.choice(reading.decimal or ".", "decimal", (".", ","))
    options.flag(reading.header or False, "header")
    try:
        "".encode(codecs.lookup(reading.encoding or "utf-8").name)
    except LookupError:
        raise ValueError(f"{reading.encoding!r} is not the name of an encoding.") from None
    return reading._replace(delimiter=delimiter, missing=list(map(as_text, reading.missing)))


def paths(source: Any) -> list[Path]:
    """Return the files that a path, a folder, a pattern or a list of those stands for."""
    if isinstance(source, list | tuple):
        return [path for each in source for path in paths(each)]
    path = Path(source).expanduser()
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if file.is_file() and not any(p[0] in "._" for p in file.relative_to(path).parts)
        ]
    else:
        found = [path] if path.exists() else list(map(Path, glob.glob(str(path))))
    if not found:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(source))
    return sorted(found)


def tables(source: Any, reading: Reading, origin: str = "X") -> list[Table]:
    if inputs.is_frame(source):
        return [Frame(source, reading, origin)]
    return [_opened(path, reading) for path in paths(source)]


def _opened(path: Path, reading: Reading) -> Table:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".parq", ".pq"):
        return Parquet(path, reading)
    if suffix in (".xlsx", ".xlsm"):
        return Sheet(path, reading)
    if suffix in (".xls", ".ods", ".json", ".jsonl", ".npy", ".fgd"):
        raise ValueError(f"{path} is not a table that fastgd reads: use CSV, xlsx or Parquet.")
    file = TextFile(path, reading)
    head = next(file.blocks(quoted=True), "")
    return Svmlight(file) if not reading.delimiter and is_svmlight(head) else Delimited(file, head)
