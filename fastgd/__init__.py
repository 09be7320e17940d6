"""Linear models by gradient descent, with nothing to tune.

>>> import fastgd
>>> model = fastgd.fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
>>> model.predict([[10.0]])
array([21.])
"""

import importlib
from typing import TYPE_CHECKING, Any

from fastgd.custom import Loss
from fastgd.errors import CollinearityWarning, ConvergenceWarning, DivergenceError
from fastgd.losses import Huber, Quantile
from fastgd.model import Model
from fastgd.schedules import Cosine, Exponential, InversePower, InverseTime, Step
from fastgd.updates import AdaGrad, Adam, Momentum, Nesterov, RMSProp

if TYPE_CHECKING:
    from fastgd.storage import load
    from fastgd.streams.stream import Stream
    from fastgd.training import fit

__all__ = [
    "AdaGrad",
    "Adam",
    "CollinearityWarning",
    "ConvergenceWarning",
    "Cosine",
    "DivergenceError",
    "Exponential",
    "Huber",
    "InversePower",
    "InverseTime",
    "Loss",
    "Model",
    "Momentum",
    "Nesterov",
    "Quantile",
    "RMSProp",
    "Step",
    "Stream",
    "fit",
    "load",
]
_LAZY = {"fit": "training", "load": "storage", "Stream": "streams.stream"}


def __getattr__(name: str) -> Any:
    """Import Numba only when it is first needed."""
    if name not in _LAZY:
        raise AttributeError(f"module 'fastgd' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"fastgd.{_LAZY[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
