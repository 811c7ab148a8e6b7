"""Carries a trained model over to an extended spec."""

import collections
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from tfctr._utils import _checks
from tfctr.features import FeatureSpec, _layout
from tfctr.features._spec import MARKER
from tfctr.layers import Counts, FieldEmbedding, LinearTerm, _graph
from tfctr.layers._spec_layer import all_layers, checked_spec, find_spec
from tfctr.layers._table import Table
from tfctr.models import Ensemble, ReadyModel
from tfctr.models._model import Model
from tfctr.optimizers import LazyAdam
from tfctr.training._restarted import restart_if_spent

_MIN_DENSE_SCALE = 0.2


def grow(model: keras.Model, spec: FeatureSpec) -> keras.Model:
    """Returns a copy of a model, with its optimizer, that also has rows for a spec's new values.

    Known values keep their rows, codewords, counts and optimizer state, so their scores are
    unchanged. A new value starts from its field's "unseen" row. A learning-rate schedule that has
    run out starts again. The given model stays as it is.

    So that `fit` on the later rows forgets little, the copy's tables pay no penalty, and under
    `LazyAdam` its other weights learn at the later rows' share of the rate, a fifth at least. One
    epoch is usually best.

    Args:
        model: A ready model, or your own functional one.
        spec: What `extended` made of the model's spec, once or several times.

    Examples:
        >>> days = [tfctr.datasets.synthetic_clicks(2000, seed=day) for day in range(2)]
        >>> model = tfctr.models.FM(tfctr.FeatureSpec.infer(days[0], label="click"))
        >>> grown = tfctr.grow(model, model.spec.extended(days[1]))
        >>> grown.spec.num_embeddings > model.spec.num_embeddings
        True
    """
    old, grown = find_spec(model), copied(model, checked_spec(spec))
    for layer in all_layers(grown):
        if isinstance(layer, Table):
            layer.is_grown = True
    if optimizer := getattr(grown, "optimizer", None):
        restart_if_spent(optimizer)
        if isinstance(inner := getattr(optimizer, "inner_optimizer", optimizer), LazyAdam):
            inner.dense_scale = max(1 - old.num_rows / spec.num_rows, _MIN_DENSE_SCALE)
    return grown


def copied(model: keras.Model, spec: FeatureSpec) -> keras.Model:
    """The model and its optimizer, on its own spec or an extension of it."""
    fresh = _layout.fresh_rows(find_spec(model).fields, spec.fields)
    if fresh is None:
        raise _checks.invalid("spec", "made by model.spec.extended(...)", spec.field_names)
    copy = _rebuilt(model, spec)
    tables = []
    for before, after in zip(all_layers(model), all_layers(copy), strict=True):
        _copy_layer(before, after)
        if isinstance(after, FieldEmbedding | LinearTerm):
            _start_from_unseen(after.table, fresh)
            tables.append(after.table)
    if model.compiled:
        copy.compile_from_config(model.get_compile_config())
    if model.compiled and model.optimizer and model.optimizer.built:
        _copy_optimizer(model.optimizer, copy.optimizer, tables, list(fresh))
    return copy


def _copy_layer(before: keras.layers.Layer, after: keras.layers.Layer) -> None:
    after.trainable = before.trainable
    if isinstance(before, Counts):
        counted: dict[str, Any] = {}
        before.save_own_variables(counted)
        after.load_own_variables(counted)
        return
    if isinstance(before, Table):
        after.is_grown = before.is_grown
    targets = collections.defaultdict(list)
    for target in _own_weights(after):
        targets[target.name].append(target)
    for source in _own_weights(before):
        target = targets[source.name].pop(0)
        target.trainable = source.trainable
        target.assign(_padded(source, target))


def _start_from_unseen(table: keras.Variable, fresh: Mapping[int, int]) -> None:
    if fresh:
        rows = table.numpy()
        rows[list(fresh)] = rows[list(fresh.values())]
        table.assign(rows)


def _rebuilt(layer: keras.layers.Layer, spec: FeatureSpec) -> Any:
    """An untrained layer or model like the given one, on another spec."""
    if isinstance(layer, Ensemble):
        return layer.rebuilt(spec, members=[_rebuilt(member, spec) for member in layer.members])
    if isinstance(layer, ReadyModel):
        return layer.rebuilt(spec)
    if _graph.is_functional(layer) and isinstance(layer.input, dict):
        return _rebuilt_graph(layer, spec)
    return keras.saving.deserialize_keras_object(
        _with_spec(keras.saving.serialize_keras_object(layer), spec),
        custom_objects={type(part).__name__: type(part) for part in all_layers(layer)},
        safe_mode=False,  # The config was made in this process, a moment ago.
    )


def _rebuilt_graph(model: keras.Model, spec: FeatureSpec) -> keras.Model:
    graph, fresh = _graph.Graph(model), spec.inputs()
    copies: dict[int, keras.layers.Layer] = {}

    def renamed(name: str) -> str:
        return spec.marker if name.startswith(MARKER) else name

    def call(operation: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(operation, keras.layers.Layer) and id(operation) not in copies:
            copies[id(operation)] = _rebuilt(operation, spec)
        args = tuple({renamed(k): x[k] for k in x} if isinstance(x, dict) else x for x in args)
        return copies.get(id(operation), operation)(*args, **kwargs)

    inputs = {
        name: fresh.get(renamed(name), keras.Input(batch_shape=x.shape, dtype=x.dtype, name=name))
        for name, x in model.input.items()
    }
    outputs = graph.run(inputs, call)(graph.outputs)
    kind = Model if isinstance(model, Model) else keras.Model
    return kind({renamed(name): x for name, x in inputs.items()}, outputs, name=model.name)


def _with_spec(config: Any, spec: FeatureSpec) -> Any:
    """Passes another `spec` argument to a layer, and to the layers that it is given."""
    if isinstance(config, list):
        return [_with_spec(item, spec) for item in config]
    if not isinstance(config, dict):
        return config
    return {k: spec.to_json() if k == "spec" else _with_spec(v, spec) for k, v in config.items()}


def _copy_optimizer(
    old: keras.optimizers.Optimizer,
    new: keras.optimizers.Optimizer,
    tables: list[keras.Variable],
    fresh: list[int],
) -> None:
    """A row that has a new value starts without the moments of any that it had before."""
    of_tables = tuple(table.path.replace("/", "_") for table in tables)
    sources: list[Any] = old.variables
    if len(sources) != len(new.variables):  # Layers were frozen or thawed after it was built.
        by_name = {variable.name: variable for variable in sources}
        sources = [by_name.get(variable.name, variable) for variable in new.variables]
    for source, target in zip(sources, new.variables, strict=True):
        value = _padded(source, target)
        if fresh and target.name.startswith(of_tables) and len(value) == tables[0].shape[0]:
            value[fresh] = target.numpy()[fresh]
        target.assign(value)


def _own_weights(layer: keras.layers.Layer) -> list[keras.Variable]:
    inner = {id(weight) for part in all_layers(layer)[1:] for weight in part.weights}
    return [weight for weight in layer.weights if id(weight) not in inner]


def _padded(source: keras.Variable, target: keras.Variable) -> np.ndarray:
    """A variable's value, for one that may have more rows. Those keep their first values."""
    value = source.numpy()
    if source.shape == target.shape:
        return value
    return np.concatenate([value, target.numpy()[len(value) :]])
