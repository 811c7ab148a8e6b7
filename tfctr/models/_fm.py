"""The factorization machine."""

from typing import Any

import keras

from tfctr import layers
from tfctr.features._spec import FeatureSpec
from tfctr.layers._field_embedding import pool_slots
from tfctr.models import _blocks
from tfctr.models._base import Inputs, ReadyModel
from tfctr.models._options import Options, Task


@keras.saving.register_keras_serializable("tfctr")
class FM(ReadyModel):
    """A factorization machine: `w0 + Σ_i w_i x_i + Σ_{i<j} ⟨v_i, v_j⟩ x_i x_j`.

    The sum is exact: it covers continuous numbers, and the pairs within a list. With `hcnet`, a
    linear map of its vectors is added.

    A keyword left at None follows from the spec; `model.options` shows the result.

    Args:
        spec: An adapted spec.
        embedding_dim: The width of the embeddings.
        hcnet: Adds a memory of pairs. The model builds its own copy of the layer.
        linear_l2: The penalty on the first-order weights.
        embedding_l2: The penalty on the whole embedding table.
        dense_l2: The penalty on every other matrix.
        learning_rate: A number or a schedule, for the default optimizer.
        task: `"binary"` or `"regression"`.

    Reference:
        Rendle 2010, "Factorization Machines".
    """

    def __init__(
        self,
        spec: FeatureSpec,
        *,
        embedding_dim: int | None = None,
        hcnet: layers.HCNet | None = None,
        linear_l2: float | None = None,
        embedding_l2: float | None = None,
        dense_l2: float | None = None,
        learning_rate: Any = None,
        task: Task = "binary",
        **kwargs: Any,
    ) -> None:
        super().__init__("FM", locals())

    @staticmethod
    def _terms(inputs: Inputs, options: Options) -> list[keras.KerasTensor]:
        slots = _blocks.embed_slots(inputs, options)
        memory = _blocks.memory(inputs, pool_slots(options.spec, slots), options)
        pairs = layers.FMInteraction(name="fm")(slots)
        return [_blocks.linear(inputs, options), pairs, *map(_blocks.logit, memory)]
