"""How each field's encoded values were distributed in training. It holds no raw value."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from tfctr._utils import _hashing
from tfctr.features.kinds._field import Field
from tfctr.io import _text

_BINS = 16


class Histogram(NamedTuple):
    """One field in a sample of one period of training.

    Attributes:
        rows: The size of the sample.
        missing: The share of its rows without a value.
        truncated: The share with more items than are used.
        edges: Where the bins of the known values part.
        counts: How many rows each bin has.
    """

    rows: int
    missing: float
    truncated: float
    edges: Sequence[float]
    counts: Sequence[float]


class Cells(NamedTuple):
    """One field of a batch.

    Attributes:
        missing: How many rows have no value.
        unseen: How many have an unseen one. The items of a list share their row.
        known: The embedding rows of the other items or, for a dense field, their numbers.
        weights: Each one's share of its row.
    """

    missing: int
    unseen: float
    known: np.ndarray
    weights: np.ndarray

    def binned(self, edges: Sequence[float]) -> np.ndarray:
        bins = np.searchsorted(np.array(edges, self.known.dtype), self.known, side="right")
        return np.bincount(bins, self.weights, len(edges) + 1)


@dataclasses.dataclass(frozen=True)
class Profile:
    """All that it takes to compare one field of later batches with training.

    Attributes:
        name: The field.
        column: The column that it comes from.
        slots: The start and the stop of its columns in a batch.
        dense: Whether its numbers are in `values`.
        is_history: Whether it is a `Sequence`.
        missing_row: The embedding row that stands for no value, or -1 where zeros do.
        unseen_row: That for a value outside the vocabulary, or -1.
        missing: The share of all training rows without a value.
        novelty: The share of unseen values to expect.
        histograms: Those of the first training and of the latest extensions.
    """

    name: str
    column: str
    slots: Sequence[int]
    dense: bool
    is_history: bool
    missing_row: int
    unseen_row: int
    missing: float
    novelty: float
    histograms: Sequence[Histogram]

    @classmethod
    def of(cls, field: Field, rows: int, histograms: Sequence[Histogram]) -> Self:
        has_missing_row = not field.is_dense or len(field.rows) > len(field.slots)
        return cls(
            field.name,
            field.feature.name,
            (field.slots.start, field.slots.stop),
            field.is_dense,
            field.is_sequence,
            field.missing_row if has_missing_row else -1,
            field.unseen_row if field.has_vocabulary else -1,
            field.statistics.missing / rows,
            getattr(field.statistics, "novelty", 0.0),
            histograms,
        )

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "histograms": [Histogram(*h) for h in config["histograms"]]})

    def cells(self, batch: Mapping[str, Any]) -> Cells:
        ids, values = (np.asarray(batch[name])[:, slice(*self.slots)] for name in ("ids", "values"))
        used = (values != 0).any(axis=1, keepdims=True) if self.dense else values != 0
        present = (ids != self.missing_row) & (used | (self.dense and self.missing_row >= 0))
        items, unseen = present.sum(axis=1, keepdims=True), ids == self.unseen_row
        weights, known = present / np.maximum(items, 1), present & ~unseen
        numbers = values if self.dense else ids
        return Cells(
            int(np.sum(items == 0)), float(weights[unseen].sum()), numbers[known], weights[known]
        )

    def histogram(self, batch: Mapping[str, Any], truncated: float) -> Histogram:
        """Cuts the known values into bins of about equal size. A common value gets its own."""
        cells, rows, edges = self.cells(batch), len(batch["ids"]), np.zeros(0)
        if cells.known.size:
            cuts = np.quantile(cells.known, np.arange(1, _BINS) / _BINS, method="lower")
            edges = np.unique(cuts) if self.dense else np.union1d(cuts, cuts + 1)
        counts = cells.binned(edges.tolist()).round(1)
        return Histogram(rows, cells.missing / rows, truncated, edges.tolist(), counts.tolist())


def row_hashes(columns: Mapping[str, pa.StringArray | np.ndarray]) -> np.ndarray:
    """An int64 for each row of what features have read, by which it is known again."""

    def codes(x: pa.StringArray | np.ndarray) -> np.ndarray:
        if isinstance(x, pa.Array):
            cells = x.dictionary_encode()
            return _text.tokens(_text.to_tensor(cells.dictionary)).numpy()[cells.indices]
        bits = np.where(np.isnan(x), np.float32(np.nan), x).view(np.int32)
        return bits.reshape(len(x), -1).sum(axis=1)

    salted = np.stack([codes(x) ^ _hashing.salt(name) for name, x in columns.items()])
    return _hashing.mix(salted).numpy().sum(axis=0)
