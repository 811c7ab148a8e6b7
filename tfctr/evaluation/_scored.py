"""A source's labels beside a model's scores, and the statistics that follow from them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import keras
import numpy as np

from tfctr.features._labels import LabelReader, read_weights
from tfctr.io import DataError, Source, _cells, _text
from tfctr.io._blank_rows import read_rows
from tfctr.layers._spec_layer import find_spec
from tfctr.models._meaning import meaning_of

_EPSILON = 1e-7  # As in Keras's log loss.
_MAX_NAMES = 1000


class Scored(NamedTuple):
    """One entry for each row. `groups` and `slices` are fingerprints, or zeros."""

    scores: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    slices: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(x[rows] for x in self))

    def losses(self) -> np.ndarray:
        p = np.clip(self.scores.astype(np.float64), _EPSILON, 1 - _EPSILON)
        return -np.log(np.where(self.labels, p, 1 - p))

    def wins(self, groups: np.ndarray | None = None) -> np.ndarray:
        """For each row, the weight of the other class that it is rightly ordered against.

        A tie counts half. With `groups`, numbered from 0, only the row's own group counts.
        """
        groups = np.zeros(len(self.scores), np.int64) if groups is None else groups
        # The bits of a float32 that is not negative sort as the number does.
        keys = groups.astype(np.int64) << 32 | np.abs(self.scores).view(np.int32)
        distinct, ties = np.unique(keys, return_inverse=True)
        first = np.searchsorted(distinct, distinct >> 32 << 32)
        last = np.searchsorted(distinct, (distinct >> 32) + 1 << 32)
        negative, positive = (
            np.bincount(ties, self.weights * (self.labels == label), len(distinct))
            for label in (0, 1)
        )
        negatives, positives = (np.concatenate([[0], x.cumsum()]) for x in (negative, positive))
        below = negatives[:-1] - negatives[first] + negative / 2
        above = positives[last] - positives[1:] + positive / 2
        return np.where(self.labels, below[ties], above[ties])

    def auc(self) -> float | None:
        clicks = self.weights * self.labels
        pairs = clicks.sum() * (self.weights - clicks).sum()
        return float(clicks @ self.wins() / pairs) if pairs else None

    def group_aucs(self) -> tuple[np.ndarray, np.ndarray]:
        """The AUC and the weight of each group that has both classes."""
        groups = np.unique(self.groups, return_inverse=True)[1]
        clicks = self.weights * self.labels
        positive, negative, wins = (
            np.bincount(groups, x)
            for x in (clicks, self.weights - clicks, clicks * self.wins(groups))
        )
        both = positive * negative > 0
        return wins[both] / (positive * negative)[both], (positive + negative)[both]


def score(
    models: Sequence[keras.Model], source: Source, group: str | None, by: str | None
) -> tuple[list[Scored], dict[int, str]]:
    """Scores a source with each model. Also returns the text of each slice's fingerprint."""
    spec = find_spec(models[0])
    if spec.label is None:
        raise ValueError("The model's spec has no `label` to judge it by.")
    reader, parts = LabelReader(spec.label), []
    names: dict[int, str] = {}
    columns = [*spec.columns, *filter(None, [spec.label, spec.weight, group, by])]
    for block in read_rows(source, columns, spec.label):
        weights = read_weights(block, spec.weight) if spec.weight else np.ones(len(block))
        keys = [np.zeros(len(block), np.int8)] * 2
        for i, column in enumerate((group, by)):
            if column is not None:
                text = _text.canonical(_cells.read_text(block, column, "|"))
                keys[i] = _text.fingerprint(_text.to_tensor(text)).numpy()
        if by is not None:
            distinct, first = np.unique(keys[1], return_index=True)
            names.update(zip(distinct.tolist(), text.take(first).to_pylist(), strict=True))
            if len(names) > _MAX_NAMES:
                raise DataError(
                    f"Column {by!r} has over {_MAX_NAMES:,} values, too many to slice by."
                )
        parts.append((reader.read_binary(block) > 0, weights, *keys))
    truth = [np.concatenate(column) for column in zip(*parts, strict=True)]
    return [
        Scored(predict(m, find_spec(m).dataset(source, labels=False)), *truth) for m in models
    ], names


def predict(model: keras.Model, batches: object) -> np.ndarray:
    meaning = meaning_of(model, find_spec(model))
    if not meaning.binary:
        raise ValueError("This judges models of clicks. For regression, use model.evaluate.")
    scores = meaning.scores(model.predict(batches, verbose=0)).numpy()
    if not np.all((scores >= 0) & (scores <= 1)):
        raise ValueError("The model gives NaN, or other scores that are not probabilities.")
    return scores
