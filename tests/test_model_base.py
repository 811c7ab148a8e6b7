"""Writing a model: its keywords, its parts, and the layers that it is made of."""

import inspect
import pydoc

import keras
import numpy as np
import pytest

import tfctr
from tests.helpers import GENERAL_MODELS, encode, every_kind, randomize
from tests.own_model import NFM
from tfctr import layers, models

LOG, FEATURES = every_kind(rows=256)


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec(FEATURES, "click").adapt(LOG)


def test_a_new_model_trains_saves_grows_exports_and_ranks(spec, tmp_path):
    model = NFM(spec, beside="history", embedding_dim=4, learning_rate=0.01)
    model.compile(run_eagerly=True)
    losses = model.fit(spec.dataset(LOG), epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "model.keras")
    copy = keras.saving.load_model(tmp_path / "model.keras")
    assert (copy.options.beside, copy.options.hidden_units) == ("history", (8,))

    grown = tfctr.grow(copy, spec.extended({**LOG, "item": ["new"] * 256}))
    assert grown.spec.num_embeddings > spec.num_embeddings
    served = tfctr.serving.load(tfctr.export(grown, tmp_path / "export", candidates=["item"]))
    np.testing.assert_allclose(served.predict(LOG), model(encode(spec, LOG))[:, 0], atol=1e-5)
    rows = {name: [column[0]] * 3 for name, column in LOG.items()} | {"item": list("abc")}
    context = {name: rows[name][0] for name in spec.columns if name != "item"}
    ranked = served.rank(context, {"item": rows["item"]})
    np.testing.assert_allclose(ranked, served.predict(rows), atol=1e-5)


@pytest.mark.parametrize("kind", [NFM, *(getattr(models, name) for name in GENERAL_MODELS)])
def test_every_keyword_is_shown_and_saved(kind, spec):
    keywords = list(inspect.signature(kind).parameters)[:-1]
    assert set(keywords) == kind(spec).get_config().keys() - {"name", "trainable"}
    assert all(f"    {keyword}: " in pydoc.plaintext.docclass(kind) for keyword in keywords)


def test_a_keyword_that_could_not_be_saved_is_refused():
    with pytest.raises(TypeError, match="could not save depth: declare it in `Options`"):

        class Deeper(models.DNN):
            def __init__(self, spec, depth=2, **keywords):
                super().__init__(spec, hidden_units=[8] * depth, **keywords)


def test_a_config_saved_before_an_option_existed_keeps_its_meaning(spec):
    config = NFM(spec).get_config()
    assert config.pop("skip") is True
    assert NFM.from_config(config).options.skip is False


def test_a_rebuilt_model_keeps_the_values_that_the_rules_gave(spec):
    model = models.MemoNet(spec, hidden_units=[4])
    rebuilt = model.rebuilt(spec.extended(every_kind(4096)[0]), dropout=0.5)
    before, after = model.get_config(), rebuilt.get_config()
    assert {name for name in before if before[name] != after[name]} == {"spec", "dropout"}


@pytest.mark.parametrize("name", ["DCNv2", "DeepFM", "MemoNet", "Poly2"])
def test_loading_keeps_each_layers_precision_and_leaves_the_global_one_alone(
    name, spec, mixed_precision, monkeypatch
):
    model = getattr(models, name)(spec)
    keras.config.set_dtype_policy("mixed_bfloat16")
    with monkeypatch.context() as patch:
        patch.delattr(keras.config, "set_dtype_policy")
        copy = type(model).from_config(model.get_config())
    assert copy.dtype_policy.name == "mixed_float16"
    for ours, theirs in zip(model.layers, copy.layers, strict=True):
        assert isinstance(ours, keras.layers.InputLayer) or ours.dtype_policy == theirs.dtype_policy


def test_the_mlp_layer_is_that_of_the_ready_models(spec, tmp_path):
    options = {"hidden_units": [5, 3], "activation": "tanh", "batch_norm": True, "dropout": 0.5}
    ready = models.DNN(spec, embedding_dim=2, **options)
    randomize(ready)
    inputs = spec.inputs()
    x = keras.layers.Flatten()(layers.FieldEmbedding(spec, 2)(inputs))
    own = keras.Model(inputs, layers.MLP(**options)(x))
    own.set_weights(ready.get_weights()[:-2])
    own.save(tmp_path / "own.keras")
    own, batch = keras.saving.load_model(tmp_path / "own.keras"), encode(spec, LOG)
    expected = keras.Model(ready.input, ready.get_layer("dropout_1").output)(batch)
    np.testing.assert_allclose(own(batch), expected, atol=1e-6)
    assert (own(batch, training=True).numpy() == 0).mean() == pytest.approx(0.5, abs=0.1)


def test_a_field_is_reached_by_name_whether_pooled_or_not(spec):
    pooled, apart = (layers.FieldEmbedding(spec, 3, pool=pool) for pool in (True, False))
    batch = encode(spec, LOG)
    apart(batch)
    fields = pooled(batch)
    apart.set_weights(pooled.get_weights())
    for i, name in enumerate(spec.field_names):
        np.testing.assert_array_equal(pooled.field(fields, name), fields[:, i])
        np.testing.assert_allclose(apart.field(apart(batch), name), fields[:, i], atol=1e-7)
    with pytest.raises(ValueError, match=r"one of 'item'.*Received: name='sight'"):
        pooled.field(fields, "sight")
