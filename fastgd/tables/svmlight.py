"""svmlight files: on each line a label, and then ``index:value`` for each non-zero."""

import io
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fastgd.faults import LARGEST
from fastgd.schema import quoted
from fastgd.sources.threads import in_order
from fastgd.tables.table import Piece, Table
from fastgd.tables.text import TextFile, split

MOST_INDICES = 2**24
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PAIR = re.compile(rf"\d+:{_NUMBER}")
_ONE_A_LINE = bytes.maketrans(b" \t", b"\n\n")


def is_svmlight(head: str) -> bool:
    """Lines with a label and a time of day look alike, but for their leading zeros."""
    lines = [words for line in _bare(head[:100_000]).split("\n")[:20] if (words := line.split())]
    pairs = [word for words in lines for word in words[1:-1] or words[1:]]
    if not pairs or all(len(w) == 2 and re.fullmatch(r"\d\d:\d\d", w[1]) for w in lines):
        return False
    labelled = all(re.fullmatch(_NUMBER, words[0]) for words in lines[:1])
    return labelled and 2 * sum(bool(_PAIR.fullmatch(word)) for word in pairs) > len(pairs)


class Svmlight(Table):
    unit, has_pairs = "line", True

    def __init__(self, file: TextFile) -> None:
        super().__init__(str(file.path), ["label"], file.reading)
        self.file = file

    split = split

    def pieces(self) -> Iterator[Piece]:
        line = 0
        for piece, block in in_order(self._parsed, self.file.blocks(), self.reading.threads):
            if piece is None:
                raise self._error(block, line)
            piece.places += line
            line += block.count("\n")
            self.share_read = self.file.share_read
            yield piece

    def _parsed(self, block: str) -> tuple[Piece | None, str]:
        """With a word to a line, pandas reads a label as one cell and a pair as two."""
        from scipy import sparse

        block = _bare(block)
        lines = block.split("\n")
        places = np.array([n for n, line in enumerate(lines, 1) if line.strip()], np.int64)
        words = io.BytesIO(b"0:0\n" + block.encode().translate(_ONE_A_LINE))
        try:
            frame = pd.read_csv(words, sep=":", header=None, dtype=float, low_memory=False)
        except ValueError:
            return None, block
        first, second = frame[0].to_numpy()[1:], frame[1].to_numpy()[1:]
        paired = ~np.isnan(second)
        indices, values, labels = first[paired], second[paired], first[~paired]
        starts = np.cumsum([0] + [lines[n - 1].count(":") for n in places])
        if not (
            np.array_equal(np.flatnonzero(~paired), starts[:-1] + np.arange(len(places)))
            and starts[-1] == len(values)
            and ((indices >= 0) & (indices < MOST_INDICES) & (indices == indices.round())).all()
            and (np.abs(values) <= LARGEST).all()
        ):
            return None, block
        shape = len(places), int(indices.max(initial=0)) + 1
        pairs = sparse.csr_array((values, indices.astype(np.int32), starts.astype(np.int32)), shape)
        pairs.sum_duplicates()
        numeric = np.array([True])
        return Piece(self, places, labels[None], numeric, lambda _: pd.Series(labels), pairs), block

    def _error(self, block: str, before: int) -> ValueError:
        for number, line in enumerate(block.split("\n"), before + 1):
            for position, word in enumerate(line.split()):
                fault = ""
                if not re.fullmatch(_PAIR if position else _NUMBER, word):
                    fault = f"is not {'index:value' if position else 'a label'}"
                elif position and float(word.split(":")[0]) >= MOST_INDICES:
                    fault = f"has too large an index: the limit is {MOST_INDICES - 1:,}"
                elif abs(float(word.split(":")[-1])) > LARGEST:
                    fault = f"is too large: the limit is {LARGEST:g}"
                if fault:
                    return ValueError(f"{self.origin}, line {number}: {quoted(word)} {fault}.")
        return ValueError(f"{self.origin}: the lines after {before} are not in svmlight format.")


def _bare(text: str) -> str:
    return re.sub(r"#.*|\bqid:\d+", "", text) if "#" in text or "q" in text else text
