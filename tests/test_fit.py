"""What `fit` takes, and what it does with weights, precision, divergence and files."""

import errno
import gc
import json
import os
import weakref

import h5py
import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfctr
from tests.helpers import encode, every_kind, randomize
from tfctr import layers, models
from tfctr._cli import main
from tfctr.layers import _table
from tfctr.models import _bfloat16
from tfctr.models._rare_sizes import StepByBatchSize

LOG, FEATURES = every_kind(rows=256)
Y = LOG["click"][:, None].astype(np.float32)


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec(FEATURES, "click").adapt(LOG)


def linear(spec, **options):
    """A model that starts from zeros, and needs no time to compile."""
    model = models.Linear(spec, **{"learning_rate": 0.05, "linear_l2": 0.01, **options})
    model.compile(run_eagerly=True)
    return model


def outcome(spec, *args, **kwargs):
    """Every weight and reported figure after two epochs."""
    model = linear(spec)
    history = model.fit(*args, **{"epochs": 2, "shuffle": False, "verbose": 0, **kwargs}).history
    return np.concatenate([*map(np.ravel, model.get_weights()), *history.values()])


def same(a, b):
    np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


def test_any_source_gives_what_its_batches_do(spec, tmp_path):
    frame = pd.DataFrame({**LOG, "vector": list(LOG["vector"])})
    frame.to_parquet(path := tmp_path / "log.parquet")
    batches, model = spec.dataset(LOG, 128), linear(spec)
    randomize(model)
    expected = outcome(spec, batches, validation_data=batches)
    for source in LOG, frame, path, [frame[:99], frame[99:]], (str(path),):
        same(outcome(spec, source, None, 128, validation_data=source), expected)
        same(model.evaluate(source, verbose=0), model.evaluate(batches, verbose=0))
        same(model.predict(source, verbose=0), model(encode(spec, LOG)))
    x, y = frame.drop(columns="click"), frame["click"]
    same(outcome(spec, x, y, batch_size=128, validation_data=(x, y)), expected)
    same(model.predict(x, verbose=0), model(encode(spec, LOG)))
    raw = tf.data.Dataset.from_tensor_slices({k: np.asarray(v) for k, v in LOG.items()})
    same(model.predict(raw, verbose=0), model(encode(spec, LOG)))
    split = outcome(spec, frame, validation_split=0.5)
    same(split, outcome(spec, frame[:128], batch_size=128, validation_data=frame[128:]))
    with pytest.raises(tfctr.io.DataError, match="no column 'click'"):
        model.evaluate(x)


@pytest.mark.parametrize("scale", 10 ** np.random.default_rng(0).uniform(-9, 9, 2))
def test_the_scale_of_weights_changes_nothing(spec, scale):
    x, w = encode(spec, LOG), 1.0 + LOG["ip"] % 5

    def by_rows(w):
        return outcome(spec, x, Y, 128, sample_weight=w, validation_data=(x, Y, w))

    same(by_rows(w * scale), by_rows(w))
    same(by_rows([scale] * 256), by_rows(None))
    model = linear(spec)
    same(*(model.evaluate(LOG, sample_weight=w * k, verbose=0) for k in (1, scale)))
    expected = outcome(spec, x, Y, 128, sample_weight=1 + 3 * Y[:, 0])
    for data in (x, Y, 128), (spec.dataset(LOG, 128),):
        same(outcome(spec, *data, class_weight={0: scale, 1: 4 * scale}), expected)


@pytest.mark.parametrize("weights", [0.0, -1.0, np.nan])
def test_weights_without_a_mean_are_refused(spec, weights):
    with pytest.raises(ValueError, match="`sample_weight` must be finite, at least 0"):
        linear(spec).fit(LOG, sample_weight=np.full(256, weights))


@pytest.mark.parametrize("negative_rate", [1.0, 0.5])
def test_class_weights_multiply_the_rows_own(negative_rate):
    log = {**LOG, "w": 1.0 + LOG["ip"] % 5}
    spec = tfctr.FeatureSpec(FEATURES, "click", weight="w").adapt(log)
    batches = spec.dataset(log, 128, negative_rate=negative_rate, seed=0)
    mean = 1 + 3 * spec.label_statistics.mean
    by_hand = batches.map(lambda x, y, w: (x, y, w * (1 + 3 * y[:, 0]) / mean))
    same(outcome(spec, batches, class_weight={1: 4}), outcome(spec, by_hand))


