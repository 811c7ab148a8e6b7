"""Poly2."""

import functools

import keras

from tfctr._utils import _checks
from tfctr.layers import PairTerm
from tfctr.models._base import ReadyModel
from tfctr.models._options import Option
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import LinearOptions, pair_table_size


@keras.saving.register_keras_serializable("tfctr")
class Poly2(ReadyModel):
    """Linear, with a weight for each pair: `w0 + Σ_i w_i x_i + Σ_{i<j} w_ij x_i x_j`."""

    class Options(LinearOptions):
        num_pair_weights = Option(
            "How many weights the pairs are hashed to.",
            check=_checks.integer,
            rule=lambda o: pair_table_size(o.spec, 2**21),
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
        pairs = functools.partial(PairTerm, o.spec, o.num_pair_weights, l2=o.pair_l2)
        return [parts.linear(), parts.term("pairs", pairs, parts.inputs)]
