"""QNN."""

import keras

from tfctr import layers
from tfctr._utils import _checks
from tfctr.models._base import ReadyModel
from tfctr.models._options import Option
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import WIDE, DeepOptions


@keras.saving.register_keras_serializable("tfctr")
class QNN(ReadyModel):
    """The Quadratic Neural Network: a stack of `QuadraticLayer`s on `x_0`.

    `batch_norm` and `dropout` apply inside them, and any `hidden_units` follow them. It trains on
    one pass with dropout, where its authors hold two passes to their mean.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.QNN(spec, embedding_dim=8).output.shape
        (None, 1)

    Reference:
        Li et al. 2025, "Revisiting Feature Interactions from the Perspective of Quadratic Neural
        Networks for Click-through Rate Prediction".
    """

    class Options(DeepOptions):
        num_layers = Option("How many quadratic layers.", 1, _checks.integer)
        num_terms = Option("How many matrices each has.", 2, _checks.integer)
        projection_dim = Option(
            f"Their rank; None is full rank, as is the default up to {WIDE} fields.",
            "auto",
            _checks.optional_integer,
            lambda o: None if len(o.spec.fields) <= WIDE else 64,
        )
        hidden_units = DeepOptions.hidden_units.with_rule(lambda o: ())

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        o, x = parts.options, parts.x0
        options = {"batch_norm": o.batch_norm, "dropout": o.dropout, "dtype": parts.policy_for(x)}
        for i in range(o.num_layers):
            name = f"quadratic_{i}"
            x = layers.QuadraticLayer(o.num_terms, o.projection_dim, name=name, **options)(x)
        return [parts.logit(parts.mlp(x))]
