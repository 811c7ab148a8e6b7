"""How much a model relies on each field."""

from typing import Any

import keras
import numpy as np

from tfctr._utils import _checks, _display
from tfctr.data._rows import Arrays
from tfctr.evaluation._judged import JudgedModel
from tfctr.evaluation._judging import by_label
from tfctr.evaluation._report import Report
from tfctr.explain._probe import arrays
from tfctr.io._open import SourceLike


def permutation_importance(
    model: keras.Model, source: SourceLike, *, max_rows: int = 32_768, seed: int = 0
) -> Any:
    """Measures how much worse a model gets when one field is shuffled among the rows.

    Fields that say the same thing cover for one another, so each may look unimportant alone.

    Args:
        model: A trained model.
        source: Raw rows with their labels, which the model was not trained on.
        max_rows: The size of the sample that is scored, once for each field.
        seed: Chooses the shuffle.

    Returns:
        An `Importance` or, if the spec has several labels, a dict of them by label.

    Examples:
        >>> log = tfctr.datasets.synthetic_clicks(200)
        >>> model = tfctr.models.Linear(tfctr.FeatureSpec.infer(log, label="click"))
        >>> figure = tfctr.explain.permutation_importance(model, log).plot()
        >>> len(figure.axes[0].get_yticks()) == len(model.spec.fields)
        True
    """
    judged = JudgedModel(model)
    if not (spec := judged.spec).targets:
        raise _checks.invalid("model", "one whose spec has a label", model)
    x, truth = arrays(spec, source, max_rows, labels=True)

    def judge(batch: Arrays) -> dict[str, Report]:
        scores = judged.predict(batch)
        return {k: Report.from_scores(t, scores[k], *truth[k]) for k, t in judged.targets.items()}

    baseline, order = judge(x), np.random.default_rng(seed).permutation(len(x["ids"]))
    for name, report in baseline.items():
        if report.auc is None and report.rmse is None:
            raise ValueError(f"Label {name!r} has one class only here, or none: {report.notes[0]}.")
    figures: dict[str, dict[str, Any]] = {name: {} for name in baseline}
    for i, field in enumerate(spec.fields):
        shuffled = {name: tensor.copy() for name, tensor in x.items()}
        for name, columns in ("ids", field.slots), ("values", field.slots), ("keys", [i]):
            shuffled[name][:, columns] = x[name][:, columns][order]
        for name, report in judge(shuffled).items():
            figures[name][field.name] = _losses(report) - _losses(baseline[name])
    return by_label(spec, {name: Importance(changes) for name, changes in figures.items()})


def _losses(report: Report) -> np.ndarray:
    """The log loss, minus the AUC, and the RMSE, with NaN for those that do not apply."""
    return np.array([report.log_loss, report.auc, report.rmse], float) * [1, -1, 1]


class Importance(_display.PrintedAsTable):
    """What shuffling each field costs, the most first.

    Attributes:
        log_loss: The rise of the log loss, by field. It is empty for regression.
        auc: The fall of the AUC.
        rmse: For regression, the rise of the RMSE.
    """

    def __init__(self, changes: dict[str, np.ndarray]) -> None:
        ranked = sorted(changes.items(), key=lambda item: -np.nansum(item[1][::2]))
        self.log_loss, self.auc, self.rmse = (
            {name: float(x[i]) for name, x in ranked if not np.isnan(x[i])} for i in range(3)
        )
        self._figure = "RMSE" if self.rmse else "log loss"

    def plot(self) -> Any:
        """A bar chart, as a Matplotlib figure. It needs `tfctr[plots]`."""
        rises = self.rmse or self.log_loss
        figure, axes = _display.subplots(1, (6, min(1.2 + 0.22 * len(rises), 40)))
        axes.barh(range(len(rises)), list(rises.values()))
        axes.set_yticks(range(len(rises)), list(rises), parse_math=False)
        axes.invert_yaxis()
        axes.set(title="Permutation importance", xlabel=f"Rise in {self._figure} when shuffled")
        return figure

    def _table(self) -> _display.Table:
        rows = [[name, f"{rise:+.4f}"] for name, rise in (self.rmse or self.log_loss).items()]
        for row, fall in zip(rows, self.auc.values(), strict=False):
            row.append(f"{-fall:+.4f}")
        header = ["field", self._figure, "AUC"][: len(rows[0])]
        return _display.Table("When a field is shuffled", header, rows, [1, 2])
