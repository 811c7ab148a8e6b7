"""Click rates and counts of values, and of their combinations."""

from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _bloom, _checks, _hashing
from tfctr.features import FeatureSpec
from tfctr.features.kinds._field import UNSEEN, by_slot
from tfctr.layers import _count_plan
from tfctr.layers import _count_table as table
from tfctr.layers._count_table import CountTable, Entries, Tally
from tfctr.layers._cross_base import Shape
from tfctr.layers._spec_layer import Batch, SpecLayer

_FILTER_WORDS = 1 << 14, 1 << 23
_MAX_UNEVEN = 1 << 15
_FULL, _FADE = 0.9, 0.98  # In a table this full, older rows count for less, so new keys find room.


@keras.saving.register_keras_serializable("tfctr")
class Counts(SpecLayer):
    """Says how often a row's values, and some pairs and triples of them, came and were clicked.

        rate  = logit((clicks + a p) / (n + a)) − logit(p)
        count = (max(log(1 + n), its least in training) − its mean in training) / 2

    `p` is the label's mean and `a` the smoothing. For regression, the rate is the smoothed mean of
    the standardised label. It maps a batch to `[batch, 2 · combinations · labels]`.

    The `fit` of a `tfctr.Model` counts the rows before it trains on them. With a `keras.Model`, or
    a loop of your own, call `update`. A row's features put it in one of 8 folds, and in training it
    reads only the other seven, so its own label and those of its copies never reach it. Scoring
    reads seven eighths of all the rows' sums, so that `n` is on the same scale.

    Args:
        spec: An adapted spec with a label.
        combinations: Lists of fields, by name. By default every field, and some pairs and triples
            with the two that have the most values.
        smoothing: How many rows at the mean label each rate starts from.
        max_keys: The most values and combinations of them that are kept, the most frequent first.
            Each takes 84 bytes, and 20 in an export.

    Examples:
        >>> log = tfctr.datasets.synthetic_clicks(1000)
        >>> spec = tfctr.FeatureSpec.infer(log, label="click")
        >>> counts = tfctr.layers.Counts(spec, [["site"], ["site", "device"]])
        >>> counts(spec.inputs()).shape
        (None, 4)
        >>> counts.update(spec.dataset(log)), counts.update(spec.dataset(log))
        (1000, 0)
    """

    def __init__(
        self,
        spec: FeatureSpec,
        combinations: Sequence[Sequence[str]] | None = None,
        *,
        smoothing: float = 2.0,
        max_keys: int = 3_000_000,
        **kwargs: Any,
    ) -> None:
        super().__init__(spec, **kwargs)
        self.autocast = False  # A row's fold depends on the bits of its values.
        if not spec.targets:
            raise _checks.invalid("spec", "one with a label, for counts", spec.label)
        if combinations is None:
            combinations = _count_plan.combinations(spec)
        self.smoothing = _checks.positive("smoothing", smoothing)
        self.max_keys = _checks.integer("max_keys", max_keys, table.WAYS, maximum=1 << 27)
        self._members = _members(spec, combinations)
        self._is_rate = np.array([target.is_probability for target in spec.targets])
        statistics = [target.statistics for target in spec.targets]
        self._means = np.array([s.mean if s else 0.5 for s in statistics])
        self._spreads = np.array([(s and s.spread) or 1.0 for s in statistics])

    @property
    def combinations(self) -> list[list[str]]:
        names = self.spec.field_names
        return [[names[i] for i in own if i < len(names)] for own in self._members]

    def build(self, input_shape: Any = None) -> None:
        def state(name: str, *shape: int, dtype: str = "float32") -> keras.Variable:
            return self.add_weight(
                shape,
                "zeros",
                dtype,
                trainable=False,
                autocast=False,
                name=name,
                aggregation="none",
            )

        labels, fields = len(self._means), len(self.spec.fields)
        room = _count_plan.capacity(self.spec, [own[own < fields] for own in self._members])
        buckets = max(min(room, self.max_keys // labels) // table.WAYS, 1)
        words = np.clip(1 << self.spec.num_rows.bit_length(), *_FILTER_WORDS)
        self.stored_keys = state("keys", buckets, table.WAYS, dtype="int64")
        # A place's sums and its number among the uneven ones, which one read then fetches.
        self.totals = state("totals", buckets * table.WAYS, 2 * labels + 1)
        self.folds = state("folds", buckets * table.WAYS * table.FOLDS, labels, 2)
        uneven = min(buckets * table.WAYS // 2, _MAX_UNEVEN)
        self.uneven_folds = state("uneven_folds", uneven * table.FOLDS, labels, 2)
        self.centers = state("centers", len(self._members), labels)
        self.floors = state("floors", len(self._members), labels)
        self.gates = state("gates", len(self._members), 2 * labels)
        self.counted = state("counted", int(words), dtype="int64")

    def call(self, inputs: Batch, training: bool | None = None) -> tf.Tensor:
        places, found = self._find(tf.transpose(self._keys(inputs)))
        sums = self._without_own_fold(places, self._fold(inputs)[:, None], training)
        n, clicks = tf.unstack(sums * found[..., None, None], axis=3)

        a, p = self.smoothing, np.clip(self._means, 1e-6, 1 - 1e-6).astype(np.float32)
        n = tf.maximum(n, 0.0)
        odds = (tf.maximum(clicks, 0.0) / p + a) / (tf.maximum(n - clicks, 0.0) / (1 - p) + a)
        rate = tf.where(self._is_rate, tf.math.log(odds), clicks / (n + a))
        count = (tf.maximum(tf.math.log1p(n), self.floors) - self.centers) / 2
        x = tf.concat([rate, count], axis=2) * self.gates
        return tf.cast(tf.reshape(x, [-1, x.shape[1] * x.shape[2]]), self.compute_dtype)

    def update(
        self,
        batches: Iterable[Any],
        *,
        endless: bool = False,
        gather: Callable[[np.ndarray], list[np.ndarray]] | None = None,
    ) -> int:
        """Counts the rows of one pass, except those that an earlier pass has counted.

        A row is known by its features and labels, so one that equals an earlier pass's is skipped.
        After some 90 million rows the record of them is full, and starts again.

        Args:
            batches: Those of `spec.dataset`, with labels.
            endless: Whether they go round and round. Equal rows among them then count once.
            gather: Among several workers, maps this one's array to those of all.

        Returns:
            How many rows were new.
        """
        if not self.built:
            self.build()
        before = self.counted.numpy()
        counted = np.zeros_like(before) if _bloom.is_full(before) else before.copy()
        empty = Entries(np.zeros(0, np.int64), np.zeros((0, len(self._means), 2), np.float32))
        tally, rows = self._tally(empty), 0
        for x, y, weights in map(self._arrays, batches):
            identities = self._identities(x, y)
            new = ~_is_counted(before, identities)
            if endless:
                new &= ~_is_counted(counted, identities)
                new &= np.isin(np.arange(len(y)), np.unique(identities[0], return_index=True)[1])
            if new.any():
                _bloom.add(counted, identities[0][new])
                tally.add(self._entries({k: a[new] for k, a in x.items()}, y[new], weights[new]))
                rows += int(new.sum())
        parts = [tally.entries()]
        if gather:
            parts = list(map(Entries, *map(gather, parts[0])))
            counted = np.bitwise_or.reduce(gather(counted))
        if any(len(part.keys) for part in parts):
            held = self._table()
            keys, sums = held.entries()[0]
            fade = _FADE if np.mean(held.keys != 0) > _FULL else 1
            tally = self._tally(Entries(keys, sums * np.float32(fade)))
            for part in parts:
                tally.add(part.by_combination(len(self._members)))
            self._hold(tally.entries(), counted)
        return rows

    def recogniser(self) -> Callable[[Any], np.ndarray]:
        """A function that marks the rows of a labelled batch that have been counted by now."""
        words = self.counted.numpy()
        return lambda batch: _is_counted(words, self._identities(*self._arrays(batch)[:2]))

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        """Stores the entries alone. They load into a table of any size."""
        store["keys"], store["sums"] = self._table().entries()[0]
        store["counted"] = self.counted.numpy()

    def load_own_variables(self, store: Mapping[str, Any]) -> None:
        if "keys" not in list(store.keys()):
            raise ValueError("These weights have no counts. Build the model with counts=False.")
        counted = _bloom.resized(np.asarray(store["counted"]), self.counted.shape[0])
        self._hold(Entries(np.asarray(store["keys"]), np.asarray(store["sums"])), counted)

    def compute_output_shape(self, input_shape: dict[str, Shape]) -> Shape:
        return input_shape["ids"][0], 2 * len(self._members) * len(self._means)

    def get_config(self) -> dict[str, Any]:
        options = {"smoothing": self.smoothing, "max_keys": self.max_keys}
        return {**super().get_config(), "combinations": self.combinations, **options}

    def _keys(self, inputs: Batch) -> tf.Tensor:
        """The keys as `[combinations, batch]`. Like `_fold`, they are a stored format."""
        fields = tf.transpose(_hashing.mix(inputs["keys"]))
        fields = tf.concat([fields, tf.zeros_like(fields[:1])], axis=0)  # For the padding.
        keys = _hashing.mix(tf.reduce_sum(tf.gather(fields, self._members), axis=1))
        numbers = np.arange(1, len(self._members) + 1)[:, None]
        return tf.bitwise.bitwise_and(keys, table.KEY_BITS) + numbers

    def _find(self, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each key's place in the table, and 1 if it has one, or else 0."""
        buckets = _hashing.bucket(keys, self.stored_keys.shape[0])
        matches = tf.cast(tf.gather(self.stored_keys.value, buckets) == keys[..., None], tf.float32)
        ways = tf.reduce_sum(matches * np.arange(table.WAYS, dtype=np.float32), axis=2)
        return buckets * table.WAYS + tf.cast(ways, tf.int64), tf.reduce_sum(matches, axis=2)

    def _without_own_fold(
        self, places: tf.Tensor, fold: tf.Tensor, training: bool | None
    ) -> tf.Tensor:
        """Scoring takes an average fold off, which wastes no rows, unless a key's folds differ."""
        totals, uneven = tf.split(tf.gather(self.totals.value, places), [-1, 1], axis=2)
        totals = tf.reshape(totals, [-1, places.shape[1], *self.folds.shape[1:]])
        if training:
            return totals - tf.gather(self.folds.value, places * table.FOLDS + fold)
        rows = tf.cast(uneven[..., 0], tf.int64) * table.FOLDS + fold
        own = tf.gather(self.uneven_folds.value, rows)
        return totals - tf.where(uneven[..., None] > 0, own, totals / table.FOLDS)

    def _fold(self, inputs: Batch) -> tf.Tensor:
        """Values that `extended` added count as unseen here, so that a row never changes folds."""
        ids = tf.cast(inputs["ids"], tf.int64)
        ids = tf.where(self._is_added(ids), self._unseen_rows(), ids)
        slots = ids + _rounded_bits(inputs["values"]) * 2**32
        row = tf.reduce_sum(_hashing.mix(slots), axis=1)
        return _hashing.bucket(row, table.FOLDS)

    def _is_added(self, ids: Any) -> Any:
        return ids >= max(field.rows.stop for field in self.spec.fields)

    def _unseen_rows(self) -> np.ndarray:
        rows = np.array([field.unseen_row for field in self.spec.fields], np.int64)
        return by_slot(self.spec.fields, rows)

    def _identities(self, x: Batch, y: np.ndarray) -> list[np.ndarray]:
        """A hash of each row and, if the spec was extended, the one that it had before that."""
        fields = self.spec.fields
        numbers = np.hstack([_rounded_bits(x["values"]), _bits(y), self._fold(x)[:, None]])
        rest = numbers + (np.arange(numbers.shape[1]) << 32)
        spellings = [x["keys"]]
        if (added := self._is_added(x["ids"])[:, [f.slots[0] for f in fields]]).any():
            unseen = np.array([UNSEEN ^ _hashing.salt(field.name) for field in fields])
            spellings.append(np.where(added, unseen, x["keys"]))
        return [_hashing.mix(np.hstack([keys, rest])).numpy().sum(axis=1) for keys in spellings]

    def _arrays(self, batch: Any) -> tuple[Batch, np.ndarray, np.ndarray]:
        """A batch in NumPy, with its labels and their weights as `[rows, labels]`."""
        x, y, weights = keras.utils.unpack_x_y_sample_weight(batch)
        names = [target.name for target in self.spec.targets]

        def columns(given: Any) -> np.ndarray:
            each = [given[name] if isinstance(given, Mapping) else given for name in names]
            return np.stack(list(map(np.ravel, each)), axis=1).astype(np.float32)

        y = columns(y)
        x = {name: np.asarray(x[name]) for name in ("ids", "values", "keys")}
        return x, y, np.ones_like(y) if weights is None else columns(weights)

    def _entries(self, x: Batch, y: np.ndarray, weights: np.ndarray) -> list[Entries]:
        """Those of each combination."""
        keys = self._keys(x).numpy() | self._fold(x).numpy() << table.FOLD_SHIFT
        y = np.where(self._is_rate, y, (y - self._means) / self._spreads)
        sums = np.stack([weights, weights * y], axis=2).astype(np.float32)
        return [Entries(own, sums) for own in keys]

    def _tally(self, start: Entries) -> Tally:
        return Tally(3 * self.totals.shape[0], start.by_combination(len(self._members)))

    def _table(self) -> CountTable:
        totals = self.totals.numpy()[:, :-1].reshape(-1, *self.folds.shape[1:])
        return CountTable(self.stored_keys.numpy(), totals, self.folds.numpy())

    def _hold(self, entries: Entries, counted: np.ndarray) -> None:
        held = CountTable.of(entries, self.stored_keys.shape[0])
        trust = _count_plan.in_training(held, len(self._members), self.smoothing)
        numbers, uneven_folds = held.uneven(self.uneven_folds.shape[0] // table.FOLDS)
        totals = np.column_stack([held.totals.reshape(len(numbers), -1), numbers])
        values = held.keys, totals, held.folds, uneven_folds, *trust, counted
        for variable, value in zip(self.weights, values, strict=True):
            variable.assign(value.astype(variable.dtype, copy=False))


def _members(spec: FeatureSpec, combinations: Sequence[Sequence[str]]) -> np.ndarray:
    """The positions of each combination's fields, padded with the one after the last."""
    positions = {name: i for i, name in enumerate(spec.field_names)}
    lists = [[own] if isinstance(own, str) else list(own) for own in combinations]
    if not 0 < len(lists) <= table.MAX_COMBINATIONS or not all(
        own and set(own) <= positions.keys() for own in lists
    ):
        expected = f"1 to {table.MAX_COMBINATIONS} lists of the fields {spec.field_names}"
        raise _checks.invalid("combinations", expected, combinations)
    members = np.full((len(lists), max(map(len, lists))), len(positions), np.int32)
    for row, own in zip(members, lists, strict=True):
        row[: len(own)] = [positions[name] for name in own]
    return members


def _bits(x: Any) -> tf.Tensor:
    return tf.cast(tf.bitcast(tf.cast(x, tf.float32), tf.int32), tf.int64)


def _rounded_bits(values: Any) -> tf.Tensor:
    """Keeps three bits of each mantissa, as the last bits depend on the kernel that computed them.

    The offset is irregular, so that no simple fraction lies where the rounding changes.
    """
    return tf.bitwise.bitwise_and(_bits(values) + 0x6A09E, -(1 << 20))


def _is_counted(words: np.ndarray, identities: list[np.ndarray]) -> np.ndarray:
    return np.any([_bloom.holds(words, hashes) for hashes in identities], axis=0)
