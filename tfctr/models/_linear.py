"""Logistic regression."""

from typing import Any

import keras

from tfctr.features._spec import FeatureSpec
from tfctr.models import _blocks
from tfctr.models._base import Inputs, ReadyModel
from tfctr.models._options import Options, Task


@keras.saving.register_keras_serializable("tfctr")
class Linear(ReadyModel):
    """Logistic regression: `w0 + Σ_i w_i x_i`.

    A keyword left at None follows from the spec; `model.options` shows the result.

    Args:
        spec: An adapted spec.
        linear_l2: The penalty on the first-order weights.
        learning_rate: A number or a schedule, for the default optimizer.
        task: `"binary"` or `"regression"`.
    """

    def __init__(
        self,
        spec: FeatureSpec,
        *,
        linear_l2: float | None = None,
        learning_rate: Any = None,
        task: Task = "binary",
        **kwargs: Any,
    ) -> None:
        super().__init__("Linear", locals())

    @staticmethod
    def _terms(inputs: Inputs, options: Options) -> list[keras.KerasTensor]:
        return [_blocks.linear(inputs, options)]
