"""Carries a trained model over to an extended spec."""

from typing import Any

import keras
import numpy as np

from tfctr._utils import _checks
from tfctr.features._fields import Field
from tfctr.features._spec import FeatureSpec
from tfctr.layers import FieldEmbedding, LinearTerm
from tfctr.layers._spec_layer import all_layers, checked_spec, find_spec


def grow(model: keras.Model, spec: FeatureSpec) -> keras.Model:
    """Returns a copy of a model, with its optimizer, that also has rows for a spec's new values.

    Known values keep their rows, codewords and optimizer state, so their scores are unchanged. A
    new value starts from its field's "unseen" row. The given model stays as it is.

    Args:
        model: A ready model, or your own functional one.
        spec: What `extended` made of the model's spec, once or several times.

    Example:
        >>> days = [tfctr.datasets.synthetic_clicks(2000, seed=day) for day in range(2)]
        >>> model = tfctr.models.FM(tfctr.FeatureSpec.infer(days[0], label="click"))
        >>> grown = tfctr.grow(model, model.spec.extended(days[1]))
        >>> grown.spec.num_embeddings > model.spec.num_embeddings
        True
    """
    old = find_spec(model)
    origins = _origins(old, checked_spec(spec))
    layers = all_layers(model)
    replacements = {old.to_json(): spec.to_json(), old.marker: spec.marker}
    grown = keras.saving.deserialize_keras_object(
        _replaced(keras.saving.serialize_keras_object(model), replacements),
        custom_objects={type(layer).__name__: type(layer) for layer in layers},
        safe_mode=False,  # The config was made in this process, a moment ago.
    )

    for before, after in zip(layers, all_layers(grown), strict=True):
        if isinstance(before, FieldEmbedding | LinearTerm):
            after.table.assign(before.table.numpy()[origins])
            for name in {"lookups", "steps"} & vars(before).keys():
                _copy(getattr(before, name), getattr(after, name))
        else:
            for source, target in zip(_own_weights(before), _own_weights(after), strict=True):
                _copy(source, target)
    if getattr(model, "optimizer", None) and model.optimizer.built:
        grown.optimizer.build(grown.trainable_variables)
        for source, target in zip(
            model.optimizer.variables, grown.optimizer.variables, strict=True
        ):
            _copy(source, target)
    return grown


def _origins(old: FeatureSpec, new: FeatureSpec) -> np.ndarray:
    """For each row of the new table, the old one that it starts from."""
    origins = np.arange(new.num_embeddings)
    if old.features != new.features or not all(map(_extends, old.fields, new.fields)):
        raise _checks.invalid("spec", "made by model.spec.extended(...)", new.field_names)
    for field in new.fields:
        for rows in field.added_rows:
            if rows.start >= old.num_embeddings:
                origins[rows.start : rows.stop] = field.unseen_row
    return origins


def _extends(old: Field, new: Field) -> bool:
    a, b = old.statistics, new.statistics
    known, runs = len(a.vocabulary), len(old.added_rows)
    before = old.rows, old.added_rows, tuple(a.vocabulary), tuple(a.boundaries), a.center
    now = (
        new.rows,
        new.added_rows[:runs],
        tuple(b.vocabulary[:known]),
        tuple(b.boundaries),
        b.center,
    )
    return before == now


def _own_weights(layer: keras.layers.Layer) -> list[keras.Variable]:
    inner = {id(weight) for part in all_layers(layer)[1:] for weight in part.weights}
    return [weight for weight in layer.weights if id(weight) not in inner]


def _copy(source: keras.Variable, target: keras.Variable) -> None:
    """Assigns a variable to one that may have more rows. Those keep their first values."""
    value = source.numpy()
    if source.shape != target.shape:
        value = np.concatenate([value, target.numpy()[len(value) :]])
    target.assign(value)


def _replaced(config: Any, replacements: dict[str, str]) -> Any:
    if isinstance(config, dict):
        return {_replaced(k, replacements): _replaced(v, replacements) for k, v in config.items()}
    if isinstance(config, list | tuple):
        items = [_replaced(item, replacements) for item in config]
        return tuple(items) if isinstance(config, tuple) else items
    return replacements.get(config, config) if isinstance(config, str) else config
