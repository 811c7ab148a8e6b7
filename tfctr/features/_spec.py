"""The description of a data set's features."""

import collections
import json
import os
import pathlib
from collections.abc import Iterable, Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.data import _dataset
from tfctr.data._rows import EncodedRows, Reading
from tfctr.features import _adapt, _extend, _infer, _summary
from tfctr.features._adapted import Adapted
from tfctr.features._encoder import Encoder
from tfctr.features._fields import Field, table_size
from tfctr.features._kinds import Feature, TextFeature
from tfctr.features._labels import LabelStatistics
from tfctr.io import DataError
from tfctr.io._open import SourceLike, open_source

FORMAT_VERSION = 1


class FeatureSpec:
    """Which columns are features, and what was learnt about them.

    A spec turns raw rows into batches, tells layers their sizes, and travels inside saved models
    and exports. Print it to see what was decided for each column.

    Args:
        features: The columns to use, in the order of the fields.
        label: The column to predict.
        weight: A column of sample weights.

    Example:
        >>> spec = tfctr.FeatureSpec([tfctr.Categorical("site"), tfctr.Numeric("price")], "click")
        >>> log = {"site": ["a", "a", "b"], "price": [0.5, 2.0, None], "click": [1, 0, 0]}
        >>> batch, labels = next(iter(spec.adapt(log).dataset(log)))
        >>> batch["ids"].numpy().tolist()
        [[2, 4], [2, 5], [1, 3]]
    """

    def __init__(
        self, features: Iterable[Feature], label: str | None = None, weight: str | None = None
    ) -> None:
        self._features = _checked(features, label, weight)
        self._label = label
        self._weight = weight
        self._adapted: Adapted | None = None
        self._frozen = False

    @classmethod
    def infer(
        cls,
        source: SourceLike,
        label: str | None = None,
        *,
        exclude: Iterable[str] = (),
        overrides: Iterable[Feature] = (),
        weight: str | None = None,
    ) -> Self:
        """Declares a feature for each column, by what it holds, and adapts to the source.

        Columns that are constant, or different in every row, are left out.

        Args:
            source: The training rows. They are read twice.
            label: The column to predict.
            exclude: Columns not to use, such as those that leak the label.
            overrides: Features declared by hand, in place of the inferred ones.
            weight: A column of sample weights.
        """
        source = open_source(source, label)
        names = source.column_names
        by_hand = {names[source.position(f.name)]: f for f in _features("overrides", overrides)}
        excluded = [exclude] if isinstance(exclude, str) else exclude
        left_out = {name: "an index" for name in names if _infer.is_index(name)}
        left_out |= {names[source.position(name)]: "excluded" for name in excluded}
        taken = {names[source.position(name)] for name in (label, weight) if name is not None}
        taken |= left_out.keys() | by_hand.keys()

        free = [name for name in names if name not in taken]
        declared = dict(zip(free, _infer.declare(source, free, label), strict=True)) | by_hand
        if not declared:
            raise DataError(f"{source.name} has no columns to use as features.")
        spec = cls([declared[name] for name in names if name in declared], label, weight)
        spec.adapt(source)

        shared = {f.owner for f in by_hand.values() if isinstance(f, TextFeature)}
        for field in spec.fields:
            reason = _infer.uselessness(field, spec.num_rows)
            if reason and field.feature.name in free and field.name not in shared:
                left_out[field.feature.name] = reason
        kept = [f for f in spec.features if f.name not in left_out or f in by_hand.values()]
        if not kept:
            raise DataError(f"{source.name} has no columns to learn from: {left_out}")
        result = cls(kept, label, weight)
        result._adapted = Adapted(result.features, spec._state.learnt, left_out)
        return result

    def adapt(self, source: SourceLike) -> Self:
        """Learns vocabularies and buckets from the training rows, and returns this spec."""
        if self._frozen:
            raise ValueError(
                "A model is built on this spec, so it cannot change. Adapt a new one: "
                "tfctr.FeatureSpec(spec.features, spec.label, spec.weight)."
            )
        rows = open_source(source, self.label)
        learnt = _adapt.learn(rows, self.features, self.label, self.weight)
        self._adapted = Adapted(self.features, learnt, {})
        return self

    def extended(self, source: SourceLike) -> Self:
        """Returns a new spec that also knows the values that are new in a source.

        A value enters if it reaches its feature's `min_count` there. Known values keep their ids
        and keys, and numbers their buckets. `tfctr.grow` carries a model over to the result.
        """
        rows = open_source(source, self.label)
        label = self.label if self.label and rows.has(self.label) else None
        today = _adapt.learn(rows, self.features, label, None)
        learnt = _extend.extend(self.features, self._state.learnt, today, self.num_embeddings)
        spec = type(self)(self.features, self.label, self.weight)
        spec._adapted = Adapted(self.features, learnt, self.left_out)
        return spec

    def dataset(
        self,
        source: SourceLike,
        batch_size: int | None = None,
        *,
        shuffle: bool = False,
        seed: int | None = None,
        labels: bool | None = None,
        negative_rate: float = 1.0,
        max_cache_bytes: int | None = None,
    ) -> tf.data.Dataset:
        """Encodes a source as batches for `fit`, `evaluate` and `predict`.

        The source is read and checked once, by this call. The encoded rows wait in memory or, past
        64 MB, in a temporary file. A file that has changed is read again before the next epoch.

        Args:
            source: The rows. Their columns may come in any order, among others.
            batch_size: Rows in a batch. The default is 1024, or for shuffled batches, less if
                that is needed to make about 100 steps of an epoch.
            shuffle: Whether to mix the rows, anew for each epoch. Otherwise they keep their order.
            seed: Fixes the shuffling, as `keras.utils.set_random_seed` also does.
            labels: Whether to read the label and the weight. By default, if the source has the
                label or is shuffled.
            negative_rate: The share of the rows without a click to keep. Those that are kept weigh
                more in turn, so the model, and its export, still predict true probabilities.
            max_cache_bytes: The cap on the temporary file; by default half of the free space. Past
                it, every epoch reads the source again.

        Returns:
            Batches of `x`, `(x, label)` or `(x, label, weight)`, where `x` matches `inputs()` and
            the label is `[batch, 1]`.
        """
        learnt = self.label_statistics
        batch_size = _checks.optional_integer("batch_size", batch_size)
        seed = _checks.optional_integer("seed", seed, minimum=0, maximum=2**63 - 1)
        max_cache_bytes = _checks.optional_integer("max_cache_bytes", max_cache_bytes, minimum=0)
        source = open_source(source, self.label)
        labelled = self.label is not None and (
            (shuffle or source.has(self.label)) if labels is None else labels
        )
        if negative_rate != 1:
            _checks.positive("negative_rate", negative_rate, below=1)
            if not (labelled and learnt and learnt.binary):
                raise _checks.invalid("negative_rate", "1 without a binary label", negative_rate)
        rows = EncodedRows(Reading(self, source, labelled, negative_rate, max_cache_bytes))
        return _dataset.Batching(rows, batch_size, shuffle, seed).dataset()

    def inputs(self) -> dict[str, keras.KerasTensor]:
        """The `keras.Input`s that match the batches of `dataset()`."""
        self.freeze()
        return {
            name: keras.Input(tuple(tensor.shape[1:]), dtype=tensor.dtype.name, name=name)
            for name, tensor in self.tensors.items()
        }

    def freeze(self) -> Self:
        """Forbids `adapt` from now on, and returns this spec. Layers built on a spec call it."""
        self._frozen = bool(self._state)
        return self

    @property
    def features(self) -> tuple[Feature, ...]:
        return self._features

    @property
    def label(self) -> str | None:
        return self._label

    @property
    def weight(self) -> str | None:
        return self._weight

    @property
    def field_names(self) -> list[str]:
        """The fields, in order: a column's name or, for a timestamp, such as `time.hour`."""
        return [name for feature in self.features for name in feature.field_names]

    @property
    def columns(self) -> list[str]:
        """The columns that the features read, which are also the inputs of an export."""
        return [feature.name for feature in self.features]

    @property
    def fields(self) -> tuple[Field, ...]:
        """Each feature with what was learnt about it, its embedding rows and its slots."""
        return self._state.fields

    @property
    def num_rows(self) -> int:
        """How many rows the spec was adapted on."""
        return self._state.learnt.rows

    @property
    def num_embeddings(self) -> int:
        """How many rows the embedding table has."""
        return table_size(self.fields)

    @property
    def label_statistics(self) -> LabelStatistics | None:
        return self._state.learnt.label

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that `infer` did not use, and why."""
        return dict(self._state.left_out)

    @property
    def encoder(self) -> Encoder:
        """The `tf.Module` that maps a dict of raw tensors to `ids`, `values` and `keys`."""
        return self._state.encoder

    @property
    def tensors(self) -> dict[str, tf.TensorSpec]:
        """What a batch holds.

        One tensor has no columns and is there for its name, a digest of the spec. It makes Keras
        refuse the batches of any other spec, which would otherwise score as nonsense.
        """
        slots = self.fields[-1].slots.stop
        return {
            "ids": tf.TensorSpec([None, slots], tf.int32),
            "values": tf.TensorSpec([None, slots], tf.float32),
            "keys": tf.TensorSpec([None, len(self.fields)], tf.int64),
            self.marker: tf.TensorSpec([None, 0], tf.float32),
        }

    def encode(self, columns: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Turns one raw tensor for each feature, as an export takes them, into a batch."""
        with tf.device("CPU"):
            return self.marked(self.encoder({name: columns[name] for name in self.columns}))

    def marked(self, batch: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Adds this spec's mark to `ids`, `values` and `keys`, which makes them a batch."""
        return {**batch, self.marker: batch["values"][:, :0]}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the spec as JSON."""
        pathlib.Path(path).write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads what `save` wrote."""
        try:
            return cls.from_json(pathlib.Path(path).read_text(encoding="utf-8"))
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} cannot be read as a FeatureSpec: {error!r}") from None

    def to_json(self) -> str:
        config: dict[str, Any] = {
            "version": FORMAT_VERSION,
            "label": self.label,
            "weight": self.weight,
            "features": [feature.get_config() for feature in self.features],
            "adapted": self._adapted and self._adapted.get_config(),
        }
        return json.dumps(config)

    @classmethod
    def from_json(cls, text: str) -> Self:
        config = json.loads(text)
        if config["version"] != FORMAT_VERSION:
            raise ValueError(
                f"This spec has format {config['version']}, and this tfctr reads format "
                f"{FORMAT_VERSION}. Upgrade tfctr."
            )
        spec = cls(map(Feature.from_config, config["features"]), config["label"], config["weight"])
        if config["adapted"]:
            spec._adapted = Adapted.from_config(spec.features, config["adapted"])
        return spec

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        if self._adapted:
            return _summary.summarize(self).text()
        return f"FeatureSpec({list(self.features)}, label={self.label!r}), not adapted"

    def _repr_html_(self) -> str | None:
        return _summary.summarize(self).html() if self._adapted else None

    @property
    def marker(self) -> str:
        """The name of the tensor that marks this spec's batches."""
        return f"same_spec_{self._state.digest}"

    @property
    def _state(self) -> Adapted:
        if self._adapted is None:
            raise ValueError(
                "This FeatureSpec has not been adapted. Call spec.adapt(training_rows) first, or "
                "make it with FeatureSpec.infer."
            )
        return self._adapted


