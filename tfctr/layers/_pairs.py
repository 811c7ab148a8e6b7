"""Which pairs of fields HCNet keeps, and where each one's weights are."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfctr._utils import _hashing

MAX_PAIRS = 50_000  # All pairs of 316 fields. A batch of 1,024 rows then needs several gigabytes.

Subset = np.ndarray | slice  # Of the unordered pairs.
ALL = slice(None)


class Pairs:
    """The pairs of `num_fields` fields that contain a key field, or all of them.

    There are `P` unordered pairs, and `2P` ordered ones, which are the shrinking network's outputs.
    Those of the key fields come first, field by field, and then those of the other fields.

    Attributes:
        left: For each unordered pair, its smaller field.
        right: Its larger field.
        owner: For each ordered pair `(i, j)`, the field `i` whose sum it enters.
        partner: Its `j`.
        unordered: Its position among the unordered pairs.
        from_left: For each unordered pair, the position of `(left, right)` among the ordered ones.
        from_right: That of `(right, left)`.
        blocks: The ordered pairs as one or two rectangles: `(owners, partners for each)`.
        field_order: Sorts the blocks' owners back into the order of the fields.
    """

    def __init__(self, num_fields: int, key_fields: Sequence[int] | None) -> None:
        is_key = np.full(num_fields, key_fields is None)
        is_key[list(key_fields or ())] = True
        keys, others = np.flatnonzero(is_key), np.flatnonzero(~is_key)
        if (count := len(keys) * (2 * num_fields - len(keys) - 1) // 2) > MAX_PAIRS:
            raise ValueError(
                f"A row has {count:,} pairs, and the limit is {MAX_PAIRS:,}. Use fewer fields, or "
                "give HCNet a few `key_fields`."
            )

        rest = np.arange(num_fields - 1)
        self.owner = np.append(keys.repeat(len(rest)), others.repeat(len(keys)))
        self.partner = np.append(rest + (rest >= keys[:, None]), np.tile(keys, len(others)))
        self.blocks = [(len(keys), len(rest))] + [(len(others), len(keys))] * bool(len(others))
        self.field_order = np.argsort(np.append(keys, others))

        smaller, larger = np.sort([self.owner, self.partner], axis=0)
        order = np.lexsort([self.owner, larger, smaller]).astype(np.int32)
        self.from_left, self.from_right = order[::2], order[1::2]
        self.left, self.right = self.owner[self.from_left], self.owner[self.from_right]
        self.unordered = np.argsort(order).astype(np.int32) // 2

    def __len__(self) -> int:
        return len(self.left)

    def keys(self, keys: tf.Tensor, which: Subset = ALL) -> tf.Tensor:
        """Maps int64 `[batch, f]` to a key for each pair that ignores its order: `[batch, P]`.

        `ALL` is arranged for XLA, and a list of pairs for a graph that runs op by op.
        """
        mixed = _hashing.mix(keys)
        if which is ALL:
            return self.join(mixed, mixed)
        rows = tf.transpose(mixed)  # Op by op, only whole rows are gathered quickly.
        return tf.transpose(tf.gather(rows, self.left[which]) + tf.gather(rows, self.right[which]))

    def join(self, left: tf.Tensor, right: tf.Tensor, which: Subset = ALL) -> tf.Tensor:
        """Adds, for each pair, its smaller field's entry of `left` and its other's of `right`."""
        return take(left, self.left[which]) + take(right, self.right[which])


def take(x: tf.Tensor, positions: np.ndarray) -> tf.Tensor:
    """`x[:, positions]`, gathered by flat index, because XLA would transpose for another axis."""
    starts = tf.range(tf.shape(x, tf.int64)[0])[:, None] * x.shape[1]
    return tf.gather(tf.reshape(x, [-1, *x.shape[2:]]), starts + positions.astype(np.int64))