@pytest.mark.parametrize("mixed_precision", ["mixed_bfloat16", "mixed_float16"], indirect=True)
def test_unscaled_inputs_keep_their_precision(mixed_precision):
    log = {"x": [[1000.0], [1001.0], [1002.0], [1e5]], "site": list("aaaa"), "click": [0, 1, 0, 1]}
    spec = tfctr.FeatureSpec([tfctr.Vector("x", 1), tfctr.Categorical("site")], "click").adapt(log)
    batch, x = encode(spec, log), np.array(log["x"])
    np.testing.assert_array_equal(layers.DenseFeatures(spec)(batch), x)
    np.testing.assert_array_equal(layers.LinearTerm(spec, initializer="ones")(batch), x + 1)
    embedding = layers.FieldEmbedding(spec, 64)
    vectors = tf.cast(embedding(batch), tf.float32).numpy()
    assert np.isfinite(vectors).all()
    assert len(np.unique(vectors, axis=0)) == 4
    for name, options in ("FM", {}), ("Poly2", {}), ("DCN", {"embed_dense": False}):
        half = getattr(models, name)(spec, **options)
        randomize(half, scale=1e-3)
        full = half.rebuilt(spec, policy="float32")
        full.set_weights(half.get_weights())
        ours, exact = (m(batch).numpy()[:3, 0] for m in (half, full))
        np.testing.assert_allclose(np.diff(ours), np.diff(exact), rtol=0.2, err_msg=name)


def test_a_float16_step_makes_nothing_of_a_tables_size(mixed_precision):
    rows = 3_000_017
    spec = tfctr.FeatureSpec([tfctr.Categorical("ip", hash_buckets=rows)], "click").adapt(LOG)
    model = models.Linear(spec)
    model.optimizer.build(model.trainable_variables)
    graph = tf.function(model.train_step).get_concrete_function(next(iter(spec.dataset(LOG)))).graph
    checked = [op.inputs[0].shape for op in graph.get_operations() if op.type == "IsFinite"]
    assert sorted(shape.num_elements() or rows for shape in checked) == [1, 256]


@pytest.mark.parametrize(
    ("sizes", "eager"),
    [([512, 256] * 10, {512: 3, 256: 3}), ([512] * 5 + [7], {512: 1, 7: 6})],
)
def test_sizes_that_come_often_are_compiled_and_a_last_batch_is_not(sizes, eager):
    slow = []
    step = StepByBatchSize(lambda batches: None, lambda batches: slow.append(len(batches[0])))
    batches = tf.data.Dataset.from_tensor_slices(sizes).map(tf.range)
    for _ in range(6):
        iterator = iter(batches)
        for _ in sizes:
            step(iterator)
    assert {size: slow.count(size) for size in slow} == eager


def test_few_rows_are_scored_by_the_step_that_is_compiled_already():
    calls = []

    def scoring(kind):
        def step(batches):
            ((x,),) = batches
            calls.append((kind, len(x)))
            return {"twice": 2 * x}

        return step

    step = StepByBatchSize(scoring("compiled"), scoring("eager"), predicts=True)
    for sizes in [64, 64, 7], [3], [3], [70], [5] * 5:
        batches = iter(tf.data.Dataset.from_tensor_slices(sizes).map(lambda n: (tf.range(n), n)))
        for size in sizes:
            np.testing.assert_equal(step(batches)["twice"].numpy(), 2 * np.arange(size))
    padded, own = [("compiled", 64)], [("compiled", 5)]
    assert calls == [("eager", 64), *padded * 4, ("eager", 70), *padded * 3, *own * 2]


@pytest.mark.parametrize("small_table", [0, 1 << 21])
def test_a_trained_model_gives_its_memory_back(spec, monkeypatch, small_table):
    monkeypatch.setattr(_table, "SMALL_TABLE", small_table)
    monkeypatch.setattr(_table, "_MANY_LOOKUPS", 1)
    model = models.MemoNet(spec, hidden_units=[4], hcnet=layers.HCNet(50, l2=0.1))
    model.compile(jit_compile=False)
    model.fit(LOG, verbose=0)
    buffers = [weakref.ref(weight.value.handle) for weight in model.weights]
    del model
    for _ in range(3):  # A function lets go of its graph only when it is collected itself.
        gc.collect()
    assert [buffer() for buffer in buffers] == [None] * len(buffers)


def test_padding_changes_no_prediction(spec):
    randomize(model := models.FM(spec))
    expected = model(encode(spec, LOG)).numpy()
    np.testing.assert_allclose(model.predict(LOG, batch_size=100, verbose=0), expected, atol=1e-5)


def spoilt(value):
    vector = LOG["vector"].copy()
    vector[200, 1] = value
    return {**LOG, "vector": vector}


