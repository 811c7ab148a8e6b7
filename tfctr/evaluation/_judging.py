"""Reads a source once, and puts each model's scores beside its labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks, _parallel
from tfctr.evaluation._scored import Scored
from tfctr.features import Binary, FeatureSpec, Regression, Target
from tfctr.io import DataError, _cells, _text
from tfctr.io._blank_rows import read_rows
from tfctr.io._open import SourceLike
from tfctr.io._source import Block
from tfctr.layers._spec_layer import SpecLayer, all_layers
from tfctr.models._outputs import Outputs
from tfctr.serving._predictor import Predictor

Arrays = dict[str, np.ndarray]

_BATCH = 1024
_MAX_NAMES = 1000


class Judged:
    """A Keras model that scores the blocks of one pass.

    Attributes:
        spec: Its spec.
        targets: The labels that it predicts, by name.
    """

    def __init__(self, model: keras.Model) -> None:
        self.spec = spec_of(model)
        self._model, self._outputs = model, Outputs(model, self.spec)
        self.targets = self._outputs.targets
        self._waiting: Arrays = {}
        self._scores: list[Arrays] = []

    def prepare(self, block: Block) -> Arrays:
        """The part of the work that other threads may do."""
        batch = self.spec.marked(self.spec.encoder.encode_block(block))
        return {name: x.numpy() for name, x in batch.items()}

    def add(self, rows: Arrays) -> None:
        """Scores whole batches and keeps the rest, since XLA would compile for each other size."""
        rows = joined([self._waiting, rows]) if self._waiting else rows
        whole = len(rows["ids"]) // _BATCH * _BATCH
        self._waiting = {name: x[whole:] for name, x in rows.items()}
        if whole:
            self._scores.append(self.predict({name: x[:whole] for name, x in rows.items()}))

    def scores(self) -> Arrays:
        """Those of all the rows that were added."""
        rest = [self.predict(self._waiting)] if len(self._waiting["ids"]) else []
        return joined(self._scores + rest)

    def predict(self, rows: Arrays) -> Arrays:
        batches = tf.data.Dataset.from_tensors(rows).rebatch(_BATCH)
        # Keras 3.12 warns of running out of data if it does not know the length.
        batches = batches.apply(
            tf.data.experimental.assert_cardinality(-(-len(rows["ids"]) // _BATCH))
        )
        scores = self._outputs.scores(self._model.predict(batches, verbose=0))
        return {name: x.numpy() for name, x in scores.items()}


class JudgedExport:
    """A loaded export, or a client, that scores the blocks of one pass as `Judged` does."""

    def __init__(self, export: Predictor) -> None:
        features, labels, weight = export.description
        kind = Regression if export.outputs == [Regression.output_name] else Binary
        targets = [Target.from_config(x) if x else kind(name) for name, x in labels.items()]
        self.spec = FeatureSpec(features, targets, weight)
        self.targets = {t.name: t for t in targets if not targets[1:] or t.name in export.outputs}
        self._export = export
        self._scores: list[Arrays] = []

    def prepare(self, block: Block) -> Block:
        return block

    def add(self, block: Block) -> None:
        self._scores.append(self._export.score(block))

    def scores(self) -> Arrays:
        scores = joined(self._scores)
        return {k: scores[x] for k, x in zip(self.targets, self._export.outputs, strict=True)}


def spec_of(model: keras.Model) -> FeatureSpec:
    """A model's spec, for the functions that cannot be given one."""
    for layer in all_layers(model):
        if isinstance(layer, SpecLayer):
            return layer.spec
    expected = (
        "a keras.Model with a layer that holds a spec, such as FieldEmbedding. `evaluate` and "
        "`compare` also take what tfctr.serving.load returns"
    )
    raise _checks.invalid("model", expected, model)


def judged(model: keras.Model | Predictor) -> Judged | JudgedExport:
    return JudgedExport(model) if isinstance(model, Predictor) else Judged(model)


def score(
    models: Sequence[Any], source: SourceLike, group: str | None, by: str | None
) -> tuple[list[dict[str, Scored]], dict[int, str]]:
    """Scores the first model's labels with each. Also returns the text of each slice's key."""
    spec, parts = models[0].spec, []
    if not spec.targets:
        raise ValueError("The model, or its export, names no `label` to judge it by.")
    matches = [_matches(models[0], model) for model in models]
    columns = [name for model in models for name in model.spec.columns]
    columns += [*spec.label_columns, *filter(None, [group, by])]
    blocks = read_rows(spec.open(source), list(dict.fromkeys(columns)), spec.label_columns[0])
    read_labels = spec.label_reader()
    names: dict[int, str] = {}
    for block, inputs in _parallel.ordered_map(
        lambda block: (block, [model.prepare(block) for model in models]), blocks
    ):
        parts.append((read_labels(block), _keys(block, group), _keys(block, by, names)))
        for model, rows in zip(models, inputs, strict=True):
            model.add(rows)
    truth, groups, slices = joined(parts)

    def beside_labels(model: Any, names: Mapping[str, str]) -> dict[str, Scored]:
        scores, found = model.scores(), {}
        for name, own in names.items():
            rows = Scored.of(model.targets[own], scores[own], *truth[name])
            rows = rows._replace(groups=groups, slices=slices)
            found[name] = rows.take(rows.weights > 0) if spec.targets[1:] else rows
        return found

    return list(map(beside_labels, models, matches)), names


def joined(parts: Sequence[Any]) -> Any:
    """Concatenates like structures of arrays."""
    return keras.tree.map_structure(lambda *arrays: np.concatenate(arrays), *parts)


def by_label(spec: FeatureSpec, results: Mapping[str, Any]) -> Any:
    """A dict if the spec has several labels, or else the one result."""
    return dict(results) if spec.targets[1:] else next(iter(results.values()))


def _matches(first: Any, other: Any) -> dict[str, str]:
    """The other's name for each label of the first that it predicts. Lone labels always match."""
    names = {name: name for name in first.targets if name in other.targets}
    if not (first.spec.targets[1:] or other.spec.targets[1:]):
        names = dict(zip(first.targets, other.targets, strict=True))
    kinds = (
        first.targets[a].is_probability == other.targets[b].is_probability for a, b in names.items()
    )
    if not names or not all(kinds):
        found = " and ".join(str(list(model.targets.values())) for model in (first, other))
        raise ValueError(f"These models do not predict the same thing: {found}.")
    return names


def _keys(block: Block, column: str | None, names: dict[int, str] | None = None) -> np.ndarray:
    """Fingerprints a column, and adds the text of each fingerprint to any `names`."""
    if column is None:
        return np.zeros(len(block), np.int8)
    text = _text.canonical(_cells.read_text(block, column, "|"))
    keys = _text.fingerprint(_text.to_tensor(text)).numpy()
    if names is not None:
        distinct, first = np.unique(keys, return_index=True)
        names.update(zip(distinct.tolist(), text.take(first).to_pylist(), strict=True))
        if len(names) > _MAX_NAMES:
            raise DataError(
                f"Column {column!r} has over {_MAX_NAMES:,} values, too many to slice by."
            )
    return keys
