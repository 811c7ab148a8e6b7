"""The two rankings by which MemoNet's authors choose key fields."""

import keras
import numpy as np
import tensorflow as tf

from tfctr import _checks
from tfctr.features._spec import FeatureSpec
from tfctr.io._open import SourceLike
from tfctr.layers import HCNet
from tfctr.layers._spec_layer import find_spec


def rank_by_feature_number(spec: FeatureSpec, k: int | None = None) -> list[int]:
    """Ranks fields by how many values they tell apart: their vocabulary, buckets or hashed values.

    Args:
        spec: An adapted spec.
        k: How many fields to return; by default all.

    Returns:
        Positions in `spec.field_names`, the best first, as `HCNet(key_fields=...)` takes them.

    Example:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(5000), label="click")
        >>> [spec.field_names[i] for i in tfctr.explain.rank_by_feature_number(spec, 2)]
        ['user_id', 'price']
    """
    distinct = {field.rows: field.statistics.distinct for field in spec.fields if field.hashed}
    counts = [
        1 if field.is_dense else distinct.get(field.rows) or field.num_values
        for field in spec.fields
    ]
    return _top(np.array(counts), k)


def rank_by_attention(model: keras.Model, source: SourceLike, k: int | None = None) -> list[int]:
    """Ranks fields by the shrinking weights of their pairs, summed over the rows of a source.

    A field's score is `Σ_j |R_ij| + |R_ji|`. The sign is dropped because it says nothing about
    importance: a codeword and its weight can both change sign without changing the output.

    Args:
        model: A trained ready or functional model with one `HCNet`.
        source: Raw rows. Use training or validation rows, not test rows.
        k: How many fields to return; by default all.

    Returns:
        Positions in `spec.field_names`, the best first, as `HCNet(key_fields=...)` takes them.
    """
    hcnets = [layer for layer in model.layers if isinstance(layer, HCNet)]
    if len(hcnets) != 1:
        raise ValueError(f"Ranking by attention needs a model with one HCNet, not {len(hcnets)}.")
    (hcnet,) = hcnets
    embed = keras.Model(model.input, next(x for x in hcnet.input if len(x.shape) == 3))

    @tf.function(reduce_retracing=True, autograph=False)
    def weights(batch: dict[str, tf.Tensor]) -> tf.Tensor:
        return tf.reduce_sum(tf.cast(tf.abs(hcnet.attention(embed(batch))), tf.float64), axis=0)

    total = np.asarray(sum(map(weights, find_spec(model).dataset(source, labels=False))))
    return _top(total.sum(axis=0) + total.sum(axis=1), k)


def _top(scores: np.ndarray, k: int | None) -> list[int]:
    k = _checks.optional_integer("k", k, maximum=len(scores))
    return np.argsort(-scores, kind="stable")[:k].tolist()
