"""What commands write: never over an input, and with users' text kept as text."""

import errno
import json
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fastgd.arrays import Array


def require_free(outputs: Iterable[Path | None], inputs: Iterable[Any]) -> None:
    """Refuse, before any work, an output that is an input or that cannot be written."""
    taken = [Path(path) for path in inputs if path]
    for output in filter(None, outputs):
        output = output.expanduser()
        if output.is_dir() or not output.parent.is_dir():
            code = errno.EISDIR if output.is_dir() else errno.ENOENT
            raise OSError(
                code, os.strerror(code), str(output if output.is_dir() else output.parent)
            )
        for given in taken:
            both = output.exists() and given.exists()
            if (
                output.samefile(given) and given.is_file()
                if both
                else output.resolve() == given.resolve()
            ):
                raise ValueError(
                    f"{given} would be overwritten. Choose another name for the output."
                )
        taken.append(output)


def cell(label: Any) -> str:
    """Return a label for a CSV. An apostrophe keeps a spreadsheet from running it as a formula."""
    text = str(label)
    if isinstance(label, str) and text.lstrip().startswith(("=", "+", "-", "@")):
        text = text if text[1:].replace(".", "", 1).isdigit() and text[0] in "+-" else f"'{text}"
    return (
        '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"\r\n\t') else text
    )


def lines(columns: list[Array]) -> bytes:
    """Return the rows of a CSV. Numbers have every digit; text must have been through ``cell``."""
    texts = [map(str if column.dtype.kind == "O" else repr, column.tolist()) for column in columns]
    rows = texts[0] if len(texts) == 1 else map(",".join, zip(*texts, strict=True))
    return "\n".join([*rows, ""]).encode()


def as_json(value: Any) -> str:
    return json.dumps(_plain(value), indent=2, default=str)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | range):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
