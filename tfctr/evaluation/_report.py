"""How good a model is on some rows."""

import base64
import contextlib
import io
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeAlias

import keras
import numpy as np
from numpy.typing import ArrayLike

from tfctr._utils import _display
from tfctr.evaluation import _plots
from tfctr.evaluation._judging import Judging, by_label
from tfctr.evaluation._scored import Scored
from tfctr.features import Target
from tfctr.features._labels import Labels
from tfctr.io import Source
from tfctr.io._open import SourceLike
from tfctr.serving._predictor import Predictor

Contender: TypeAlias = keras.Model | Predictor | ArrayLike | Mapping[str, ArrayLike]

_SHOWN_SLICES = 50


def evaluate(
    model: Contender,
    source: SourceLike,
    group: str | None = None,
    *,
    by: str | None = None,
    label: Labels = None,
    weight: str | None = None,
) -> Any:
    """Judges a model, an export or plain scores on labelled rows.

    The source is read once. Each row's score and label stay in memory, so that the AUC is exact.

    Args:
        model: A ready model or your own, an export from `tfctr.serving.load`, or a `Client`. Or
            any model's scores: one for each row, or a dict of those by label.
        source: Raw rows with their labels.
        group: A column, such as the user or the request, within whose values AUC is measured too.
        by: A column to slice by, with up to 1,000 values.
        label: A column, a target or a list of these; by default the model's. Scores need it.
        weight: A column of sample weights; by default the model's.

    Returns:
        A `Report` or, with several labels, a dict of them by label. Its `notes` say so if the rows
        are far from those of training.

    Examples:
        >>> log = tfctr.datasets.synthetic_clicks(1000)
        >>> model = tfctr.models.Linear(tfctr.FeatureSpec.infer(log, label="click"))
        >>> report = tfctr.evaluate(model, log, by="device")  # It has not been trained.
        >>> report.auc, sorted(report.slices)
        (0.5, ['desktop', 'phone', 'tablet'])
        >>> tfctr.evaluate([0.2, 0.7], {"click": [0, 1]}, label="click").auc
        1.0
    """
    judging = Judging([model], source, label, weight, group, by)
    reports = {k: Report(judging.targets[k], rows, group) for k, rows in judging.scored[0].items()}
    for report in reports.values():
        report.notes += filter(None, judging.notes)
        if by is not None:
            report._slice(by, judging.slice_names)
    return by_label(judging.labelling, reports)


