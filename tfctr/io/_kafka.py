"""A Kafka topic, through TensorFlow I/O."""

import contextlib
import functools
import itertools
import json
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfctr import _optional
from tfctr.io._frame import from_records
from tfctr.io._source import DataError, TableSource

_HEAD_RECORDS = 1000


class Kafka(TableSource):
    """The records of a topic that a group has not committed, as they stood when this was made.

    Each record is a JSON object, and the keys of the first thousand are the columns. Every pass
    reads the same records. Call `commit` once the model that learnt from them is saved: a program
    that dies before then meets them again, so none is lost.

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
        self._tfio = _tensorflow_io()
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
        # By default, a reader whose offset has expired would skip ahead without a word.
        settings = {**self._config, "conf.topic.auto.offset.reset": "error"}
        configuration = [f"{key}={value}" for key, value in settings.items()]
        for partition, offsets in self.offsets.items():
            if not offsets:
                continue
            # `IODataset.from_kafka` ignores its `start`.
            stream = self._tfio.IODataset.stream().from_kafka(
                self._topic, partition, offsets.start, configuration=configuration
            )
            batches = stream.take(len(offsets)).batch(_HEAD_RECORDS).as_numpy_iterator()
            messages = (message for batch in batches for message in batch.message)
            for offset, message in itertools.zip_longest(offsets, messages):
                yield _parse(message, f"{self.name}, partition {partition}, offset {offset}")

    @contextlib.contextmanager
    def _consumer(self) -> Iterator[Any]:
        settings = {**self._config, "group.id": self._group, "enable.auto.commit": False}
        try:
            with contextlib.closing(self._client.Consumer(settings)) as consumer:
                yield consumer
        except self._client.KafkaException as error:
            raise ConnectionError(f"{self.name}: {error.args[0].str()}") from None


def _parse(message: bytes | None, place: str) -> dict[str, Any]:
    if message is None:
        raise DataError(f"{place} did not arrive: the broker is gone, or the offsets have gaps.")
    with contextlib.suppress(ValueError):
        if isinstance(record := json.loads(message), dict):
            return record
    raise DataError(f"{place} holds {message!r:.80}, which is not a JSON object.")


def _tensorflow_io() -> ModuleType:
    if not tf.__version__.startswith(("2.16.", "2.17.")):
        raise ImportError(
            f"Kafka is read by TensorFlow I/O, which works on TensorFlow 2.16 and 2.17 but not on "
            f"{tf.__version__}, so install 'tfctr[io]' in an environment of its own."
        )
    return _optional.require("tensorflow_io", "io")
