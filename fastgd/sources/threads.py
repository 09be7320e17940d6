"""Threads over fixed blocks of rows.

Blocks depend on the shape of the work alone and results come back in order, so the number of
threads never changes a result. Kernels release the GIL. Numba's own parallel loops are not used:
they can kill a forked child, or abort under Python threads.
"""

import contextvars
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in matrix entries read.
_WORTH_A_THREAD = 2**19
CALL = 2**24  # the most in one compiled call, so that Ctrl-C is seen soon


def available() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def pool(threads: int) -> ThreadPoolExecutor:
    return _pool(threads, os.getpid())


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keep a pool for each process: a forked child inherits no threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="fastgd")


def patiently(task: Callable[[], Result]) -> Result:
    """Run one long library call on another thread, so that this one can see Ctrl-C."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future.result()


def over_blocks(
    task: Callable[[int, int], Result], rows: int, work_per_row: float, threads: int, least: int = 1
) -> Iterator[Result]:
    """Yield ``task(start, stop)`` for consecutive blocks: two, or each of ``least`` rows."""
    work = rows * work_per_row
    # Handing over a block takes as long as reading 200 kB, so their number grows slowly.
    wanted = max((work / _WORTH_A_THREAD) ** 0.6, work / CALL)
    most = max(rows // least, 2 if rows > least // 2 + 1 else 1)
    count = min(int(wanted + 1), most) & -2
    if count < 2:
        return iter([task(0, rows)])
    edges = [rows * block // count for block in range(count + 1)]
    apply = map if threads == 1 else pool(threads).map
    return apply(task, edges[:-1], edges[1:])


def in_order(
    task: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like ``map``, on threads that work only a few items ahead, so that memory stays bounded."""
    if threads == 1:
        yield from map(task, items)
        return
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool(threads).submit(task, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
        wait(running)
