"""A table of trainable rows, with an L2 penalty whose cost does not grow with the table."""

from collections.abc import Mapping, MutableMapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks, _cluster, _xla
from tfctr.features.kinds._field import MAX_ROWS

# Up to this many numbers, updating a whole table costs about as little as updating a batch's rows.
SMALL_TABLE = 1 << 21
_MANY_LOOKUPS = 500  # In a row. For fewer, XLA's faster gather does not repay its call.


class Table(keras.layers.Layer):
    """The base of the layers that look rows up.

    The penalty `l2 · Σ w²` is on the whole table, and applies in training only. A small table adds
    it as it stands. That would make every step of a large table touch every row, so there each
    lookup pays for its own row, weighted by the steps per lookup that the row has had so far. Over
    many steps every row in use then pays the same, however frequent it is. For a rare row that is a
    stiff term, so the table tells `LazyAdam` its `curvature`.

    Attributes:
        is_grown: Whether `tfctr.grow` has carried it over to later rows. It then pays no penalty,
            which would wipe out the rows of the values that those lack.
    """

    is_grown = False

    def __init__(
        self, rows: int, width: int, *, initializer: Any, l2: float, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._shape = _checks.integer("rows", rows, maximum=MAX_ROWS), width
        self.l2 = _checks.number("l2", l2)
        # Nothing will shrink a large table's rows that are never looked up, so they start small.
        spread = 0.001 if self.l2 and not self.is_small else 0.01
        self.initializer = keras.initializers.get(
            initializer or keras.initializers.RandomNormal(stddev=spread)
        )

    def build(self, input_shape: Any = None) -> None:
        # Under mixed precision only the rows looked up are cast, and not the whole table.
        self.table = self.add_weight(
            name="table", shape=self._shape, initializer=self.initializer, autocast=False
        )
        self._dense_gather = _xla.Fused(tf.gather)
        self._sparse_gather = _xla.Gather(self.table)
        if self.l2 and not self.is_small:
            count = {"initializer": "zeros", "dtype": "int64", "trainable": False}
            count["aggregation"] = "none"  # Every replica counts the lookups of all.
            self.lookups = self.add_weight(name="lookups", shape=self._shape[:1], **count)
            self.steps = self.add_weight(name="steps", shape=(), **count)
            self._compiled_shares = _xla.Compiled(self._shares)
            self._squares = _xla.Fused(_weighted_squares)
            self._replicas = tf.distribute.get_strategy().num_replicas_in_sync
            self.table.curvature = self._curvature

    @property
    def is_small(self) -> bool:
        return self._shape[0] * self._shape[1] <= SMALL_TABLE

    def lookup(self, ids: tf.Tensor, training: bool | None) -> tf.Tensor:
        """Returns the rows at `ids`, and adds the penalty.

        Their gradient is sparse, unless a small table's penalty touches every row anyway.
        """
        penalized = training and self.l2 and self.trainable and not self.is_grown
        if penalized and self.is_small:
            table = tf.convert_to_tensor(self.table.value)
            self.add_loss(2 * self.l2 * tf.nn.l2_loss(table))
            return tf.cast(self._dense_gather(table, ids), self.compute_dtype)
        if training and (tf.TensorShape(ids.shape)[1:].num_elements() or 0) >= _MANY_LOOKUPS:
            rows = self._sparse_gather(ids)
        else:
            rows = tf.gather(self.table.value, ids)
        if penalized:
            self._penalize_rows(ids, rows)
        return tf.cast(rows, self.compute_dtype)

    def _penalize_rows(self, ids: tf.Tensor, rows: tf.Tensor) -> None:
        counted, replicas = tf.reshape(ids, [-1]), 1
        if replica := _cluster.replica_among_several():
            counted, replicas = replica.all_gather(counted, 0), replica.num_replicas_in_sync
        # Each replica counts as a step, which makes up for Keras dividing penalties among them.
        shares = tf.cast(self._compiled_shares(ids, counted, replicas), rows.dtype)
        self.add_loss(self.l2 * self._squares(rows, shares))

    def _shares(self, ids: tf.Tensor, counted: tf.Tensor, steps: int) -> tf.Tensor:
        """Counts steps and lookups. Without XLA, a replica would copy all counts to read some."""
        self.steps.value.assign_add(tf.constant(steps, tf.int64))
        self.lookups.value.scatter_add(tf.IndexedSlices(tf.ones_like(counted, tf.int64), counted))
        lookups = tf.gather(self.lookups.value, ids)
        return tf.cast(self.steps.value, tf.float32) / tf.cast(lookups, tf.float32)

    def _curvature(self, rows: tf.Tensor | None) -> tf.Tensor:
        """The second derivative of one lookup's penalty, as `[rows, 1]`, for `LazyAdam`."""
        if self.is_grown:
            return tf.zeros((), self.table.dtype)
        lookups = self.lookups.value if rows is None else tf.gather(self.lookups.value, rows)
        steps = tf.cast(self.steps.value, self.table.dtype) / self._replicas
        return 2 * self.l2 * steps / tf.maximum(tf.cast(lookups, steps.dtype), 1)[:, None]

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        super().save_own_variables(store)
        if self.is_grown:
            store["is_grown"] = np.ones(1)

    def load_own_variables(self, store: Mapping[str, Any]) -> None:
        names = list(store.keys())
        self.is_grown = "is_grown" in names
        super().load_own_variables({name: store[name] for name in names if name != "is_grown"})

    def get_config(self) -> dict[str, Any]:
        initializer = keras.initializers.serialize(self.initializer)
        return {**super().get_config(), "initializer": initializer, "l2": self.l2}


def _weighted_squares(rows: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(shares[..., None] * tf.square(rows))
