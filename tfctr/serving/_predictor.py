"""What scoring in process and scoring on a server share: from sources to requests."""

import abc
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfctr.features import _columns
from tfctr.features._kinds import Feature
from tfctr.io._blank_rows import read_rows
from tfctr.io._open import SourceLike, open_source
from tfctr.io._source import Block

Columns = dict[str, np.ndarray]


class Predictor(abc.ABC):
    """Scores raw rows with the signatures of an export."""

    _label: str | None = None
    _batch_size = 1024

    @property
    @abc.abstractmethod
    def features(self) -> Sequence[Feature]:
        """The columns that it takes. A source's other columns are ignored."""

    @property
    @abc.abstractmethod
    def signatures(self) -> Mapping[str, Any]:
        """The `SignatureDef`s, by name."""

    @abc.abstractmethod
    def run(self, signature: str, inputs: Mapping[str, np.ndarray]) -> Columns:
        """Calls a signature on arrays, as they are."""

    @property
    def output(self) -> str:
        """`"probability"` or `"prediction"`."""
        return next(iter(self.signatures["serving_default"].outputs))

    def predict(self, source: SourceLike) -> np.ndarray:
        """Returns one float32 score for each row of a source, in order."""
        return np.concatenate([scores for _, scores in self.stream(source)])

    def stream(
        self, source: SourceLike, keep: Sequence[str] = ()
    ) -> Iterator[tuple[Block, np.ndarray]]:
        """Yields blocks of rows, whose `table` also has the columns `keep`, with their scores."""
        for block, columns in self._read(source, self.features, keep):
            parts = _parts(columns, self._batch_size)
            yield (
                block,
                np.concatenate([self.run("serving_default", x)[self.output] for x in parts]),
            )

    def rank(self, context: SourceLike, candidates: SourceLike) -> np.ndarray:
        """Scores every candidate in every context, with an export that was given `candidates`.

        Args:
            context: A source with the context's columns, or a dict with one value for each.
            candidates: A source with the candidates' columns.

        Returns:
            `[contexts, candidates]` scores, or `[candidates]` for a dict of single values.
        """
        if "rank" not in self.signatures:
            raise ValueError("To rank, export with tfctr.export(model, path, candidates=[...]).")
        inputs = self.signatures["rank"].inputs
        names = [name for name, tensor in inputs.items() if shape_of(tensor)[:2] == [-1, -1]]
        single = isinstance(context, Mapping) and any(np.ndim(x) == 0 for x in context.values())
        context = {name: [value] for name, value in context.items()} if single else context
        varying = [feature for feature in self.features if feature.name in names]
        groups = [
            {name: x[None] for name, x in part.items()}
            for _, columns in self._read(candidates, varying)
            for part in _parts(columns, self._batch_size)
        ]
        scores = [
            np.hstack([self.run("rank", {**row, **group})[self.output] for group in groups])
            for _, columns in self._read(context, [f for f in self.features if f not in varying])
            for row in _parts(columns, 1)
        ]
        return scores[0][0] if single else np.concatenate(scores)

    def _read(
        self, source: SourceLike, features: Sequence[Feature], keep: Sequence[str] = ()
    ) -> Iterator[tuple[Block, Columns]]:
        names = [*(feature.name for feature in features), *keep]
        for block in read_rows(open_source(source, self._label), names, self._label):
            yield block, {f.name: np.asarray(_columns.read_raw(block, f)) for f in features}


def shape_of(tensor: Any) -> list[int]:
    return [dim.size for dim in tensor.tensor_shape.dim]


def _parts(columns: Columns, size: int) -> Iterator[Columns]:
    for start in range(0, len(next(iter(columns.values()))), size):
        yield {name: x[start : start + size] for name, x in columns.items()}
