"""A script that copies ranges of a topic to a TFRecord file, with TensorFlow I/O.

It has a process to itself because that library never closes a consumer, and then crashes when the
broker drops the idle connection. The job comes on standard input, as it may hold passwords.
"""

import importlib
import json
import os
import sys

import tensorflow as tf


def fetch(path: str, topic: str, ranges: list[list[int]], settings: dict[str, str]) -> None:
    tfio = importlib.import_module("tensorflow_io")
    # By default, a reader whose offset has expired would skip ahead without a word.
    settings = {**settings, "conf.topic.auto.offset.reset": "error"}
    configuration = [f"{key}={value}" for key, value in settings.items()]
    with tf.io.TFRecordWriter(path) as writer:
        for partition, start, stop in ranges:
            # `IODataset.from_kafka` ignores its `start`.
            stream = tfio.IODataset.stream().from_kafka(
                topic, partition, start, configuration=configuration
            )
            for batch in stream.take(stop - start).batch(1024).as_numpy_iterator():
                for message in batch.message:
                    writer.write(message)
                    start += 1
            if start < stop:
                sys.exit(f"partition {partition} ended {stop - start} records early")


if __name__ == "__main__":
    fetch(**json.load(sys.stdin))
    os._exit(0)  # Before a consumer can crash.
