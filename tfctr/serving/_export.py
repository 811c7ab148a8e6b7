"""From a Keras model to a SavedModel that takes raw values."""

import os
import pathlib

import keras
import tensorflow as tf

from tfctr import _checks
from tfctr.features._kinds import Feature, TextFeature, Vector
from tfctr.features._spec import FeatureSpec
from tfctr.layers._spec_layer import checked_spec, find_spec
from tfctr.models._base import ReadyModel
from tfctr.serving import _names, _versions

SPEC_FILE = "assets.extra/tfctr_features.json"


def export(
    model: keras.Model, path: str | os.PathLike[str], *, spec: FeatureSpec | None = None
) -> str:
    """Writes a model, with its encoder, as the next version for TensorFlow Serving.

    The signature `serving_default` takes one raw tensor for each feature, under its column's name:
    `[batch]` strings for categories and lists, `[batch]` float32 for numbers, `[batch, size]` for
    vectors, with `""` and NaN for missing. It returns `probability` `[batch]`, or `prediction` for
    regression.

    Args:
        model: A ready model, or any Keras model from `spec.inputs()` to one number for each row.
            If its loss takes logits, the export adds the sigmoid.
        path: The base folder, which the server is pointed at. No version in it is ever changed.
        spec: Needed only if none of the model's layers holds one.

    Returns:
        The folder of the new version, such as `models/clicks/1`.
    """
    if not isinstance(model, keras.Model):
        raise _checks.invalid("model", "a keras.Model", model)
    if "://" in os.fspath(path):
        raise _checks.invalid("path", "a local folder; copy the version from there", path)
    base = pathlib.Path(path).expanduser()
    if (base / "saved_model.pb").exists():
        raise _checks.invalid("path", "the folder that holds the versions, not one of them", path)
    spec = find_spec(model) if spec is None else checked_spec(spec)
    module = _traced(model, spec)

    def write(folder: pathlib.Path) -> None:
        tf.saved_model.save(module, str(folder), signatures={"serving_default": module.score})
        _names.restore(folder, spec.field_names)
        (folder / SPEC_FILE).parent.mkdir(exist_ok=True)
        FeatureSpec(spec.features, spec.label).save(folder / SPEC_FILE)

    return str(_versions.publish(base, write))


def _traced(model: keras.Model, spec: FeatureSpec) -> tf.Module:
    from_logits = getattr(getattr(model, "loss", None), "from_logits", False)
    if isinstance(model, ReadyModel):
        binary, from_logits = model.options.task == "binary", False
    else:
        binary = spec.label_statistics is None or spec.label_statistics.binary

    def score(*columns: tf.Tensor) -> dict[str, tf.Tensor]:
        batch = spec.encode(dict(zip(spec.field_names, columns, strict=True)))
        y = model(batch, training=False)
        if not tf.is_tensor(y) or y.shape[1:] not in ([], [1]):
            raise _checks.invalid("model", "one with a single output of shape [batch, 1]", y)
        y = tf.reshape(tf.cast(y, tf.float32), [-1])
        return {"probability" if binary else "prediction": tf.sigmoid(y) if from_logits else y}

    signature = list(map(_raw_tensor, spec.features, _names.aliases(spec.field_names)))
    module = tf.Module()
    module.score = tf.function(score, input_signature=signature, autograph=False)
    # Tracking the model would save its optimizer too, and hide its variables from the C++ loader.
    module.weights = list(module.score.get_concrete_function().variables)
    module.encoder = spec.encoder
    return module


def _raw_tensor(feature: Feature, name: str) -> tf.TensorSpec:
    shape = [None, feature.size] if isinstance(feature, Vector) else [None]
    return tf.TensorSpec(shape, tf.string if isinstance(feature, TextFeature) else tf.float32, name)
