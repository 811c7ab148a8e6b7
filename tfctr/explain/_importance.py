"""How much a model relies on each field."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks, _display
from tfctr.evaluation._scored import Scored, predict
from tfctr.explain._probe import sample
from tfctr.io._open import SourceLike
from tfctr.layers._spec_layer import find_spec


def permutation_importance(
    model: keras.Model, source: SourceLike, *, max_rows: int = 32_768, seed: int = 0
) -> "Importance":
    """Measures how much worse a model gets when one field is shuffled among the rows.

    Fields that say the same thing cover for one another, so each may look unimportant alone.

    Args:
        model: A trained model of clicks.
        source: Raw rows with their labels, which the model was not trained on.
        max_rows: The size of the sample that is scored, once for each field.
        seed: Chooses the shuffle.
    """
    spec = find_spec(model)
    if spec.label is None:
        raise _checks.invalid("model", "one whose spec has a label", model)
    batches = sample(spec, source, max_rows, labels=True).as_numpy_iterator()
    x, y, *weights = keras.tree.map_structure(lambda *parts: np.concatenate(parts), *batches)
    weight = weights[0].astype(np.float64) if weights else np.ones(len(y))

    def judge(batch: dict[str, np.ndarray]) -> np.ndarray:
        scores = predict(model, tf.data.Dataset.from_tensors(batch).rebatch(1024))
        rows = Scored(scores, y[:, 0] > 0, weight, weight, weight)
        if (auc := rows.auc()) is None:
            raise ValueError("These rows have one class only, so there is no AUC to lose.")
        return np.array([np.average(rows.losses(), weights=weight), -auc])

    baseline, order = judge(x), np.random.default_rng(seed).permutation(len(y))
    changes = {}
    for i, field in enumerate(spec.fields):
        shuffled = {name: tensor.copy() for name, tensor in x.items()}
        for name, columns in ("ids", field.slots), ("values", field.slots), ("keys", [i]):
            shuffled[name][:, columns] = x[name][:, columns][order]
        changes[field.name] = judge(shuffled) - baseline
    ranked = sorted(changes.items(), key=lambda item: -item[1][0])
    return Importance(*({name: float(change[i]) for name, change in ranked} for i in range(2)))


class Importance(_display.Shown):
    """What shuffling each field costs, the most first.

    Attributes:
        log_loss: The rise of the log loss, by field.
        auc: The fall of the AUC.
    """

    def __init__(self, log_loss: dict[str, float], auc: dict[str, float]) -> None:
        self.log_loss, self.auc = log_loss, auc

    def plot(self) -> Any:
        """A bar chart, as a Matplotlib figure. It needs `tfctr[plots]`."""
        figure, axes = _display.subplots(1, (6, min(1.2 + 0.22 * len(self.auc), 40)))
        axes.barh(range(len(self.auc)), list(self.log_loss.values()))
        axes.set_yticks(range(len(self.auc)), list(self.log_loss), parse_math=False)
        axes.invert_yaxis()
        axes.set(title="Permutation importance", xlabel="Rise in log loss when shuffled")
        return figure

    def _table(self) -> _display.Table:
        rows = [[k, f"{rise:+.4f}", f"{-self.auc[k]:+.4f}"] for k, rise in self.log_loss.items()]
        return _display.Table(
            "When a field is shuffled", ["field", "log loss", "AUC"], rows, [1, 2]
        )
