"""What MMoE, PLE and ESMM promise beyond the contract of every model."""

import numpy as np
import pytest
import tensorflow as tf

import tfctr
from tests.helpers import encode, randomize
from tfctr import models

RNG = np.random.default_rng(0)
LOG = {"site": RNG.integers(2, size=4096), "click": RNG.random(4096) < 0.4}
BOUGHT = RNG.random(4096) < np.where(LOG["site"], 0.8, 0.3)
LOG["buy"] = np.where(RNG.random(4096) < 0.1, np.nan, BOUGHT)  # Also where there was no click.


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec([tfctr.Categorical("site")], ["click", "buy"]).adapt(LOG)


def log_loss(y, p):
    return -np.log(np.where(y, p, 1 - p))


def test_esmms_loss_is_that_of_the_click_and_of_the_product(spec):
    model = models.ESMM(spec, loss_weights={"buy": 3})
    randomize(model, scale=0.1)
    ((x, y, weights),) = spec.dataset(LOG, 4096)
    p = {name: scores.numpy()[:, 0] for name, scores in model(x).items()}
    joint = log_loss(LOG["click"] & (LOG["buy"] == 1), p["click"] * p["buy"])
    joint[LOG["click"] & np.isnan(LOG["buy"])] = 0
    expected = log_loss(LOG["click"], p["click"]).mean() + 3 * joint.mean()
    assert model.compute_loss(x, y, model(x), weights).numpy() == pytest.approx(expected, rel=1e-4)
    averaged = models.Ensemble(spec, members=[model])
    averaged.compile(loss_weights={"click": 1, "buy": 3})
    assert averaged.compute_loss(x, y, model(x), weights).numpy() == pytest.approx(
        expected, rel=1e-4
    )


def test_esmms_second_output_is_the_conversion_given_a_click():
    log = {**LOG, "buy": BOUGHT & LOG["click"]}
    spec = tfctr.FeatureSpec([tfctr.Categorical("site")], ["click", "buy"]).adapt(log)
    model = models.ESMM(spec, tower_units=[8], batch_norm=False, learning_rate=0.03)
    model.compile(jit_compile=False)
    model.fit(log, batch_size=256, epochs=6, verbose=0)
    scores = model(encode(spec, {"site": [0, 1]}))
    np.testing.assert_allclose(scores["click"][:, 0], 0.4, atol=0.05)
    np.testing.assert_allclose(scores["buy"][:, 0], [0.3, 0.8], atol=0.06)


@pytest.mark.parametrize("label", ["click", ["click", tfctr.Regression("buy")]])
def test_esmm_refuses_other_labels(label):
    spec = tfctr.FeatureSpec([tfctr.Categorical("site")], label).adapt(LOG)
    with pytest.raises(ValueError, match="two binary labels for ESMM"):
        models.ESMM(spec)


@pytest.mark.parametrize(("levels", "reached"), [(1, {"0_0"}), (2, {"0_0", "0_1", "1_0"})])
def test_in_ple_a_label_reaches_the_others_experts_only_through_a_lower_level(
    spec, levels, reached
):
    model = models.PLE(spec, num_levels=levels, hidden_units=[3], batch_norm=False)
    with tf.GradientTape() as tape:
        scores = model(encode(spec, {"site": [0]}))["click"]
    private = {w.path[8:11]: w for w in model.trainable_weights if w.path.startswith("private")}
    gradients = tape.gradient(scores, private)
    assert {name for name in private if gradients[name] is not None} == reached


@pytest.mark.parametrize("weights", [{"bye": 1}, [1, 2], {"buy": -1}])
def test_bad_loss_weights_are_refused(spec, weights):
    with pytest.raises(ValueError, match="`loss_weights` must be"):
        models.MMoE(spec, loss_weights=weights)


def test_a_conversion_given_a_click_is_judged_on_the_clicks_alone(tmp_path):
    rng = np.random.default_rng(0)
    log = {"item": rng.choice(list("abcd"), 400), "click": rng.random(400) < 0.5}
    log["buy"] = log["click"] & (rng.random(400) < np.where(log["item"] < "c", 0.8, 0.2))
    model = tfctr.train(
        log, ["click", "buy"], valid=log, model="esmm", members=1, epochs=1, verbose=0
    )
    clicked = tfctr.evaluate(model, {name: x[log["click"]] for name, x in log.items()})["buy"]
    export = tfctr.serving.load(tfctr.export(model, tmp_path))
    for reports in model.report, tfctr.evaluate(model, log), tfctr.evaluate(export, log):
        assert reports["buy"].log_loss == pytest.approx(clicked.log_loss, abs=1e-5)
    figures = model.evaluate(log, return_dict=True, verbose=0)
    scores = model.predict(log, verbose=0)["buy"]
    auc = tfctr.metrics.AUC()(log["buy"][log["click"]], scores[log["click"]])
    assert figures["buy_auc"] == pytest.approx(float(auc), abs=1e-5)
