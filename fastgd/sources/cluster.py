"""Parts on Dask's workers. Dask recomputes whatever a lost worker held."""

import functools
from collections.abc import Callable
from typing import Any

import dask

_FAN_IN = 16  # results are joined on the workers, this many at a time


class Cluster:
    def __init__(self, parts: list[Any]) -> None:
        """``parts`` are Delayed. With a client, its workers keep them between rounds."""
        self.parts, self._are_kept = parts, False

    def converted(self, convert: Callable[[Any], Any]) -> "Cluster":
        return Cluster(_applied(convert, self.parts))

    def fold(self, task: Callable[[Any], Any], join: Callable[[Any, Any], Any]) -> Any:
        if not self._are_kept and has_client():
            self.parts, self._are_kept = list(dask.persist(*self.parts)), True
        results = _applied(task, self.parts)
        while len(results) > _FAN_IN:
            groups = [results[start : start + _FAN_IN] for start in range(0, len(results), _FAN_IN)]
            results = _applied(functools.partial(functools.reduce, join), groups)
        return functools.reduce(join, dask.compute(*results, optimize_graph=False))


def _applied(function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    delayed = dask.delayed(function, name=None, pure=False)
    return [delayed(item) for item in items]


def has_client() -> bool:
    scheduler = dask.base.get_scheduler()
    return type(getattr(scheduler, "__self__", None)).__name__ == "Client"
