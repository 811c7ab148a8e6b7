"""The parts that models are put together from."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import KerasTensor

from tfctr import layers
from tfctr.layers._field_embedding import pool_slots
from tfctr.layers._mlp import mlp_layers

Term = list[KerasTensor]  # A `[batch, 1]` tensor for each label.


class Parts:
    """Builds pieces of a model's graph, as its options say.

    Attributes:
        options: The model's keywords, and its `spec`.
        inputs: The model's `spec.inputs()`.
    """

    def __init__(self, options: Any) -> None:
        self.options = options
        self.inputs = options.spec.inputs()

    @functools.cached_property
    def slots(self) -> KerasTensor:
        """The embeddings, with the items of lists apart: `[batch, slots, d]`."""
        return self.embedding(self.inputs)

    @functools.cached_property
    def embedding(self) -> layers.FieldEmbedding:
        """The layer behind `slots`. `embedding.field(slots, name)` picks a field."""
        o = self.options
        return layers.FieldEmbedding(
            o.spec, o.embedding_dim, pool=False, l2=o.embedding_l2, dtype=o.policy, name="embedding"
        )

    @functools.cached_property
    def fields(self) -> KerasTensor:
        """An embedding for each field: `[batch, f, d]`."""
        return pool_slots(self.options.spec, self.slots)

    @functools.cached_property
    def counts(self) -> list[KerasTensor]:
        """The click rates and counts as `[batch, k]`, in a list that is empty without any."""
        o = self.options
        if not o.counts:
            return []
        keywords = {"dtype": o.policy, "name": "counts", **o.count_options}
        return [(o.shared_counts or layers.Counts(o.spec, **keywords))(self.inputs)]

    @functools.cached_property
    def memory(self) -> list[KerasTensor]:
        """HCNet's vectors and the counts, each `[batch, k]`, as far as the model has them."""
        return [*self._remembered_pairs, *self.counts]

    @functools.cached_property
    def _remembered_pairs(self) -> list[KerasTensor]:
        hcnet = self.options.hcnet
        return [] if hcnet is None else [self.flat(hcnet(self.inputs["keys"], self.fields))]

    @functools.cached_property
    def ranks(self) -> list[KerasTensor]:
        """The ranks of bucketed numbers as `[batch, k]`, in a list that is empty without any."""
        o = self.options
        if not any(field.layout.ordered for field in o.spec.fields):
            return []
        return [layers.BucketRanks(o.spec, dtype=o.policy, name="ranks")(self.inputs)]

    @functools.cached_property
    def x0(self) -> KerasTensor:
        """The embeddings, any dense features that enter as they are, and `memory`, joined."""
        return self.join([*self._features, *self.memory])

    @functools.cached_property
    def x0_without_counts(self) -> KerasTensor:
        """For layers whose cost grows with the square of their width."""
        return self.join([*self._features, *self._remembered_pairs]) if self.counts else self.x0

    @functools.cached_property
    def _features(self) -> list[KerasTensor]:
        spec = self.options.spec
        sparse = [i for i, field in enumerate(spec.fields) if not field.is_dense]
        if self.options.embed_dense or len(sparse) == len(spec.fields):
            return [self.flat(self.fields)]
        embedded = [self.flat(keras.ops.take(self.fields, sparse, axis=1))] if sparse else []
        return [*embedded, layers.DenseFeatures(spec, name="dense_features")(self.inputs)]

    def mixed_fields(self, most: int) -> KerasTensor:
        """`fields` or, if there are more than `most`, that many learnt weighted sums of them."""
        if len(self.options.spec.fields) <= most:
            return self.fields
        mix = keras.layers.Dense(most, use_bias=False, dtype=self.options.policy, name="field_mix")
        return keras.ops.swapaxes(mix(keras.ops.swapaxes(self.fields, 1, 2)), 1, 2)

    def mlp(
        self, x: KerasTensor, prefix: str = "", units: Sequence[int] | None = None
    ) -> KerasTensor:
        """Puts the layers of an `MLP` on `x`. A second one needs a prefix for their names."""
        o = self.options
        units = o.hidden_units if units is None else units
        stack = [*mlp_layers(units, o.activation, o.batch_norm, o.dropout, o.policy, prefix)]
        if stack:
            stack[0].dtype_policy = self.policy_for(x)
        return functools.reduce(lambda x, layer: layer(x), stack, x)

    def join(self, tensors: list[KerasTensor]) -> KerasTensor:
        """Joins tensors along their last axis."""
        concatenate = keras.layers.Concatenate(dtype=self.policy_for(*tensors))
        return concatenate(tensors) if len(tensors) > 1 else tensors[0]

    def policy_for(self, *inputs: KerasTensor) -> str:
        """The model's dtype policy, unless half precision would round one of a layer's inputs."""
        rounds = "16" in self.options.policy and any(x.dtype == "float32" for x in inputs)
        return "float32" if rounds else self.options.policy

    def names(self, name: str) -> list[str]:
        """A layer's name for each label. They are numbered, as a label's name may be any text."""
        count = len(self.options.targets)
        return [f"{name}_{i}" for i in range(count)] if count > 1 else [name]

    def term(self, name: str, make: Callable[..., keras.layers.Layer], x: Any) -> Term:
        """Gives each label a layer of its own, `make(name=)`, from `x` to `[batch, 1]`."""
        return [make(name=own)(x) for own in self.names(name)]

    def logit(self, x: KerasTensor, name: str = "logit") -> Term:
        """The term `x · w`."""
        return [self.dense(x, own) for own in self.names(name)]

    def dense(self, x: KerasTensor, name: str) -> KerasTensor:
        """`x · w` for one label."""
        return keras.layers.Dense(1, use_bias=False, dtype=self.policy_for(x), name=name)(x)

    def linear(self) -> Term:
        """The term `Σ_i w_i x_i`."""
        make = functools.partial(layers.LinearTerm, self.options.spec, l2=self.options.linear_l2)
        return self.term("linear", make, self.inputs)

    def fm(self) -> Term:
        """The term `Σ_{i<j} ⟨v_i, v_j⟩ x_i x_j`. Several labels each weigh its `d` parts."""
        several = len(self.options.targets) > 1
        pairs = layers.FMInteraction(keep_dim=several, dtype="float32", name="fm")(self.slots)
        weigh = functools.partial(
            keras.layers.Dense, 1, use_bias=False, kernel_initializer="ones", dtype="float32"
        )
        return self.term("fm", weigh, pairs) if several else [pairs]

    def flat(self, x: KerasTensor) -> KerasTensor:
        """Makes a vector of each row."""
        return keras.layers.Flatten(dtype=self.options.policy)(x)
