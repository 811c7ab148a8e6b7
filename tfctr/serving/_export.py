"""From a Keras model to a SavedModel that takes raw values."""

import os
import pathlib
from collections.abc import Sequence
from typing import get_args

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features import FeatureSpec
from tfctr.layers._spec_layer import checked_spec, find_spec
from tfctr.serving import _check, _description, _names, _products, _server_files, _versions
from tfctr.serving._load import Scorer, read_saved_model
from tfctr.serving._signatures import Settings, Signatures
from tfctr.serving._tables import TableType

_MAX_XLA_SIZES = 32


def export(
    model: keras.Model,
    path: str | os.PathLike[str],
    *,
    spec: FeatureSpec | None = None,
    candidates: Sequence[str] = (),
    table_dtype: TableType = "float32",
    xla_batch_sizes: Sequence[int] = (),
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
    settings = _settings(spec, candidates, table_dtype, xla_batch_sizes)
    _check.require_finite(model.weights)
    signatures = Signatures(model, spec, settings)
    _check.require_finite(signatures.root.weights)
    targets = [signatures.outputs.targets.get(target.name, target) for target in spec.targets]
    description = _description.to_json(spec, targets)

    def write(folder: pathlib.Path) -> None:
        functions = {name: signature.function for name, signature in signatures.by_name.items()}
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        # TensorFlow would announce the draft's path, which is gone a moment later.
        tf.get_logger().addFilter(quiet := lambda record: folder.name not in record.getMessage())
        try:
            tf.saved_model.save(signatures.root, str(folder), functions, options)
            (folder / _description.FILE).parent.mkdir(exist_ok=True)
            (folder / _description.FILE).write_text(description, encoding="utf-8")
            _server_files.write(folder, spec.features, signatures.by_name, settings)
        except tf.errors.OpError as error:
            raise OSError(f"Cannot write to {base}: {error.message}") from None
        finally:
            tf.get_logger().removeFilter(quiet)
        saved = read_saved_model(folder)
        _names.declare(saved.meta_graphs[0], signatures.by_name)
        saved.meta_graphs[0].signature_def[_description.SIGNATURE].method_name = description
        if not settings.xla_batch_sizes:
            _products.split(saved.meta_graphs[0])
        _products.unfuse(saved.meta_graphs[0])
        (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
        (folder / "fingerprint.pb").unlink(missing_ok=True)  # It is optional, and now out of date.
        _check.compare(Scorer(folder), model, spec, signatures, settings.candidates)

    return str(_versions.publish(base, write))


def _settings(
    spec: FeatureSpec, candidates: Sequence[str], table_dtype: TableType, sizes: Sequence[int]
) -> Settings:
    names = [candidates] if isinstance(candidates, str) else list(candidates)
    if not set(names) < set(spec.columns):
        raise _checks.invalid("candidates", f"some, but not all, of {spec.columns}", candidates)
    if not np.iterable(sizes) or len(sizes) > _MAX_XLA_SIZES:
        raise _checks.invalid("xla_batch_sizes", "a few sizes, such as [1, 32, 512]", sizes)
    return Settings(
        names,
        _checks.choice("table_dtype", table_dtype, get_args(TableType)),
        sorted({_checks.integer("xla_batch_sizes", size, maximum=65_536) for size in sizes}),
    )
