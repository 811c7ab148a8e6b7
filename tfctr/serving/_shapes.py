"""The shapes that a request may have. Neither the server nor its session checks them."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import tensorflow as tf

from tfctr.features import Feature

_ABSENT, _START, _ANY, _RANK = -1, -2, 2**31 - 1, 4


def dtype_of(feature: Feature) -> tf.DType:
    return feature.raw.dtype


def declared(feature: Feature, candidate: bool) -> list[int]:
    """The shape that the signature shows."""
    return [-1] * (1 + candidate) + ([feature.raw.size] if feature.raw.size else [])


def flattened(
    features: Sequence[Feature], inputs: Mapping[str, tf.Tensor], candidates: Collection[str] = ()
) -> dict[str, tf.Tensor]:
    """Checks tensors of unknown rank, and gives each one row for each context or candidate."""
    features = sorted(features, key=lambda feature: dtype_of(feature).name)
    is_candidate = np.array([feature.name in candidates for feature in features])
    dims = _dimensions([inputs[feature.name] for feature in features])
    low, high = zip(*map(_bounds, features, is_candidate), strict=True)
    fits = tf.reduce_all((dims >= low) & (dims <= high), axis=1) & (dims[:, 0] == dims[0, 0])
    if candidates:
        fits &= ~is_candidate | (dims[:, 1] == dims[int(is_candidate.argmax()), 1])

    wrong = tf.argmin(tf.cast(fits, tf.int32))
    messages = [
        f"Input {f.name} must have the shape {_describe(f, c)}, with the same batch"
        f"{' and n' if c else ''} as the others. Its dimensions, padded with -1, are"
        for f, c in zip(features, is_candidate, strict=True)
    ]
    details = [tf.gather(messages, wrong), tf.gather(dims, wrong)]
    check = tf.raw_ops.Assert(condition=tf.reduce_all(fits), data=details, summarize=_RANK)
    with tf.control_dependencies([check]):
        return {f.name: _rows(f, inputs[f.name], f.name in candidates) for f in features}


def _dimensions(tensors: list[tf.Tensor]) -> tf.Tensor:
    """Their shapes as `[tensors, 4]`. It takes the same few ops however many they are."""
    shapes = []
    for dtype in dict.fromkeys(x.dtype for x in tensors):
        shapes += tf.shape_n([x for x in tensors if x.dtype == dtype])
    gap = tf.constant([_ABSENT] * _RANK + [_START])
    joined = tf.concat([part for shape in shapes for part in (gap, shape)] + [gap[:-1]], axis=0)
    return tf.gather(joined, tf.where(joined == _START) + np.arange(1, _RANK + 1))


def _bounds(feature: Feature, candidate: bool) -> tuple[list[int], list[int]]:
    last = _ABSENT, _ANY if feature.raw.separator else 1
    if feature.raw.size:
        last = feature.raw.size, feature.raw.size
    bounds = [(0, _ANY), *[(1, _ANY)] * int(candidate), last, *[(_ABSENT, _ABSENT)] * 2][:_RANK]
    return [low for low, _ in bounds], [high for _, high in bounds]


def _describe(feature: Feature, candidate: bool) -> str:
    rows = "batch, n" if candidate else "batch"
    if feature.raw.size:
        return f"[{rows}, {feature.raw.size}]"
    return f"[{rows}] or [{rows}, {'items' if feature.raw.separator else 1}]"


def _rows(feature: Feature, x: tf.Tensor, candidate: bool) -> tf.Tensor:
    if feature.raw.separator:
        axes = tf.range(1 + candidate, tf.rank(x))
        x = tf.raw_ops.ReduceJoin(inputs=x, reduction_indices=axes, separator=feature.raw.separator)
    return tf.reshape(x, declared(feature, candidate=False))
