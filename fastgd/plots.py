"""Pictures of fits. They are drawn without pyplot, so they need no screen and keep no state."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fastgd.arrays import Floats
from fastgd.model import Model
from fastgd.schema import quoted
from fastgd.writing import replacing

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


def fitted_lines(axes: Axes, models: Mapping[str, Model], x: Floats, y: Floats) -> None:
    """Draw the points of a single feature, and each model's line."""
    axes.plot(x, y, ".", color="0.6", rasterized=True)
    ends = np.linspace(x.min(), x.max(), 100)
    for index, (name, model) in enumerate(models.items()):
        axes.plot(ends, model.predict(ends[:, None]), _DASHES[index % 4], label=name)
    axes.set_xlabel(_short((model.feature_names or "x")[0]), parse_math=False)
    axes.set_ylabel(_short(model.schema.named("target")) if model.schema else "y", parse_math=False)
    axes.set_title("Fit")
    axes.legend()


def history(axes: Axes, model: Model) -> None:
    """Draw a model's objective after each epoch."""
    objectives = model.history.objective
    axes.plot(np.arange(1, model.epochs + 1), objectives, marker="o" if model.epochs < 30 else "")
    if 0 < 30 * objectives.min(initial=np.inf) < objectives.max(initial=0):
        axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.set(xlabel="epoch", ylabel="objective", title=f"Loss ({model.status})")


def predicted_against_actual(axes: Axes, model: Model, actual: Floats, predicted: Floats) -> None:
    """Draw points, or for classes (given by position) how often each is taken for each other."""
    axes.set(xlabel="actual", ylabel="predicted", title=f"Fit, on {len(actual):,} rows")
    if model.classes is None:
        axes.plot(actual, predicted, ".", alpha=min(1, 0.1 + 100 / len(actual)), rasterized=True)
        axes.plot(*[[actual.min(), actual.max()]] * 2, color="0.2", linewidth=1)
        return
    shown = np.sort(np.argsort(-np.bincount(actual.astype(int), minlength=len(model.classes)))[:30])
    counts = (predicted == shown[:, None]) * 1.0 @ (actual == shown[:, None]).T
    axes.imshow(counts, cmap="Blues", origin="lower", aspect="auto", vmin=0)
    labels = [_short(label) for label in model.classes[shown]]
    slanted = 45 * (len("".join(labels)) > 40)
    axes.set_xticks(range(len(shown)), labels, parse_math=False, rotation=slanted)
    axes.set_yticks(range(len(shown)), labels, parse_math=False)
    for (row, column), count in np.ndenumerate(counts) if len(shown) <= 8 else ():
        colour = "white" if count > counts.max() / 2 else "black"
        axes.text(column, row, f"{count:,.0f}", ha="center", va="center", color=colour)


def coefficients(axes: Axes, model: Model, count: int = 15) -> None:
    """Draw the largest coefficients."""
    names, values = zip(*model.largest(count) or [("all", 0.0)], strict=True)
    axes.barh(range(len(values)), values, color=["C0" if value > 0 else "C3" for value in values])
    axes.set_yticks(range(len(names)), list(map(_short, names)), parse_math=False)
    axes.axvline(0, color="0.2", linewidth=1)
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.set(xlabel="for one unit of the column", title="Largest coefficients")


def save_model(path: Path, model: Model, sample: Floats | None = None) -> None:
    """Write any loss curve, the coefficients and, given rows as for ``save_fit``, the fit."""
    with _panels(path, 1 + (model.epochs > 1) + (sample is not None)) as axes:
        if model.epochs > 1:
            history(axes[0], model)
        coefficients(axes[-1], model)
        if sample is not None:
            _fit(axes[-2], model, sample)


def save_fit(path: Path, model: Model, sample: Floats) -> None:
    """``sample`` has a line each for the first feature, the target and the prediction."""
    with _panels(path, 1) as [axes]:
        _fit(axes, model, sample)


def save_comparison(
    path: Path,
    models: Mapping[str, Model],
    x: Floats | None,
    y: Floats,
    start: float,
    optimum: float,
) -> None:
    """Write the loss curves and, given the only feature, the fitted lines beside them."""
    with _panels(path, 1 if x is None else 2) as axes:
        loss_curves(axes[0], models, start, optimum)
        if x is not None:
            fitted_lines(axes[1], models, x, y)


def require_format(path: Path) -> str:
    if (suffix := path.suffix.lower()[1:]) not in ("png", "svg", "pdf", "jpg", "jpeg"):
        raise ValueError(f"{path}: a picture's name must end in .png, .svg, .pdf or .jpg.")
    return suffix


def _fit(axes: Axes, model: Model, sample: Floats) -> None:
    if model.coef.shape == (1,) and model.classes is None:
        fitted_lines(axes, {"fit": model}, sample[0], sample[1])
    else:
        predicted_against_actual(axes, model, sample[1], sample[2])


def _short(label: object) -> str:
    text = quoted(label)[1:-1]
    return text if len(text) <= 30 else f"{text[:12]}…{text[-17:]}"


@contextlib.contextmanager
def _panels(path: Path, count: int) -> Iterator[list[Axes]]:
    figure = Figure(figsize=(5.6 * count, 4.2), layout="constrained")
    yield [figure.add_subplot(1, count, index + 1) for index in range(count)]
    with (
        replacing(path) as file,
        warnings.catch_warnings(record=True) as caught,
        rc_context({"svg.fonttype": "none"}),
    ):
        figure.savefig(file, format=require_format(Path(path)), dpi=120)
    if any("Glyph" in str(warning.message) for warning in caught) and Path(path).suffix != ".svg":
        warnings.warn(
            "Matplotlib's font lacks some of the characters. An SVG leaves them to its viewer.",
            stacklevel=1,
        )