class Report(_display.PrintedAsTable):
    """How good the scores of one label are.

    The figures of the other kind of label are None. So is one that the rows cannot give, and then
    `notes` says why.

    Attributes:
        rows: How many there are.
        clicks: How many of them have a label above 0.
        click_rate: Their weighted mean label.
        auc: The area under the ROC curve, exactly.
        log_loss: The weighted mean.
        normalized_entropy: The log loss over that of always predicting the click rate.
        calibration: Predicted clicks over observed ones.
        group_auc: The mean AUC of the groups that have both classes, each weighted by its rows.
        rmse: For regression, the root of the mean squared error.
        mae: The mean absolute error.
        r2: The share of the label's variance that the model explains.
        bias: The mean prediction minus the mean label.
        slices: A report for each value of the column `by`, the largest first. `""` is missing, and
            a value that never came has an empty report.
        source: The held-out rows, in the `report` of a trained model.
        notes: Why a figure is None, and which fields have drifted.
    """

    source: Source | None = None
    clicks: int | None = None
    click_rate: float | None = None
    auc: float | None = None
    log_loss: float | None = None
    normalized_entropy: float | None = None
    calibration: float | None = None
    group_auc: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    bias: float | None = None

    def __init__(self, target: Target, scored: Scored, group: str | None = None) -> None:
        self._target, self._scored, self._group, self._by = target, scored, group, ""
        self.rows = len(scored.labels)
        self.slices: dict[str, Report] = _Slices(self._part)
        self.notes: list[str] = []
        if not scored.weights.sum():
            self.notes.append("there are no rows, or none with any weight")
        elif target.is_probability:
            self._measure_probabilities(scored)
        else:
            self._measure_errors(scored)

    @classmethod
    def from_scores(cls, target: Target, scores: Any, labels: Any, weights: Any = None) -> Self:
        """Judges an array of scores by arrays of labels and weights.

        Examples:
            >>> tfctr.evaluation.Report.from_scores(tfctr.Binary("y"), [0.2, 0.7], [0, 1]).auc
            1.0
        """
        return cls(target, Scored.of(target, scores, labels, weights))

    def plot(self) -> Any:
        """The ROC and calibration curves, as a Matplotlib figure. It needs `tfctr[plots]`."""
        if self.auc is None:
            is_click = self._target.is_probability
            reason = self.notes[0] if is_click else "the label is a number, and not a click"
            raise ValueError(f"There is nothing to plot: {reason}.")
        return _plots.roc_and_calibration(self._scored, self.auc)

    def _measure_probabilities(self, rows: Scored) -> None:
        self.clicks = int(np.count_nonzero(rows.classes()[0]))
        rate = self.click_rate = rows.mean(rows.labels)
        loss = self.log_loss = rows.mean(rows.log_losses())
        self.calibration = rows.mean(rows.scores) / rate if rate else None
        self.auc = rows.auc()
        if self.auc is None:
            self.notes.append(f"{'every' if rate else 'no'} row is a click, so there is no AUC")
            return
        self.normalized_entropy = loss / float(-rate * np.log(rate) - (1 - rate) * np.log1p(-rate))
        if (group := self._group) is not None:
            aucs, weights = rows.group_aucs()
            if len(aucs):
                self.group_auc = float(np.average(aucs, weights=weights))
            else:
                self.notes.append(
                    f"no value of {group!r} has both classes, so there is no group AUC"
                )

    def _measure_errors(self, rows: Scored) -> None:
        errors = rows.scores - rows.labels
        self.bias, self.mae = rows.mean(errors), rows.mean(np.abs(errors))
        self.rmse = rows.mean(rows.squared_errors()) ** 0.5
        if np.ptp(rows.labels[rows.weights > 0]):
            self.r2 = 1 - self.rmse**2 / rows.mean(np.square(rows.labels - rows.mean(rows.labels)))
        else:
            self.notes.append("every row has the same label, so there is no R²")

    def _part(self, rows: np.ndarray) -> "Report":
        return Report(self._target, self._scored.take(rows), self._group)

    def _slice(self, by: str, names: dict[int, str]) -> None:
        order = np.argsort(self._scored.slices, kind="stable")
        keys, starts = np.unique(self._scored.slices[order], return_index=True)
        parts = sorted(
            zip(keys, np.split(order, starts)[1:], strict=True), key=lambda x: -len(x[1])
        )
        self.slices.update({names[key]: self._part(rows) for key, rows in parts})
        self._by = by

    def _table(self) -> _display.Table:
        figures = {
            "click rate": "click_rate",
            "AUC": "auc",
            **({f"AUC by {self._group}": "group_auc"} if self._group else {}),
            "log loss": "log_loss",
            "norm. entropy": "normalized_entropy",
            "predicted / observed": "calibration",
        }
        if not self._target.is_probability:
            figures = {"RMSE": "rmse", "MAE": "mae", "R²": "r2", "predicted - observed": "bias"}
        slices = [(name or "(missing)", report) for name, report in self.slices.items()]
        shown = [("all", self), *slices[:_SHOWN_SLICES]]
        rows = [
            [name, f"{report.rows:,}", *(_figure(getattr(report, key)) for key in figures.values())]
            for name, report in shown
        ]
        notes = [f"{name!r}: {note}." for name, report in shown for note in report.notes]
        if more := len(slices[_SHOWN_SLICES:]):
            notes.append(f"{more} smaller slices are in `.slices`.")
        header = [self._by, "rows", *figures]
        return _display.Table("Evaluation", header, rows, range(1, len(header)), notes)

    def _repr_html_(self) -> str:
        with contextlib.suppress(ImportError, ValueError):
            self.plot().savefig(image := io.BytesIO(), format="png", dpi=80)
            data = base64.b64encode(image.getvalue()).decode()
            picture = f'<img alt="ROC and calibration curves" src="data:image/png;base64,{data}">'
            return super()._repr_html_() + picture
        return super()._repr_html_()


class _Slices(dict[str, Report]):
    def __init__(self, part: Callable[[np.ndarray], Report]) -> None:
        self._part = part

    def __missing__(self, value: object) -> Report:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return self.get(text) or self._part(np.arange(0))


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"
