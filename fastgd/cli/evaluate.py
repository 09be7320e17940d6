"""``fastgd evaluate``."""

from argparse import Namespace
from typing import Any

import numpy as np

from fastgd import storage
from fastgd.arrays import Array, Floats, is_sparse
from fastgd.cli import arguments, outputs, show
from fastgd.model import Model
from fastgd.schema import counted
from fastgd.scores import Scores
from fastgd.tables import opening, scoring

_DRAWN = 5000  # rows


class Evaluation(Scores):
    """Scores, and if ``sampled`` some rows drawn at random for a picture."""

    def __init__(self, model: Model, sampled: bool) -> None:
        super().__init__(model)
        self.values: set[float] = set()  # of the target, until there are three
        self._random = np.random.default_rng(0) if sampled else None
        self._drawn = np.empty((0, 4))

    def add(self, X: Any, targets: Floats, shares: Floats | None) -> None:
        scores = self.model.decision_function(X)
        super().add(scores, targets, shares)
        for some in (targets[:50], targets):
            if len(self.values) < 3:
                self.values.update(np.unique(some)[:3].tolist())
        if self._random:
            predicted = self.model.from_scores(scores, labels=False)
            first = X[:, [0]].toarray() if is_sparse(X) else X[:, 0]
            rows = np.column_stack([self._random.random(len(targets)), first, targets, predicted])
            rows = np.vstack([self._drawn, rows])
            self._drawn = rows[np.argsort(rows[:, 0])[:_DRAWN]]

    def sample(self) -> Array:
        """Return a line each for the first feature, the target and the prediction."""
        return self._drawn[:, 1:].T


def run(settings: Namespace) -> None:
    outputs.require_free([settings.plot], [settings.model, *opening.paths(settings.files)])
    model = storage.load(settings.model)
    rows = scoring.Rows(scoring.schema_of(model), settings.files, arguments.reading(settings))
    evaluation = Evaluation(model, bool(settings.plot))
    for piece in rows.labelled(settings.target, model.classes, True):
        evaluation.add(*piece)
    if not evaluation.rows:
        raise ValueError(f"{settings.files[0]} has no rows with a target.")
    if settings.plot:
        from fastgd import plots

        plots.save_fit(settings.plot, model, evaluation.sample())
    if settings.json:
        counts = {"rows": evaluation.rows, "rows_without_target": rows.skipped}
        print(outputs.as_json(counts | evaluation.results()))
    else:
        skipped = f" (and {rows.skipped:,} without a target)" if rows.skipped else ""
        print(
            f"On {counted(evaluation.rows, 'row')}{skipped}: {show.figures(evaluation.results())}"
        )
