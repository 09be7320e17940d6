"""Pictures of fits. They are drawn without pyplot, so they need no screen and keep no state."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fastgd.arrays import Floats
from fastgd.model import Model

_DASHES = ("-", "--", "-.", ":")


def loss_curves(axes: Axes, models: Mapping[str, Model], start: float, optimum: float) -> None:
    """Draw each model's objective above ``optimum``, from ``start`` at epoch 0."""
    least = 1e-16 * (optimum or start or 1.0)
    for index, (name, model) in enumerate(models.items()):
        excess = np.maximum(np.append(start, model.history.objective) - optimum, least)
        marker = "osD^"[index % 4] if model.epochs < 30 else ""
        axes.semilogy(excess, _DASHES[index % 4], marker=marker, fillstyle="none", label=name)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="epoch", ylabel="objective above its minimum", title="Loss")
    axes.legend()


def fitted_lines(
    axes: Axes, models: Mapping[str, Model], x: Floats, y: Floats, labels: tuple[str, str]
) -> None:
    """Draw the points of a single feature, and each model's line."""
    axes.plot(x, y, ".", color="0.6", rasterized=True)
    ends = np.array([x.min(), x.max()])
    for index, (name, model) in enumerate(models.items()):
        axes.plot(ends, model.predict(ends[:, None]), _DASHES[index % 4], label=name)
    axes.set_xlabel(labels[0], parse_math=False)
    axes.set_ylabel(labels[1], parse_math=False)
    axes.set_title("Fit")
    axes.legend()


def save_comparison(
    path: Path,
    models: Mapping[str, Model],
    X: Floats,
    y: Floats,
    start: float,
    optimum: float,
    labels: tuple[str, str] = ("x", "y"),
) -> None:
    """Write the loss curves and, if there is one feature, the fitted lines beside them."""
    panels = 2 if X.shape[1] == 1 else 1
    figure = Figure(figsize=(6 * panels, 4.2), layout="constrained")
    loss_curves(figure.add_subplot(1, panels, 1), models, start, optimum)
    if panels == 2:
        fitted_lines(figure.add_subplot(1, 2, 2), models, X[:, 0], y, labels)
    figure.savefig(path, dpi=120)
