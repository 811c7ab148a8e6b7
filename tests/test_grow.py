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
