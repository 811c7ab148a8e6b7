"""MemoNet."""

import math

import keras

from tfctr.layers import HCNet
from tfctr.models._base import ReadyModel
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import (
    WIDE,
    DeepOptions,
    by_values,
    key_count,
    num_pairs,
    pair_table_size,
)

_LARGE_LOG = 2_000_000


def _hcnet(options: DeepOptions) -> HCNet:
    spec = options.spec
    rows, pairs = spec.num_rows, num_pairs(spec)
    if not pairs:
        raise ValueError(
            f"MemoNet needs at least two fields, and the spec has {spec.field_names}. For "
            "a libFM file, name its fields: tfctr.io.LibFM(path, fields=[...])."
        )
    keys = None
    if (size := len(spec.fields)) > WIDE:
        keys = [field.name for field in by_values(spec)[: key_count(size, WIDE)]]
        pairs -= math.comb(size - len(keys), 2)
    l2 = options.penalty(sparse=12 * pairs, otherwise=4 * pairs)
    if rows > _LARGE_LOG:
        return HCNet(2**20, 8, key_fields=keys, l2=l2)
    # A log of this size is passed over many times, and must not be overfitted. This codebook
    # is the largest whose penalty is exact, which makes it forget a pair that does not come back.
    floor = options.penalty(sparse=1.5e-3 * rows, otherwise=1.5e-3 * rows)
    return HCNet(pair_table_size(spec, 2**19), 4, key_fields=keys, l2=max(l2, floor))


@keras.saving.register_keras_serializable("tfctr")
class MemoNet(ReadyModel):
    """An MLP over the embeddings and HCNet's memory of every pair of values.

        logit = w · MLP([x_0, HCNet(keys, v)])

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.MemoNet(spec, hcnet=tfctr.layers.HCNet(1000)).output.shape
        (None, 1)

    Reference:
        Zhang and Zhang 2023, "MemoNet", arXiv:2211.01334.
    """

    class Options(DeepOptions):
        hcnet = DeepOptions.hcnet.with_rule(_hcnet)
        # Normalised, it picks a pair up more slowly, and its codebook regularises it already.
        batch_norm = DeepOptions.batch_norm.with_rule(lambda o: False)

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        return [parts.logit(parts.mlp(parts.x0))]
