"""Sparse rows: the operations of ``dense``, at a cost in proportion to the non-zeros."""

import numpy as np

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper
from fastgd.kernels.loops import rolled
from fastgd.kernels.packs import fma, prefetch
from fastgd.kernels.rows import Part, Rows, Tile, has_intercept, within
from fastgd.kernels.steps import AWAKE, STEPS, State, catch_up, step_one
from fastgd.updates import AnyUpdate


@helper
def entries(rows: Rows, row: int) -> range:
    """Iterate over a row's places in ``data`` and ``indices``."""
    return range(np.uint64(rows.X.indptr[row]), np.uint64(rows.X.indptr[row + 1]))


def entry(rows: Rows, row: int, k: int) -> tuple[int, float]:
    return rows.X.indices[k], np.float64(rows.X.data[k])


@helper
def fetch_ahead(rows: Rows, tile: Tile, i: int) -> None:
    """Prefetch a row that comes soon, and where one that comes later starts."""
    prefetch(rows.X.indptr, (tile.starts[i + len(tile.targets)],), 0)
    row = tile.starts[i + 4]
    first = (rows.X.indptr[row],)
    for offset in rolled(rows.X.indptr[row + 1] - first[0] + 15, 16):
        prefetch(rows.X.indices, first, offset)
        prefetch(rows.X.data, (first[0], first[0] + 8), offset)


@helper
def hop_ahead(rows: Rows, tile: Tile, i: int) -> np.uint64:
    """Return the distance from a row's entries to those of the row after next, modulo 2**64."""
    return np.uint64(rows.X.indptr[tile.starts[i + 2]] - rows.X.indptr[tile.starts[i]])


@helper
def fetch_column(rows: Rows, line: Floats, entry: np.uint64) -> None:
    """Prefetch an entry's place in ``line``, if that is too long to stay in the cache."""
    if rows.X.shape[1] > 100_000:
        prefetch(line, (0,), rows.X.indices[min(entry, np.uint64(len(rows.X.indices) - 1))])


def predict(
    rows: Rows, tile: Tile, part: Part, weights: Floats, scores: Floats, fetch: bool
) -> None:
    data, indices = rows.X.data, rows.X.indices
    for output in range(len(weights)):
        line = weights[output]
        bias = line[rows.X.shape[1]] if has_intercept(rows) else 0.0
        for i in within(part):
            if fetch:
                fetch_ahead(rows, tile, i)
            score, other = bias, 0.0  # two sums take turns, so that neither waits for itself
            for k in entries(rows, tile.starts[i]):
                score, other = other, fma(np.float64(data[k]), line[indices[k]], score)
            scores[output, i] = score + other


def accumulate(rows: Rows, tile: Tile, part: Part, slopes: Floats, gradient: Floats) -> None:
    data, indices = rows.X.data, rows.X.indices
    for output in range(len(gradient)):
        line, total = gradient[output], 0.0
        for i in within(part):
            slope = slopes[output, i]
            total += slope
            for k in entries(rows, tile.starts[i]):
                line[indices[k]] = fma(np.float64(data[k]), slope, line[indices[k]])
        if has_intercept(rows):
            line[rows.X.shape[1]] += total


def wake(rows: Rows, tile: Tile, part: Part, update: AnyUpdate, state: State, rate: float) -> None:
    """Bring the columns of these rows up to date, and list them for the coming step."""
    steps, awake = state.counts[STEPS], state.counts[AWAKE]
    for i in within(part):
        hop = hop_ahead(rows, tile, i)
        for k in entries(rows, tile.starts[i]):
            fetch_column(rows, state.stamps, k + hop)
            fetch_column(rows, state.weights, k + hop)
            fetch_column(rows, state.gradient, k + hop)
            j = rows.X.indices[k]
            if state.stamps[j] <= steps:
                catch_up(update, state, j, rate)
                state.stamps[j], state.awake[awake] = steps + 1, j
                awake += 1
    state.counts[AWAKE] = awake


def step(rows: Rows, update: AnyUpdate, state: State, rate: float, share: float) -> None:
    count, awake = state.counts[STEPS] + 1, state.counts[AWAKE]
    for k in range(len(state.weights)):
        for i in range(awake):
            step_one(update, state, (k, state.awake[i]), 0, rate, share, count)
        if has_intercept(rows):  # which is in every row
            step_one(update, state, (k, rows.X.shape[1]), rows.X.shape[1], rate, share, count)
    state.counts[STEPS], state.counts[AWAKE] = count, 0
