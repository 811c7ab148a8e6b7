"""Saved weights are laid out by these numbers. If one changes, saved models are ruined."""

import dataclasses
import json
import pathlib
import shutil

import keras
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import tfctr
from tests.helpers import encode, every_kind

STORED = pathlib.Path(__file__).parent / "stored"
ROWS = {
    "item": ["a", "late", "new", None],
    "ip": [7, "x", None, 2**40],
    "history": ["b|a", "", "late|q", "c"],
    "count": [0, 3, None, 9],
    "price": [0.29, None, 2.5, -1],
    "vector": [[1, 2, 3], None, [0, 0, 1], [-1, 0, 0]],
    "time": ["2024-05-01 13:45", None, "1999-12-31", "2030-01-06 23:00"],
}


@pytest.fixture(scope="module")
def model():
    """A tiny DCN-V2 with random weights, every kind of feature, an extended spec and an HCNet."""
    return keras.saving.load_model(STORED / "format-1.keras")


def test_addresses():
    addresses = tfctr.layers.HashCodebook(1000, 1, 3).addresses(np.array([0, -1, 2**40]))
    assert addresses.numpy().tolist() == [[0, 0, 0], [459, 370, 266], [851, 210, 210]]


def test_rows_and_keys(model):
    batch = encode(model.spec, ROWS)
    assert batch["ids"][1].tolist() == [58, 7, 0, 0, 0, 10, 17, 18, 19, 22, 25, 50]
    assert batch["keys"][0].tolist() == [
        -1459840715659608224, -5666178981798760512, 1137099998802346418, 4054406479907601882,
        -1939557631033395418, 5476682483154828559, -944608420417884747, -4394892343526107661,
    ]  # fmt: skip


def test_a_saved_model_scores_as_it_did_and_has_its_optimizer(model):
    scores = model(encode(model.spec, ROWS))[:, 0]
    np.testing.assert_allclose(scores, [0.186454, 0.285909, 0.168348, 0.281101], atol=1e-5)
    assert int(model.optimizer.iterations) == 1


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """What the release of format 1 stored, on the synthetic `every_kind()`, and how it scored."""
    folder = tmp_path_factory.mktemp("format-1")
    shutil.unpack_archive(STORED / "format-1.tar.xz", folder, filter="data")
    return folder, json.loads((folder / "scores.json").read_text())


@pytest.mark.skipif(keras.__version__.startswith("3.12"), reason="its layers are of a later Keras")
@pytest.mark.parametrize(("name", "steps"), [("functional", 1), ("grown", 2)])
def test_functional_models_open_whole_and_can_be_saved_again(stored, tmp_path, name, steps):
    model = keras.saving.load_model(stored[0] / f"{name}.keras")
    model.save(tmp_path / "again.keras")
    again = keras.saving.load_model(tmp_path / "again.keras")
    spec = next(layer.spec for layer in again.layers if hasattr(layer, "spec"))
    extended = spec.extended({**every_kind()[0], "item": ["later"] * 512})
    for each, its_spec in (model, spec), (again, spec), (tfctr.grow(again, extended), extended):
        np.testing.assert_allclose(each(encode(its_spec, ROWS))[:, 0], stored[1][name], atol=1e-5)
        assert int(each.optimizer.iterations) == steps
        assert all(np.any(v.numpy()) for v in each.optimizer.variables if "kernel" in v.name)


def test_a_backup_loads_with_its_optimizer(stored):
    spec = tfctr.FeatureSpec.load(stored[0] / "spec.json")
    model = tfctr.models.DeepFM(
        spec, embedding_dim=2, hidden_units=[3], batch_norm=True, dropout=0.1
    )
    model.optimizer.build(model.trainable_variables)
    model.load_weights(stored[0] / "backup" / "latest.weights.h5")
    np.testing.assert_allclose(model(encode(spec, ROWS))[:, 0], stored[1]["backup"], atol=1e-5)
    assert int(model.optimizer.iterations) == 1


@pytest.mark.skipif(tf.__version__.startswith("2.17"), reason="it is of a later TensorFlow")
def test_an_export_scores_and_ranks(stored):
    scorer = tfctr.serving.load(stored[0] / "export")
    np.testing.assert_allclose(scorer.predict(ROWS), stored[1]["backup"], atol=1e-5)
    ranked = scorer.rank(
        pa.table({**ROWS, "ip": ["7", "x", None, str(2**40)]}), {"item": ROWS["item"]}
    )
    np.testing.assert_allclose(ranked.diagonal(), stored[1]["backup"], atol=1e-5)


def test_the_same_rows_still_give_the_same_spec(stored):
    log, features = every_kind()
    old = tfctr.FeatureSpec.load(stored[0] / "spec.json")
    assert tfctr.FeatureSpec(features, "click").adapt(log).marker == old.marker


def test_a_later_option_leaves_the_identity_of_a_stored_spec_alone():
    def kind(**options):
        fields = [(name, int, dataclasses.field(default=x)) for name, x in options.items()]
        return dataclasses.make_dataclass("Evolving", fields, bases=(tfctr.Numeric,), frozen=True)

    rows = {"x": [1, 2]}
    spec = tfctr.FeatureSpec([kind()("x")]).adapt(rows)
    text = spec.to_json()
    later = kind(base=10)
    loaded = tfctr.FeatureSpec.from_json(text)
    assert (loaded.features, loaded.marker) == ((later("x"),), spec.marker)
    assert tfctr.FeatureSpec([later("x")]).adapt(rows).marker == spec.marker
    assert tfctr.FeatureSpec([later("x", base=2)]).adapt(rows).marker != spec.marker
