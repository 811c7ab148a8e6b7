"""Kafka over its real protocol, against librdkafka's mock cluster on loopback."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tfctr
from tests.helpers import encode

SUPPORTED = tf.__version__.startswith(("2.16.", "2.17."))


@pytest.mark.skipif(SUPPORTED, reason="this TensorFlow is one that TensorFlow I/O works on")
def test_another_tensorflow_gets_one_sentence():
    with pytest.raises(ImportError, match=r"works on TensorFlow 2\.16 and 2\.17 but not on"):
        tfctr.io.Kafka("clicks", servers="127.0.0.1:1", group="trainer")


@pytest.fixture
def cluster():
    pytest.importorskip("tensorflow_io", reason="needs tfctr[io]")
    producer = pytest.importorskip("confluent_kafka").Producer({"test.mock.num.brokers": 1})
    (broker,) = producer.list_topics(timeout=10).brokers.values()

    def send(messages):
        for i, message in enumerate(messages):
            producer.produce("clicks", message, partition=i % 2)
        assert producer.flush(10) == 0

    return send, lambda: tfctr.io.Kafka("clicks", servers=f"{broker.host}:{broker.port}", group="g")


def numbers(source):
    return sorted(np.concatenate([block.table["row"] for block in source.read(["row"])]))


def test_trains_and_resumes_without_losing_a_record(cluster):
    send, source = cluster
    log = tfctr.datasets.synthetic_clicks(3000)
    messages = [json.dumps({"row": i, **row}) for i, row in enumerate(log.to_pylist())]
    send(messages[:2400])
    monday = source()
    send(messages[2400:])  # These arrive during the training.

    spec = tfctr.FeatureSpec.infer(monday, "click", exclude="row")
    by_partition = log.take([*range(0, 2400, 2), *range(1, 2400, 2)])
    np.testing.assert_equal(encode(spec, monday), encode(spec, by_partition))
    history = tfctr.models.Linear(spec).fit(spec.dataset(monday, shuffle=True), epochs=2, verbose=0)
    assert history.history["auc"][-1] > 0.55

    assert numbers(source()) == list(range(3000))  # As after a crash before the commit.
    monday.commit()
    tuesday = source()
    assert numbers(tuesday) == list(range(2400, 3000))
    tuesday.commit()
    with pytest.raises(tfctr.io.DataError, match="no records that 'g' has not committed"):
        numbers(source())


def test_a_bad_record_is_named(cluster):
    send, source = cluster
    send(['{"row": 1}', '{"row": 2}', "[3]"])
    with pytest.raises(tfctr.io.DataError, match=r"partition 0, offset 1 holds b'\[3\]'"):
        numbers(source())
