"""DCN-V2."""

import functools
from collections.abc import Sequence
from typing import Any

import keras

from tfctr import layers
from tfctr.features._spec import FeatureSpec
from tfctr.layers._cross_v2 import Gate
from tfctr.models import _blocks
from tfctr.models._base import Inputs, ReadyModel
from tfctr.models._options import Options, Structure, Task


@keras.saving.register_keras_serializable("tfctr")
class DCNv2(ReadyModel):
    """DCN-V2: a stack of `CrossLayerV2`s and an MLP.

    A keyword left at None follows from the spec; `model.options` shows the result.

    Args:
        spec: An adapted spec.
        embedding_dim: The width of the embeddings.
        num_cross_layers: The depth of the cross network.
        structure: Whether it runs beside the MLP or feeds it (`"stacked"`).
        projection_dim: The rank of each cross layer or expert; None is full rank.
        num_experts: How many low-rank experts each cross layer mixes.
        expert_activation: Makes the experts non-linear, as with `"tanh"`.
        gate: How they are weighed: `"softmax"`, `"sigmoid"` or `"constant"`.
        hidden_units: The widths of the MLP's layers.
        activation: Their activation.
        batch_norm: Whether each is normalised before its activation.
        dropout: The rate of dropout after each.
        embed_dense: If False, continuous numbers and vectors enter `x_0` as they are.
        hcnet: Adds a memory of pairs. The model builds its own copy of the layer.
        embedding_l2: The penalty on the whole embedding table.
        dense_l2: The penalty on every other matrix.
        learning_rate: A number or a schedule, for the default optimizer.
        task: `"binary"` or `"regression"`.

    Reference:
        Wang et al. 2021, "DCN V2", arXiv:2008.13535.
    """

    def __init__(
        self,
        spec: FeatureSpec,
        *,
        embedding_dim: int | None = None,
        num_cross_layers: int = 3,
        structure: Structure = "parallel",
        projection_dim: int | None = None,
        num_experts: int = 1,
        expert_activation: Any = None,
        gate: Gate = "softmax",
        hidden_units: Sequence[int] | None = None,
        activation: Any = "relu",
        batch_norm: bool | None = None,
        dropout: float | None = None,
        embed_dense: bool = True,
        hcnet: layers.HCNet | None = None,
        embedding_l2: float | None = None,
        dense_l2: float | None = None,
        learning_rate: Any = None,
        task: Task = "binary",
        **kwargs: Any,
    ) -> None:
        super().__init__("DCNv2", locals())

    @staticmethod
    def _terms(inputs: Inputs, options: Options) -> list[keras.KerasTensor]:
        cross_layer = functools.partial(
            layers.CrossLayerV2,
            options.projection_dim,
            options.num_experts,
            expert_activation=options.expert_activation,
            gate=options.gate,
        )
        return [_blocks.deep_and_cross(inputs, options, cross_layer)]
