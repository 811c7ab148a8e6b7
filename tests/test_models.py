"""One contract for every ready model, and what they promise beyond it."""

import itertools

import keras
import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import tfctr
from tests import cpp_loader, gpu_kernels
from tests.helpers import BASIC_MODELS, encode, every_kind, randomize
from tfctr import models
from tfctr.layers import HCNet

LOG, FEATURES = every_kind(rows=2048)
NEW_ROWS = every_kind(rows=256, seed=1)[0]
NEW_ROWS["item"] = ["new", "-1", str(2**40), "größe\0", *NEW_ROWS["item"][4:]]
NEW_ROWS["price"][:3] = np.inf, -3, 1.6e18
for rows in LOG, NEW_ROWS:
    rows["buy"] = rows["click"] * (rows["ip"] % 2)

SMALL = {"hidden_units": [16], "counts": False, "batch_norm": False}
FEW = [FEATURES[0], FEATURES[4], tfctr.Sequence("history", share="item", max_length=3)]
CASES = {
    **{name: (name, {} if name in BASIC_MODELS else SMALL) for name in models.__all__},
    "DCNv2 mixture": (
        "DCNv2",
        {
            "structure": "stacked",
            "projection_dim": 4,
            "num_experts": 2,
            "expert_activation": "tanh",
            "embed_dense": False,
            "dense_l2": 1e-5,
            "hcnet": HCNet(999, restore="attentive", key_fields=["item", 3], l2=1e-4),
        },
    ),
    "FM with memory": ("FM", {"hcnet": HCNet(999, 3, 1)}),
}


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec(FEATURES, "click").adapt(LOG)


@pytest.fixture(scope="module", params=CASES.values(), ids=CASES)
def trained(request, spec):
    keras.utils.set_random_seed(0)
    name, options = request.param
    if name not in BASIC_MODELS:
        labels = ["click", "buy"] if name in ("ESMM", "PLE") else "click"
        spec = tfctr.FeatureSpec(FEW, labels).adapt(LOG)
    model = getattr(models, name)(spec, learning_rate=0.01, **options)
    if name not in BASIC_MODELS:  # Compiling would take most of their time.
        model.compile(jit_compile=False)
    model.fit(spec.dataset(LOG, 128, shuffle=True), epochs=4, verbose=0)
    return model, clicks(model.predict(spec.dataset(NEW_ROWS), verbose=0))


def clicks(scores):
    return scores["click"] if isinstance(scores, dict) else scores


class TestContract:
    def test_learns(self, trained):
        _, scores = trained
        assert (scores.shape, scores.dtype) == ((256, 1), np.float32)
        assert roc_auc_score(NEW_ROWS["click"], scores) > 0.8

    def test_reloads(self, trained, tmp_path):
        model, scores = trained
        model.save(tmp_path / "model.keras")
        copy = keras.saving.load_model(tmp_path / "model.keras")
        assert type(copy) is type(model)
        assert int(copy.optimizer.iterations) == int(model.optimizer.iterations)
        np.testing.assert_allclose(clicks(copy(encode(copy.spec, NEW_ROWS))), scores, atol=1e-5)

    def test_exports_with_equal_scores(self, trained, tmp_path):
        model, scores = trained
        path = tfctr.export(model, tmp_path)
        outputs = cpp_loader.Model(path).run(
            "serving_default", cpp_loader.as_request(model.spec, NEW_ROWS)
        )
        served = outputs["click" if len(outputs) > 1 else "probability"]
        np.testing.assert_allclose(served, scores[:, 0], atol=1e-5)
        assert cpp_loader.ops(path) - cpp_loader.ALLOWED_OPS == set()
        assert not gpu_kernels.off_the_device(path)

    def test_a_score_does_not_depend_on_the_batch(self, trained):
        model, scores = trained
        for rows in [7], [200, 3, 3, 0]:
            batch = {name: x[rows] for name, x in encode(model.spec, NEW_ROWS).items()}
            np.testing.assert_allclose(clicks(model(batch)), scores[rows], atol=1e-5)


def test_fm_is_exact_for_numbers_and_lists(spec):
    model = models.FM(spec, embedding_dim=3)
    randomize(model, scale=0.2)
    w, v = (model.get_layer(name).table.numpy() for name in ("linear", "embedding"))
    output = model.get_layer("probability")
    batch = encode(spec, NEW_ROWS)
    ids, x = batch["ids"].T, batch["values"].T
    logit = output.offset + output.bias.numpy() + (w[ids, 0] * x).sum(axis=0)
    for i, j in itertools.combinations(range(len(ids)), 2):
        logit += (v[ids[i]] * v[ids[j]]).sum(axis=1) * x[i] * x[j]
    np.testing.assert_allclose(model(batch)[:, 0], 1 / (1 + np.exp(-logit)), atol=1e-5)


