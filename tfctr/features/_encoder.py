"""The one encoder, from raw columns to numbers, that training and serving share."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from tfctr._utils import _allocator, _hashing
from tfctr.features.kinds._feature import Feature
from tfctr.features.kinds._field import Encoded, Field, int64
from tfctr.features.kinds._vocabularies import Vocabularies
from tfctr.io._source import Block


class Encoder(tf.Module):
    """Encodes raw columns as `ids`, `values` and `keys`. Each kind does all its fields at once."""

    def __init__(self, fields: Sequence[Field]) -> None:
        super().__init__(name="encoder")
        self._fields = tuple(fields)
        with tf.init_scope(), tf.device("CPU"):
            self._vocabularies = Vocabularies(fields)

    def __call__(self, columns: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Encodes raw tensors. The result has the fields of these columns, in the spec's order."""
        fields = [field for field in self._fields if field.feature.name in columns]
        return _by_kind(fields, lambda kind, own: kind.encode_all(own, columns, self._vocabularies))

    def encode_block(self, block: Block) -> dict[str, tf.Tensor]:
        """Reads, checks and encodes a block of a source."""
        with tf.device("CPU"):
            return _by_kind(
                self._fields, lambda kind, own: kind.encode_block(own, block, self._vocabularies)
            )

    def block_ids(self, block: Block) -> dict[str, np.ndarray]:
        """The same for `ids` alone."""
        ids = _allocator.empty((self._fields[-1].slots.stop, len(block)), np.int32)
        with tf.device("CPU"):
            for kind, own in _kinds(self._fields).items():
                slots = [slot for field in own for slot in field.slots]
                ids[slots] = kind.block_ids(own, block, self._vocabularies)
        return {"ids": ids.T}


def _kinds(fields: Sequence[Field]) -> dict[type[Feature], list[Field]]:
    kinds: dict[type[Feature], list[Field]] = {}
    for field in fields:
        kinds.setdefault(type(field.feature), []).append(field)
    return kinds


def _by_kind(
    fields: Sequence[Field], encode: Callable[[type[Feature], list[Field]], Encoded]
) -> dict[str, tf.Tensor]:
    kinds = _kinds(fields)
    ids, values, codes = zip(*(encode(kind, own) for kind, own in kinds.items()), strict=True)
    encoded = [field for own in kinds.values() for field in own]
    slots = [slot for field in encoded for slot in field.slots]
    codes = _concat(codes, [field.slots[0] for field in encoded])
    return {
        "ids": _concat(ids, slots),
        "values": _concat(values, slots),
        "keys": tf.bitwise.bitwise_xor(codes, int64([_hashing.salt(f.name) for f in fields])),
    }


def _concat(tensors: Iterable[tf.Tensor], ranks: list[int]) -> tf.Tensor:
    """Joins columns, and sorts them by their ranks."""
    joined = tf.concat(list(tensors), axis=1)
    return joined if ranks == sorted(ranks) else tf.gather(joined, np.argsort(ranks), axis=1)
