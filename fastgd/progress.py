"""A progress bar. Unless asked for, it appears after two seconds, and only to a person."""

import sys
import time
from typing import Any, Self


class Bar:
    def __init__(self, total: int, wanted: bool | None, **style: Any) -> None:
        self.total, self.wanted, self.start = total, wanted, time.perf_counter()
        self.style = style
        self.bar: Any = None

    def show(self, done: int, objective: float | None = None) -> None:
        if self.wanted is None and time.perf_counter() - self.start > 2.0:
            self.wanted = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        if not self.wanted:
            return
        if self.bar is None:
            from tqdm.auto import tqdm

            self.bar = tqdm(total=self.total, initial=done, **self.style)
        if objective is not None:
            self.bar.set_postfix_str(f"objective {objective:.6g}", refresh=False)
        self.bar.update(done - self.bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        if self.bar is not None:
            self.bar.total = self.bar.n
            self.bar.close()


def reading_bar(wanted: bool | None) -> Bar:
    """Return a bar that counts thousandths of some tables."""
    return Bar(1000, wanted, desc="reading", bar_format="{l_bar}{bar}| [{elapsed}<{remaining}]")
