"""What the layers that take a spec's batches share."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from tfctr._utils import _checks, _hashing
from tfctr.features import FeatureSpec, Field

Batch = Mapping[str, tf.Tensor]

_STAND_IN_ODDS = 256


class SpecLayer(keras.layers.Layer):
    """A layer that holds a spec, saves it in its config, and refuses batches of any other."""

    def __init__(self, spec: FeatureSpec, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.spec = checked_spec(spec)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(inputs, Mapping) or not self.spec.tensors.keys() <= inputs.keys():
            received = list(inputs) if isinstance(inputs, Mapping) else type(inputs).__name__
            raise ValueError(
                f"{type(self).__name__} expects spec.inputs(), or a batch of spec.dataset(), of "
                f"its own spec: a dict of {list(self.spec.tensors)}. Received: {received}"
            )
        return super().__call__(dict(inputs), *args, **kwargs)

    def _ids(self, inputs: Batch, training: bool | None) -> tf.Tensor:
        """The batch's rows. In training, a few are replaced by rows that would not learn otherwise.

        If the training data has no unseen or no missing values in a field, those rows would keep
        their random start. So 1 value in 256 stands in for each. The choice is a hash of the row
        and its place in the batch, so that all layers make the same one.
        """
        ids = inputs["ids"]
        if not training:
            return ids
        rows = tf.shape(ids)[0]
        replica = tf.distribute.get_replica_context()
        first = replica.replica_id_in_sync_group * rows if replica else 0
        place = tf.cast(first + tf.range(rows), tf.int64)
        seeds = _hashing.mix(tf.reduce_sum(inputs["keys"], axis=1) + place)
        slots = seeds[:, None] + tf.range(ids.shape[1], dtype=tf.int64)
        draws = _hashing.multi_hash(slots, 1, _STAND_IN_ODDS)[..., 0]
        starved = [self._starved(field) for field in self.spec.fields for _ in field.slots]
        for draw, stand_ins in enumerate(zip(*starved, strict=True)):
            ids = tf.where((draws == draw) & [row >= 0 for row in stand_ins], stand_ins, ids)
        return ids

    def _starved(self, field: Field) -> tuple[int, int]:
        """A field's unseen and missing rows, or -1 for those that the data trains well enough."""
        enough = min(self.spec.num_rows / _STAND_IN_ODDS, 1000)
        unseen = field.has_vocabulary and field.statistics.unseen < enough
        missing = not field.is_dense and field.statistics.missing < enough
        return field.unseen_row if unseen else -1, field.missing_row if missing else -1

    def get_config(self) -> dict[str, Any]:
        # One string, because Keras would walk a vocabulary item by item.
        return {**super().get_config(), "spec": self.spec.to_json()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "spec": FeatureSpec.from_json(config["spec"])})


def checked_spec(spec: FeatureSpec) -> FeatureSpec:
    if not isinstance(spec, FeatureSpec):
        raise _checks.invalid("spec", "a tfctr.FeatureSpec", spec)
    return spec.freeze()


def find_spec(model: keras.Model) -> FeatureSpec:
    for layer in all_layers(model):
        if isinstance(layer, SpecLayer):
            return layer.spec
    raise ValueError(
        "None of this model's layers holds a spec. Pass it: tfctr.export(model, path, spec=spec)."
    )


def all_layers(model: keras.layers.Layer) -> list[keras.layers.Layer]:
    """A layer and those inside it, in a fixed order. Keras lists them for models only."""
    found: dict[int, keras.layers.Layer] = {}

    def visit(value: Any) -> None:
        if isinstance(value, keras.layers.Layer) and id(value) not in found:
            found[id(value)] = value
            visit([*getattr(value, "layers", ()), *vars(value).values()])
        elif isinstance(value, list | tuple):
            for item in value:
                visit(item)

    visit(model)
    return list(found.values())
