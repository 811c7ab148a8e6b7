"""What can be judged: a model, an export or a client, and plain scores."""

import abc
import types
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from tfctr._utils import _checks
from tfctr.data._batching import batches_of
from tfctr.data._rows import Arrays
from tfctr.features import Binary, FeatureSpec, Regression, Target, _labels
from tfctr.features._drift import Monitor
from tfctr.io import Source
from tfctr.io._row_facts import BLANK
from tfctr.io._source import Block, pieces
from tfctr.layers._spec_layer import SpecLayer, all_layers
from tfctr.models._outputs import Outputs
from tfctr.serving._predictor import Predictor

_BATCH = 1024


class Labelling(NamedTuple):
    """The labels of a log, and the column of its weights."""

    targets: Sequence[Target]
    weight: str | None

    @property
    def columns(self) -> list[str]:
        return [*(target.name for target in self.targets), *filter(None, [self.weight])]


class Judged(abc.ABC):
    """Scores the blocks of one pass.

    Attributes:
        labelling: What it was trained on.
        targets: The labels that it predicts, by name.
        conditions: For a label that it predicts given another, that one.
        columns: The columns that it reads.
        encoding: Equal for two of which one's `prepare` serves both.
        monitor: What watches the rows for drift, if anything does.
    """

    labelling: Labelling
    targets: Mapping[str, Target]
    conditions: Mapping[str, str] = types.MappingProxyType({})
    columns: Sequence[str] = ()
    encoding: str | None = None
    monitor: Monitor | None = None

    def prepare(self, block: Block) -> Any:
        """The part of the work that other threads may do."""
        return block

    @abc.abstractmethod
    def add(self, rows: Any) -> None:
        """Takes what `prepare` returned."""

    @abc.abstractmethod
    def scores(self) -> Arrays:
        """Those of all the rows that were added, by label."""


class JudgedModel(Judged):
    def __init__(self, model: keras.Model) -> None:
        spec = self.spec = spec_of(model)
        self._model, self._outputs = model, Outputs(model, spec)
        self.labelling, self.targets = Labelling(spec.targets, spec.weight), self._outputs.targets
        self.columns, self.encoding, self.monitor = spec.columns, spec.marker, spec.monitor()
        self.conditions = self._outputs.conditions
        self._waiting: Arrays = {}
        self._scores: list[Arrays] = []

    def prepare(self, block: Block) -> Arrays:
        parts = pieces(block, self.spec.tensors["ids"].shape[1])
        return joined([self.spec.marked(self.spec.encoder.encode_block(x)) for x in parts])

    def add(self, rows: Arrays) -> None:
        """Scores whole batches and keeps the rest, since XLA would compile for each other size."""
        rows = joined([self._waiting, rows]) if self._waiting else rows
        whole = len(rows["ids"]) // _BATCH * _BATCH
        self._waiting = {name: x[whole:] for name, x in rows.items()}
        if whole:
            self._scores.append(self.predict({name: x[:whole] for name, x in rows.items()}))

    def scores(self) -> Arrays:
        rest = [self.predict(self._waiting)] if len(self._waiting["ids"]) else []
        return joined(self._scores + rest)

    def predict(self, rows: Arrays) -> Arrays:
        returned = self._model.predict(batches_of(rows, _BATCH), verbose=0)
        scores = self._outputs.scores(returned)
        return {name: x.numpy() for name, x in scores.items()}


class JudgedExport(Judged):
    def __init__(self, export: Predictor) -> None:
        described = export.description
        kind = Regression if export.outputs == [Regression.output_name] else Binary
        targets = [Target.from_config(x) if x else kind(k) for k, x in described.labels.items()]
        self.labelling, self.monitor = Labelling(targets, described.weight), export.monitor()
        self.targets = {t.name: t for t in targets if not targets[1:] or t.name in export.outputs}
        self.columns = [feature.name for feature in described.features]
        self.conditions, self._export = dict(described.conditions), export
        self._scores: list[Arrays] = []

    def add(self, rows: Block) -> None:
        self._scores.append(self._export.score(rows))

    def scores(self) -> Arrays:
        scores = joined(self._scores)
        return {k: scores[x] for k, x in zip(self.targets, self._export.outputs, strict=True)}


