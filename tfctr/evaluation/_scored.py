"""Labels beside a model's scores, and the statistics that follow from them."""

from typing import Any, NamedTuple, Self

import numpy as np

from tfctr.features import Target

_EPSILON = 1e-7  # As in Keras's log loss.


class Scored(NamedTuple):
    """One entry for each row. `groups` and `slices` are fingerprints, or zeros.

    A label between 0 and 1 splits its row's weight between clicks and non-clicks.
    """

    scores: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    slices: np.ndarray

    @classmethod
    def of(cls, target: Target, scores: Any, labels: Any, weights: Any = None) -> Self:
        """Takes `[rows]` or `[rows, 1]` arrays, and checks that the scores suit the target."""
        scores, labels = np.ravel(scores).astype(np.float32), np.ravel(labels).astype(np.float64)
        if target.is_probability and not np.all((scores >= 0) & (scores <= 1)):
            raise ValueError("The model gives NaN, or other scores that are not probabilities.")
        if not np.isfinite(scores).all():
            raise ValueError("The model gives NaN or infinity.")
        weights = np.ones(len(labels)) if weights is None else np.ravel(weights).astype(np.float64)
        return cls(scores, labels, weights, *[np.zeros(len(labels), np.int8)] * 2)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(x[rows] for x in self))

    def mean(self, x: np.ndarray) -> float:
        return float(self.weights @ x / self.weights.sum())

    def log_losses(self) -> np.ndarray:
        p = np.clip(self.scores.astype(np.float64), _EPSILON, 1 - _EPSILON)
        return -self.labels * np.log(p) - (1 - self.labels) * np.log1p(-p)

    def squared_errors(self) -> np.ndarray:
        return np.square(self.scores - self.labels)

    def classes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weight of clicks, and of non-clicks."""
        return self.weights * self.labels, self.weights * (1 - self.labels)

    def wins(self, groups: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the weight of the non-clicks below it, and of the clicks above it.

        A tie counts half. With `groups`, numbered from 0, only the row's own group counts.
        """
        groups = np.zeros(len(self.scores), np.int64) if groups is None else groups
        # The bits of a float32 that is not negative sort as the number does.
        keys = groups.astype(np.int64) << 32 | np.abs(self.scores).view(np.int32)
        distinct, ties = np.unique(keys, return_inverse=True)
        first = np.searchsorted(distinct, distinct >> 32 << 32)
        last = np.searchsorted(distinct, (distinct >> 32) + 1 << 32)
        positive, negative = (np.bincount(ties, x, len(distinct)) for x in self.classes())
        negatives, positives = (np.concatenate([[0], x.cumsum()]) for x in (negative, positive))
        below = negatives[:-1] - negatives[first] + negative / 2
        above = positives[last] - positives[1:] + positive / 2
        return below[ties], above[ties]

    def auc(self) -> float | None:
        clicks, others = self.classes()
        pairs = clicks.sum() * others.sum()
        return float(clicks @ self.wins()[0] / pairs) if pairs else None

    def group_aucs(self) -> tuple[np.ndarray, np.ndarray]:
        """The AUC and the weight of each group that has both classes."""
        groups, (clicks, others) = np.unique(self.groups, return_inverse=True)[1], self.classes()
        positive, negative, wins = (
            np.bincount(groups, x) for x in (clicks, others, clicks * self.wins(groups)[0])
        )
        both = positive * negative > 0
        return wins[both] / (positive * negative)[both], (positive + negative)[both]