def _features(argument: str, features: Iterable[Feature]) -> tuple[Feature, ...]:
    checked = tuple(features) if isinstance(features, Iterable) else (None,)
    if not all(isinstance(feature, Feature) for feature in checked):
        raise _checks.invalid(argument, "a list of features, such as tfctr.Categorical", features)
    return checked


def _checked(
    features: Iterable[Feature], label: str | None, weight: str | None
) -> tuple[Feature, ...]:
    if not (features := _features("features", features)):
        raise _checks.invalid("features", "at least one feature", features)
    if weight is not None and label is None:
        raise _checks.invalid("label", "given along with `weight`", label)
    names = [name for f in features for name in {f.name, *f.field_names}]
    names += filter(None, [label, weight])
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise ValueError(f"Column {repeated[0]!r} is named twice among features, label and weight.")
    if label is not None and label.casefold() in {f.name.casefold() for f in features}:
        raise ValueError(f"The label {label!r} is also a feature, in another letter case.")
    text = [feature for feature in features if isinstance(feature, TextFeature)]
    owners = [feature.name for feature in text if feature.share is None]
    for feature in text:
        if feature.owner not in owners:
            expected = f"a categorical feature with rows of its own, one of {owners}"
            raise _checks.invalid("share", expected, feature.share)
    return features
