"""``fastgd predict``."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from pandas.io.common import get_handle, infer_compression

from fastgd import storage
from fastgd.arrays import Array
from fastgd.cli import arguments, outputs
from fastgd.model import Model
from fastgd.schema import counted
from fastgd.tables import opening, scoring
from fastgd.writing import replacing


def run(settings: Namespace) -> None:
    outputs.require_free([settings.out], [settings.model, *opening.paths(settings.files)])
    model = storage.load(settings.model)
    rows = scoring.Rows(scoring.schema_of(model), settings.files, arguments.reading(settings))
    if settings.probabilities:
        model.predict_proba(np.zeros((0, model.coef.shape[-1])))  # refuse before any work
    if settings.json and not settings.out:
        scores = np.concatenate([model.decision_function(X) for X, _, _ in rows])
        result: dict[str, Any] = {"predictions": model.from_scores(scores)}
        if settings.probabilities:
            result |= {"classes": model.classes, "probabilities": model.probabilities(scores)}
        print(outputs.as_json(result))
        return
    count = write(settings.out, model, rows, settings.probabilities)
    if settings.json:
        print(outputs.as_json({"rows": count, "out": settings.out}))
    elif settings.out:
        print(f"Wrote {counted(count, 'prediction')} to {settings.out}.", file=sys.stderr)


def write(path: Path | None, model: Model, rows: scoring.Rows, probabilities: bool = False) -> int:
    """Write a CSV of predictions, a piece at a time, and return their number."""
    if path and path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".fgd"):
        raise ValueError(f"Predictions are written as CSV, so {path} needs a name such as .csv.")
    header = ["prediction"]
    if probabilities:
        header += [outputs.cell(f"p({label})") for label in list(model.classes)]  # type: ignore[arg-type]
    top, count = f"{','.join(header)}\n".encode(), 0
    packing: Any = infer_compression(path.name, "infer") if path else None
    if path and packing in ("zip", "tar"):
        packing = {"method": packing, "archive_name": f"{path.name.split('.')[0]}.csv"}
    with (
        replacing(path) if path else nullcontext(sys.stdout.buffer) as file,
        get_handle(file, "wb", compression=packing, is_text=False) as opened,
    ):
        for columns in _columns(model, rows, probabilities):
            opened.handle.write(top + outputs.lines(columns))
            top, count = b"", count + len(columns[0])
    return count


def _columns(model: Model, rows: scoring.Rows, probabilities: bool) -> Iterator[list[Array]]:
    labels = [] if model.classes is None else list(map(outputs.cell, model.classes))
    for X, _, _ in rows:
        scores = model.decision_function(X)
        values = model.from_scores(scores, labels=False)
        first = np.array(labels, object)[values] if labels else values
        yield [first, *(model.probabilities(scores).T if probabilities else [])]
