"""Blocks of rows in a temporary file, and how much memory there is to keep them in instead."""

import contextlib
import functools
import mmap
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fastgd.arrays import is_sparse


class Spool:
    """The file has no name, so it vanishes however the process ends."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(prefix="fastgd-", buffering=0)  # noqa: SIM115
        self.loaders: list[Callable[[], Any]] = []

    def add(self, block: tuple[Any, ...]) -> None:
        """Store some arrays, CSR arrays and Nones."""
        try:
            readers = [self._stored(item) for item in block]
        except OSError as error:
            raise OSError(
                error.errno,
                f"{error.strerror}, for a binary copy of the data. Set TMPDIR to a larger disk",
                tempfile.gettempdir(),
            ) from None
        self.loaders.append(lambda: tuple(read() for read in readers))

    def close(self) -> None:
        self.file.close()

    def _stored(self, item: Any) -> Callable[[], Any]:
        if item is None or not (is_sparse(item) or item.size):
            return lambda: item
        if is_sparse(item):
            readers = [self._stored(part) for part in (item.data, item.indices, item.indptr)]
            kind, shape = type(item), item.shape
            return lambda: kind(tuple(read() for read in readers), shape)
        start = self.file.seek(-self.file.tell() % mmap.ALLOCATIONGRANULARITY, os.SEEK_CUR)
        left = np.ascontiguousarray(item).data.cast("B")
        while left:
            left = left[self.file.write(left) :]
        return functools.partial(self._mapped, start, item.nbytes, item.dtype, item.shape)

    def _mapped(self, start: int, size: int, dtype: Any, shape: tuple[int, ...]) -> Any:
        """The pages leave this process's memory as soon as the array is dropped."""
        pages = mmap.mmap(self.file.fileno(), size, offset=start, access=mmap.ACCESS_READ)
        return np.ndarray(shape, dtype, pages)


@functools.cache
def default_budget() -> int:
    """Return half of the memory that the machine, a container or ``ulimit`` allows."""
    limits = (
        [2**33] if not hasattr(os, "sysconf") else [os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE]
    )
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    with contextlib.suppress(ImportError):
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0] // 2)  # libraries take much of it
    return min(limit for limit in limits if limit > 0) // 2
