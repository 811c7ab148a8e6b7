"""The programs that `test_distribute.py` runs in processes of their own."""

import json
import os
import pathlib
import signal
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfctr
from tests.helpers import BASIC_MODELS, every_kind
from tfctr._cli import main
from tfctr._distribute import _devices
from tfctr._utils import _cluster
from tfctr.io import _source
from tfctr.layers import HCNet, _table
from tfctr.models import _slabs

ROWS = 12_001


def mirrored(folder):
    """Prints, for each model, how far two replicas end from one device, and how far they moved."""
    strategy = _two_devices()
    _table.SMALL_TABLE = 0  # So that every table has a sparse gradient.
    _slabs._MAX_NUMBERS = 40_000  # So that it is averaged in pieces.
    log, features = every_kind(64 * 3)
    spec = tfctr.FeatureSpec([*features, tfctr.Categorical("id", hash_buckets=50_000)], "click")
    log["id"] = log["ip"]
    batches, results = spec.adapt(log).dataset(log, 64), {}
    for name in BASIC_MODELS:
        deep = {
            "hidden_units": [4],
            "embedding_dim": 2,
            "batch_norm": False,
            "counts": name == "DNN",
        }
        options = {} if name in ("Linear", "Poly2", "FM") else deep
        options = {**options, "hcnet": HCNet(50, l2=0.01)} if name == "MemoNet" else options
        alone = getattr(tfctr.models, name)(spec, **options)
        alone.compile(run_eagerly=True)
        with strategy.scope():
            model = getattr(tfctr.models, name)(spec, **options)
        model.set_weights(start := alone.get_weights())
        losses = [m.fit(batches, verbose=0).history["loss"][0] for m in (alone, model)]
        a, b = ([w.numpy() for w in m.trainable_weights] for m in (alone, model))
        start = [x for x, w in zip(start, alone.weights, strict=True) if w.trainable]
        results[name] = _distance(a, b), _distance(a, start), *losses

    with strategy.scope():  # The last batch has one row, and two replicas to normalise it.
        model = tfctr.models.DNN(spec, hidden_units=[4], batch_norm=True, counts=False)
    model.fit(spec.dataset(log, 191), verbose=0)
    served = tfctr.serving.load(tfctr.export(model, folder)).predict(log)
    np.testing.assert_allclose(served, model.predict(batches, verbose=0)[:, 0], atol=1e-5)
    return results


def half_precision(folder):
    """Trains on two replicas with the options of Keras that each of them could get wrong."""
    strategy = _two_devices()
    log = tfctr.datasets.synthetic_clicks(64 * 50).to_pandas()
    spec = tfctr.FeatureSpec.infer(log, "click")
    with strategy.scope():
        model = tfctr.models.DNN(spec, hidden_units=[8], policy="mixed_float16")
        with pytest.raises(ValueError, match="`gradient_accumulation_steps` does not work"):
            model.compile(tfctr.optimizers.LazyAdam(gradient_accumulation_steps=2))
        adam = tfctr.optimizers.LazyAdam(0.01)
        scaled = keras.optimizers.LossScaleOptimizer(adam, dynamic_growth_steps=4)
        model.compile(scaled, steps_per_execution=8)
    history = model.fit(log, batch_size=64, epochs=4, class_weight={1: 3}, verbose=0).history
    log.to_csv(path := f"{folder}/log.csv")
    for how in ["--label=click", "--members=1"], [f"--resume={folder}/m.keras"]:
        assert main(["train", path, *how, "--epochs=1", f"--save={folder}/m.keras"]) == 0
    return history["loss"], int(adam.iterations.numpy())


def train(folder, pattern, die_at, own_model=False):
    """Trains as a worker or alone, with backups, and is killed at a step if one is given."""
    several = "TF_CONFIG" in os.environ
    strategy = (
        tf.distribute.MultiWorkerMirroredStrategy() if several else tf.distribute.get_strategy()
    )
    _table.SMALL_TABLE = 0
    keras.utils.set_random_seed(0 if _cluster.is_chief() else 1)  # Equal weights must be earned.
    source, valid = (os.path.join(folder, name) for name in (pattern, "valid.csv"))
    spec = tfctr.FeatureSpec.infer(source, "click", weight="w")

    read, blocks = [], _source.TableSource._blocks
    _source.TableSource._blocks = lambda self, columns: (
        read.append(self.name),
        blocks(self, columns),
    )[1]
    with strategy.scope():
        model = _own_model(spec) if own_model else tfctr.models.FM(spec, learning_rate=0.01)
        model.compile(
            model.optimizer,
            "binary_crossentropy",
            weighted_metrics=[tfctr.metrics.AUC(), Weights()],
        )

    starts = []

    def watch(batch, logs):
        starts.append(int(model.optimizer.iterations.numpy()))
        if starts[-1] == die_at:
            os.kill(os.getpid(), signal.SIGKILL)

    backup = keras.callbacks.BackupAndRestore(
        os.path.join(folder, "backup"), 10, double_checkpoint=True
    )
    history = model.fit(
        spec.dataset(source, 512, shuffle=True),
        validation_data=spec.dataset(valid),
        epochs=3,
        callbacks=[backup, keras.callbacks.LambdaCallback(on_train_batch_begin=watch)],
        verbose=0,
    ).history
    return {
        "history": history,
        "first step": starts[0],
        "read": sorted({pathlib.Path(name).name for name in read} - {"valid.csv"}),
        "spec": spec.marker,
        "weights": [float(np.abs(w.numpy()).sum()) for w in model.weights],
        "auc": tfctr.evaluate(model, valid).auc,
    }


class Weights(keras.metrics.Sum):
    """Each row has its own weight, so their sum shows that every row came once."""

    def update_state(self, y_true, y_pred, sample_weight=None):
        mean = 1 + (ROWS - 1) / 2 / 2**14  # Batches hold the weights over their mean.
        super().update_state(tf.round((sample_weight * mean - 1) * 2**14) % 251)


def _two_devices():
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    return _devices.use_all()[0]


def _own_model(spec):
    inputs = spec.inputs()
    pairs = tfctr.layers.FMInteraction()(tfctr.layers.FieldEmbedding(spec, 16, l2=1e-3)(inputs))
    model = tfctr.Model(inputs, keras.layers.Dense(1, "sigmoid", kernel_initializer="ones")(pairs))
    model.compile(tfctr.optimizers.LazyAdam(0.01))
    return model


def _distance(first, second):
    return max(float(np.abs(a - b).max()) for a, b in zip(first, second, strict=True))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
