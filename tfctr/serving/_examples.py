"""Raw columns from serialized `tf.train.Example`s.

`tf.io.parse_example` fails on a feature of another type than it expects, and the server's REST API
types a number by how it is written. So this walks the messages itself, and converts.
"""

from collections.abc import Sequence

import tensorflow as tf
from google.protobuf import descriptor_pb2

from tfctr.features import Feature

_FIELD = descriptor_pb2.FieldDescriptorProto
# The wire format of `Example`, whose nested messages are left as bytes. Fields are numbered from 1.
_MESSAGES = {
    "string": [_FIELD.TYPE_BYTES],
    "float32": [_FIELD.TYPE_FLOAT],
    "int64": [_FIELD.TYPE_INT64],
    "entry": [_FIELD.TYPE_BYTES] * 2,
    "feature": [_FIELD.TYPE_BYTES] * 3,
}


def parse(features: Sequence[Feature], serialized: tf.Tensor) -> dict[str, tf.Tensor]:
    """Maps `[batch]` examples to what `serving_default` takes. An absent feature is missing."""
    # The server puts a request's context before each example, and the later of two keys wins.
    maps = tf.strings.reduce_join(_decode(serialized, "string")[1], axis=1)
    _, keys, values = _decode(_decode(maps, "string")[1], "entry")
    matches = tf.equal(keys, [feature.name for feature in features])
    places = tf.cast(matches, tf.int32) * tf.range(1, tf.shape(keys)[1] + 1)[:, None]
    values = tf.concat([tf.fill([tf.shape(maps)[0], 1], ""), values[..., 0]], axis=1)
    found = tf.gather(values, tf.reduce_max(places, axis=1), batch_dims=1)

    columns: dict[str, tf.Tensor] = {}
    for group in _groups(features):
        cells = _values(group, tf.gather(found, [features.index(f) for f in group], axis=1))
        columns.update(zip([f.name for f in group], tf.unstack(cells, len(group), 1), strict=True))
    return columns


def _groups(features: Sequence[Feature]) -> list[list[Feature]]:
    """All single numbers are converted at once, and so are all single strings."""
    groups: dict[object, list[Feature]] = {}
    for f in features:
        key = f.name if f.raw.size or f.raw.separator else f.raw
        groups.setdefault(key, []).append(f)
    return list(groups.values())


def _values(group: list[Feature], messages: tf.Tensor) -> tf.Tensor:
    raw = group[0].raw
    lists = zip(_decode(messages, "feature")[1:], ("string", "float32", "int64"), strict=True)
    sizes, values = zip(*(_decode(x[..., 0], name) for x, name in lists), strict=True)
    counts, width = tf.add_n(sizes), tf.reduce_max([tf.shape(x)[2] for x in values])
    if not raw.separator:
        width = raw.size or 1
        wrong = tf.reduce_any((counts != 0) & (counts != width), axis=[0, 2])
        names = tf.boolean_mask([feature.name for feature in group], wrong)
        message = [f"An example must have {width} value(s), or none, for", names]
        check = tf.raw_ops.Assert(condition=tf.size(names) == 0, data=message)
        with tf.control_dependencies([check]):
            counts = tf.identity(counts)
    columns = tf.range(width)
    text, floats, integers = (tf.gather(x, columns % tf.shape(x)[2], axis=2) for x in values)
    is_text, is_float, present = sizes[0] > 0, sizes[1] > 0, columns < counts

    if raw.dtype != tf.string:
        parsed = tf.strings.to_number(tf.where(text == "", "nan", text))
        numbers = tf.where(is_float, floats, tf.cast(integers, tf.float32))
        numbers = tf.where(present & ~is_text, numbers, parsed)
        return numbers if raw.size else numbers[..., 0]

    whole = ~is_float | ((floats == tf.floor(floats)) & (tf.abs(floats) < 2.0**63))
    digits = tf.strings.as_string(tf.where(is_float, tf.cast(floats, tf.int64), integers))
    spelt = tf.where(whole, digits, tf.strings.as_string(floats, shortest=True))
    text = tf.where(present & ~tf.math.is_nan(floats), tf.where(is_text, text, spelt), "")
    return tf.strings.reduce_join(text, axis=2, separator=raw.separator or "")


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
