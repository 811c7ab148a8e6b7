"""Which pairs of fields HCNet keeps, and where each one's weights are."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfctr._utils import _hashing
from tfctr.layers import _exporting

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
        keys, others = int(is_key.sum()), int((~is_key).sum())
        if (count := keys * (2 * num_fields - keys - 1) // 2) > MAX_PAIRS:
            raise ValueError(
                f"A row has {count:,} pairs, and the limit is {MAX_PAIRS:,}. Use fewer fields, or "
                "give HCNet a few `key_fields`."
            )

        kept = (is_key[:, None] | is_key) & ~np.eye(num_fields, dtype=bool)
        owners = np.argsort(~is_key, kind="stable")
        rows, self.partner = np.nonzero(kept[owners])
        self.owner = owners[rows]
        self.left, self.right = np.nonzero(np.triu(kept))
        self.blocks = [(keys, num_fields - 1)] + [(others, keys)] * bool(others)
        self.field_order = np.argsort(owners)

        position = np.zeros(kept.shape, np.int32)
        position[self.owner, self.partner] = np.arange(len(self.owner))
        self.from_left = position[self.left, self.right]
        self.from_right = position[self.right, self.left]
        self.unordered = np.empty(len(self.owner), np.int32)
        self.unordered[self.from_left] = self.unordered[self.from_right] = np.arange(len(self))

    def __len__(self) -> int:
        return len(self.left)

    def keys(self, keys: tf.Tensor, which: Subset = ALL) -> tf.Tensor:
        """Maps int64 `[batch, f]` to a key for each pair that ignores its order: `[batch, P]`."""
        mixed = _hashing.mix(keys)
        if _exporting.current().without_xla:  # Op by op, only whole rows are gathered quickly.
            rows = tf.transpose(mixed)
            return tf.transpose(
                tf.gather(rows, self.left[which]) + tf.gather(rows, self.right[which])
            )
        return self.join(mixed, mixed, which)

    def join(self, left: tf.Tensor, right: tf.Tensor, which: Subset = ALL) -> tf.Tensor:
        """Adds, for each pair, its smaller field's entry of `left` and its other's of `right`."""
        return take(left, self.left[which]) + take(right, self.right[which])


def take(x: tf.Tensor, positions: np.ndarray) -> tf.Tensor:
    """`x[:, positions]`, gathered by flat index, because XLA would transpose for another axis."""
    starts = tf.range(tf.shape(x)[0])[:, None] * x.shape[1]
    return tf.gather(tf.reshape(x, [-1, *x.shape[2:]]), starts + positions.astype(np.int32))
