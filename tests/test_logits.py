"""Logits never pass for probabilities, however the model was compiled."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import log_loss

import tfctr
from tests.helpers import encode, randomize

ROWS = {"x": list("abcd") * 4, "click": [0, 1, 1, 0, 0, 0, 1, 1] * 2, "like": [0, 1] * 8}
LOGITS = keras.losses.BinaryCrossentropy(from_logits=True)


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec([tfctr.Categorical("x")], "click").adapt(ROWS)


def model_of(spec, loss, end=lambda z: z):
    """Its logits lie between 0 and 1, where their values do not give them away."""
    inputs = spec.inputs()
    z = tfctr.layers.LinearTerm(spec)(inputs) + 0.5
    model = keras.Model(inputs, end(z))
    randomize(model, scale=0.1)
    if loss:
        model.compile(loss=loss)
    return model, keras.Model(inputs, z)(encode(spec, ROWS)).numpy()[:, 0]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


@pytest.mark.parametrize(
    ("loss", "end"),
    [
        ([LOGITS], lambda z: z),
        ({"out": LOGITS}, keras.layers.Identity(name="out")),
        ({"click": LOGITS}, lambda z: {"click": z}),
        (functools.partial(keras.losses.binary_crossentropy, from_logits=True), lambda z: z),
        (lambda y, z: tf.nn.sigmoid_cross_entropy_with_logits(y, z), lambda z: z[:, 0]),
        (keras.losses.BinaryFocalCrossentropy(from_logits=True, label_smoothing=0.2), lambda z: z),
        (LOGITS, keras.ops.sigmoid),
        ("binary_crossentropy", keras.ops.sigmoid),
        ("mse", lambda z: keras.ops.exp(-keras.ops.softplus(-z))),
        (None, lambda z: (keras.ops.sigmoid(z) + keras.ops.sigmoid(z)) / 2),
    ],
)
def test_probabilities_are_judged(spec, loss, end):
    model, z = model_of(spec, loss, end)
    assert tfctr.evaluate(model, ROWS).log_loss == pytest.approx(
        log_loss(ROWS["click"], sigmoid(z)), abs=1e-6
    )


@pytest.mark.parametrize("loss", [None, "binary_crossentropy", ["mse"], "hinge"])
def test_what_may_not_be_a_probability_is_refused(spec, loss, tmp_path):
    model, _ = model_of(spec, loss)
    for use in lambda: tfctr.evaluate(model, ROWS), lambda: tfctr.export(model, tmp_path):
        with pytest.raises(ValueError, match="'click' may not be a probability"):
            use()


def test_a_ready_model_of_ones_own_is_checked_too(spec):
    class Bare(tfctr.models.Linear):
        @classmethod
        def heads(cls, parts):
            return [parts.linear()[0] + 0.5]

    with pytest.raises(ValueError, match="'click' may not be a probability"):
        tfctr.evaluate(Bare(spec), ROWS)


def test_each_output_has_its_own_loss(tmp_path):
    spec = tfctr.FeatureSpec([tfctr.Categorical("x")], ["like", "click"]).adapt(ROWS)
    model, z = model_of(spec, None, lambda z: {"like": keras.ops.sigmoid(z), "click": z})
    for loss in [LOGITS, "bce"], {"like": "bce", "click": LOGITS}:
        model.compile(loss=loss)
        assert tfctr.evaluate(model, ROWS)["click"].calibration == pytest.approx(
            2 * sigmoid(z).mean()
        )
    scores = tfctr.serving.load(tfctr.export(model, tmp_path)).predict(ROWS)
    np.testing.assert_allclose(list(scores.values()), [sigmoid(z)] * 2, atol=1e-6)
