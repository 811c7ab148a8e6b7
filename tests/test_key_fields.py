import numpy as np
import pytest

import tfctr
from tfctr.explain import rank_by_attention, rank_by_feature_number


def test_by_feature_number():
    rows = np.arange(600)
    log = {"few": rows % 3, "hashed": rows % 200, "number": rows / 7, "many": rows % 50}
    features = [
        tfctr.Categorical("few"),
        tfctr.Categorical("hashed", hash_buckets=2),
        tfctr.Numeric("number", buckets=10),
        tfctr.Categorical("many"),
    ]
    spec = tfctr.FeatureSpec(features).adapt(log)
    assert rank_by_feature_number(spec) == [1, 3, 2, 0]
    model = tfctr.models.DNN(
        spec, hcnet=tfctr.layers.HCNet(9, key_fields=rank_by_feature_number(spec, 2))
    )
    assert model.get_layer("hcnet").key_fields == (1, 3)


def test_attention_finds_a_planted_pair():
    rng = np.random.default_rng(0)
    log = {name: rng.integers(40, size=60_000).astype(str) for name in "abcde"}
    effects = rng.normal(0, 2, (40, 40))[log["b"].astype(int), log["d"].astype(int)]
    log["y"] = rng.logistic(size=60_000) < effects
    spec = tfctr.FeatureSpec.infer(log, "y")
    model = tfctr.models.MemoNet(spec)
    model.fit(spec.dataset(log, shuffle=True), epochs=2, verbose=0)
    assert sorted(rank_by_attention(model, log, k=2)) == [1, 3]


def test_attention_needs_an_hcnet(spec, log):
    with pytest.raises(ValueError, match="one HCNet, not 0"):
        rank_by_attention(tfctr.models.FM(spec), log)
