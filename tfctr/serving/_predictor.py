"""What scoring in process and scoring on a server share: from sources to requests."""

import abc
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfctr.features import Feature
from tfctr.features._drift import Drift, Monitor
from tfctr.io._blank_rows import read_rows
from tfctr.io._frame import is_row
from tfctr.io._open import SourceLike, open_source
from tfctr.io._source import Block, Source
from tfctr.serving._description import ENCODER, Description

Columns = dict[str, np.ndarray]


class Predictor(abc.ABC):
    """Scores raw rows with the signatures of an export.

    Scores are an array or, for a spec with several labels, a dict of arrays by label.
    """

    _batch_size = 1024
    _warns_of_drift = True

    @property
    @abc.abstractmethod
    def description(self) -> Description:
        """The export's features and labels."""

    @property
    @abc.abstractmethod
    def _signatures(self) -> Mapping[str, Any]:
        """All `SignatureDef`s, the hidden ones too."""

    @property
    def signatures(self) -> Mapping[str, Any]:
        """The `SignatureDef`s, by name."""
        return public(self._signatures)

    @abc.abstractmethod
    def run(self, signature: str, inputs: Mapping[str, np.ndarray]) -> Columns:
        """Calls a signature on arrays, as they are."""

    @property
    def features(self) -> Sequence[Feature]:
        """The columns that it takes. A source's other columns are ignored."""
        return self.description.features

    @property
    def outputs(self) -> list[str]:
        """`["probability"]` or `["prediction"]` or, with several labels, their names."""
        names = self.signatures["serving_default"].outputs
        return [name for name in self.description.labels if name in names] or sorted(names)

    @property
    def output(self) -> str:
        """The name of the only output."""
        if len(self.outputs) > 1:
            raise ValueError(f"This export has several outputs: {self.outputs}.")
        return self.outputs[0]

    def predict(self, source: SourceLike) -> Any:
        """Returns one float32 score for each row of a source, in order."""
        none = dict.fromkeys(self.outputs, np.zeros(0, np.float32))
        scores = [own for _, own in self._scored(source, ())]
        return self._result(_joined(scores or [none]))

    def stream(self, source: SourceLike, keep: Sequence[str] = ()) -> Iterator[tuple[Block, Any]]:
        """Yields blocks of rows, whose `table` also has the columns `keep`, with their scores."""
        for block, scores in self._scored(source, keep):
            yield block, self._result(scores)

    def check(self, source: SourceLike) -> Drift:
        """Compares a source with the training rows, as `FeatureSpec.check` does."""
        if not (monitor := self.monitor()):
            raise ValueError("This export does not describe its training rows. Export it again.")
        columns, label = [f.name for f in self.features], next(iter(self.description.labels), None)
        return monitor.check(read_rows(self._open(source), columns, label))

    def monitor(self) -> Monitor | None:
        """Makes what compares the rows of one pass with training. Exports of 0.1.0 have none."""

        def encode(block: Block) -> Columns:
            requests = _requests(block, self.features, self._batch_size)
            return _joined(self.run(ENCODER, request) for request in requests)

        profiles = self.description.profiles
        return Monitor(profiles, self.features, encode) if profiles else None

    def score(self, block: Block) -> Columns:
        """Scores one block of a source, and returns every output by its name."""
        requests = _requests(block, self.features, self._batch_size)
        return _joined(self.run("serving_default", request) for request in requests)

    def rank(self, context: SourceLike, candidates: SourceLike) -> Any:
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
        single = is_row(context)

        def requests(source: SourceLike, varying: bool, size: int) -> Iterator[Columns]:
            own = [f for f in self.features if (shape_of(inputs[f.name])[1:2] == [-1]) == varying]
            blocks = self._open(source).read([feature.name for feature in own])
            parts = (_requests(block, own, size) for block in blocks)
            return itertools.chain.from_iterable(parts)

        # Requests of one shape can share a batch, should the server merge them.
        columns = _joined(requests(candidates, True, self._batch_size))
        count = len(next(iter(columns.values())))
        parts = -(-count // self._batch_size)
        places = np.arange(-(-count // parts) * parts).clip(max=count - 1).reshape(parts, 1, -1)
        groups = [{name: x[own] for name, x in columns.items()} for own in places]
        scores = _joined(
            _joined((self.run("rank", row | group) for group in groups), np.hstack)
            for row in requests(context, False, 1)
        )
        return self._result(
            {k: x[0, :count] if single else x[:, :count] for k, x in scores.items()}
        )

    def _open(self, source: SourceLike) -> Source:
        return open_source(source, next(iter(self.description.labels), None))

    def _scored(self, source: SourceLike, keep: Sequence[str]) -> Iterator[tuple[Block, Columns]]:
        monitor = self.monitor() if self._warns_of_drift else None
        for block in self._open(source).read_any([*(f.name for f in self.features), *keep]):
            yield block, self.score(block)
            if monitor:
                monitor.glance(block)
        if monitor:
            monitor.warn()

    def _result(self, scores: Columns) -> Any:
        if max(len(self.description.labels), len(scores)) > 1:
            return {name: scores[name] for name in self.outputs}
        return scores[self.output]


def shape_of(tensor: Any) -> list[int]:
    return [dim.size for dim in tensor.tensor_shape.dim]


def public(signatures: Mapping[str, Any]) -> dict[str, Any]:
    return {name: x for name, x in sorted(signatures.items()) if not name.startswith("__")}


def _requests(block: Block, features: Sequence[Feature], size: int) -> Iterator[Columns]:
    columns = {feature.name: np.asarray(feature.read(block)) for feature in features}
    for start in range(0, len(block), size):
        yield {name: x[start : start + size] for name, x in columns.items()}


def _joined(replies: Iterable[Columns], join: Callable[..., Any] = np.concatenate) -> Columns:
    parts = list(replies)
    return {name: join([part[name] for part in parts]) for name in parts[0]}