@pytest.mark.parametrize(
    ("name", "train", "valid", "rate", "message"),
    [
        ("FM", 3.4e38, 0, 0.01, "The field 'vector' holds a number of size 3.4e"),
        ("Linear", -1e30, 0, 0.01, "velocity` is not finite. The field 'vector'"),
        ("FM", 0, 3.4e38, 0.01, "`val_loss` is not finite. The field 'vector'"),
        ("FM", 0, 0, 1e30, "Try a lower learning rate"),
    ],
)
def test_divergence_stops_with_its_cause_and_leaves_the_checkpoint(
    spec, tmp_path, name, train, valid, rate, message
):
    model = getattr(models, name)(spec, learning_rate=rate)
    model.compile(run_eagerly=True)
    model.save(path := tmp_path / "model.keras")
    good, checkpoint = path.read_bytes(), keras.callbacks.ModelCheckpoint(path)
    options = {"batch_size": 128, "shuffle": False, "callbacks": [checkpoint], "verbose": 0}
    with pytest.raises(ValueError, match=f"diverged in epoch 1: .*{message}"):
        model.fit(spoilt(train), validation_data=spoilt(valid), **options)
    assert path.read_bytes() == good


@pytest.mark.parametrize("device", ["CPU", None])
def test_only_training_steps_multiply_in_bfloat16_and_only_where_it_is_native(device, monkeypatch):
    monkeypatch.setattr(_bfloat16, "native_device", lambda: device)
    monkeypatch.setattr(_bfloat16, "MIN_WEIGHTS", 1000)
    log = tfctr.datasets.synthetic_clicks(256)
    spec, seen, losses = tfctr.FeatureSpec.infer(log, "click"), [], []
    call = tfctr.layers.CrossLayerV2.call

    def watched(self, x0, x=None):
        seen.append(x0.dtype.name)
        return call(self, x0, x)

    monkeypatch.setattr(tfctr.layers.CrossLayerV2, "call", watched)
    for allowed in True, False:
        keras.utils.set_random_seed(0)
        memory = tfctr.layers.HCNet(64)
        model = models.DCNv2(spec, num_cross_layers=1, hcnet=memory, counts=False, bfloat16=allowed)
        model.compile(run_eagerly=True)
        seen.clear()
        losses.append(model.fit(log, validation_data=log, verbose=0).history["val_loss"])
        assert seen == ["bfloat16" if device and allowed else "float32"] * 2 + ["float32"]
        assert {layer.compute_dtype for layer in model.layers[4:]} == {"float32"}
        assert {w.dtype for w in model.trainable_weights} == {"float32"}
    np.testing.assert_allclose(*losses, rtol=0.01)


def test_a_diverged_command_fails_and_keeps_the_only_good_model(spec, tmp_path, capsys):
    log = spoilt(3.4e38)
    pd.DataFrame({**log, "vector": list(log["vector"])}).to_parquet(tmp_path / "log.parquet")
    model = models.FM(spec)
    model.optimizer.build(model.trainable_variables)
    model.save(path := tmp_path / "m.keras")
    good = path.read_bytes()
    assert main(["train", f"{tmp_path}/log.parquet", f"--resume={path}", f"--save={path}"]) == 1
    assert "The field 'vector'" in capsys.readouterr().err
    assert path.read_bytes() == good


