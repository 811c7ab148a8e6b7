"""Versions, names and contents of exports. `test_models.py` compares every model's scores."""

import concurrent.futures
import contextlib
import os
import pathlib
import shutil
import signal
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfctr
from tests import cpp_loader
from tests.helpers import every_kind, randomize
from tfctr.serving import _check, _tables, _versions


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


def test_fixed_columns_are_no_inputs_and_batching_leaves_scores_alone(tmp_path):
    log, features = every_kind(64)
    model = random_model(tfctr.FeatureSpec(features, "click").adapt(log))
    fixed = {"item": "a", "count": 3, "vector": [0.5, 0, 1], "history": ["b", "c"]}
    options = {"candidates": ["price"], "xla_batch_sizes": [4, 2000], "batching": True}
    scorer = tfctr.serving.load(tfctr.export(model, tmp_path, fixed=fixed, **options))
    rows = {name: log[name] for name in ("ip", "price", "time")}
    assert set(scorer.signatures["serving_default"].inputs) == rows.keys()
    expected = model.predict(rows | {k: [x] * 64 for k, x in fixed.items()}, verbose=0)[:, 0]
    np.testing.assert_allclose(scorer.predict(rows), expected, atol=1e-5)
    np.testing.assert_allclose(scorer.rank(rows, rows).diagonal(), expected, atol=1e-5)
    assert tfctr.evaluate(scorer, log).rows == scorer.check(rows).rows == 64
    for bad in {"fixed": {"item": "never"}}, {"fixed": {"slot": 1}}, {"batching": {"size": 8}}:
        with pytest.raises(ValueError, match=f"`{min(bad)}` must be"):
            tfctr.export(model, tmp_path, **bad)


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


class Restless(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.seeds = keras.random.SeedGenerator(0)

    def call(self, x):
        return tf.sigmoid(keras.random.normal(tf.shape(x), seed=self.seeds))


def test_a_model_that_the_export_does_not_match_gets_no_version(spec, tmp_path):
    inputs = spec.inputs()
    restless = keras.Model(inputs, Restless()(tfctr.layers.LinearTerm(spec)(inputs)))
    with pytest.raises(ValueError, match="differs from the model by"):
        tfctr.export(restless, tmp_path)
    logs = keras.ops.log(tfctr.layers.LinearTerm(spec)(inputs) - 1)
    diverged = keras.Model(inputs, keras.ops.sigmoid(logs))
    with pytest.raises(ValueError, match="scores NaN"):
        tfctr.export(diverged, tmp_path)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("weight", "table_dtype", "message"),
    [
        (np.nan, "int8", "embedding/table holds NaN"),
        (np.inf, "float32", "embedding/table holds NaN"),
        (1e5, "float16", "would as `table_dtype`"),
        (500, "int8", "With this `table_dtype`"),
    ],
)
def test_one_bad_number_in_a_table_stops_an_export(weight, table_dtype, message, tmp_path):
    rows = {"x": list("abcdefghij") * 2, "y": list("ab") * 10}
    model = tfctr.models.FM(tfctr.FeatureSpec.infer(rows), embedding_dim=4)
    randomize(model)
    model.get_layer("embedding").table.value[6, 0].assign(weight)  # No probe reaches this row.
    with pytest.raises(ValueError, match=message):
        tfctr.export(model, tmp_path, table_dtype=table_dtype)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("mixed_precision", "table_dtype", "label"),
    [
        ("float32", "int8", "click"),
        ("mixed_float16", "float16", "click"),
        ("mixed_bfloat16", "int8", "click"),
        ("float32", "float32", tfctr.Regression("click")),
    ],
    indirect=["mixed_precision"],
)
def test_the_check_sees_wrong_scores_at_a_low_click_rate(
    mixed_precision, table_dtype, label, tmp_path, monkeypatch
):
    rows = {"x": list("abcde") * 200, "y": list("ab") * 500, "click": [1] + [0] * 999}
    spec = tfctr.FeatureSpec.infer(rows, label)
    model = tfctr.models.DeepFM(spec, embedding_dim=4, hidden_units=[8], task=spec.targets[0].task)
    randomize(model, scale=0.3)
    compare, run = _check.compare, tfctr.serving.Scorer.run

    def compare_with_faults(*arguments):
        for fault in np.zeros_like, lambda p: 1.3 * p, lambda p: np.full_like(p, 0.001):
            with monkeypatch.context() as patch:
                patch.setattr(
                    tfctr.serving.Scorer,
                    "run",
                    lambda *args, fault=fault: {k: fault(p) for k, p in run(*args).items()},
                )
                with pytest.raises(ValueError, match="differs from the model by"):
                    compare(*arguments)
        compare(*arguments)

    monkeypatch.setattr(_check, "compare", compare_with_faults)
    assert tfctr.export(model, tmp_path, table_dtype=table_dtype) == str(tmp_path / "1")


class OnAGpu(keras.layers.Layer):
    """Rounds coarsely when it runs eagerly, unless it was asked to run on the CPU."""

    def call(self, x):
        if tf.executing_eagerly() and "CPU" not in ASKED[-1]:
            return x + 0.05
        return x


ASKED = [""]


def test_the_model_is_checked_on_the_cpu(spec, tmp_path, monkeypatch):
    device = tf.device

    @contextlib.contextmanager
    def recorded(name):
        ASKED.append(name)
        with device(name):
            yield
        ASKED.pop()

    monkeypatch.setattr(tf, "device", recorded)
    inputs = spec.inputs()
    scores = keras.ops.sigmoid(OnAGpu()(tfctr.layers.LinearTerm(spec)(inputs)))
    assert tfctr.export(keras.Model(inputs, scores), tmp_path) == str(tmp_path / "1")


def test_a_table_of_two_billion_numbers_is_not_read_by_gather_nd():
    def ops(rows):
        table = tf.Variable([[0.0]], shape=tf.TensorShape([None, None]))
        stored = _tables.StoredTable(table, "float32")
        stored._table = tf.TensorSpec([rows, 16])
        graph = tf.function(lambda: tf.gather(stored, [0])).get_concrete_function().graph
        return {op.type for op in graph.get_operations()}

    assert "GatherNd" in ops(2**27 - 1) - ops(2**27)


TROUBLE = """
import concurrent.futures, os, resource, signal, sys
import tfctr
from tfctr.serving import _check

spec = tfctr.FeatureSpec([tfctr.Categorical("x", hash_buckets=100_000)]).adapt({"x": ["a"]})
model = tfctr.models.Linear(spec)
with concurrent.futures.ThreadPoolExecutor() as pool:
    paths = pool.map(tfctr.export, [model] * 2, [sys.argv[1]] * 2)
    print(*sorted(map(os.path.basename, paths)))

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)  # Writes past the limit fail, as on a full disk.
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
try:
    tfctr.export(model, sys.argv[1])
except OSError as error:
    print(str(error)[:12], sorted(os.listdir(sys.argv[1])), flush=True)
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

_check.compare = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
tfctr.export(model, sys.argv[1])
"""


def test_a_race_a_full_disk_and_a_kill_leave_only_whole_versions(tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", TROUBLE, tmp_path], capture_output=True, text=True
    )
    assert result.stdout == "1 2\nCannot write ['1', '2']\n", result.stderr
    assert result.returncode == -signal.SIGKILL
    draft, *versions = sorted(os.listdir(tmp_path))
    assert (draft[:7], versions) == (".draft-", ["1", "2"])
    for version in versions:
        assert cpp_loader.Model(tmp_path / version).score({"x": ["a"]}).tolist() == [0.5]
