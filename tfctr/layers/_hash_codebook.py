"""A multi-hash embedding."""

from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks, _hashing
from tfctr.features.kinds._field import MAX_ROWS
from tfctr.layers._cross_base import Shape
from tfctr.layers._table import Table


@keras.saving.register_keras_serializable("tfctr")
class HashCodebook(Table):
    """Gives any integer key several codewords from a table of fixed size.

    Many keys share each codeword, but hardly any share all of theirs. It maps int64 keys `[...]` to
    `[..., num_hashes, codeword_dim]`.

    Args:
        num_codewords: The rows of the table.
        codeword_dim: Their width.
        num_hashes: How many codewords a key has.
        initializer: For the table. The default is normal, with a deviation of 0.01.
        l2: Adds `l2 · Σ C²`, over the whole table, to the training loss.

    Examples:
        >>> tfctr.layers.HashCodebook(1000, 8)(np.array([-1, 7, 2**40])).shape
        TensorShape([3, 2, 8])
    """

    def __init__(
        self,
        num_codewords: int,
        codeword_dim: int,
        num_hashes: int = 2,
        *,
        initializer: Any = None,
        l2: float = 0.0,
        **kwargs: Any,
    ) -> None:
        rows = _checks.integer("num_codewords", num_codewords, maximum=MAX_ROWS)
        width = _checks.integer("codeword_dim", codeword_dim)
        super().__init__(rows, width, initializer=initializer, l2=l2, **kwargs)
        self.num_codewords = rows
        self.codeword_dim = width
        self.num_hashes = _checks.integer("num_hashes", num_hashes)

    def addresses(self, keys: tf.Tensor) -> tf.Tensor:
        """The rows of the keys' codewords, as int32 `[..., num_hashes]`."""
        return _hashing.multi_hash(as_keys(keys), self.num_hashes, self.num_codewords)

    def call(self, keys: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        return self.lookup(self.addresses(keys), training)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape, self.num_hashes, self.codeword_dim)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_codewords": self.num_codewords,
            "codeword_dim": self.codeword_dim,
            "num_hashes": self.num_hashes,
        }


def as_keys(keys: Any) -> tf.Tensor:
    keys = tf.convert_to_tensor(keys, dtype_hint=tf.int64) if isinstance(keys, list) else keys
    keys = tf.convert_to_tensor(keys)
    if not keys.dtype.is_integer:
        raise _checks.invalid("keys", "integers; a keras.Input needs dtype='int64'", keys.dtype)
    return tf.cast(keys, tf.int64)
