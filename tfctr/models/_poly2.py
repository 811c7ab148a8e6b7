"""Poly2."""

import functools

import keras

from tfctr._utils import _checks
from tfctr.layers import PairTerm
from tfctr.models._base import ReadyModel
from tfctr.models._options import Option
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import LinearOptions, by_values, key_count, pair_table_size

_ALL_PAIRS = 100  # Slots.


def _num_key_slots(options: LinearOptions) -> int | None:
    slots = options.spec.fields[-1].slots.stop
    return None if slots <= _ALL_PAIRS else key_count(slots, _ALL_PAIRS)


@keras.saving.register_keras_serializable("tfctr")
class Poly2(ReadyModel):
    """Logistic regression with a hashed weight for each pair of values.

        logit = w0 + Σ_i w_i x_i + Σ_{i<j} w_ij x_i x_j

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.Poly2(spec).output.shape
        (None, 1)
    """

    class Options(LinearOptions):
        num_pair_weights = Option(
            "How many weights the pairs are hashed to.",
            check=_checks.integer,
            rule=lambda o: pair_table_size(o.spec, 2**21),
        )
        num_key_slots = Option(
            "Keeps only the pairs with one of this many inputs, taken from the fields with the "
            f"most values. None keeps all, as the default does up to {_ALL_PAIRS} inputs a row.",
            "auto",
            _checks.optional_integer,
            _num_key_slots,
            if_not_saved=None,
        )
        pair_l2 = Option(
            "The penalty on the pairs' weights.",
            check=_checks.number,
            rule=lambda o: o.penalty(sparse=50, otherwise=5),
        )
        learning_rate = LinearOptions.learning_rate.with_rule(
            lambda o: 1e-3 if o.is_sparse else 1e-2
        )

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        o = parts.options
        slots = [slot for field in by_values(o.spec) for slot in field.slots]
        keys = o.num_key_slots and slots[: o.num_key_slots]
        pairs = functools.partial(
            PairTerm, o.spec, o.num_pair_weights, key_slots=keys, l2=o.pair_l2
        )
        return [parts.linear(), parts.term("pairs", pairs, parts.inputs)]
