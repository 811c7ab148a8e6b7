"""The rows that decide when to stop and how to mix networks, and on which the report is made."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr.evaluation import Report
from tfctr.features import FeatureSpec
from tfctr.io._open import SourceLike
from tfctr.layers._spec_layer import find_spec
from tfctr.models import ReadyModel
from tfctr.models._counting import counts_of
from tfctr.models._outputs import Outputs

Scores = Mapping[str, np.ndarray]

_SHARES = np.arange(1, 10) / 10


class HeldOut:
    """Labelled batches, without the rows that an earlier training has counted.

    Attributes:
        batches: Those, with a weight of 0 for such rows.
        reused: Whether every row was such a one. Then all of them are used.
    """

    def __init__(
        self, spec: FeatureSpec, rows: SourceLike, model: keras.Model, resumed: bool = False
    ) -> None:
        self._source, self._targets = spec.open(rows), getattr(model, "targets", spec.targets)
        self._conditions, self.reused = getattr(model, "conditions", {}), False
        batches = spec.dataset(self._source, labels=True)
        if resumed and (counts := counts_of(model)):
            is_counted = counts[0].recogniser()
            self.reused = all(is_counted(batch).all() for batch in batches)
            batches = batches if self.reused else _without(is_counted, batches)
        self.batches = batches
        truth = [batch[1:] for batch in batches.as_numpy_iterator()]
        self._truth = tf.nest.map_structure(lambda *parts: np.concatenate(parts), *truth)

    def scores(self, model: keras.Model) -> Scores:
        returned = model.predict(self.batches, verbose=0)
        if isinstance(model, ReadyModel):
            return self._by_label(returned)
        scores = Outputs(model, find_spec(model)).scores(returned)
        return {name: x.numpy() for name, x in scores.items()}

    def report(self, scores: Sequence[Scores], shares: Sequence[float]) -> Any:
        """What becomes a model's `report`: that of its one label, or a dict of them."""
        reports = self._reports(scores, shares)
        for report in reports.values():
            report.source = self._source
            if self.reused:
                report.notes.append("an earlier training has seen these rows, so this flatters it")
        return reports if len(reports) > 1 else reports[self._targets[0].name]

    def _reports(self, scores: Sequence[Scores], shares: Sequence[float]) -> dict[str, Report]:
        """Judges the weighted mean of several networks' scores."""
        truth = [dict(self._by_label(part)) for part in self._truth]
        for name, given in self._conditions.items():
            truth[1][name] = truth[1][name] * truth[0][given][:, 0]
        return {
            t.name: Report.from_scores(
                t,
                np.average([own[t.name] for own in scores], axis=0, weights=shares),
                *(part[t.name] for part in truth),
            )
            for t in self._targets
        }

    def best_shares(self, scores: Sequence[Scores]) -> list[float]:
        """The mix of one or two networks that has the least loss. Neither is left out."""
        if len(scores) == 1:
            return [1.0]
        return min(([x, 1 - x] for x in _SHARES), key=lambda shares: self._loss(scores, shares))

    def _loss(self, scores: Sequence[Scores], shares: Sequence[float]) -> float:
        pairs = zip(self._targets, self._reports(scores, shares).values(), strict=True)
        return sum(r.log_loss or (r.rmse or 0) ** 2 / target.loss_scale for target, r in pairs)

    def _by_label(self, x: Any) -> Scores:
        return x if isinstance(x, Mapping) else {self._targets[0].name: x}


def _without(is_counted: Any, batches: tf.data.Dataset) -> tf.data.Dataset:
    def weigh(x: Any, y: Any, weights: Any = None) -> Any:
        def is_new(*parts: np.ndarray) -> np.ndarray:
            return (~is_counted(tf.nest.pack_sequence_as((x, y), parts))).astype(np.float32)

        new = tf.ensure_shape(
            tf.numpy_function(is_new, tf.nest.flatten((x, y)), tf.float32), [None]
        )
        return x, y, new if weights is None else tf.nest.map_structure(lambda w: w * new, weights)

    return batches.map(weigh)
