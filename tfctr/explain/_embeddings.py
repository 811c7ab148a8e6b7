"""The vector that a model has learnt for each value."""

import keras
import numpy as np

from tfctr._utils import _checks
from tfctr.layers import FieldEmbedding
from tfctr.layers._spec_layer import all_layers


def embeddings(model: keras.Model, field: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns a field's known values and their embeddings, to plot or to search for neighbours.

    A category is its text, a bucket of numbers its lower bound, and an hour or a weekday its
    number. Missing and unseen are left out. Of an ensemble, it is the first member's.

    Args:
        model: A model with a `FieldEmbedding`.
        field: One of `spec.field_names`.

    Returns:
        `[n]` values and `[n, dim]` vectors.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer({"site": ["a", "a", "b", "b"], "y": [0, 1, 1, 0]}, "y")
        >>> values, vectors = tfctr.explain.embeddings(tfctr.models.FM(spec), "site")
        >>> values.tolist(), vectors.shape
        (['a', 'b'], (2, 16))
    """
    layer = next((x for x in all_layers(model) if isinstance(x, FieldEmbedding)), None)
    if layer is None:
        raise _checks.invalid("model", "one with embeddings", model)
    fields = {own.name: own for own in layer.spec.fields}
    own = fields[_checks.choice("field", field, fields)]
    if own.is_dense:
        raise _checks.invalid("field", "a category, a list or a bucketed number", field)
    values, rows = own.feature.values(own), own.all_value_rows
    return np.array(values, object if own.has_vocabulary else None), layer.table.numpy()[rows]
