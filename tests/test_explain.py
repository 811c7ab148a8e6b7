import io

import keras
import numpy as np
import pytest

import tfctr
from tests.helpers import encode, randomize
from tfctr import explain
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


@pytest.fixture(scope="module")
def planted():
    """`b` and `d` interact, `a` has a strong effect of its own, and the others are noise."""
    rng = np.random.default_rng(0)
    log = {name: rng.integers(12, size=20_480) for name in ["a", "b", "$c$", "d", "e"]}
    logits = rng.normal(0, 1.5, (12, 12))[log["b"], log["d"]] + rng.normal(0, 1.5, 12)[log["a"]]
    features = list(map(tfctr.Categorical, log))
    log["y"] = rng.logistic(size=20_480) < logits
    return log, tfctr.FeatureSpec(features, "y").adapt(log)


@pytest.fixture(scope="module", params=["FM", "DCNv2", "MemoNet", "Poly2"])
def trained(request, planted):
    keras.utils.set_random_seed(0)
    log, spec = planted
    model = getattr(tfctr.models, request.param)(spec)
    model.fit(spec.dataset(log, shuffle=True), epochs=3, verbose=0)
    return model


def test_the_planted_pair_ranks_first(trained, planted):
    found = explain.interactions(trained, planted[0], max_rows=2048)
    first, second = found.top(2)
    assert first[:2] == ("b", "d")
    assert first[2] > 1.2 * second[2]
    figure = found.plot()
    figure.savefig(io.BytesIO())
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == found.fields

    if found.method == "hcnet":
        assert {1, 3} < set(rank_by_attention(trained, planted[0], k=3))
    if found.method == "fm":
        importance = explain.permutation_importance(trained, planted[0], max_rows=4096)
        assert set(list(importance.log_loss)[:3]) == {"a", "b", "d"}
        assert abs(importance.auc["e"]) < 0.01 < importance.auc["b"]
        assert len(importance.plot().axes[0].patches) == 5


def test_noise_is_seen_to_be_noise():
    def log(seed):
        rng = np.random.default_rng(seed)
        sizes = {"user": 300, "noise": 300, "b": 8, "d": 8}
        rows = {name: rng.integers(size, size=8192) for name, size in sizes.items()}
        world = np.random.default_rng(9)
        logits = world.normal(0, 1, (8, 8))[rows["b"], rows["d"]]
        logits += world.normal(0, 1.5, 300)[rows["user"]]
        return {**rows, "y": rng.logistic(size=8192) < logits}

    spec = tfctr.FeatureSpec(map(tfctr.Categorical, ["user", "noise", "b", "d"]), "y").adapt(log(0))
    for model in tfctr.models.FM(spec, embedding_l2=0), tfctr.models.Poly2(spec):
        model.fit(spec.dataset(log(0), 512), epochs=20, verbose=0)
        first, second = explain.interactions(model, log(1)).top(2)
        assert first[:2] == ("b", "d")
        assert second[2] < 0.1 * first[2]


def test_rows_without_labels_give_the_size_of_each_term(planted):
    log, spec = planted
    model, rows = tfctr.models.FM(spec), {k: x[:1024] for k, x in log.items() if k != "y"}
    randomize(model, scale=0.2)
    v = model.get_layer("embedding")(encode(spec, rows)).numpy()
    v -= v.mean(axis=0)
    expected = np.einsum("bid,bjd->bij", v, v).std(axis=0) * (1 - np.eye(5))
    np.testing.assert_allclose(explain.interactions(model, rows).scores, expected, rtol=1e-3)


def test_codebook_usage_agrees_with_chance(planted):
    log, spec = planted
    model = tfctr.models.MemoNet(spec, hcnet=tfctr.layers.HCNet(2000))
    usage = explain.codebook_usage(model, log)
    assert (usage.rows, usage.pairs) == (20_480, 10 * 12 * 12)
    load = 2 * usage.pairs / 2000
    assert usage.used == pytest.approx(1 - np.exp(-load), abs=0.03)
    assert usage.sharing_any == pytest.approx(1 - np.exp(-2 * load), abs=0.03)
    assert usage.sharing_all < 0.005


def test_a_model_without_the_layer_is_refused(spec, log):
    with pytest.raises(ValueError, match="one HCNet, not 0"):
        rank_by_attention(tfctr.models.FM(spec), log)
    with pytest.raises(ValueError, match="no layer that crosses fields"):
        explain.interactions(tfctr.models.DNN(spec), log)
