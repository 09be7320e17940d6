"""Side-by-side timing."""

import time
from collections.abc import Callable


def seconds(run: Callable[[], object], budget: float = 1.0, least: int = 2) -> float:
    """Return the best time of as many runs as fit the budget, and ``least`` if they are short.

    The pause lets the previous contestant's BLAS threads stop spinning.
    """
    time.sleep(0.15)
    times: list[float] = []
    spent = 0.0
    while not times or spent < budget or (len(times) < least and times[0] < 3):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return min(times)


def show(seconds: float) -> str:
    unit, size = (
        ("s", 1) if seconds >= 0.9995 else ("ms", 1e-3) if seconds >= 1e-4 else ("µs", 1e-6)
    )
    return f"{seconds / size:.3g} {unit}"
