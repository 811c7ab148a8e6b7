"""A Kafka topic, through TensorFlow I/O."""

import contextlib
import functools
import itertools
import json
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

import pyarrow as pa
import tensorflow as tf

from tfctr._utils import _optional
from tfctr.io._frame import from_records
from tfctr.io._source import DataError, TableSource

_HEAD_RECORDS = 1000


class Kafka(TableSource):
    """The records of a topic that a group has not committed, as they stood when this was made.

    Each record is a JSON object, and the keys of the first thousand are the columns. They are
    fetched once, to a temporary file. Call `commit` once the model that learnt from them is saved:
    a program that dies before then meets them again, so none is lost.

    It needs `tfctr[io]`. Topics with gaps in their offsets, as compaction and transactions leave,
    are refused.

    Args:
        topic: The topic. All of its partitions are read.
        servers: The brokers, as `host:port,...`.
        group: The consumer group under which the offsets are kept.
        config: More settings of librdkafka, such as those for authentication.
        timeout: How many seconds to wait for a broker.

    Attributes:
        offsets: The records that it holds, for each partition.
    """

    def __init__(
        self,
        topic: str,
        *,
        servers: str,
        group: str,
        config: Mapping[str, str] | None = None,
        timeout: float = 30,
    ) -> None:
        _require_tensorflow_io()
        self._client = _optional.require("confluent_kafka", "io")
        self._topic, self._group, self._timeout = topic, group, timeout
        self._config = {**(config or {}), "bootstrap.servers": servers}
        self.offsets = self._uncommitted()

    @property
    def name(self) -> str:
        return f"Kafka topic {self._topic!r}"

    @functools.cached_property
    def column_names(self) -> list[str]:
        head = list(itertools.islice(self._records(), _HEAD_RECORDS))
        if not head:
            raise DataError(f"{self.name} has no records that {self._group!r} has not committed.")
        return list({key: None for record in head for key in record})

    def commit(self) -> None:
        """Makes the group's next source start after these records."""
        ends = [
            self._client.TopicPartition(self._topic, p, r.stop) for p, r in self.offsets.items()
        ]
        with self._consumer() as consumer:
            for result in consumer.commit(offsets=ends, asynchronous=False):
                if result.error:
                    raise self._client.KafkaException(result.error)

    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        return from_records(self._records(), [self.column_names[i] for i in positions])

    def _uncommitted(self) -> dict[int, range]:
        with self._consumer() as consumer:
            topic = consumer.list_topics(self._topic, self._timeout).topics[self._topic]
            if topic.error:
                raise self._client.KafkaException(topic.error)
            partitions = [self._client.TopicPartition(self._topic, p) for p in topic.partitions]
            offsets = {}
            for partition in consumer.committed(partitions, self._timeout):
                low, high = consumer.get_watermark_offsets(partition, self._timeout)
                offsets[partition.partition] = range(max(partition.offset, low), high)
            return dict(sorted(offsets.items()))

    def _records(self) -> Iterator[dict[str, Any]]:
        batches = tf.data.TFRecordDataset(self._copy.name).batch(_HEAD_RECORDS).as_numpy_iterator()
        places = ((p, offset) for p, offsets in self.offsets.items() for offset in offsets)
        for (p, offset), message in zip(
            places, itertools.chain.from_iterable(batches), strict=True
        ):
            yield _parse(message, f"{self.name}, partition {p}, offset {offset}")

    @functools.cached_property
    def _copy(self) -> IO[bytes]:
        file = tempfile.NamedTemporaryFile(prefix="tfctr-")  # noqa: SIM115
        if ranges := [[p, r.start, r.stop] for p, r in self.offsets.items() if r]:
            job = {
                "path": file.name,
                "topic": self._topic,
                "ranges": ranges,
                "settings": self._config,
            }
            command = [
                sys.executable,
                "-P",
                str(pathlib.Path(__file__).with_name("_kafka_fetch.py")),
            ]
            result = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
            if result.returncode:
                reason = result.stderr.strip().rpartition("\n")[2]
                raise DataError(
                    f"{self.name} cannot be read: {reason}. The broker may be gone, or the offsets "
                    "have gaps."
                )
        return file

    @contextlib.contextmanager
    def _consumer(self) -> Iterator[Any]:
        settings = {**self._config, "group.id": self._group, "enable.auto.commit": False}
        try:
            with contextlib.closing(self._client.Consumer(settings)) as consumer:
                yield consumer
        except self._client.KafkaException as error:
            raise ConnectionError(f"{self.name}: {error.args[0].str()}") from None


def _parse(message: bytes, place: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(record := json.loads(message), dict):
            return record
    raise DataError(f"{place} holds {message!r:.80}, which is not a JSON object.")


def _require_tensorflow_io() -> None:
    if not tf.__version__.startswith(("2.16.", "2.17.")):
        raise ImportError(
            f"Kafka is read by TensorFlow I/O, which works on TensorFlow 2.16 and 2.17 but not on "
            f"{tf.__version__}, so install 'tfctr[io]' in an environment of its own."
        )
    _optional.require("tensorflow_io", "io")
