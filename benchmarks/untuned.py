"""tfctr at its defaults, on one thread, as contenders for `benchmarks.boosting`."""

import keras
import tensorflow as tf

import tfctr
from benchmarks.data import Split
from benchmarks.trees import Scorer


def use_one_thread() -> None:
    tf.get_logger().setLevel("ERROR")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)


def train(name: str, split: Split, seed: int) -> Scorer:
    """It gets the training and validation rows as one source, and holds its own rows out."""
    return _scorer(tfctr.train([split.train, split.valid], split.label, seed=seed, verbose=0))


def fit(kind: type[tfctr.models.ReadyModel], name: str, split: Split, seed: int) -> Scorer:
    """One ready model, stopped early on the validation rows."""
    keras.utils.set_random_seed(seed)
    model = kind(tfctr.FeatureSpec.infer(split.train, split.label))
    stop = keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)
    model.fit(split.train, validation_data=split.valid, epochs=40, callbacks=[stop], verbose=0)
    return _scorer(model)


def _scorer(model: keras.Model) -> Scorer:
    return lambda rows: model.predict(rows, verbose=0)[:, 0].astype(float)