def test_a_log_that_is_replaced_during_the_command_gets_one_line(tmp_path, capsys, monkeypatch):
    (path := tmp_path / "log.csv").write_text("x,y\n" + "a,1\nb,0\n" * 200)

    def rotate(*args):
        path.write_text("x,y\n" + "a,1\nb,0\n" * 50)

    monkeypatch.setattr(keras.callbacks.EarlyStopping, "on_epoch_end", rotate)
    assert main(["train", str(path), "--label=y", "--model=linear"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "log.csv" in line


@pytest.mark.parametrize(
    ("method", "name"), [("save", "m.keras"), ("save_weights", "m.weights.h5")]
)
def test_a_file_is_replaced_whole_by_finite_state_and_keeps_its_mode(
    spec, tmp_path, monkeypatch, method, name
):
    model, path = linear(spec), tmp_path / name
    model.optimizer.build(model.trainable_variables)
    path.touch(0o600)
    (save := getattr(model, method))(path)
    good = path.read_bytes()
    assert (path.stat().st_mode & 0o777, len(good) > 0) == (0o600, True)

    def full(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left")

    with monkeypatch.context() as patch:
        patch.setattr(h5py.Group, "__setitem__", full)
        with pytest.raises(OSError, match="No space left"):
            save(path)
    for variable in model.optimizer.variables[-1], model.weights[0]:
        variable.assign(np.full(variable.shape, np.inf))
        with pytest.raises(ValueError, match=f"was not written: `{variable.path}` is not finite"):
            save(path)
    assert (os.listdir(tmp_path), path.read_bytes()) == ([name], good)


def test_folders_and_shards_are_saved_too(spec, tmp_path):
    model, copy = linear(spec), linear(spec)
    model.fit(LOG, verbose=0)
    copy.optimizer.build(copy.trainable_variables)
    model.save(tmp_path / "folder", zipped=False)
    model.save_weights(tmp_path / "m.weights.json", max_shard_size=1)
    copy.load_weights(tmp_path / "m.weights.json")
    for each in copy, keras.saving.load_model(tmp_path / "folder"):
        same(each.get_weights()[0], model.get_weights()[0])


def test_formats_that_could_not_be_used_are_refused(spec, tmp_path):
    with pytest.raises(ValueError, match=r"ends in \.keras"):
        linear(spec).save(tmp_path / "m.h5")
    with pytest.raises(ValueError, match=r"tfctr\.export\(model, path\)"):
        tf.saved_model.save(linear(spec), str(tmp_path / "saved"))
    assert not os.listdir(tmp_path)


def run(spec, folder, log=LOG, *, crash=None, others=(), make=linear, **options):
    """Trains with backups for up to 8 epochs, and is interrupted at the start of one."""

    def interrupt(epoch, logs):
        if epoch == crash:
            raise InterruptedError

    model = make(spec)
    callbacks = [keras.callbacks.BackupAndRestore(folder), *others]
    callbacks.append(keras.callbacks.LambdaCallback(on_epoch_begin=interrupt))
    model.fit(log, epochs=8, shuffle=False, callbacks=callbacks, verbose=0, **options)
    return model


def test_a_backup_belongs_to_one_spec_one_log_and_one_model(spec, tmp_path):
    with pytest.raises(InterruptedError):
        run(spec, tmp_path, crash=2)
    renamed = {**LOG, "item": np.char.upper(LOG["item"])}
    other = tfctr.FeatureSpec(FEATURES, "click").adapt(renamed)
    for what, arguments in {
        "spec": {"spec": other, "log": renamed},
        "log": {"spec": spec, "log": {**LOG, "click": LOG["click"][::-1]}},
        "model": {"spec": spec, "make": models.FM},
    }.items():
        with pytest.raises(ValueError, match=f"backup in {tmp_path} was made on another {what}"):
            run(folder=tmp_path, **arguments)
    (tmp_path / "notes.txt").touch()
    model = run(spec, tmp_path, {name: column[::-1] for name, column in LOG.items()})
    assert (model.history.epoch, os.listdir(tmp_path)) == ([2, 3, 4, 5, 6, 7], ["notes.txt"])
    assert model.fit(LOG, verbose=0).epoch == [0]


def test_a_backup_that_names_no_log_loads_with_a_notice(spec, tmp_path, capsys):
    model = linear(spec)
    model.fit(LOG, epochs=7, shuffle=False, verbose=0)
    model.save_weights(tmp_path / "latest.weights.h5")
    (tmp_path / "latest.weights.h5").rename(tmp_path / "latest.weights.h5.bkp")
    (tmp_path / "latest.weights.h5").write_text("cut short")
    (tmp_path / "training_metadata.json").write_text(json.dumps({"epoch": 7, "batch": 0}))
    resumed = run(spec, tmp_path)
    assert (resumed.history.epoch, int(resumed.optimizer.iterations)) == ([7], 8)
    assert f"{tmp_path} does not say which log" in capsys.readouterr().err
    assert not tmp_path.exists()


def test_a_resumed_run_remembers_its_best_epoch(spec, tmp_path):
    worse = {**LOG, "click": 1 - LOG["click"]}  # So the first epoch is the best.

    def train(name, crash=None):
        stop = keras.callbacks.EarlyStopping(patience=4, restore_best_weights=True)
        best = keras.callbacks.ModelCheckpoint(tmp_path / f"{name}.keras", save_best_only=True)
        return run(spec, tmp_path / name, crash=crash, others=[stop, best], validation_data=worse)

    unbroken = train("unbroken")
    for crash in 2, 3:
        with pytest.raises(InterruptedError):
            train("broken", crash)
    resumed = train("broken")
    assert (unbroken.history.epoch, resumed.history.epoch) == ([0, 1, 2, 3, 4], [3, 4])
    for model in resumed, keras.saving.load_model(tmp_path / "broken.keras"):
        same(model.get_weights()[0], unbroken.get_weights()[0])
