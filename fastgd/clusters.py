"""Dask arrays and frames, and files that a cluster reads: to train on, and to predict."""

import functools
from typing import Any

import dask
import numpy as np

from fastgd import inputs, partitioned, tabular
from fastgd.data import Data
from fastgd.partitioned import Raw
from fastgd.settings import Settings
from fastgd.sources.cluster import Cluster
from fastgd.sources.parts import or_either
from fastgd.tables import conclusions, opening
from fastgd.tables.frames import Frame
from fastgd.tables.stores import Pile
from fastgd.tables.survey import Compact, Survey, surveying
from fastgd.tables.table import Table

_FILE_PART = 2**26  # bytes of a file that one task reads


def from_dask(X: Any, y: Any, weight: Any, settings: Settings) -> Data:
    _require_batch(settings)
    is_frame = hasattr(X, "columns")
    if is_frame and inputs.is_table(X._meta, y, bool(settings.reading)):
        if not inputs.is_name(y):
            X, y = X.assign(**{"(y)": _require_dask(y, "y")}), "(y)"
        if not (weight is None or inputs.is_name(weight)):
            X, weight = X.assign(**{"(weight)": _require_dask(weight, "sample_weight")}), "(weight)"
        reading = opening.reading_from(settings.reading, 1)
        parts = [
            dask.delayed(Frame)(part, reading, f"X, partition {i}")
            for i, part in enumerate(X.to_delayed())
        ]
        return _from_tables(Frame(X._meta, reading), parts, y, weight, settings)
    if not is_frame:
        if X.ndim != 2:
            raise ValueError(f"X must have rows and columns, but its shape is {X.shape}.")
        X = X.rechunk({1: -1}) if X.numblocks[1] > 1 else X
    blocks = zip(_blocks(X), _beside(X, y, "y"), _beside(X, weight, "sample_weight"), strict=True)
    parts = [dask.delayed(Raw)(*block, 0, f", partition {i}") for i, block in enumerate(blocks)]
    return partitioned.from_parts(Cluster(parts), settings, list(X.columns) if is_frame else None)


def from_files(paths: Any, y: Any, weight: Any, settings: Settings) -> Data:
    """The workers read the files, so each must see them under the same path."""
    _require_batch(settings)
    files = [path.resolve() for path in opening.paths(paths)]
    tables = opening.tables(files, opening.reading_from(settings.reading, 1))
    parts = [
        dask.delayed(part, traverse=False) for table in tables for part in table.split(_FILE_PART)
    ]
    return _from_tables(tables[0], parts, y, weight, settings)


def lazily(method: Any, X: Any, example: Any) -> Any:
    """Return ``method`` of each block, as a Dask array. ``example`` is its result for no rows."""
    if hasattr(X, "columns"):
        import dask.array as da

        shape = np.nan, *example.shape[1:]
        return da.concatenate(
            [
                da.from_delayed(dask.delayed(method)(part), shape, meta=example)
                for part in X.to_delayed()
            ]
        )
    X = X.rechunk({1: -1}) if X.numblocks[1] > 1 else X
    if example.ndim == 1:
        return X.map_blocks(method, drop_axis=1, meta=example)
    return X.map_blocks(method, chunks=(X.chunks[0], example.shape[1:]), meta=example)


def _require_batch(settings: Settings) -> None:
    if settings.solver in ("sgd", "minibatch"):
        raise ValueError(
            f'solver="{settings.solver}" takes its steps one after another, which workers cannot '
            'share. On Dask, use "auto", "batch" or "normal": they reach the same optimum.'
        )


def _require_dask(values: Any, name: str) -> Any:
    if not inputs.is_dask(values):
        raise TypeError(
            f"X is a Dask frame, so {name} must be a column's name or a Dask collection."
        )
    return values


def _blocks(collection: Any) -> list[Any]:
    return list(np.ravel(np.array(collection.to_delayed(), object)))


def _beside(X: Any, values: Any, name: str) -> list[Any]:
    """Return a block of ``values`` for each block of ``X``."""
    if values is None and name != "y":
        return [None] * X.npartitions
    lengths = getattr(X, "chunks", [(np.nan,)])[0]
    if not (np.isnan(lengths).any() or hasattr(values, "divisions")):
        import dask.array as da

        if not inputs.is_dask(values):
            values = da.from_array(inputs.column(values, sum(lengths), name), (lengths,))
        elif values.shape[0] == sum(lengths):
            values = values.rechunk({0: lengths})
        elif not np.isnan(values.shape[0]):
            raise ValueError(f"{name} has {values.shape[0]} values, but X has {sum(lengths)} rows.")
    if _require_dask(values, name).npartitions != X.npartitions:
        raise ValueError(f"{name} has {values.npartitions} partitions, but X has {X.npartitions}.")
    return _blocks(values)


def _from_tables(first: Table, tables: list[Any], y: Any, weight: Any, settings: Settings) -> Data:
    """Each part is surveyed alone. Once the surveys are merged, each finishes its own rows."""

    def read(blank: Survey) -> tuple[Cluster, Survey]:
        keeper = Cluster(tables).converted(functools.partial(_surveyed, blank, settings.loss))
        return keeper, keeper.fold(lambda part: part[0], or_either(Survey.merged))

    keeper, survey = surveying(first, y, weight, {}, read)
    finish = functools.partial(_finished, conclusions.schema_of(survey), survey.target_levels())
    return tabular.from_compact_parts(keeper.converted(finish), survey, settings)


def _surveyed(blank: Survey, loss: Any, table: Table) -> tuple[Survey, Compact | None]:
    survey, pile = blank.copy(), Pile(2**50)
    for compact, _ in survey.compacted(table, loss):
        pile.add(compact, max(table.share_read, 0.01))
    return survey, pile.taken() if pile.rows else None


def _finished(
    schema: Any, levels: dict[str, int], part: tuple[Survey, Compact | None]
) -> Raw | None:
    survey, compact = part
    if compact is None:
        return None
    y = compact.targets
    if levels:
        y = np.array([levels[text] for text in survey.target_levels()], float)[y.astype(np.intp)]
    pairs = None if compact.pairs is None else compact.pairs.copy()
    finish = conclusions.finisher(survey, schema)
    return Raw(finish(compact.values.copy(), pairs), y, compact.shares)
