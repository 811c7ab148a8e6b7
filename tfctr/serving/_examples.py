"""Raw columns from serialized `tf.train.Example`s.

`tf.io.parse_example` fails on a feature of another type than it expects, and the server's REST API
types a number by how it is written. So this walks the messages itself, and converts.
"""

import re
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from google.protobuf import descriptor_pb2

from tfctr.features import Field
from tfctr.io import _cells, _text

_FIELD = descriptor_pb2.FieldDescriptorProto
# The wire format of `Example`, whose nested messages are left as bytes. Fields are numbered from 1.
_MESSAGES = {
    "string": [_FIELD.TYPE_BYTES],
    "float32": [_FIELD.TYPE_FLOAT],
    "int64": [_FIELD.TYPE_INT64],
    "entry": [_FIELD.TYPE_BYTES] * 2,
    "feature": [_FIELD.TYPE_BYTES] * 3,
}
_GAP = rf"(?i)\s*({'|'.join(map(re.escape, _cells.GAPS))})\s*"


def parse(fields: Sequence[Field], serialized: tf.Tensor) -> dict[str, tf.Tensor]:
    """Maps `[batch]` examples to what `serving_default` takes. An absent feature is missing."""
    by_name = {field.feature.name: field for field in fields}
    # All single numbers are converted at once, and so are all single strings.
    groups: dict[object, list[int]] = {}
    for i, field in enumerate(own := list(by_name.values())):
        raw = field.feature.raw
        groups.setdefault(i if raw.size or raw.separator else raw, []).append(i)

    found, columns = _messages(list(by_name), serialized), {}
    for group in groups.values():
        cells = _values([own[i] for i in group], tf.gather(found, group, axis=1))
        for i, x in zip(group, tf.unstack(cells, len(group), 1), strict=True):
            columns[own[i].feature.name] = x
    return columns


def _messages(names: list[str], serialized: tf.Tensor) -> tf.Tensor:
    """Each name's serialized `Feature` in each example, or `""`: `[batch, names]`."""
    # The server puts a request's context before each example, and the later of two keys wins.
    maps = tf.strings.reduce_join(_decode(serialized, "string")[1], axis=1)
    keys, values = (x[..., 0] for x in _decode(_decode(maps, "string")[1], "entry")[1:])
    with tf.init_scope():
        known = _text.fingerprint(tf.constant(names)).numpy()
    order, rows = np.argsort(known).astype(np.int32), tf.shape(keys)[0]
    places = tf.searchsorted(
        known[order][None], tf.reshape(_text.fingerprint(keys), [1, -1]), "right"
    )
    columns = tf.reshape(tf.gather(np.append(order[:1], order), places), tf.shape(keys))
    entries = tf.where(tf.gather(names, columns) == keys, tf.range(1, tf.shape(keys)[1] + 1), 0)
    cells = tf.range(rows)[:, None] * len(names) + columns
    last = tf.maximum(tf.math.unsorted_segment_max(entries, cells, rows * len(names)), 0)
    values = tf.concat([tf.fill([rows, 1], ""), values], axis=1)
    return tf.gather(values, tf.reshape(last, [-1, len(names)]), batch_dims=1)


def _values(group: list[Field], messages: tf.Tensor) -> tf.Tensor:
    raw = group[0].feature.raw
    lists = zip(_decode(messages, "feature")[1:], ("string", "float32", "int64"), strict=True)
    sizes, values = zip(*(_decode(x[..., 0], name) for x, name in lists), strict=True)
    counts, width = tf.add_n(sizes), tf.reduce_max([tf.shape(x)[2] for x in values])
    if not raw.separator:
        width = raw.size or 1
        wrong = tf.reduce_any((counts != 0) & (counts != width), axis=[0, 2])
        names = tf.boolean_mask([field.feature.name for field in group], wrong)
        message = [f"An example must have {width} value(s), or none, for", names]
        check = tf.raw_ops.Assert(condition=tf.size(names) == 0, data=message)
        with tf.control_dependencies([check]):
            counts = tf.identity(counts)
    columns = tf.range(width)
    text, floats, integers = (tf.gather(x, columns % tf.shape(x)[2], axis=2) for x in values)
    is_text, is_float, present = sizes[0] > 0, sizes[1] > 0, columns < counts

    if raw.dtype != tf.string:
        names = [field.feature.name for field in group]
        text = tf.where(tf.strings.regex_full_match(text, _GAP), "nan", text)
        parsed = _cells.to_numbers(text, [f"An example has text that is no number among {names}."])
        numbers = tf.where(is_float, floats, tf.cast(integers, tf.float32))
        numbers = tf.where(present & ~is_text, numbers, parsed)
        return numbers if raw.size else numbers[..., 0]

    whole = ~is_float | ((floats == tf.floor(floats)) & (tf.abs(floats) < 2.0**63))
    spelt = tf.strings.as_string(tf.where(is_float, tf.cast(floats, tf.int64), integers))
    others = tf.where(~whole)
    spelt = tf.tensor_scatter_nd_update(spelt, others, _decimals(tf.gather_nd(floats, others)))
    # The server turns JSON's booleans into integers.
    for digit, word in enumerate(["false", "true"]):
        known = [field.layout.vocabulary or () for field in group]
        meant = np.array([[word in values and str(digit) not in values] for values in known])
        if meant.any():
            spelt = tf.where(~is_float & (integers == digit) & meant, word, spelt)
    text = tf.where(present & ~tf.math.is_nan(floats), tf.where(is_text, text, spelt), "")
    return tf.strings.reduce_join(text, axis=2, separator=raw.separator or "")


def _decimals(x: tf.Tensor) -> tf.Tensor:
    """Spells float32 as Arrow does for a file: in the fewest digits that give the number back."""
    text = tf.strings.as_string(x, precision=9, shortest=True)
    for digits in 8, 7, 6:
        shorter = tf.strings.as_string(x, precision=digits, shortest=True)
        text = tf.where(tf.strings.to_number(shorter) == x, shorter, text)
    for exponent in 5, 6:
        zeros = "0" * (exponent - 1)
        text = tf.strings.regex_replace(text, rf"(\d)\.?(\d*)e-0{exponent}$", rf"0.{zeros}\1\2")
    return tf.strings.regex_replace(text, "e-0", "e-")


def _decode(messages: tf.Tensor, name: str) -> tuple[tf.Tensor, ...]:
    """Returns the number of values in each field, and then each field, padded on a new axis."""
    file = descriptor_pb2.FileDescriptorProto(name="example.proto")
    fields = file.message_type.add(name="Message").field
    for number, kind in enumerate(_MESSAGES[name], 1):
        fields.add(name=f"f{number}", number=number, type=kind, label=_FIELD.LABEL_REPEATED)
    sizes, values = tf.io.decode_proto(
        messages,
        "Message",
        [field.name for field in fields],
        [tf.as_dtype(name if len(fields) == 1 else "string")] * len(fields),
        b"bytes://" + descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString(),
    )
    return sizes, *values
