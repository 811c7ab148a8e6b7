"""`tfctr.train` as a scikit-learn classifier, which needs `tfctr[sklearn]`."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from tfctr._utils import _checks, _optional
from tfctr.features import Binary, Feature
from tfctr.io._frame import columns_of
from tfctr.training._train import train

_base: Any = _optional.require("sklearn.base", "sklearn")
_validation: Any = _optional.require("sklearn.utils.validation", "sklearn")

__all__ = ["CTRClassifier"]

_LABEL, _WEIGHT = "(label)", "(weight)"


class CTRClassifier(_base.ClassifierMixin, _base.BaseEstimator):
    """A classifier of two classes, for `Pipeline`, `cross_val_score` and `GridSearchCV`.

    `X` is a table of raw columns, with text and gaps as they come, or an array, whose columns are
    named `x0`, `x1` and so on. The keywords are those of `tfctr.train`, except that `valid` is a
    pair `(X, y)`, and that it prints nothing by default.

    Attributes:
        classes_: The two values of `y`. The second counts as the click.
        model_: What `tfctr.train` returned, to export or explain.

    Examples:
        >>> from tfctr.integrations.sklearn import CTRClassifier
        >>> X = tfctr.datasets.synthetic_clicks(1000).to_pandas()
        >>> y = X.pop("click")
        >>> CTRClassifier(model="linear", members=1, epochs=1).fit(X, y).predict_proba(X).shape
        (1000, 2)
    """

    def __init__(
        self,
        *,
        exclude: Iterable[str] = (),
        overrides: Iterable[Feature] = (),
        weight: str | None = None,
        valid: tuple[Any, Any] | None = None,
        time: Any = None,
        group: str | None = None,
        model: str | Callable[..., Any] | None = None,
        members: int | None = None,
        fraction: float = 0.1,
        epochs: int = 60,
        batch_size: int | None = None,
        negative_rate: float = 1.0,
        seed: int = 0,
        verbose: int | str = 0,
    ) -> None:
        self.exclude, self.overrides, self.weight = exclude, overrides, weight
        self.valid, self.time, self.group, self.fraction = valid, time, group, fraction
        self.model, self.members, self.epochs = model, members, epochs
        self.batch_size, self.negative_rate = batch_size, negative_rate
        self.seed, self.verbose = seed, verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains a new model."""
        self.classes_ = np.unique(y := _validation.column_or_1d(y))
        if len(self.classes_) != 2 or np.any(y != y):
            raise _checks.invalid("y", "of two classes, with no gaps", self.classes_[:5])
        columns, options = _columns(X), self.get_params(deep=False)
        self.n_features_in_ = len(columns)
        rows = self._labelled(columns, y)
        valid = self.valid and self._labelled(_columns(self.valid[0]), self.valid[1])
        if sample_weight is not None:
            if self.weight:
                raise _checks.invalid("weight", "None beside `sample_weight`", self.weight)
            rows[_WEIGHT], options["weight"] = np.asarray(sample_weight), _WEIGHT
            valid = valid and {**valid, _WEIGHT: np.ones(len(valid[_LABEL]))}
        self.model_ = train(rows, Binary(_LABEL), **{**options, "valid": valid})
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, as `[rows, 2]`."""
        _validation.check_is_fitted(self)
        columns = _columns(X)
        if _is_array(X) and len(columns) != self.n_features_in_:
            raise ValueError(f"X has {len(columns)} columns, and fit had {self.n_features_in_}.")
        p = self.model_.predict(columns, verbose=0).astype(np.float64)
        return np.hstack([1 - p, p])

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class of each row."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _labelled(self, columns: dict[str, Any], y: Any) -> dict[str, Any]:
        if not np.isin(y := np.ravel(y), self.classes_).all():
            raise _checks.invalid("valid", f"labelled with {self.classes_}", np.unique(y)[:5])
        return {**columns, _LABEL: y == self.classes_[1]}


def _is_array(X: Any) -> bool:
    return columns_of(X) is None


def _columns(X: Any) -> dict[str, Any]:
    if (named := columns_of(X)) is not None:
        if len(columns := {str(name): column for name, column in named}) < len(named):
            raise _checks.invalid("X", "a table whose columns differ in name", list(columns))
        return columns
    array = np.array(X, object) if isinstance(X, list) else X
    array = _validation.check_array(array, dtype=None, ensure_all_finite=False)
    return {f"x{i}": column for i, column in enumerate(array.T)}
