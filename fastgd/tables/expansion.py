"""Compact rows, with one number for each column, as the features of a schema."""

from typing import Any, NamedTuple

import numpy as np

from fastgd.arrays import Floats
from fastgd.schema import Schema


def expand(schema: Schema, values: Floats, pairs: Any) -> Any:
    """Fill gaps, and turn codes into indicators. A code of -1 sets none. ``values`` is used up."""
    if schema.indices:
        pairs.resize(pairs.shape[0], schema.indices[1])
        return pairs[:, schema.indices[0] :] if schema.indices[0] else pairs
    spans = list(schema.spans())
    if np.isnan(values.sum()):
        np.copyto(values, [column.fill or 0.0 for column, _ in spans], where=np.isnan(values))
    (rows, count), width = values.shape, spans[-1][1].stop
    if not (texts := [index for index, (column, _) in enumerate(spans) if column.levels]):
        return values
    places = np.tile(np.array([span.start for _, span in spans], np.int32), (rows, 1))
    places[:, texts] += np.maximum(values[:, texts], 0).astype(np.int32)
    values[:, texts] = values[:, texts] >= 0
    if not is_sparse(schema):
        out = np.zeros((rows, width))
        np.put_along_axis(out, places, values, axis=1)
        return out
    from scipy import sparse

    starts = np.arange(0, values.size + 1, count, dtype=np.int32)
    return sparse.csr_array((values.ravel(), places.ravel(), starts), (rows, width))


def is_sparse(schema: Schema) -> bool:
    """A stored entry costs a pass about as much as eight dense ones."""
    return bool(schema.indices) or _width(schema) > max(128, 8 * len(schema.used))


def growth(schema: Schema) -> float:
    """Return how many times more memory the features take than the compact rows."""
    return 2.0 if is_sparse(schema) else _width(schema) / len(schema.used)


def _width(schema: Schema) -> int:
    return sum(len(column.levels) or 1 for column in schema.used)


class Finisher(NamedTuple):
    """Turns a survey's compact rows into features."""

    schema: Schema
    chosen: list[int]  # the compact columns that are used
    recodings: dict[int, Floats]  # for those with text: each level's final code, then a gap's

    def __call__(self, values: Floats, pairs: Any) -> Any:
        if len(self.chosen) < values.shape[1]:
            values = values.take(self.chosen, axis=1)
        for index, codes in self.recodings.items():
            values[:, index] = codes[np.nan_to_num(values[:, index], nan=-1).astype(np.intp)]
        return expand(self.schema, values, pairs)
