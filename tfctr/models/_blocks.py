"""The parts that several models share."""

from collections.abc import Callable

import keras
from keras import KerasTensor

from tfctr import layers
from tfctr.layers._field_embedding import pool_slots
from tfctr.models._base import Inputs
from tfctr.models._options import Options


def linear(inputs: Inputs, options: Options) -> KerasTensor:
    return layers.LinearTerm(options.spec, l2=options.linear_l2, name="linear")(inputs)


def embed_slots(inputs: Inputs, options: Options) -> KerasTensor:
    """`[batch, slots, d]`, with the items of lists apart."""
    return layers.FieldEmbedding(
        options.spec, options.embedding_dim, pool=False, l2=options.embedding_l2, name="embedding"
    )(inputs)


def memory(inputs: Inputs, fields: KerasTensor, options: Options) -> list[KerasTensor]:
    """HCNet's vectors, flattened, if there is an HCNet."""
    return [] if options.hcnet is None else [_flat(options.hcnet(inputs["keys"], fields))]


def x0(inputs: Inputs, options: Options, slots: KerasTensor | None = None) -> KerasTensor:
    """Joins the embeddings, any dense features that enter as they are, and HCNet's vectors."""
    spec = options.spec
    fields = pool_slots(spec, embed_slots(inputs, options) if slots is None else slots)
    sparse = [i for i, field in enumerate(spec.fields) if not field.is_dense]
    if options.embed_dense or len(sparse) == len(spec.fields):
        parts = [_flat(fields)]
    else:
        parts = [_flat(keras.ops.take(fields, sparse, axis=1))] if sparse else []
        parts.append(layers.DenseFeatures(spec, name="dense_features")(inputs))
    return _join(parts + memory(inputs, fields, options))


def mlp(x: KerasTensor, options: Options) -> KerasTensor:
    for i, units in enumerate(options.hidden_units):
        x = keras.layers.Dense(units, use_bias=not options.batch_norm, name=f"hidden_{i}")(x)
        if options.batch_norm:
            # With Keras's 0.99, the averages would lag by many epochs of a small log.
            x = keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"norm_{i}")(x)
        x = keras.layers.Activation(options.activation, name=f"activation_{i}")(x)
        if options.dropout:
            x = keras.layers.Dropout(options.dropout, name=f"dropout_{i}")(x)
    return x


def deep_and_cross(
    inputs: Inputs, options: Options, cross_layer: Callable[..., keras.layers.Layer]
) -> KerasTensor:
    """The logit of a cross network and an MLP, side by side or one after the other."""
    x = first = x0(inputs, options)
    for i in range(options.num_cross_layers):
        x = cross_layer(name=f"cross_{i}")(first, x)
    if options.structure == "stacked" or not options.hidden_units:
        return logit(mlp(x, options))
    return logit(_join([x, mlp(first, options)]))


def logit(x: KerasTensor) -> KerasTensor:
    return keras.layers.Dense(1, use_bias=False, name="logit")(x)


def _flat(x: KerasTensor) -> KerasTensor:
    return keras.layers.Flatten()(x)


def _join(parts: list[KerasTensor]) -> KerasTensor:
    return keras.layers.Concatenate()(parts) if len(parts) > 1 else parts[0]
