"""The network that `tfctr.train` adds on a small log."""

import functools

import keras

from tfctr import layers
from tfctr._utils import _checks
from tfctr.models._base import ReadyModel
from tfctr.models._options import Option, averaging_epochs
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import DeepOptions, EmbeddingOptions


@keras.saving.register_keras_serializable("tfctr")
class GatedNet(ReadyModel):
    """Layers of `relu(x W) ⊙ (x V)` over narrow embeddings, of which some are hidden in training.

    Its embeddings start large, so that products of them are learnt from the first step. It has no
    counts by default, and errs in other ways than a network that has them.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.GatedNet(spec, embedding_dim=8).output.shape
        (None, 1)

    Reference:
        Shazeer 2020, "GLU Variants Improve Transformer", arXiv:2002.05202.
    """

    class Options(EmbeddingOptions):
        field_dropout = Option(
            "How often a field's embedding is hidden in training.",
            0.15,
            functools.partial(_checks.number, below=1),
        )
        hidden_units = DeepOptions.hidden_units.with_rule(lambda o: (128, 128))
        embedding_dim = EmbeddingOptions.embedding_dim.with_rule(
            lambda o: 8 if len(o.spec.fields) <= 1000 else 4
        )
        embedding_l2 = EmbeddingOptions.embedding_l2.with_rule(
            lambda o: o.penalty(sparse=20, otherwise=20)
        )
        averaging = EmbeddingOptions.averaging.with_rule(lambda o: 2 * averaging_epochs(o.spec))
        learning_rate = EmbeddingOptions.learning_rate.with_rule(lambda o: 5e-3)

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        o, uniform = parts.options, keras.initializers.VarianceScaling
        start = keras.initializers.RandomNormal(stddev=0.25)
        parts.embedding = layers.FieldEmbedding(
            o.spec, o.embedding_dim, pool=False, initializer=start, l2=o.embedding_l2,
            dtype=o.policy, name="embedding",
        )  # fmt: skip
        hide = keras.layers.Dropout(o.field_dropout, (None, len(o.spec.fields), 1), dtype=o.policy)
        x = parts.join([parts.flat(hide(parts.fields)), *parts.memory, *parts.ranks])
        for i, units in enumerate(o.hidden_units):
            both = keras.layers.Dense(
                2 * units,
                kernel_initializer=uniform(1 / 3, "fan_in", "uniform"),
                dtype=parts.policy_for(x),
                name=f"hidden_{i}",
            )
            gate, value = keras.ops.split(both(x), 2, axis=1)
            x = keras.ops.relu(gate) * value
        return [parts.logit(x)]
