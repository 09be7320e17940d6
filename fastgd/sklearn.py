"""Estimators for scikit-learn. Their parameters are the keywords of ``fastgd.fit``."""

import operator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("fastgd.sklearn needs scikit-learn: pip install scikit-learn") from error

import fastgd
from fastgd import inputs, targets
from fastgd.arrays import Array, Floats
from fastgd.model import Model


@dataclass(repr=False, eq=False, kw_only=True)
class _Estimator(BaseEstimator):
    solver: str = "auto"
    loss: Any = "squared"
    l2: float = 0.0
    l1: float = 0.0
    fit_intercept: bool = True
    learning_rate: Any = "auto"
    update: Any = "plain"
    batch_size: int = 32
    max_epochs: int | None = None
    tol: Any = "auto"
    min_delta: float | None = None
    init: Any = None
    shuffle: bool = True
    seed: int = 0
    validation: Any = None
    patience: int = 5
    callback: Any = None
    progress: bool | None = None
    threads: int | None = None
    device: str | None = None
    memory: int | str | None = None

    if TYPE_CHECKING:
        _result: Any = None  # a Model, or a Stream
        _streaming: Any = None  # the stream's keywords

    @property
    def model_(self) -> Model:
        if (result := vars(self).get("_result")) is None:
            check_is_fitted(self)
        model = result if isinstance(result, Model) else self._result.model
        if model.feature_names is None and "feature_names_in_" in vars(self):
            model.feature_names = self.feature_names_in_.tolist()
        return model

    @property
    def n_iter_(self) -> int:
        return self.model_.epochs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _keywords(self) -> dict[str, Any]:
        return dict(zip(_NAMES, _values(self), strict=True))

    def _checked(self, X: Any, *y: Any, reset: bool = False, **options: Any) -> Any:
        """fastgd finds NaN and infinity itself, without a pass of their own."""
        plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size
        plain = (
            plain
            and "feature_names_in_" not in vars(self)
            and all(
                type(each) is np.ndarray
                and each.ndim == 1
                and each.dtype.kind in ("iubf" if options.get("y_numeric") else "iub")
                for each in y
            )
        )
        if plain and (reset or X.shape[1] == self.n_features_in_):
            self.n_features_in_: int = X.shape[1]
            return (X, *y) if y else X
        return validate_data(
            self, X, *y, reset=reset, accept_sparse=True, ensure_all_finite=False, **options
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "_result" in vars(self)

    def _stream(self) -> "fastgd.Stream":
        """Return the stream for ``partial_fit``. After ``fit``, it starts from that model."""
        result = vars(self).get("_result")
        if result is None or isinstance(result, Model):
            start = {"init": result} if result else {}
        elif all(
            a is b or (np.isscalar(a) and a == b)
            for a, b in zip(self._streaming, _values(self), strict=True)
        ):
            return result
        else:  # after set_params
            start = {"init": result.model}
        stream, self._streaming = fastgd.Stream(**self._keywords() | start), _values(self)
        return stream

    def _rows(self, X: Any, y: Any, **options: Any) -> tuple[Any, Any]:
        """Check the rows for ``partial_fit``."""
        return self._checked(X, y, reset=not self.__sklearn_is_fitted__(), **options)


_NAMES = list(_Estimator.__dataclass_fields__)
_values = operator.attrgetter(*_NAMES)


class GDRegressor(RegressorMixin, _Estimator):
    """A linear regressor. ``model_`` is the fitted ``fastgd.Model``."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if targets.classifies(self.loss):
            raise ValueError(f"loss={self.loss!r} is for GDClassifier.")
        X, y = self._checked(X, y, reset=True, y_numeric=True)
        self._result = fastgd.fit(
            X, y, sample_weight=_weights(sample_weight, y), **self._keywords()
        )
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from more rows, through a ``fastgd.Stream``."""
        X, y = self._rows(X, y, y_numeric=True)
        self._result = self._stream().update(X, y, _weights(sample_weight, y))
        return self

    def predict(self, X: Any) -> Array:
        return self.model_.predict(self._checked(X))

    @property
    def coef_(self) -> Floats:
        return self.model_.coef

    @property
    def intercept_(self) -> Any:
        return self.model_.intercept


@dataclass(repr=False, eq=False, kw_only=True)
class GDClassifier(ClassifierMixin, _Estimator):
    """A linear classifier. ``model_`` is the fitted ``fastgd.Model``.

    ``class_weight`` is a weight for each label, or "balanced". With three or more classes, the
    hinge losses fit each class against the rest.
    """

    loss: Any = "logistic"
    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if not targets.classifies(self.loss):
            raise ValueError(f'loss must be "logistic", "hinge" or "squared_hinge": {self.loss!r}.')
        X, y = self._checked(X, y, reset=True)
        if y.dtype.kind not in "iub":
            check_classification_targets(y)
        keywords = self._keywords()
        keywords["sample_weight"] = self._row_weights(y, sample_weight)
        if self.loss == "logistic" or len(classes := np.unique(y)) < 3:
            self._result = fastgd.fit(X, y, **keywords)
        else:
            self._result = _against_the_rest(X, y, classes, keywords)
        return self

    @available_if(lambda self: self.class_weight != "balanced")
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows, through a ``fastgd.Stream``. New classes may come at any time."""
        X, y = self._rows(X, y)
        if not self.__sklearn_is_fitted__():
            check_classification_targets(y)
        weights = _weights(sample_weight, y)
        if self.class_weight is not None:
            each = np.array([self.class_weight.get(label, 1.0) for label in y.tolist()])
            weights = each if weights is None else each * weights
        self._result = self._stream().update(X, y, weights, classes)
        return self

    def predict(self, X: Any) -> Array:
        return self.model_.predict(self._checked(X))

    def decision_function(self, X: Any) -> Floats:
        return self.model_.decision_function(self._checked(X))

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: Any) -> Floats:
        return self.model_.predict_proba(self._checked(X))

    @available_if(lambda self: self.loss == "logistic")
    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def classes_(self) -> Any:
        return self.model_.classes

    @property
    def coef_(self) -> Floats:
        return np.atleast_2d(self.model_.coef)

    @property
    def intercept_(self) -> Floats:
        return np.atleast_1d(self.model_.intercept)

    def _row_weights(self, y: Array, sample_weight: Any) -> Floats | None:
        weights = _weights(sample_weight, y)
        if self.class_weight is None:
            return weights
        classes, codes = np.unique(y, return_inverse=True)
        each = compute_class_weight(self.class_weight, classes=classes, y=y, sample_weight=weights)
        return np.nan_to_num(each, posinf=0.0)[codes] * (1.0 if weights is None else weights)


def _weights(sample_weight: Any, y: Array) -> Floats | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, int | float):
        return np.full(len(y), float(sample_weight))
    return inputs.vector(sample_weight, len(y), "sample_weight")


def _against_the_rest(X: Any, y: Array, classes: Array, keywords: dict[str, Any]) -> Model:
    """Return one model, with the history and status of the class that fared worst."""
    pair, weights = keywords["validation"], keywords["sample_weight"]
    classes = classes if weights is None else np.unique(y[weights > 0])
    if len(classes) < 3:
        return fastgd.fit(X, y, **keywords)
    models = []
    init = keywords["init"]
    for number, label in enumerate(classes):
        if isinstance(init, Model):
            line = {"coef": init.coef[number], "intercept": np.take(init.intercept, number)}
            keywords["init"] = replace(init, classes=np.array([False, True]), **line)
        keywords["validation"] = pair and (pair[0], np.equal(pair[1], label))
        models.append(fastgd.fit(X, y == label, **keywords))
    model = max(models, key=lambda model: (model.status != "converged", model.epochs))
    model.coef, model.intercept, model.objective = (
        np.array([each.coef for each in models]),
        np.array([each.intercept for each in models]),
        sum(each.objective for each in models),
    )
    model.classes, model.resume = classes, None
    return model
