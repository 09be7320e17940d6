"""The model file: an uncompressed NumPy ``.npz`` of plain arrays, one of which is JSON.

The JSON is ``{"format": "fastgd", "version": 1, "content": ...}``. In the content, each object has
one key, which names what its value stands for: see ``_packed``.
"""

import dataclasses
import datetime
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from fastgd import updates
from fastgd.arrays import Array
from fastgd.custom import Loss
from fastgd.losses import Huber, Quantile
from fastgd.model import Model
from fastgd.schema import Column, Schema
from fastgd.writing import replacing

VERSION = 1
LARGEST_FILE = 2**32
_RECORDS = {
    kind.__name__: kind
    for kind in (
        Model,
        Schema,
        Column,
        Huber,
        Quantile,
        updates.Resume,
        *map(type, updates.NAMED.values()),
    )
}


def save(content: Any, path: Any) -> None:
    arrays: list[Array] = []
    header = {"format": "fastgd", "version": VERSION, "content": _packed(content, arrays)}
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    if (size := text.nbytes + sum(array.nbytes + 400 for array in arrays)) > LARGEST_FILE - 1000:
        raise ValueError(f"The model needs {size:,} bytes, and a file's limit is {LARGEST_FILE:,}.")
    with replacing(path) as file:
        np.savez(file, *arrays, header=text)


def load(path: Any) -> Model:
    """Read a model that ``Model.save`` wrote. The file holds only data: no code in it is run."""
    model = read(path)
    if isinstance(model, tuple):
        raise ValueError(f"{path} is a checkpoint. To finish its fit, run that again.")
    if not (isinstance(model, Model) and _is_whole(model)):
        raise ValueError(f"{path} is damaged: its parts do not make a model.")
    return model


def read(path: Any) -> Any:
    with Path(path).expanduser().open("rb") as file:
        if file.read(2) != b"PK" or file.seek(0, 2) > LARGEST_FILE:
            raise ValueError(f"{path} is not a fastgd model.")
        try:
            with zipfile.ZipFile(file) as archive:
                header = {}
                if "header.npy" in archive.namelist():
                    header = json.loads(_array(archive, "header").tobytes())
                if header.get("format") == "fastgd" and header["version"] <= VERSION:
                    return _unpacked(header["content"], archive)
        except Exception as error:  # zipfile, NumPy and json have many between them
            raise ValueError(f"{path} is cut short or damaged: {error}") from None
    if header.get("format") != "fastgd":
        raise ValueError(f"{path} is not a fastgd model.")
    raise ValueError(
        f"{path} has format {header['version']}, from a newer fastgd. This one reads up to "
        f"{VERSION}: upgrade it."
    )


def _packed(value: Any, arrays: list[Array]) -> Any:
    kind = type(value)
    if value is None or kind in (str, int, float, bool):
        return value
    if kind is list:
        return [item if type(item) is str else _packed(item, arrays) for item in value]
    if _RECORDS.get(kind.__name__) is kind:
        names = getattr(kind, "_fields", None)
        names = [field.name for field in dataclasses.fields(kind)] if names is None else names
        return {kind.__name__: {name: _packed(getattr(value, name), arrays) for name in names}}
    if kind is range:
        return {"range": [value.start, value.stop]}
    if kind is dict:
        return {"dict": _packed([list(value), list(value.values())], arrays)}
    if isinstance(value, tuple):
        return {"tuple": _packed(list(value), arrays)}
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject or value.dtype.kind == "T":
            return {"objects": _packed(value.tolist(), arrays)}
        arrays.append(np.asarray(value))
        return {"records" if value.dtype.names else "array": len(arrays) - 1}
    if isinstance(value, datetime.date):
        return {"datetime" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    if isinstance(value, np.generic):
        return _packed(value.item(), arrays)
    if isinstance(value, Loss):  # which is code. Predicting does not need it
        return "own"
    raise TypeError(f"A model cannot be saved with the label or name {value!r}. Use text instead.")


def _unpacked(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [item if type(item) is str else _unpacked(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    [(kind, inner)] = value.items()
    if kind in _RECORDS:
        return _RECORDS[kind](**{name: _unpacked(item, archive) for name, item in inner.items()})
    if kind in ("array", "records"):
        array = _array(archive, f"arr_{inner}")
        return array.view(np.recarray) if kind == "records" else array
    if kind in ("date", "datetime"):
        return getattr(datetime, kind).fromisoformat(inner)
    items = _unpacked(inner, archive)
    if kind == "range":
        return range(*items)
    if kind == "dict":
        return dict(zip(*items, strict=True))
    return tuple(items) if kind == "tuple" else np.fromiter(items, object)


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    if archive.getinfo(f"{name}.npy").compress_type != zipfile.ZIP_STORED:
        raise ValueError("it is compressed")  # and could be of any size
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is tested only at the end
            raise ValueError(f"{name} is too long")
    return array


def _is_whole(model: Model) -> bool:
    try:
        *outputs, columns = model.coef.shape
        named = [model.feature_names, getattr(model.schema, "feature_names", None)]
        classes = [] if model.classes is None or len(model.classes) == 2 else [len(model.classes)]
        return (
            outputs == classes == list(np.shape(model.intercept))
            and all(names is None or len(names) == columns for names in named)
            and bool(np.isfinite(model.coef).all() and np.isfinite(model.intercept).all())
            and model.history.dtype.names == ("objective", "seconds")
        )
    except (AttributeError, TypeError, ValueError):
        return False
