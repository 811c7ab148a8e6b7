"""Poly2."""

from typing import Any

import keras

from tfctr import layers
from tfctr.features._spec import FeatureSpec
from tfctr.models import _blocks
from tfctr.models._base import Inputs, ReadyModel
from tfctr.models._options import Options, Task


@keras.saving.register_keras_serializable("tfctr")
class Poly2(ReadyModel):
    """Logistic regression with a weight for each pair: `w0 + Σ_i w_i x_i + Σ_{i<j} w_ij x_i x_j`.

    A keyword left at None follows from the spec; `model.options` shows the result.

    Args:
        spec: An adapted spec.
        num_pair_weights: How many weights the pairs are hashed to.
        linear_l2: The penalty on the first-order weights.
        pair_l2: The penalty on the pairs' weights.
        learning_rate: A number or a schedule, for the default optimizer.
        task: `"binary"` or `"regression"`.
    """

    def __init__(
        self,
        spec: FeatureSpec,
        *,
        num_pair_weights: int | None = None,
        linear_l2: float | None = None,
        pair_l2: float | None = None,
        learning_rate: Any = None,
        task: Task = "binary",
        **kwargs: Any,
    ) -> None:
        super().__init__("Poly2", locals())

    @staticmethod
    def _terms(inputs: Inputs, options: Options) -> list[keras.KerasTensor]:
        pairs = layers.PairTerm(
            options.spec, options.num_pair_weights, l2=options.pair_l2, name="pairs"
        )
        return [_blocks.linear(inputs, options), pairs(inputs)]
