"""The layers together, in a user's own model."""

import keras
import numpy as np
import pytest

import tfctr
from tests import cpp_loader
from tests.helpers import python


def own_model(spec, activation="sigmoid", kind=keras.Model):
    inputs = spec.inputs()
    fields = tfctr.layers.FieldEmbedding(spec, 4, l2=1e-5)(inputs)
    memory = tfctr.layers.HCNet(num_codewords=5000)(inputs["keys"], fields)
    hashed = tfctr.layers.HashCodebook(100, 4, num_hashes=1)(inputs["keys"])[:, :, 0]
    x = x0 = keras.layers.Flatten()(keras.layers.Concatenate(axis=1)([fields, memory, hashed]))
    x = tfctr.layers.CrossLayerV2(projection_dim=3, num_experts=2, expert_activation="tanh")(x0, x)
    x = tfctr.layers.CrossLayer()(x0, x)
    logit = keras.layers.Dense(1)(x) + tfctr.layers.FMInteraction()(fields)
    logit += tfctr.layers.LinearTerm(spec)(inputs) + tfctr.layers.PairTerm(spec, 99)(inputs)
    return kind(inputs, keras.layers.Activation(activation, dtype="float32")(logit))


def assert_learns(model, batches):
    losses = model.fit(batches, epochs=3, shuffle=False, verbose=0).history["loss"]
    assert losses[-1] < losses[0] - 0.03


@pytest.mark.parametrize(("optimizer", "xla"), [("lazy", True), ("lazy", False), ("adam", False)])
def test_trains_with_any_optimizer_and_with_or_without_xla(spec, log, optimizer, xla):
    model = own_model(spec)
    kind = tfctr.optimizers.LazyAdam if optimizer == "lazy" else keras.optimizers.Adam
    model.compile(kind(0.01), "binary_crossentropy", jit_compile=xla)
    assert_learns(model, spec.dataset(log, 512))


@pytest.mark.parametrize("mixed_precision", ["mixed_float16", "mixed_bfloat16"], indirect=True)
def test_trains_under_mixed_precision(spec, log, mixed_precision):
    model = own_model(spec)
    model.compile(tfctr.optimizers.LazyAdam(0.01), "binary_crossentropy", jit_compile=True)
    assert_learns(model, spec.dataset(log, 512))
    assert {weight.dtype for weight in model.trainable_weights} == {"float32"}


RELOAD = """
import sys, keras, numpy, tfctr
log = tfctr.datasets.synthetic_clicks(50, seed=1)
models = [keras.saving.load_model(f"{sys.argv[1]}/{i}.keras") for i in range(3)]
scores = [model.predict(models[-1].spec.dataset(log), verbose=0) for model in models]
numpy.save(f"{sys.argv[1]}/scores.npy", scores)
"""


def test_reloads_in_a_new_process(spec, tmp_path):
    models = own_model(spec), own_model(spec, kind=tfctr.Model), tfctr.models.MemoNet(spec)
    for i, model in enumerate(models):
        model.save(tmp_path / f"{i}.keras")
    python(RELOAD, tmp_path)
    batches = spec.dataset(tfctr.datasets.synthetic_clicks(50, seed=1))
    expected = [model.predict(batches, verbose=0) for model in models]
    np.testing.assert_allclose(np.load(tmp_path / "scores.npy"), expected, atol=1e-6)


def test_a_model_of_logits_exports_probabilities(spec, tmp_path):
    model = own_model(spec, activation="linear")
    model.compile(loss=keras.losses.BinaryCrossentropy(from_logits=True), jit_compile=True)
    rows = tfctr.datasets.synthetic_clicks(20, seed=1)
    expected = 1 / (1 + np.exp(-model.predict(spec.dataset(rows), verbose=0)[:, 0]))
    path = tfctr.export(model, tmp_path)
    np.testing.assert_allclose(cpp_loader.score_rows(path, spec, rows), expected, atol=1e-5)
