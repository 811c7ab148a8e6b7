"""The description of a data set's features."""

import collections
import functools
import json
import os
import pathlib
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from tfctr._utils import _checks, _cluster, _display, _writing
from tfctr.data._dataset import Batches
from tfctr.data._rows import EncodedRows, Encoding, Reading
from tfctr.features import _adapt, _declaration, _infer, _labels, _layout, _stored, _summary
from tfctr.features._adapt import Adapted
from tfctr.features._drift import Drift, Monitor
from tfctr.features._encoder import Encoder
from tfctr.features._from_ids import FromIds
from tfctr.features._labels import LabelReader, Labels
from tfctr.features._profile import Profile
from tfctr.features.kinds._feature import Feature
from tfctr.features.kinds._field import Field
from tfctr.features.kinds._learner import Extension
from tfctr.features.targets._target import LabelStatistics, Target
from tfctr.io import DataError, Source
from tfctr.io._blank_rows import read_rows, without_blank_rows
from tfctr.io._open import SourceLike, open_source

MARKER = "same_spec_"


class FeatureSpec:
    """Which columns are features, and what was learnt about them.

    A spec turns raw rows into batches, tells layers their sizes, and travels inside saved models
    and exports. Print it to see what was decided for each column.

    Args:
        features: The columns to use, in the order of the fields.
        label: The column to predict, a target such as `tfctr.Rate("ctr")`, or a list of these. A
            bare name is `tfctr.Binary`, or `tfctr.Regression` for a model with that `task`.
        weight: A column of sample weights. Only their ratios matter.

    Examples:
        >>> spec = tfctr.FeatureSpec([tfctr.Categorical("site"), tfctr.Numeric("price")], "click")
        >>> log = {"site": ["a", "a", "b"], "price": [0.5, 2.0, None], "click": [1, 0, 0]}
        >>> batch, labels = next(iter(spec.adapt(log).dataset(log)))
        >>> batch["ids"].numpy().tolist()
        [[2, 4], [2, 5], [1, 3]]
    """

    def __init__(
        self, features: Iterable[Feature], label: Labels = None, weight: str | None = None
    ) -> None:
        self._features, self._labels = _features("features", features), _labels.declared(label)
        self._weight = weight
        self._adapted: Adapted | None = None
        self._left_out: dict[str, str] = {}
        self._frozen = False
        self._check()

    @classmethod
    def infer(
        cls,
        source: SourceLike,
        label: Labels = None,
        *,
        exclude: Iterable[str] = (),
        overrides: Iterable[Feature] = (),
        weight: str | None = None,
        exact_keys: bool = False,
    ) -> Self:
        """Declares a feature for each column, by what it holds, and adapts to the source.

        Columns that are constant, or different in every row, are left out.

        Args:
            source: The training rows. They are read twice.
            label: The column to predict, a target, or a list of these.
            exclude: Columns not to use, such as those that leak the label.
            overrides: Features declared by hand, in place of the inferred ones.
            weight: A column of sample weights.
            exact_keys: That option of `tfctr.Categorical`, for the categories that are inferred.
        """
        labels = _labels.declared(label)
        source = open_source(source, *map(_labels.name_of, labels[:1]))
        excluded = [exclude] if isinstance(exclude, str) else exclude
        by_hand = _features("overrides", overrides)
        features, left_out = _infer.declare(source, labels, weight, excluded, by_hand, exact_keys)
        spec = cls(features, labels, weight).adapt(source)
        sharing = [feature for feature in features if feature.owner != feature.name]
        useless = _infer.useless(spec.fields, spec.num_rows, [*by_hand, *sharing])
        if not (kept := [feature for feature in spec.features if feature.name not in useless]):
            raise DataError(f"{source.name} has no columns to learn from: {left_out | useless}")
        return cls(kept, labels, weight)._holding(spec._state, left_out | useless)

    def adapt(self, source: SourceLike) -> Self:
        """Learns vocabularies and buckets from the training rows, and returns this spec."""
        if self._frozen:
            raise ValueError(
                "A model is built on this spec, so it cannot change. Adapt a new one: "
                "tfctr.FeatureSpec(spec.features, spec.label, spec.weight)."
            )
        adapted = _adapt.learn(self.open(source), self.features, self._labels, self.weight)
        self._features = tuple(f.settled(adapted.states[f.name]) for f in self.features)
        return self._holding(adapted, {})

    def extended(self, source: SourceLike, *, forget_after: int | None = None) -> Self:
        """Returns a new spec that also knows the values that are new in a source.

        A value enters once it has come `min_count` times, in this source or over several. Known
        values keep their ids and keys, and numbers their buckets. `tfctr.grow` carries a model over
        to the result.

        Args:
            source: The later rows.
            forget_after: Lets a new value take the row of one that has been absent from this many
                extensions in a row, as `tfctr.retrain` does. By default no value ever leaves.
        """
        after = _checks.optional_integer("forget_after", forget_after)
        rows = self.open(source)
        if self._is_labelled(rows):
            rows = without_blank_rows(rows)
        extension = Extension(self.num_embeddings, after)
        adapted = _adapt.extend(rows, self.features, self._profiled, extension)
        return type(self)(self.features, self._labels, self.weight)._holding(adapted, self.left_out)

    def check(self, source: SourceLike) -> Drift:
        """Compares a source with the training rows, field by field. It needs no labels.

        Returns:
            The shares of unseen, missing and truncated values, and the shifts of the others. It
            prints as a table, and its `drifted` names the fields that are far from training.

        Examples:
            >>> log = tfctr.datasets.synthetic_clicks(2000).to_pandas()
            >>> spec = tfctr.FeatureSpec.infer(log, label="click")
            >>> drift = spec.check(log.assign(site=log.site.str.upper()))
            >>> drift.drifted, drift.unseen["site"]
            (['site'], 1.0)
        """
        label = next(iter(self.label_columns), None)
        return self.monitor().check(read_rows(self.open(source), self.columns, label))

    def monitor(self) -> Monitor:
        """Makes what compares the rows of one pass with the training rows."""
        known = self._profiled.histograms
        profiles = [Profile.of(f, self.num_rows, known.get(f.name, ())) for f in self.fields]
        return Monitor(profiles, self.features, self.encoder.encode_block)

    @property
    def witnesses(self) -> Sequence[int]:
        """Hashes of a few training rows, which tell whether another log overlaps with them."""
        return self._profiled.witnesses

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
        64 MB, in a temporary file. A file that is replaced is read again before the next epoch;
        rows that are appended to one are left out.

        Args:
            source: The rows. Their columns may come in any order, among others.
            batch_size: Rows in a batch. The default is 1024, or for shuffled batches, less if
                that is needed to make about 100 steps of an epoch.
            shuffle: Whether to mix the rows, anew for each epoch. Otherwise they keep their order.
            seed: Fixes the shuffling and the negatives, as `keras.utils.set_random_seed` also does.
            labels: Whether to read the label and the weight. By default, if the source has the
                label or is shuffled.
            negative_rate: The share of the rows without a click to keep. Those that are kept weigh
                more in turn, so the model, and its export, still predict true probabilities.
            max_cache_bytes: The cap on the temporary file; by default half of the free space. Past
                it, every epoch reads the source again.

        Returns:
            Batches of `x`, `(x, label)` or `(x, label, weight)`, where `x` matches `inputs()` and
            the label is `[batch, 1]`. Weights are divided by their mean. Several labels, and their
            weights, are dicts by name, and a missing label has a weight of 0.
        """
        batch_size = _checks.optional_integer("batch_size", batch_size)
        seed = _checks.optional_integer("seed", seed, minimum=0, maximum=2**63 - 1)
        max_cache_bytes = _checks.optional_integer("max_cache_bytes", max_cache_bytes, minimum=0)
        source = self.open(source)
        encoding = self._encoding(
            (shuffle or self._is_labelled(source)) if labels is None else labels
        )
        if negative_rate != 1:
            _checks.positive("negative_rate", negative_rate, below=1)
            if not any(encoding.clicks):
                raise _checks.invalid("negative_rate", "1 without a binary label", negative_rate)
        if seed is None:  # Should TensorFlow share the batches out, all workers must draw alike.
            drawn = _cluster.num_workers() == 1 and (shuffle or negative_rate < 1)
            seed = random.getrandbits(31) if drawn else 0
        rows = EncodedRows(Reading(encoding, source, negative_rate, seed, max_cache_bytes))
        return Batches.of(rows, batch_size, seed if shuffle else None, self.num_rows)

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
    def label(self) -> Any:
        """The label's column or, if there are several, a list of them."""
        names = [*map(_labels.name_of, self._labels)]
        return names if len(names) > 1 else next(iter(names), None)

    @property
    def targets(self) -> tuple[Target, ...]:
        """The labels, each with its statistics. A bare name is `Binary` if its rows were."""
        known = self._adapted.labels if self._adapted else {}
        return tuple(_labels.target_of(x, known.get(_labels.name_of(x))) for x in self._labels)

    def targets_for(self, task: str | None) -> tuple[Target, ...]:
        """The labels as a model with this `task` predicts them. A spec without any gives one."""
        _checks.choice("task", task, ("binary", "regression", None))
        known, labels = self._state.labels, self._labels or ("label",)
        return tuple(_labels.predicted(x, known.get(_labels.name_of(x)), task) for x in labels)

    @property
    def label_columns(self) -> list[str]:
        """The columns of the labels, and then that of the weight."""
        return [*map(_labels.name_of, self._labels), *filter(None, [self.weight])]

    def label_reader(self) -> LabelReader:
        """Makes what reads `{name: (labels, weights)}` from the blocks of one pass."""
        return LabelReader(self.targets, self.weight)

    def open(self, source: SourceLike) -> Source:
        """Opens a source, giving the label's name to the labels of a dataset of pairs."""
        return open_source(source, *self.label_columns[:1])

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

    @functools.cached_property
    def fields(self) -> tuple[Field, ...]:
        """Each feature with what was learnt about it, its embedding rows and its slots."""
        return _layout.lay_out(self.features, self._state.states)

    @property
    def num_rows(self) -> int:
        """How many rows the spec was adapted on."""
        return self._state.rows

    @property
    def num_embeddings(self) -> int:
        """How many rows the embedding table has."""
        return _layout.table_size(self.fields)

    @property
    def label_statistics(self) -> LabelStatistics | None:
        """What was learnt about the label, or the first of several."""
        return next(iter(self._state.labels.values()), None)

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that `infer` did not use, and why."""
        return dict(self._left_out)

    @functools.cached_property
    def encoder(self) -> Encoder:
        """The `tf.Module` that maps a dict of raw tensors to `ids`, `values` and `keys`."""
        return Encoder(self.fields)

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
        """Writes the spec as JSON, with its vocabularies as text. It replaces a file only whole."""
        with _writing.replacing(path) as draft:
            draft.write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads what `save` wrote."""
        try:
            return cls.from_json(pathlib.Path(path).expanduser().read_text(encoding="utf-8"))
        except _declaration.UnknownKind:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} cannot be read as a FeatureSpec: {error!r}") from None

    def to_json(self) -> str:
        adapted = self._adapted and {
            "identity": self._identity,
            "left_out": self._left_out,
            **self._profiled.get_config(self.features),
        }
        config = {
            "version": _stored.FORMAT,
            "labels": [x if isinstance(x, str) else x.get_config() for x in self._labels],
            "weight": self.weight,
            "features": [feature.get_config() for feature in self.features],
            "adapted": adapted,
        }
        return _declaration.to_json(config)

    @classmethod
    def from_json(cls, text: str) -> Self:
        config = _stored.migrated(json.loads(text))
        labels = [x if isinstance(x, str) else Target.from_config(x) for x in config["labels"]]
        spec = cls(map(Feature.from_config, config["features"]), labels, config["weight"])
        if adapted := config["adapted"]:
            spec._holding(Adapted.from_config(spec.features, adapted), adapted["left_out"])
            spec._identity = adapted["identity"]
        return spec

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        if self._adapted:
            return self._table().text()
        return f"FeatureSpec({list(self.features)}, label={self.label!r}), not adapted"

    def _repr_html_(self) -> str | None:
        return self._table().html() if self._adapted else None

    @property
    def marker(self) -> str:
        """The name of the tensor that marks this spec's batches."""
        return MARKER + self._identity

    @functools.cached_property
    def _identity(self) -> str:
        return _stored.identity(self.fields)

    @property
    def _state(self) -> Adapted:
        if self._adapted is None:
            raise ValueError(
                "This FeatureSpec has not been adapted. Call spec.adapt(training_rows) first, or "
                "make it with FeatureSpec.infer."
            )
        return self._adapted

    @property
    def _profiled(self) -> Adapted:
        if self._state.sample is not None:
            with tf.init_scope(), tf.device("CPU"):
                self._adapted = self._state.profiled(self.fields, self.encoder)
        return self._state

    def _holding(self, adapted: Adapted, left_out: dict[str, str]) -> Self:
        for derived in "encoder", "_from_ids", "_identity":
            vars(self).pop(derived, None)
        self.fields = _layout.lay_out(self.features, adapted.states)
        self._adapted, self._left_out = adapted, left_out
        return self

    def _is_labelled(self, source: Source) -> bool:
        return any(source.has(_labels.name_of(label)) for label in self._labels)

    @functools.cached_property
    def _from_ids(self) -> FromIds | None:
        return FromIds.of(self.fields)

    def _encoding(self, labelled: bool) -> Encoding:
        targets = self.targets if labelled else ()
        restored = ("values", "keys") if self._from_ids else ()
        return Encoding(
            {name: x for name, x in self.tensors.items() if name not in restored},
            columns=[*self.columns, *self.label_columns * labelled],
            encode=self.encoder.block_ids if self._from_ids else self.encoder.encode_block,
            restore=self._from_ids or dict,
            labels=[target.name for target in targets],
            label_reader=self.label_reader,
            clicks=[target.is_probability for target in targets],
            weighted=bool(self.weight) or len(targets) > 1,
        )

    def _table(self) -> _display.Table:
        parts = self.fields, self.targets, self.weight, self.num_rows, self.left_out
        return _summary.summarize(*parts)

    def _check(self) -> None:
        if not self.features:
            raise _checks.invalid("features", "at least one feature", self.features)
        if self.weight is not None and not self._labels:
            raise _checks.invalid("label", "given along with `weight`", None)
        names = [name for f in self.features for name in {f.name, *f.field_names}]
        for name, count in collections.Counter(names + self.label_columns).items():
            if count > 1:
                raise ValueError(
                    f"Column {name!r} is named twice among features, label and weight."
                )
        for label in map(_labels.name_of, self._labels):
            if label.casefold() in map(str.casefold, self.columns):
                raise ValueError(f"The label {label!r} is also a feature, in another letter case.")
        owners = dict.fromkeys(f.name for f in self.features if f.owner == f.name)
        for feature in self.features:
            if feature.owner not in owners:
                expected = f"a feature with rows of its own, one of {list(owners)}"
                raise _checks.invalid("share", expected, feature.owner)


def _features(argument: str, features: Iterable[Feature]) -> tuple[Feature, ...]:
    checked = tuple(features) if isinstance(features, Iterable) else (None,)
    if not all(isinstance(feature, Feature) for feature in checked):
        raise _checks.invalid(argument, "a list of features, such as tfctr.Categorical", features)
    return checked
