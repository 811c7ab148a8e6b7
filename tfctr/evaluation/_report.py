"""How good a model is on some rows."""

import base64
import contextlib
import io
from typing import Any

import keras
import numpy as np

from tfctr._utils import _display
from tfctr.evaluation import _plots
from tfctr.evaluation._scored import Scored, score
from tfctr.io._open import SourceLike, open_repeatable
from tfctr.layers._spec_layer import find_spec

_SHOWN_SLICES = 50


def evaluate(
    model: keras.Model, source: SourceLike, group: str | None = None, *, by: str | None = None
) -> "Report":
    """Judges a model of clicks on a source, with the spec's sample weights.

    The source is streamed. Each row's score and label stay in memory, so that the AUC is exact.

    Args:
        model: A ready model, or your own.
        source: Raw rows with their labels.
        group: A column, such as the user or the request, within whose values AUC is measured too.
        by: A column to slice by, with up to 1,000 values.

    Example:
        >>> log = tfctr.datasets.synthetic_clicks(1000)
        >>> model = tfctr.models.Linear(tfctr.FeatureSpec.infer(log, label="click"))
        >>> report = tfctr.evaluate(model, log, by="device")  # It has not been trained.
        >>> report.auc, sorted(report.slices)
        (0.5, ['desktop', 'phone', 'tablet'])
    """
    (rows,), names = score([model], open_repeatable(source, find_spec(model).label), group, by)
    report = Report(rows, group)
    if by is not None:
        order = np.argsort(rows.slices, kind="stable")
        keys, starts = np.unique(rows.slices[order], return_index=True)
        parts = sorted(
            zip(keys, np.split(order, starts[1:]), strict=True), key=lambda x: -len(x[1])
        )
        report.slices.update({names[key]: Report(rows.take(part), group) for key, part in parts})
        report._by = by
    return report


class Report(_display.Shown):
    """A figure that the rows cannot give is None, and `notes` says why.

    Attributes:
        rows: How many there are.
        click_rate: Their weighted mean label.
        auc: The area under the ROC curve, exactly.
        log_loss: The weighted mean.
        normalized_entropy: The log loss over that of always predicting the click rate.
        calibration: Predicted clicks over observed ones.
        group_auc: The mean AUC of the groups that have both classes, each weighted by its rows.
        slices: A report for each value of the column `by`, the largest first. `""` is missing, and
            a value that never came has an empty report.
        notes: Why a figure is None.
    """

    def __init__(self, scored: Scored, group: str | None) -> None:
        self._scored, self._group, self._by = scored, group, ""
        self.rows = len(scored.labels)
        self.slices: dict[str, Report] = _Slices(scored, group)
        self.notes: list[str] = []
        self.click_rate = self.log_loss = self.calibration = self.normalized_entropy = None
        self.auc, self.group_auc = scored.auc(), None
        if not (total := scored.weights.sum()):
            self.notes.append("there are no rows, or none with any weight")
            return
        rate = self.click_rate = float(scored.weights @ scored.labels / total)
        loss = self.log_loss = float(scored.weights @ scored.losses() / total)
        if rate:
            self.calibration = float(scored.weights @ scored.scores / total / rate)
        if self.auc is None:
            self.notes.append(f"{'every' if rate else 'no'} row is a click, so there is no AUC")
            return
        self.normalized_entropy = loss / float(-rate * np.log(rate) - (1 - rate) * np.log1p(-rate))
        if group is not None:
            aucs, weights = scored.group_aucs()
            if len(aucs):
                self.group_auc = float(np.average(aucs, weights=weights))
            else:
                self.notes.append(
                    f"no value of {group!r} has both classes, so there is no group AUC"
                )

    def plot(self) -> Any:
        """The ROC and calibration curves, as a Matplotlib figure. It needs `tfctr[plots]`."""
        if self.auc is None:
            raise ValueError(f"There is nothing to plot: {self.notes[0]}.")
        return _plots.roc_and_calibration(self._scored, self.auc)

    def _table(self) -> _display.Table:
        figures = {
            "click rate": "click_rate",
            "AUC": "auc",
            **({f"AUC by {self._group}": "group_auc"} if self._group else {}),
            "log loss": "log_loss",
            "norm. entropy": "normalized_entropy",
            "predicted / observed": "calibration",
        }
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
    def __init__(self, scored: Scored, group: str | None) -> None:
        self._scored, self._group = scored, group

    def __missing__(self, value: object) -> Report:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return self.get(text) or Report(self._scored.take(np.arange(0)), self._group)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"
