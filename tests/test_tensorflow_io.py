"""TensorFlow I/O's own datasets are sources."""

import importlib.util
import json

import pyarrow.parquet
import pytest

from tests.helpers import python
from tests.kafka_cluster import Cluster

# TensorFlow I/O never closes its consumers, and may crash at exit, so it gets a process.
TRAIN = """
import os, sys
import tensorflow as tf, tensorflow_io as tfio, tfctr

columns = {"site": tf.TensorSpec([], tf.string), "click": tf.TensorSpec([], tf.int64)}
topic = tfio.IODataset.from_kafka("clicks", partition=0, servers=sys.argv[1])
for rows in [
    topic.map(lambda record: tfio.experimental.serialization.decode_json(record.message, columns)),
    tfio.IODataset.from_parquet(sys.argv[2]),
]:
    train, valid = tfctr.split(rows)
    spec = tfctr.FeatureSpec.infer(train, label="click")
    model = tfctr.models.Linear(spec)
    model.fit(spec.dataset(train, shuffle=True), epochs=3, verbose=0)
    print(len(model.predict(spec.dataset(rows), verbose=0)), tfctr.evaluate(model, valid).auc)
sys.stdout.flush()
os._exit(0)
"""


@pytest.mark.skipif(not importlib.util.find_spec("tensorflow_io"), reason="needs tfctr[io]")
def test_its_kafka_and_parquet_datasets_train(tmp_path):
    rows = [{"site": "abcd"[i % 4], "click": i % 2} for i in range(600)]
    cluster = Cluster()
    cluster.send(map(json.dumps, rows), partitions=1)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "log.parquet")
    output = python(TRAIN, cluster.servers, tmp_path / "log.parquet", timeout=200)
    assert output.split() == ["600", "1.0"] * 2
