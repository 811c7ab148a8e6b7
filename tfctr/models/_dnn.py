"""The plain deep model."""

from collections.abc import Sequence
from typing import Any

import keras

from tfctr import layers
from tfctr.features._spec import FeatureSpec
from tfctr.models import _blocks
from tfctr.models._base import Inputs, ReadyModel
from tfctr.models._options import Options, Task


@keras.saving.register_keras_serializable("tfctr")
class DNN(ReadyModel):
    """An MLP over the joined embeddings.

    A keyword left at None follows from the spec; `model.options` shows the result.

    Args:
        spec: An adapted spec.
        embedding_dim: The width of the embeddings.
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
    """

    def __init__(
        self,
        spec: FeatureSpec,
        *,
        embedding_dim: int | None = None,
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
        super().__init__("DNN", locals())

    @staticmethod
    def _terms(inputs: Inputs, options: Options) -> list[keras.KerasTensor]:
        return [_blocks.logit(_blocks.mlp(_blocks.x0(inputs, options), options))]
