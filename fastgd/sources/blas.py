"""Keeps BLAS to one thread while any fit runs.

Its idle threads spin after each call, on the cores that kernels need, and double a fit's time.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import LibController, ThreadpoolController

_lock = threading.Lock()
_fits = 0
_restore = contextlib.ExitStack()


@functools.cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """The setting is process-wide, so the first fit in sets it and the last out restores it."""
    global _fits
    with _lock:
        _fits += 1
        if _fits == 1:
            for library in _libraries():
                _restore.callback(library.set_num_threads, library.num_threads)
                library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            _fits -= 1
            if not _fits:
                _restore.close()
