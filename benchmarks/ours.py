"""tfctr's models at the workload's sizes. They have no counts, as the baselines have none."""

from typing import Any

import keras

import tfctr
from benchmarks import workload


def dcn_v2(spec: tfctr.FeatureSpec, **options: Any) -> keras.Model:
    return tfctr.models.DCNv2(
        spec,
        embedding_dim=workload.WIDTH,
        num_cross_layers=workload.CROSS_LAYERS,
        hidden_units=workload.DEEP,
        **{"counts": False, **options},
    )


def fm(spec: tfctr.FeatureSpec, deep: bool = False, **options: Any) -> keras.Model:
    if deep:
        return tfctr.models.DeepFM(
            spec, embedding_dim=workload.WIDTH, hidden_units=workload.DEEP, counts=False, **options
        )
    return tfctr.models.FM(spec, embedding_dim=workload.WIDTH, **options)


def memonet(spec: tfctr.FeatureSpec, bfloat16: bool = True, **hcnet: Any) -> keras.Model:
    return tfctr.models.MemoNet(
        spec,
        embedding_dim=workload.MEMO_WIDTH,
        hidden_units=workload.MEMO_DEEP,
        hcnet=tfctr.layers.HCNet(**hcnet),
        bfloat16=bfloat16,
        counts=False,
    )


def functional_memonet(spec: tfctr.FeatureSpec) -> keras.Model:
    """MemoNet as a user would assemble it from layers, with XLA left off."""
    inputs = spec.inputs()
    fields = tfctr.layers.FieldEmbedding(spec, workload.MEMO_WIDTH)(inputs)
    memory = tfctr.layers.HCNet()(inputs["keys"], fields)
    x = keras.layers.Flatten()(keras.layers.Concatenate(axis=1)([fields, memory]))
    for units in workload.MEMO_DEEP:
        x = keras.layers.Dense(units, "relu")(x)
    model = keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(x))
    model.compile(tfctr.optimizers.LazyAdam(), "binary_crossentropy")
    return model
