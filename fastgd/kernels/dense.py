"""Dense rows: predicting from them, and adding them to a gradient, four at a time."""

from typing import Any

import numpy as np

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper
from fastgd.kernels.loops import rolled
from fastgd.kernels.packs import (
    LANES,
    combine,
    fma,
    load,
    load_rows,
    numbers,
    prefetch,
    store,
    sums,
    zeros,
)
from fastgd.kernels.rows import Part, Rows, Tile
from fastgd.kernels.steps import State, step_all
from fastgd.updates import AnyUpdate

Group = tuple[int, ...]  # where some rows start in X


@helper
def read(rows: Rows, group: Group, column: int) -> Any:
    """Return a pack with one centred vector of each row of ``group``."""
    return load_rows(rows.X, group, column) - load(rows.centre, column)


@helper
def group_at(tile: Tile, i: int) -> Group:
    return numbers(tile.starts, i, 4)


@helper
def coming(rows: Rows, tile: Tile, i: int) -> tuple[Group, int]:
    """Return four places to prefetch during a group, and how far they move with each column.

    Memory is a third faster read as one stream than as four, which rows in turn allow.
    """
    group = group_at(tile, i + len(tile.targets))
    if len(rows.order):
        prefetch(rows.X, group, rows.X.shape[1] - 1)
        return group, 1
    return (group[0], group[0] + LANES, group[0] + 2 * LANES, group[0] + 3 * LANES), 4


def entries(rows: Rows, row: int) -> range:
    """Iterate over a row's entries, without the intercept's."""
    return range(np.uint64(rows.X.shape[1]))


def entry(rows: Rows, row: int, k: int) -> tuple[int, float]:
    """Return the column and the value of one of ``entries``."""
    return k, rows.X[np.uint64(row), k] - rows.centre[k]


def fetch_ahead(rows: Rows, tile: Tile, i: int) -> None:
    """Prefetch a row that comes soon, or the start of a long one."""
    for column in rolled(min(rows.X.shape[1], 512), LANES):
        prefetch(rows.X, numbers(tile.starts, i + 4, 1), column)


def predict(
    rows: Rows, tile: Tile, part: Part, weights: Floats, scores: Floats, fetch: bool
) -> None:
    """Write each output's score for part of a tile. The tile's first reader should ``fetch``."""
    width = len(rows.centre)
    for output in range(len(weights)):
        for offset in rolled(part[1] - part[0], 4):
            i = part[0] + offset
            group, products = group_at(tile, i), zeros(4)
            places, pace = coming(rows, tile, i) if fetch else (group, 0)
            for column in rolled(width, LANES):
                if fetch:
                    prefetch(rows.X, places, pace * column)
                weight = load(weights, output * width + column)
                products = fma(read(rows, group, column), weight, products)
            store(scores, output * scores.shape[1] + i, sums(products))


def accumulate(rows: Rows, tile: Tile, part: Part, slopes: Floats, gradient: Floats) -> None:
    """Add each row of part of a tile, times its slope for each output, to ``gradient``."""
    width = len(rows.centre)
    for output in range(len(gradient)):
        store(slopes, output * slopes.shape[1] + part[1], (0.0, 0.0, 0.0))
        for offset in rolled(part[1] - part[0], 4):
            i = part[0] + offset
            group, factors = group_at(tile, i), numbers(slopes, output * slopes.shape[1] + i, 4)
            for column in rolled(width, LANES):
                at = output * width + column
                store(gradient, at, combine(read(rows, group, column), factors, load(gradient, at)))


def wake(rows: Rows, tile: Tile, part: Part, update: AnyUpdate, state: State, rate: float) -> None:
    """Dense columns never sleep."""


def step(rows: Rows, update: AnyUpdate, state: State, rate: float, share: float) -> None:
    step_all(update, state, rate, share)
