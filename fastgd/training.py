"""``fit``: every keyword, and the route that each kind of data takes."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Literal

import numpy as np

from fastgd import data, fitting, inputs
from fastgd.custom import Loss
from fastgd.losses import Huber, Quantile
from fastgd.model import Model
from fastgd.schedules import Schedule
from fastgd.settings import Settings, checked
from fastgd.sources.memory import Memory
from fastgd.updates import Update


def fit(
    X: Any,
    y: Any,
    *,
    solver: str = "auto",
    loss: str | Huber | Quantile | Loss = "auto",
    l2: float = 0.0,
    l1: float = 0.0,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    learning_rate: Literal["auto"] | Schedule = "auto",
    update: str | Update = "plain",
    batch_size: int = 32,
    max_epochs: int | None = None,
    tol: Literal["auto"] | float | None = "auto",
    min_delta: float | None = None,
    init: Any = None,
    shuffle: bool = True,
    seed: int = 0,
    validation: tuple[Any, Any] | None = None,
    patience: int = 5,
    callback: Callable[[Model], Any] | None = None,
    progress: bool | None = None,
    threads: int | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    memory: int | str | None = None,
    checkpoint: Any = None,
    drop: Any = None,
    text: Any = None,
    missing: Any = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
) -> Model:
    """Fit a linear model by minimising, with the intercept ``b`` unpenalised::

        weighted mean of loss(y, x·w + b)  +  l2/2 · ‖w‖²  +  l1 · ‖w‖₁

    Args:
        X: A 2-D array or a SciPy sparse matrix, or a table: a frame, or the path of a CSV, Parquet,
            xlsx or svmlight file. A Dask collection stays on its workers. X is never changed.
        y: A number or a label for each row. For a table, the target's name or position will do.
        solver: "auto", "batch", "minibatch", "sgd" or "normal".
        loss: "squared", "logistic", "poisson", "huber", "quantile", "hinge", "squared_hinge",
            ``Huber(delta)``, ``Quantile(q)`` or your own ``Loss``. "auto" is "squared", or
            "logistic" for a table whose target is text or boolean.
        l2, l1: The strengths of the penalties.
        fit_intercept: Whether there is a ``b``.
        sample_weight: A weight of 0 or more for each row, or a column's name.
        learning_rate: "auto" reaches the optimum on raw data. A number or a function of the epoch
            runs the textbook algorithm, ``w -= rate * mean gradient of the batch``.
        update: With a set rate: "plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam", or
            one of their objects, such as ``Adam(beta1=0.8)``.
        batch_size: Rows in a step of "minibatch".
        max_epochs: By default 10,000, or 1,000 with a set rate or ``tol=None``.
        tol: The objective's allowed excess over its minimum, relative to that minimum. "auto" is
            1e-6, or 1e-3 for hinge and quantile. None runs every epoch.
        min_delta: Stop once an epoch changes the objective by less than this.
        init: None for zeros, "random" for standard normal, coefficients, or a Model to resume.
        shuffle: Whether each epoch visits the rows in a fresh random order.
        seed: Decides the shuffles and ``init="random"``.
        validation, patience: Stop after ``patience`` epochs without a lower loss on the pair
            ``(X, y)``, and keep the weights that did best on it.
        callback: Called with the Model after each epoch. Returning True stops the fit.
        progress: Whether to show a bar. By default, for long fits on a terminal or in a notebook.
        threads: How many cores to use; by default all. It never changes the result.
        device: Where to compute, "cpu" or "cuda". By default, where X is.
        memory: What the data may take, such as "300MB". Beyond it, rows are read a part at a time.
            By default, half of the machine's.
        checkpoint: A file that keeps the fit's progress. If it is killed, the same call goes on.
        drop, text: A table's columns to leave out, and to take as categories whatever they hold.
        missing: Further values that mark an empty cell of a table.
        encoding, delimiter, decimal, header, date_format, sheet: How a file is written, where it
            does not show that itself.

    Raises:
        ValueError, TypeError: For bad input, naming the argument or file, the row and the column.
        DivergenceError: If a set rate is too large, naming one that is not.
    """
    settings = checked(locals())
    with ExitStack() as cleanup:
        return fitting.train(*prepared(X, y, sample_weight, settings, cleanup), settings)


def settings_for(**keywords: Any) -> Settings:
    """Check some of the keywords of ``fit``, with its defaults for the others."""
    defaults = fit.__kwdefaults__ or {}
    for name in keywords.keys() - defaults.keys():
        raise TypeError(f"There is no keyword {name!r}.")
    return checked(defaults | keywords)


def prepared(
    X: Any, y: Any, sample_weight: Any, settings: Settings, cleanup: ExitStack, remote: bool = False
) -> tuple[data.Data, Memory | None]:
    """Return the training data, and any rows to validate on. ``remote`` has Dask read files."""
    pair: Any = settings.validation
    on_device = inputs.is_on_device(X)
    on_gpu = settings.device == "cuda" or (on_device and settings.device is None)
    if on_gpu:
        from fastgd.gpu import arrays, intake

        intake.require_suitable(settings)
        cleanup.enter_context(arrays.card_of(X))
    else:
        X, y, sample_weight = map(_on_host, (X, y, sample_weight))
    pair = pair and [_on_host(each) for each in pair]
    if on_gpu and on_device:
        found = intake.from_device(X, y, sample_weight, settings)
    elif remote or inputs.is_dask(X):
        from fastgd import clusters

        read = clusters.from_files if remote else clusters.from_dask
        found = read(X, y, sample_weight, settings)
        pair = pair and [each.compute() if inputs.is_dask(each) else each for each in pair]
    elif inputs.is_table(X, y, bool(settings.reading)):
        from fastgd import tabular

        found = tabular.from_tables(X, y, sample_weight, settings, cleanup)
    elif _is_too_large(X, settings):
        from fastgd import partitioned

        found = partitioned.from_slices(X, y, sample_weight, settings)
    else:
        found = data.from_arrays(X, y, sample_weight, settings)
    if on_gpu and not on_device:
        found = intake.moved(found)
    if found.schema is None:
        for name in settings.reading:
            raise TypeError(f"{name} is for a frame or a file, and X is neither.")
        return found, pair and data.held_out(pair[0], pair[1], found)
    from fastgd import tabular

    return found, pair and tabular.held_out(pair[0], pair[1], found, settings)


def _on_host(values: Any) -> Any:
    if type(values) is np.ndarray or not inputs.is_on_device(values):
        return values
    if hasattr(values, "is_cuda"):
        return values.detach().cpu().numpy()
    from fastgd.gpu import arrays

    return arrays.on_host(arrays.on_device(values))


def _is_too_large(X: Any, settings: Settings) -> bool:
    """Return whether a memory map, or the copy that an array needs, would exceed the budget."""
    if not (isinstance(X, np.ndarray) and X.ndim == 2):
        return False
    if inputs.is_native(X):
        return isinstance(X, np.memmap) and X.nbytes > settings.budget
    return 8 * X.size > settings.budget
