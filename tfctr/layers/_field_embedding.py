"""The embeddings of all fields."""

import itertools
from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features._spec import FeatureSpec
from tfctr.layers._cross_base import Shape
from tfctr.layers._sequence_items import SequenceItems
from tfctr.layers._sharing import Sharing
from tfctr.layers._spec_layer import Batch, SpecLayer, checked_spec
from tfctr.layers._table import Table


@keras.saving.register_keras_serializable("tfctr")
class FieldEmbedding(SpecLayer, Table):
    """Embeds every field of a spec, from one table: `v_i = Σ_s x_s E[id_s]` over its slots.

    So a category gives its row, a continuous number a multiple of one row, a list the weighted sum
    of its items, and a vector its linear projection. It maps a batch to `[batch, f, dim]`.

    Args:
        spec: An adapted spec.
        dim: The width of the embeddings.
        pool: If False, slots stay apart, as exact FM needs: `[batch, slots, dim]`, with zeros for
            the padding of lists.
        initializer: For the table. The default is normal, with a deviation of 0.01.
        l2: Adds `l2 · Σ E²`, over the whole table, to the training loss.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer({"site": ["a", "b"], "tags": ["x|y", "y"]})
        >>> embedding = tfctr.layers.FieldEmbedding(spec, 8)
        >>> fields = embedding(spec.inputs())
        >>> fields.shape, embedding.field(fields, "tags").shape
        ((None, 2, 8), (None, 8))
    """

    def __init__(
        self,
        spec: FeatureSpec,
        dim: int,
        *,
        pool: bool = True,
        initializer: Any = None,
        l2: float = 0.0,
        **kwargs: Any,
    ) -> None:
        dim = _checks.integer("dim", dim)
        rows = checked_spec(spec).num_embeddings
        super().__init__(spec, rows, dim, initializer=initializer, l2=l2, **kwargs)
        self.autocast = False  # Half precision would round the inputs, or overflow on them.
        self.dim = dim
        self.pool = pool

    def call(self, inputs: Batch, training: bool | None = None) -> tf.Tensor:
        rows = self.lookup(self._ids(inputs, training), training)
        x = tf.cast(inputs["values"][..., None], self.variable_dtype)
        slots = tf.cast(tf.cast(rows, x.dtype) * x, self.compute_dtype)
        return pool_slots(self.spec, slots) if self.pool else slots

    def call_sharing(self, sharing: Sharing, inputs: Batch) -> tf.Tensor:
        shared = sharing.shared(inputs["keys" if self.pool else "ids"])
        return sharing.mark(self.call(inputs), shared[:, None])

    def field(self, embeddings: Any, name: str) -> Any:
        """Picks one field's embedding, `[batch, dim]`, out of what this layer returned."""
        names = self.spec.field_names
        position = names.index(_checks.choice("name", name, names))
        places = [position] if self.pool else list(self.spec.fields[position].slots)
        return keras.ops.sum(keras.ops.take(embeddings, places, axis=1), axis=1)

    def sequence(self, embeddings: Any, inputs: Batch, name: str) -> tuple[Any, Any]:
        """Picks a `tfctr.Sequence` out of what this layer, with `pool=False`, made of `inputs`.

        Returns:
            The embeddings of its items, `[batch, max_length, dim]`, with the newest last, and a
            mask, `[batch, max_length]`. Padding and blank items are zeros, and false in the mask.
        """
        if self.pool:
            raise _checks.invalid("pool", "False, for the items of a sequence", self.pool)
        fields = {field.name: field for field in self.spec.fields if field.is_sequence}
        if name not in fields:
            raise _checks.invalid("name", f"a tfctr.Sequence of the spec: {list(fields)}", name)
        slots, missing = fields[name].slots, fields[name].missing_row
        pick = SequenceItems(slots.start, slots.stop, missing)
        return pick(embeddings, inputs["ids"], inputs["values"])

    def pooled(self, embeddings: Any) -> Any:
        """An embedding for each field, `[batch, f, dim]`, from what this layer returned."""
        return embeddings if self.pool else pool_slots(self.spec, embeddings)

    def compute_output_shape(self, input_shape: dict[str, Shape]) -> Shape:
        return (*input_shape["keys" if self.pool else "ids"], self.dim)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dim": self.dim, "pool": self.pool}


def pool_slots(spec: FeatureSpec, slots: Any) -> Any:
    """Sums `[batch, slots, d]`, real or symbolic, over the slots of each field."""
    runs = [
        (single, sum(len(field.slots) for field in fields))
        for (single, _), fields in itertools.groupby(
            spec.fields, lambda f: (True, None) if len(f.slots) == 1 else (False, f.name)
        )
    ]
    if all(single for single, _ in runs):
        return slots
    ends = list(itertools.accumulate(size for _, size in runs))
    parts = keras.ops.split(slots, ends[:-1], axis=1) if len(runs) > 1 else [slots]
    pooled = [
        part if single else keras.ops.sum(part, axis=1, keepdims=True)
        for part, (single, _) in zip(parts, runs, strict=True)
    ]
    return keras.ops.concatenate(pooled, axis=1)
