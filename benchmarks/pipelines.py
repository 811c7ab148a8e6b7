"""Contenders that time whole jobs on raw text: adapting, reading, training and serving."""

import pathlib
import tempfile
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import pyarrow.csv
import tensorflow as tf

import tfctr
from benchmarks import baselines, ours, workload
from tests import cpp_loader
from tfctr.serving._requests import as_ranking

Job = Callable[[], float]


def adapt_tfctr(rows: int) -> Job:
    log = _Log(rows)
    return _timed(log.spec)


def adapt_stock(rows: int) -> Job:
    log = _Log(rows)
    return _timed(log.feature_space)


def read_tfctr(rows: int) -> Job:
    log = _Log(rows)
    spec = log.spec()
    return _timed(lambda: _drain(spec.dataset(log.path, workload.BATCH)))


def read_stock(rows: int) -> Job:
    log = _Log(rows)
    lookups = log.lookups()

    def encode(x: dict[str, tf.Tensor], y: tf.Tensor) -> Any:
        return {name: lookup(x[name]) for name, lookup in lookups.items()}, y

    return _timed(lambda: _drain(log.batches().map(encode, tf.data.AUTOTUNE).prefetch(2)))


def train_tfctr(rows: int) -> Job:
    log = _Log(rows)

    def job() -> None:
        spec = tfctr.FeatureSpec.infer(log.path, label="label")
        batches = spec.dataset(log.path, workload.BATCH, shuffle=True)
        ours.dcn_v2(spec).fit(batches, epochs=3, verbose=0)

    return _timed(job)


def train_stock(rows: int, xla: bool = False) -> Job:
    log = _Log(rows)

    def job() -> None:
        space = log.feature_space()
        sizes = [space.preprocessors[name].vocabulary_size() for name in workload.NAMES]
        ids = baselines.inputs("int64")
        model = keras.Model(ids, baselines.dcn_v2(ids, sizes))
        model.compile("adam", "binary_crossentropy", jit_compile=xla)

        def encode(x: dict[str, tf.Tensor], y: tf.Tensor) -> Any:
            return {name: tf.reshape(column, [-1]) for name, column in space(x).items()}, y

        batches = log.batches().map(encode, tf.data.AUTOTUNE).cache().shuffle(64).prefetch(2)
        model.fit(batches, epochs=3, shuffle=False, verbose=0)

    return _timed(job)


def serve_tfctr(model: str, rows: int) -> Job:
    log = _Log(_VOCABULARY_ROWS)
    path = tfctr.export(getattr(ours, model)(log.spec()), log.path.parent / "export")
    return _request_timer(path, _request(rows), "serving_default")


def rank(model: str, tiled: bool) -> Job:
    """One context with 500 candidates, through `rank` or as 500 whole rows."""
    log, candidates = _Log(_VOCABULARY_ROWS), workload.CANDIDATES
    network = getattr(ours, model)(log.spec())
    path = tfctr.export(network, log.path.parent / "export", candidates=candidates)
    rows = _request(500)
    if tiled:
        request = {k: x if k in candidates else x[:1].repeat(500) for k, x in rows.items()}
        return _request_timer(path, request, "serving_default")
    return _request_timer(path, as_ranking(rows, candidates), "rank")


def serve_stock(model: str, rows: int) -> Job:
    log = _Log(_VOCABULARY_ROWS)
    lookups, text = log.lookups(), baselines.inputs("string")
    ids = {name: lookup(text[name]) for name, lookup in lookups.items()}
    sizes = [lookup.vocabulary_size() for lookup in lookups.values()]
    network = keras.Model(text, getattr(baselines, model)(ids, sizes))
    network.export(log.path.parent / "export", verbose=False)
    return _request_timer(str(log.path.parent / "export"), _request(rows), "serving_default")


_VOCABULARY_ROWS = 100_000


class _Log:
    """The workload as a CSV file, and both sides' ways of learning from it."""

    def __init__(self, rows: int) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.path = pathlib.Path(self._folder.name, "log.csv")
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(workload.table(rows), self.path, options)

    def spec(self) -> tfctr.FeatureSpec:
        features = [tfctr.Categorical(name, min_count=1) for name in workload.NAMES]
        return tfctr.FeatureSpec(features, label="label").adapt(self.path)

    def batches(self) -> tf.data.Dataset:
        return tf.data.experimental.make_csv_dataset(
            str(self.path),
            workload.BATCH,
            column_defaults=[0.0] + [""] * len(workload.NAMES),
            label_name="label",
            num_epochs=1,
            shuffle=False,
        )

    def feature_space(self) -> keras.utils.FeatureSpace:
        kind = keras.utils.FeatureSpace.string_categorical
        features = {name: kind(output_mode="int") for name in workload.NAMES}
        space = keras.utils.FeatureSpace(features, output_mode="dict")
        # It may make a pass for each column, so a careful user parses the text only once.
        space.adapt(self.batches().map(lambda x, y: x).cache())
        return space

    def lookups(self) -> dict[str, keras.layers.StringLookup]:
        return {
            field.name: keras.layers.StringLookup(vocabulary=list(field.statistics.vocabulary))
            for field in self.spec().fields
        }


def _request_timer(path: str, request: dict[str, np.ndarray], signature: str) -> Job:
    """Times a request as the server runs it: in the C++ loader, with XLA off."""
    model = cpp_loader.Model(path)
    repeats = int(1 / model.seconds(signature, request, 5)) + 10
    return lambda: model.seconds(signature, request, repeats)


def _request(rows: int) -> dict[str, np.ndarray]:
    table = workload.table(rows, seed=1)
    return {name: table[name].to_numpy() for name in workload.NAMES}


def _drain(dataset: tf.data.Dataset) -> None:
    dataset.reduce(0, lambda count, _: count + 1).numpy()


def _timed(job: Callable[[], object]) -> Job:
    def seconds() -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return seconds
