"""Daily retraining."""

import keras
import numpy as np
import pytest

import tfctr
from tests.helpers import encode, every_kind
from tfctr.layers import _table

MONDAY, FEATURES = every_kind()
MONDAY["site"] = np.resize(["s", "t"], 512)
TUESDAY = every_kind(seed=1)[0]
TUESDAY["site"] = np.resize(["u", "s"], 512)
TUESDAY["item"] = np.where(TUESDAY["item"] == "b", "fresh", TUESDAY["item"])


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec([*FEATURES, tfctr.Categorical("site")], "click").adapt(MONDAY)


def test_known_values_keep_their_ids_and_keys(spec):
    before = spec.to_json()
    tuesday = spec.extended(TUESDAY)
    wednesday = tfctr.FeatureSpec.from_json(
        tuesday.extended({**MONDAY, "item": ["late"] * 512}).to_json()
    )
    assert (spec.to_json(), wednesday.num_embeddings) == (before, spec.num_embeddings + 3)
    for older, newer, log in (spec, wednesday, MONDAY), (tuesday, wednesday, TUESDAY):
        for name in "ids", "values", "keys":
            np.testing.assert_equal(encode(newer, log)[name], encode(older, log)[name])
    assert encode(tuesday, TUESDAY)["ids"].max() == spec.num_embeddings + 1


class Doubled(keras.layers.Layer):
    def call(self, x):
        return 2 * x


def own_model(spec):
    inputs = spec.inputs()
    fields = keras.layers.Flatten()(tfctr.layers.FieldEmbedding(spec, 4, l2=1e-3)(inputs))
    model = keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(Doubled()(fields)))
    model.compile("adagrad", "binary_crossentropy")
    return model


@pytest.mark.parametrize(
    "build",
    [
        lambda spec: tfctr.models.DeepFM(
            spec, hidden_units=[4], batch_norm=True, hcnet=tfctr.layers.HCNet(99)
        ),
        tfctr.models.Poly2,
        own_model,
    ],
    ids=["DeepFM with memory", "Poly2", "functional"],
)
def test_a_grown_model_goes_on_where_it_stopped(build, spec, tmp_path, monkeypatch):
    monkeypatch.setattr(_table, "SMALL_TABLE", spec.num_embeddings * 4)  # Some outgrow it.
    model = build(spec)
    model.fit(spec.dataset(MONDAY, 400), shuffle=False, verbose=0)
    scores = model(encode(spec, MONDAY))
    extended = spec.extended(TUESDAY)
    grown = tfctr.grow(model, extended)

    assert type(grown) is type(model)
    np.testing.assert_allclose(grown(encode(extended, MONDAY)), scores, atol=1e-6)
    for old, new in zip(model.optimizer.variables, grown.optimizer.variables, strict=True):
        np.testing.assert_equal(new.numpy().ravel()[: old.numpy().size], old.numpy().ravel())
    table = next(
        weight
        for weight in grown.weights
        if weight.name == "table" and weight.shape[0] == extended.num_embeddings
    )
    unseen = [spec.fields[0].unseen_row, spec.fields[-1].unseen_row]
    start = table.numpy()
    np.testing.assert_equal(start[-2:], start[unseen])

    grown.fit(extended.dataset(TUESDAY, 400), shuffle=False, verbose=0)
    assert (table.numpy()[-2:] != start[-2:]).any(axis=1).all()
    np.testing.assert_equal(model(encode(spec, MONDAY)).numpy(), scores.numpy())
    served = tfctr.serving.load(tfctr.export(grown, tmp_path)).predict(TUESDAY)
    np.testing.assert_allclose(served, grown(encode(extended, TUESDAY))[:, 0], atol=1e-5)
    with pytest.raises(ValueError, match="same_spec"):
        model(encode(extended, TUESDAY))


def test_only_an_extension_will_do(spec):
    other = tfctr.FeatureSpec(spec.features, "click").adapt(TUESDAY)
    with pytest.raises(ValueError, match=r"made by model\.spec\.extended"):
        tfctr.grow(tfctr.models.Linear(spec), other)


@pytest.mark.parametrize("compiled_again", [True, False])
def test_frozen_layers_stay_frozen(spec, compiled_again):
    model = tfctr.models.DNN(spec, hidden_units=[4], batch_norm=True)
    model.compile(run_eagerly=True)
    model.fit(spec.dataset(MONDAY), verbose=0)
    for name in "hidden_0", "norm_0":
        model.get_layer(name).trainable = False
    if compiled_again:
        model.compile(run_eagerly=True)
        model.fit(spec.dataset(MONDAY), verbose=0)
    grown = tfctr.grow(model, spec.extended(TUESDAY))
    assert [w.path for w in grown.trainable_weights] == [w.path for w in model.trainable_weights]
    np.testing.assert_equal(*(m.optimizer.variables[-1].numpy() for m in (model, grown)))
    grown.fit(grown.spec.dataset(TUESDAY), verbose=0)
    for name, frozen in ("hidden_0", True), ("logit", False):
        assert np.array_equal(*(m.get_layer(name).kernel for m in (model, grown))) == frozen


@pytest.mark.parametrize(("steps", "rate"), [(1, 0.1), (1000, 0.1 * np.cos(np.pi / 2000) ** 2)])
def test_a_schedule_that_has_run_out_starts_again(spec, tmp_path, steps, rate):
    schedule = keras.optimizers.schedules.CosineDecay(0.1, steps)
    model = tfctr.models.Linear(spec, learning_rate=schedule)
    model.fit(spec.dataset(MONDAY), verbose=0)
    tfctr.grow(model, spec.extended(TUESDAY)).save(tmp_path / "model.keras")
    grown = keras.saving.load_model(tmp_path / "model.keras")
    assert float(grown.optimizer.learning_rate) == pytest.approx(rate, rel=5e-7)
    before = grown.get_layer("linear").table.numpy()
    grown.fit(grown.spec.dataset(TUESDAY), verbose=0)
    assert np.abs(grown.get_layer("linear").table.numpy() - before).max() > 0.01


class Tower(keras.layers.Layer):
    def __init__(self, embedding, **kwargs):
        super().__init__(**kwargs)
        self.embedding = embedding

    def build(self, input_shape):
        if not self.embedding.built:
            self.embedding.build(input_shape)

    def call(self, inputs):
        return keras.ops.sum(self.embedding(inputs), axis=1)

    def get_config(self):
        embedding = keras.saving.serialize_keras_object(self.embedding)
        return {**super().get_config(), "embedding": embedding}

    @classmethod
    def from_config(cls, config):
        return cls(**keras.saving.deserialize_keras_object(config))


def test_layers_and_models_inside_a_model_grow_too(spec):
    inputs = spec.inputs()
    towers = Tower(tfctr.layers.FieldEmbedding(spec, 1))(inputs) + own_model(spec)(inputs)
    model = tfctr.Model(inputs, towers * tfctr.models.FM(spec)(inputs))
    extended = spec.extended(TUESDAY)
    grown = tfctr.grow(model, extended)
    assert type(grown) is tfctr.Model
    np.testing.assert_equal(
        *(np.array(m(encode(s, MONDAY))) for m, s in [(model, spec), (grown, extended)])
    )
    assert np.isfinite(grown(encode(extended, TUESDAY))).all()
