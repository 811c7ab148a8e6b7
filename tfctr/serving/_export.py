"""From a Keras model to a SavedModel that takes raw values."""

import os
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features import FeatureSpec
from tfctr.layers._spec_layer import checked_spec, find_spec
from tfctr.serving import _check, _description, _names, _products, _versions, _warm_up
from tfctr.serving._load import Scorer, read_saved_model
from tfctr.serving._predictor import public
from tfctr.serving._settings import Settings
from tfctr.serving._signatures import Signatures
from tfctr.serving._tables import TableType


def export(
    model: keras.Model,
    path: str | os.PathLike[str],
    *,
    spec: FeatureSpec | None = None,
    candidates: Sequence[str] = (),
    table_dtype: TableType = "float32",
    xla_batch_sizes: Sequence[int] = (),
    batching: bool | Mapping[str, int] = False,
    fixed: Mapping[str, Any] | None = None,
) -> str:
    """Writes a model, with its encoder, as the next version for TensorFlow Serving.

    The signature `serving_default` takes one raw tensor for each feature, under its column's name:
    `[batch]` strings for categories, lists and timestamps, `[batch]` float32 for numbers and
    `[batch, size]` for vectors, with `""` and NaN for missing. It returns `probability` `[batch]`,
    or `prediction` for regression, or with several labels one output under each one's name.
    `examples` takes `tf.train.Example`s and, with one label, so do `classify` and `regress`.

    The version gets its number only once it is whole and has scored as the model does.

    Args:
        model: A ready model, or any Keras model from `spec.inputs()` to one number for each row,
            or a dict of those by label. If its loss takes logits, the export adds the sigmoid.
        path: The base folder, which the server is pointed at. No version in it is ever changed.
        spec: Needed only if none of the model's layers holds one.
        candidates: Adds the signature `rank`, where these columns are `[batch, n]`, the others are
            the context, and the scores are `[batch, n]`.
        table_dtype: Stores the embeddings and the codebook as `"float16"` or `"int8"`.
        xla_batch_sizes: Compiles the network with XLA, and pads requests to these sizes. The server
            then needs `--xla_cpu_compilation_enabled=true` or `--xla_gpu_compilation_enabled=true`.
        batching: Lets concurrent requests share one run of the network, after each has been checked
            and encoded alone. It needs no server flag. A dict sets any of `num_batch_threads`,
            `max_batch_size`, `batch_timeout_micros` and `max_enqueued_batches`.
        fixed: A value for each of some columns, which are then no inputs of the export. With
            `{"position": 1}`, every row is scored as if it were shown first.

    Returns:
        The folder of the new version, such as `models/clicks/1`.

    Examples:
        >>> import tempfile
        >>> log = tfctr.datasets.synthetic_clicks(500)
        >>> model = tfctr.models.Linear(tfctr.FeatureSpec.infer(log, label="click"))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     tfctr.serving.load(tfctr.export(model, folder)).predict(log).shape
        (500,)
    """
    if not isinstance(model, keras.Model):
        raise _checks.invalid("model", "a keras.Model", model)
    spec = find_spec(model) if spec is None else checked_spec(spec)
    settings = Settings.of(
        spec, candidates=candidates, table_dtype=table_dtype, xla_batch_sizes=xla_batch_sizes,
        batching=batching, fixed=fixed,
    )  # fmt: skip
    return write_version(model, path, spec, settings, {})


def write_version(
    model: keras.Model,
    path: str | os.PathLike[str],
    spec: FeatureSpec,
    settings: Settings,
    files: Mapping[str, bytes],
) -> str:
    """Does the work of `export`, and puts more files into the version."""
    if "://" in os.fspath(path):
        raise _checks.invalid("path", "a local folder; copy the version from there", path)
    base = pathlib.Path(path).expanduser()
    if (base / "saved_model.pb").exists():
        raise _checks.invalid("path", "the folder that holds the versions, not one of them", path)
    _check.require_finite(model.weights)
    signatures = Signatures(model, spec, settings)
    _check.require_finite(signatures.root.weights)
    description = _description.to_json(spec, signatures.outputs, settings.fixed)

    def write(folder: pathlib.Path) -> None:
        functions = {name: signature.function for name, signature in signatures.by_name.items()}
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        # TensorFlow would announce the draft's path, which is gone a moment later.
        tf.get_logger().addFilter(quiet := lambda record: folder.name not in record.getMessage())
        try:
            tf.saved_model.save(signatures.root, str(folder), functions, options)
            (folder / _description.FILE).parent.mkdir(exist_ok=True)
            for name, content in {**files, _description.FILE: description.encode()}.items():
                (folder / name).write_bytes(content)
            _warm_up.write(folder, public(signatures.by_name), settings)
        except tf.errors.OpError as error:
            raise OSError(f"Cannot write to {base}: {error.message}") from None
        finally:
            tf.get_logger().removeFilter(quiet)
        saved = read_saved_model(folder)
        _names.declare(saved.meta_graphs[0], signatures.by_name)
        saved.meta_graphs[0].signature_def[_description.SIGNATURE].method_name = description
        _products.unfuse(saved.meta_graphs[0])
        (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
        (folder / "fingerprint.pb").unlink(missing_ok=True)  # It is optional, and now out of date.
        _check.compare(Scorer(folder), model, spec, signatures, settings)

    return str(_versions.publish(base, write))
