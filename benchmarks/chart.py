"""Draw the ratios in docs/benchmarks.md: python -m benchmarks.chart"""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"


def ratios(text):
    """Yield the name and the ratio of each row, in the tables whose last column is "ratio"."""
    for table in re.findall(r"ratio \|\n\|[- |]+\n((?:\|.*\n)+)", text):
        for line in table.splitlines():
            name, *_, ratio = line.strip("| ").split(" | ")
            if "built-in" not in line and "itself" not in line:
                yield name, float(ratio.rstrip("×"))


if __name__ == "__main__":
    names, values = zip(
        *sorted(ratios((DOCS / "benchmarks.md").read_text("utf-8")), key=lambda r: r[1]),
        strict=True,
    )
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    every, worst = figure.subplots(1, 2)
    colours = ["C3" if value < 1 else "C1" if value < 2 else "C0" for value in values]
    every.bar(range(len(values)), [value - 1 for value in values], 1, 1, color=colours)
    every.set(
        yscale="log",
        xlabel=f"{len(values)} comparisons, in order",
        ylabel="times faster than the peer",
    )
    every.yaxis.set_major_formatter("{x:g}×")
    every.axhline(2, color="0.3", linewidth=0.8, linestyle="--")
    worst.bar_label(worst.barh(names[:16], values[:16], color=colours[:16]), fmt=" %.1f×")
    worst.axvline(1, color="0.3", linewidth=0.8)
    worst.set(title="The sixteen worst", xlim=(0, 1.15 * values[15]), ylim=(15.6, -0.6))
    figure.savefig(DOCS / "ratios.png", dpi=100)