class JudgedScores(Judged):
    """A score for each row of a source or, for several labels, a dict of those."""

    def __init__(self, scores: Any, labelling: Labelling, source: Source) -> None:
        names = [target.name for target in labelling.targets]
        given = scores if isinstance(scores, Mapping) else dict.fromkeys(names[:1], scores)
        if not given or given.keys() - names or (names[1:] and given is not scores):
            raise _checks.invalid("scores", f"a dict by label, of {names}", type(scores).__name__)
        self.labelling, self._source, self._rows = labelling, source, 0
        self.targets = {t.name: t for t in labelling.targets if t.name in given}
        self._scores = {name: _flat(x) for name, x in given.items()}

    def add(self, rows: Block) -> None:
        self._rows += len(rows)

    def scores(self) -> Arrays:
        return {name: self._of_labelled_rows(x) for name, x in self._scores.items()}

    def _of_labelled_rows(self, scores: np.ndarray) -> np.ndarray:
        """`predict` scores the blank rows of a spreadsheet too."""
        if len(scores) == self._rows:
            return scores
        blank = np.concatenate([x.table[BLANK].to_numpy() for x in self._source.read([BLANK])])
        if len(scores) != len(blank):
            rows = f"{self._source.name} has {self._rows:,} rows"
            raise ValueError(f"There are {len(scores):,} scores, but {rows}.")
        return scores[~blank]


def judged(
    contenders: Sequence[Any], source: Source, label: _labels.Labels, weight: str | None
) -> tuple[list[Judged], Labelling]:
    """Also returns the labels that count: the given ones, or those of the first that has any."""
    models = [_as_model(x) for x in contenders]
    own = next((m.labelling for m in models if m and m.labelling.targets), Labelling((), None))
    known = {target.name: target for target in own.targets}
    targets = [
        known.get(x, Binary(x)) if isinstance(x, str) else x for x in _labels.declared(label)
    ]
    labelling = Labelling(targets or own.targets, weight or own.weight)
    if not labelling.targets:
        raise ValueError("Nothing names the `label` to judge by. Pass it, as in label='click'.")
    pairs = zip(models, contenders, strict=True)
    return [model or JudgedScores(x, labelling, source) for model, x in pairs], labelling


def spec_of(model: keras.Model) -> FeatureSpec:
    """A model's spec, for the functions that cannot be given one."""
    for layer in all_layers(model):
        if isinstance(layer, SpecLayer):
            return layer.spec
    expected = "a keras.Model with a layer that holds a spec, such as FieldEmbedding"
    raise _checks.invalid("model", expected, model)


def joined(parts: Sequence[Any]) -> Any:
    """Concatenates like structures of arrays."""
    return keras.tree.map_structure(lambda *arrays: np.concatenate(arrays), *parts)


def _as_model(contender: Any) -> Judged | None:
    if isinstance(contender, Predictor):
        return JudgedExport(contender)
    if isinstance(contender, keras.Model):
        return JudgedModel(contender)
    if isinstance(contender, str) or not np.iterable(contender):
        expected = "a keras.Model, what tfctr.serving.load returns, a Client, or an array of scores"
        raise _checks.invalid("model", expected, contender)
    return None


def _flat(scores: Any) -> np.ndarray:
    """Takes `[rows]`, `[rows, 1]`, and the `[rows, 2]` of scikit-learn's `predict_proba`."""
    x = np.asarray(scores, np.float64)
    if x.shape[1:] == (2,) and np.allclose(x.sum(axis=1), 1, atol=1e-4):
        return x[:, 1]
    if x.shape[1:] not in ((), (1,)):
        raise _checks.invalid("scores", "one number for each row", x.shape)
    return x.ravel()
