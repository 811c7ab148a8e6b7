"""Versions, names and contents of exports. `test_models.py` compares every model's scores."""

import concurrent.futures
import os
import pathlib
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfctr
from tests import cpp_loader
from tests.helpers import randomize
from tfctr.serving import _versions


def random_model(spec, seed=0):
    model = tfctr.models.FM(spec, embedding_dim=4)
    randomize(model, seed, scale=0.3)
    return model


@pytest.fixture(scope="module")
def exported(spec, log, tmp_path_factory):
    model = random_model(spec)
    model.fit(spec.dataset(log), verbose=0)
    return model, tfctr.export(model, tmp_path_factory.mktemp("exported"))


def test_signature(exported):
    signature = cpp_loader.meta_graph(exported[1]).signature_def["serving_default"]
    types = {name: tf.as_dtype(info.dtype).name for name, info in signature.inputs.items()}
    text = ["user_id", "site", "category", "device", "hour", "tags"]
    assert types == {**dict.fromkeys(text, "string"), "price": "float32"}
    assert list(signature.outputs) == ["probability"]
    for info in [*signature.inputs.values(), *signature.outputs.values()]:
        assert [dim.size for dim in info.tensor_shape.dim] == [-1]


def test_holds_the_weights_once_and_no_optimizer(exported):
    model, path = exported
    reader = tf.train.load_checkpoint(f"{path}/variables/variables")
    shapes, types = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
    floats = sum(np.prod(shapes[name]) for name in shapes if types[name] == tf.float32)
    assert floats == model.count_params()


def test_scores_raw_rows_after_it_is_moved(exported, spec, log, tmp_path):
    model, path = exported
    scorer = tfctr.serving.load(shutil.copytree(path, tmp_path / "elsewhere"))
    expected = model.predict(spec.dataset(log), verbose=0)[:, 0]
    np.testing.assert_allclose(scorer.predict(log.drop_columns("click")), expected, atol=1e-5)
    with pytest.raises(tfctr.io.DataError, match="no column 'site'"):
        scorer.predict(log.drop_columns("site"))


@pytest.mark.parametrize("short", ["site", "price", "tags"])
def test_columns_of_unequal_length_do_not_broadcast(exported, spec, short):
    columns = {name: [1.0 if name == "price" else "a"] * 3 for name in spec.field_names}
    with pytest.raises(cpp_loader.ServingError, match="(?i)shape|dimension"):
        cpp_loader.score(exported[1], {**columns, short: columns[short][:1]})


def test_inputs_keep_any_column_name(tmp_path):
    names = ["City Name", "City-Name", "größe", "名前", "x:0", "a/b", "_u", "9", "self", "class"]
    names += ["Price", "price", "aliased_0", "plain"]
    rng = np.random.default_rng(0)
    log = {name: rng.choice(["a", "b", "c"], 9) for name in names}
    spec = tfctr.FeatureSpec.infer(log)
    model = random_model(spec)
    expected = model.predict(spec.dataset(log), verbose=0)[:, 0]
    path = tfctr.export(model, tmp_path)
    np.testing.assert_allclose(cpp_loader.score_rows(path, spec, log), expected, atol=1e-5)
    np.testing.assert_allclose(tfctr.serving.load(path).predict(log), expected, atol=1e-5)


def test_python_signature_takes_the_column_names(tmp_path):
    log = {"City Name": ["a", "b"], "größe": [0.5, 2.5]}
    path = tfctr.export(random_model(tfctr.FeatureSpec.infer(log)), tmp_path)
    loaded = tf.saved_model.load(path)
    reply = loaded.signatures["serving_default"](**{k: tf.constant(v) for k, v in log.items()})
    np.testing.assert_allclose(reply["probability"], tfctr.serving.load(path).predict(log))


def test_versions_count_up_and_stay_apart(tmp_path):
    (tmp_path / "007").mkdir()
    (tmp_path / "notes").mkdir()
    log, scorers, expected = {"x": ["a", "b", "c"]}, [], []
    for number, known in (8, "abb"), (9, "ccb"):
        spec = tfctr.FeatureSpec.infer({"x": list(known)})
        model = random_model(spec, seed=number)
        assert tfctr.export(model, tmp_path) == str(tmp_path / str(number))
        scorers.append(tfctr.serving.load(tmp_path))
        expected.append(model.predict(spec.dataset(log), verbose=0)[:, 0])
    np.testing.assert_allclose([scorer.predict(log) for scorer in scorers], expected, atol=1e-6)
    assert sorted(os.listdir(tmp_path)) == ["007", "8", "9", "notes"]


def test_a_failed_export_leaves_nothing(tmp_path):
    def write(folder):
        (folder / "half").touch()
        assert _versions.latest(tmp_path) is None
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        _versions.publish(tmp_path, write)
    assert os.listdir(tmp_path) == []


def test_exports_at_the_same_time_get_their_own_numbers(tmp_path):
    def publish(i):
        return _versions.publish(tmp_path, lambda folder: (folder / "who").write_text(str(i)))

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(publish, range(40)))
    assert [int((folder / "who").read_text()) for folder in folders] == list(range(40))
    assert sorted(int(folder.name) for folder in folders) == list(range(1, 41))


def test_bad_arguments(exported, spec, tmp_path):
    model, path = exported
    with pytest.raises(ValueError, match="the folder that holds the versions"):
        tfctr.export(model, path)
    with pytest.raises(ValueError, match="a local folder"):
        tfctr.export(model, "s3://bucket/model")
    with pytest.raises(FileNotFoundError, match="holds no export"):
        tfctr.serving.load(tmp_path)

    inputs = spec.inputs()
    plain = keras.Model(inputs, keras.layers.Dense(2)(inputs["values"]))
    with pytest.raises(ValueError, match="None of this model's layers holds a spec"):
        tfctr.export(plain, tmp_path)
    with pytest.raises(ValueError, match=r"a single output of shape \[batch, 1\]"):
        tfctr.export(plain, tmp_path, spec=spec)
    assert list(pathlib.Path(tmp_path).iterdir()) == []