def test_evaluate_gives_weighted_auc_and_log_loss_without_penalties():
    log = {**LOG, "w": 1 + 9 * LOG["click"] * (LOG["ip"] % 2)}
    spec = tfctr.FeatureSpec(FEATURES, "click", weight="w").adapt(log)
    model = models.DNN(spec, embedding_l2=5.0, dense_l2=5.0, hidden_units=[8])
    scores = model.predict(spec.dataset(log), verbose=0)[:, 0]
    loss = log_loss(log["click"], scores, sample_weight=log["w"])
    for batch_size in 300, 1024:
        result = model.evaluate(spec.dataset(log, batch_size), verbose=0, return_dict=True)
        assert result["loss"] == pytest.approx(loss, rel=1e-4)
        exact = roc_auc_score(log["click"], scores, sample_weight=log["w"])
        assert result["auc"] == pytest.approx(exact, abs=1e-3)
    assert model.fit(spec.dataset(log), verbose=0).history["loss"][0] > 10 * loss


def test_compile_keeps_the_defaults_that_are_left_out(spec):
    model = models.FM(spec)
    assert isinstance(model.optimizer, tfctr.optimizers.LazyAdam)
    model.compile(optimizer="adagrad", metrics=["accuracy"])
    assert model.jit_compile
    assert model.fit(spec.dataset(LOG), verbose=0).history.keys() == {"loss", "auc", "accuracy"}


def test_mixed_precision_keeps_a_float32_output(spec, mixed_precision, tmp_path):
    model = models.MemoNet(spec, hidden_units=[8], dense_l2=1e-6)
    assert np.isfinite(model.fit(spec.dataset(LOG), verbose=0).history["loss"][0])
    scores = model.predict(spec.dataset(LOG), verbose=0)
    assert (scores.dtype, model.get_layer("hcnet").compute_dtype) == (np.float32, "float16")

    model.save(tmp_path / "model.keras")
    keras.config.set_dtype_policy("float32")
    copy = keras.saving.load_model(tmp_path / "model.keras")
    assert int(copy.optimizer.iterations) == int(model.optimizer.iterations) > 0
    np.testing.assert_allclose(copy(encode(spec, LOG)), scores, atol=1e-2)


def test_regression(tmp_path):
    log = {**LOG, "click": 5000 + 300 * LOG["vector"][:, 0]}
    spec = tfctr.FeatureSpec(FEATURES, "click").adapt(log)
    with pytest.raises(ValueError, match=r"row 1: column 'click' holds \d+\.\d+.*'regression'"):
        models.DNN(spec)
    model = models.DNN(spec, task="regression")
    model.fit(spec.dataset(log, shuffle=True), epochs=8, verbose=0)
    assert model.evaluate(spec.dataset(log), verbose=0, return_dict=True)["rmse"] < 100
    assert tfctr.serving.load(tfctr.export(model, tmp_path)).output == "prediction"


def test_each_model_builds_its_own_hcnet(spec):
    hcnet = HCNet(99, key_fields=["ip"])
    first, second = (models.DeepFM(spec, hcnet=hcnet).get_layer("hcnet") for _ in range(2))
    assert not hcnet.built
    assert first.codebook.table is not second.codebook.table
    assert first.key_fields == (3,)


@pytest.mark.parametrize("name", ["AutoInt", "DLRM", "FinalMLP", "QNN"])
def test_the_memory_of_pairs_reaches_the_score(name, spec):
    model = getattr(models, name)(spec, hcnet=HCNet(99), **SMALL)
    randomize(model, scale=0.2)
    batch = encode(spec, NEW_ROWS)
    before = model(batch)
    randomize(model.get_layer("hcnet").codebook, seed=1)
    assert np.abs(model(batch) - before).max() > 1e-3


def test_fitting_without_labels_is_explained(spec):
    with pytest.raises(ValueError, match="These batches have no labels"):
        models.Linear(spec).fit(spec.dataset(LOG, labels=False), verbose=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"embedding_dim": 0}, "an integer of at least 1. Received: embedding_dim=0"),
        ({"hidden_units": 64}, "a list of layer widths.*Received: hidden_units=64"),
        ({"structure": "wide"}, "one of 'parallel', 'stacked'. Received: structure='wide'"),
        ({"dropout": 1}, r"a number in \[0, 1\). Received: dropout=1"),
        ({"learning_rate": 0}, "above 0"),
        ({"task": "ranking"}, "one of 'binary', 'regression'"),
        ({"num_experts": 2}, "the rank of the experts"),
        ({"hcnet": True}, "a tfctr.layers.HCNet"),
        ({"hcnet": HCNet(key_fields=["sight"])}, "among the fields.*'sight'"),
        ({"depth": 2}, "DCNv2 takes the keywords .*embedding_dim.*Received: depth"),
    ],
)
def test_a_bad_argument_fails_in_the_constructor(spec, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        models.DCNv2(spec, **options)


@pytest.mark.parametrize("name", ["MemoNet", "DCNv2"])
def test_the_default_penalties_do_not_silence_a_weak_signal_in_a_sparse_log(name):
    rng = np.random.default_rng(0)
    log = {"user": rng.integers(2000, size=8192), "site": rng.integers(10, size=8192)}
    log["click"] = rng.random(8192) < 0.02 * (1 + (log["site"] < 3) * 2)
    spec = tfctr.FeatureSpec([tfctr.Categorical("user"), tfctr.Categorical("site")], "click")
    model = getattr(models, name)(spec.adapt(log))
    model.fit(spec.dataset(log, shuffle=True), epochs=4, verbose=0)
    low, high = model(encode(spec, {"user": [-1, -1], "site": [9, 0]})).numpy()[:, 0]
    assert high > 1.3 * low
