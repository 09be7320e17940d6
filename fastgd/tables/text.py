"""A text file as blocks of whole lines, whatever its compression, encoding and line ends."""

import codecs
import contextlib
import copy
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import chardet
from pandas.io.common import get_handle, infer_compression

from fastgd.tables.table import Reading, Table

BLOCK = 2**20  # characters: with far more, pandas' parser leaves the cache and slows by half
LONGEST_LINE = 2**24
# Short texts fit many code pages, so each further one would take files from these.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "gb18030", "big5", "cp932"),
)
_DAMAGED = (EOFError, OSError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


class TextFile:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading, self.share_read = path, reading, 0.0
        self.span: tuple[int, int] | None = None  # the bytes in which the lines to read start
        self._piped = None if path.is_file() else path.read_bytes()  # a pipe can be read only once
        with self._opened() as (_, stream):
            head = stream.read(BLOCK)
        options: Any = {"include_encodings": _ENCODINGS, "no_match_encoding": "utf-8"}
        found = reading.encoding or chardet.detect(_telling(head), **options)["encoding"]
        self.encoding = "utf-8" if found in (None, "ascii") else codecs.lookup(str(found)).name

    def blocks(self, size: int = BLOCK, quoted: bool = False) -> Iterator[str]:
        """Yield the text. If ``quoted``, no block ends between a pair of quotes."""
        with self._opened() as (raw, stream):
            length = max(len(self._piped or "") or self.path.stat().st_size, 1)
            length = self.span[1] - self.span[0] if self.span else length
            file = io.TextIOWrapper(stream, self.encoding)
            block = file.read(size).removeprefix("\ufeff")
            while block:
                lines = [block, self._line(file)]
                if quoted and ('"' in block or '"' in lines[1]):
                    # A lone quote, as in 5" disk, leaves the count odd for good.
                    count = block.count('"') + lines[1].count('"')
                    while count % 2 and lines[-1] and len(lines) < 10_000:
                        lines.append(self._line(file))
                        count += lines[-1].count('"')
                self.share_read = min(raw.tell() / length, 1.0)
                yield "".join(lines)
                block = file.read(size)

    def split(self, size: int) -> list["TextFile"]:
        """Share out the lines, if a line can be found from any byte."""
        packed = self._piped is not None or infer_compression(self.path.name, "infer")
        if packed or self.encoding.startswith(("utf-16", "utf-32")):
            return [self]
        parts = []
        for start in range(0, self.path.stat().st_size, size):
            parts.append(copy.copy(self))
            parts[-1].span = start, start + size
        return parts

    @property
    def origin(self) -> str:
        return (
            f"{self.path} from byte {self.span[0]}"
            if self.span and self.span[0]
            else str(self.path)
        )

    def _raw(self) -> IO[bytes]:
        if self.span is None:
            return self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)
        with self.path.open("rb") as file:
            if self.span[0]:
                file.seek(self.span[0] - 1)
                file.readline()
            lines = file.read(max(self.span[1] - file.tell(), 0))
            return io.BytesIO(lines + file.readline() if lines[-1:] not in (b"", b"\n") else lines)

    def _line(self, file: IO[str]) -> str:
        line = file.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise ValueError(f"{self.path} has a line of over {LONGEST_LINE:,} characters.")
        return line

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Yield the file, and its bytes uncompressed."""
        packing = infer_compression(self.path.name, "infer")
        with self._raw() as raw:
            try:
                with get_handle(raw, "rb", compression=packing, is_text=False) as opened:
                    yield raw, opened.handle
            except UnicodeError:
                raise ValueError(
                    f"{self.path} is not {self.encoding} text. Name its encoding, as in "
                    f"{self.reading.option('encoding', 'cp1252')}, or gbk or utf-16."
                ) from None
            except _DAMAGED as error:
                raise ValueError(f"{self.path} cannot be read to its end: {error}") from None


def _telling(head: bytes) -> bytes:
    """Return the cells that are not ASCII. Among numbers, chardet takes half of GBK for Big5."""
    if 20 * head.count(0) > len(head):  # UTF-16 cannot be cut up by bytes
        return head
    cells = (
        []
        if head.isascii()
        else re.split(rb"[,;\t\r\n]", head)[: -1 if len(head) == BLOCK else None]
    )
    return b" ".join(dict.fromkeys(cell for cell in cells if not cell.isascii())) + b"\n"


def split(table: Any, size: int) -> list[Table]:
    """Return a copy of a table for each share of its ``file``."""
    parts = []
    for file in table.file.split(size):
        parts.append(copy.copy(table))
        parts[-1].file, parts[-1].origin = file, file.origin
    return parts
