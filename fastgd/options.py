"""The keywords of ``fit``, checked."""

import difflib
import math
import numbers
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from fastgd.updates import NAMED, Update


def choice(value: Any, name: str, choices: Collection[str], otherwise: str = "") -> str:
    if isinstance(value, str) and value in choices:
        return value
    listed = ", ".join(f'"{option}"' for option in choices) + otherwise
    close = difflib.get_close_matches(str(value).lower(), choices, 1)
    hint = f' Did you mean "{close[0]}"?' if close else ""
    raise ValueError(f"{name} must be one of {listed}, not {value!r}.{hint}")


def number(value: Any, name: str, positive: bool = False, otherwise: str = "") -> float:
    """Return a finite float that is 0 or more, or more than 0."""
    wanted = f"{name} must be a finite number, {'above 0' if positive else '0 or more'}{otherwise}"
    if isinstance(value, bool) or not isinstance(value, float | int | numbers.Real):
        raise (ValueError if otherwise else TypeError)(f"{wanted}, not {value!r}.")
    if not 0 <= float(value) < math.inf or (positive and value == 0):
        raise ValueError(f"{wanted}, not {value!r}.")
    return float(value)


def whole(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not least <= value < 2**63:
        raise ValueError(f"{name} must be from {least} to 2**63 - 1, not {value}.")
    return int(value)


def size(value: Any, name: str) -> int:
    """Return bytes, from a number of them or from text such as "300MB" or "2 GiB"."""
    if not isinstance(value, str):
        return whole(
            int(value) if isinstance(value, float) and value < 2**63 else value, name, 1000
        )
    parts = re.fullmatch(r"(\d+\.?\d*) ?(?:([kmgt])(i?))?b?", value.strip().lower())
    if not parts:
        raise ValueError(f'{name} must be a size such as "300MB" or "2GB", not {value!r}.')
    unit = (1024 if parts[3] else 1000) ** " kmgt".index(parts[2] or " ")
    return whole(int(float(parts[1]) * unit), f"{name}, in bytes,", 1000)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def update_rule(value: Any) -> Update:
    if not isinstance(value, Update):
        return NAMED[choice(value, "update", NAMED, ", or one of their objects")]
    settings = []
    for name, setting in value._asdict().items():
        label = f"{type(value).__name__}'s {name}"
        settings.append(number(setting, label, positive=name == "eps"))
        if name != "eps" and setting >= 1:
            raise ValueError(f"{label} must be below 1, not {setting}.")
    return type(value)(*settings)
