"""The two rankings by which MemoNet's authors choose key fields."""

import keras
import numpy as np

from tfctr._utils import _checks
from tfctr.explain._probe import Probe
from tfctr.features import FeatureSpec
from tfctr.io._open import SourceLike
from tfctr.layers import HCNet


def rank_by_feature_number(spec: FeatureSpec, k: int | None = None) -> list[int]:
    """Ranks fields by how many values they tell apart: their vocabulary, buckets or hashed values.

    Args:
        spec: An adapted spec.
        k: How many fields to return; by default all.

    Returns:
        Positions in `spec.field_names`, the best first, as `HCNet(key_fields=...)` takes them.

    Examples:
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

    Examples:
        >>> log = tfctr.datasets.synthetic_clicks(200)
        >>> model = tfctr.models.MemoNet(tfctr.FeatureSpec.infer(log, label="click"))
        >>> len(tfctr.explain.rank_by_attention(model, log, 2))
        2
    """
    probe = Probe(model)
    step = probe.only(HCNet)
    total = sum(
        np.abs(step.operation.attention(embeddings)).sum(axis=0, dtype=np.float64)
        for _, embeddings in probe.inputs(step, probe.spec.dataset(source, labels=False))
    )
    return _top(np.sum(total, axis=0) + np.sum(total, axis=1), k)


def _top(scores: np.ndarray, k: int | None) -> list[int]:
    k = _checks.optional_integer("k", k, maximum=len(scores))
    return np.argsort(-scores, kind="stable")[:k].tolist()
