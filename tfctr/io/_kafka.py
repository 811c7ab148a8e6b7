"""A Kafka topic, through confluent-kafka."""

import contextlib
import functools
import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

import pyarrow as pa
import tensorflow as tf

from tfctr._utils import _checks, _optional
from tfctr.io import _nested
from tfctr.io._frame import from_records
from tfctr.io._source import DataError, TableSource

_BATCH = 1000
_SECRET = re.compile(r"password|passphrase|secret|token|pem|ssl[._]key$|\.config$|user\.info")
_RESET = "If that is as it should be, reset the group's offsets or name a new group."


class Kafka(TableSource):
    """The records of a topic that a group has not committed, as they stood when this was made.

    Each record is a JSON object, and their keys are the columns. Tombstones, and the records of
    aborted or open transactions, are no rows. The records are fetched once, to a temporary file.
    Call `commit` once the model that learnt from them is saved: a program that dies before then
    meets them again, so none is lost.

    It needs `tfctr[kafka]`.

    Args:
        topic: The topic. All of its partitions are read.
        servers: The brokers, as `host:port,...`.
        group: The consumer group under which the offsets are kept.
        config: More settings of librdkafka, such as those for authentication. They cannot change
            the group, make reading commit, or skip records that are gone.
        timeout: How many seconds to wait for a broker, before a `ConnectionError`.

    Attributes:
        offsets: The offsets that it covers, for each partition.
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
        _checks.positive("timeout", timeout)
        if "@" in servers:
            raise ValueError("`servers` is host:port,... Give a user and a password in `config`.")
        self._client = _optional.require("confluent_kafka", "kafka")
        self._topic, self._group, self._timeout = topic, group, timeout
        self._config = {
            "log_level": 0,  # Its log may quote settings. The cause of a failure is in the error.
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
            **(config or {}),
            "bootstrap.servers": servers,
            "group.id": group,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            "session.timeout.ms": max(int(1000 * min(timeout, 300)), 1),  # A commit waits so long.
        }
        self.offsets = self._uncommitted()

    @property
    def name(self) -> str:
        return f"Kafka topic {self._topic!r}"

    @property
    def column_names(self) -> list[str]:
        if not (names := self._copy[1]):
            raise DataError(f"{self.name} has no records that {self._group!r} has not committed.")
        return names

    def commit(self) -> None:
        """Makes the group's next source start after these records."""
        ends = [
            self._client.TopicPartition(self._topic, p, r.stop) for p, r in self.offsets.items()
        ]
        with self._consumer() as consumer:
            for result in consumer.commit(offsets=ends, asynchronous=False):
                self._check(result.error)

    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        batches = tf.data.TFRecordDataset(self._copy[0].name).batch(_BATCH).as_numpy_iterator()
        records = (json.loads(message) for batch in batches for message in batch)
        return from_records(records, [self.column_names[i] for i in positions])

    def _uncommitted(self) -> dict[int, range]:
        with self._consumer() as consumer:
            topic = consumer.list_topics(self._topic, self._timeout).topics[self._topic]
            self._check(topic.error)
            partitions = [self._client.TopicPartition(self._topic, p) for p in topic.partitions]
            committed = consumer.committed(partitions, self._timeout)
            return dict(sorted((p.partition, self._rest(consumer, p)) for p in committed))

    def _rest(self, consumer: Any, committed: Any) -> range:
        self._check(committed.error)
        low, high = consumer.get_watermark_offsets(committed, self._timeout)
        start = low if committed.offset < 0 else committed.offset
        place = f"{self._place(committed.partition)}: {self._group!r} has committed offset {start}"
        if start < low:
            raise DataError(
                f"{place}, but the records before {low} were deleted unread, as retention does. "
                f"{_RESET}"
            )
        if start > high:
            raise DataError(
                f"{place}, beyond the end at {high}. The topic was cut short or made anew. {_RESET}"
            )
        return range(start, high)

    @functools.cached_property
    def _copy(self) -> tuple[IO[bytes], list[str]]:
        """A file of the records, and their keys."""
        file = tempfile.NamedTemporaryFile(prefix="tfctr-")  # noqa: SIM115
        return file, _nested.names_in(self._fetched(file.name))

    def _fetched(self, path: str) -> Iterator[dict[str, Any]]:
        with self._consumer() as consumer, tf.io.TFRecordWriter(path) as writer:
            for partition, offsets in self.offsets.items():
                for message in self._messages(consumer, partition, offsets) if offsets else ():
                    if message.value() is not None:
                        yield self._parse(message)
                        writer.write(message.value())

    def _messages(self, consumer: Any, partition: int, offsets: range) -> Iterator[Any]:
        """Compaction and transactions leave gaps, so the last offset itself may never come."""
        errors = self._client.KafkaError
        consumer.assign([self._client.TopicPartition(self._topic, partition, offsets.start)])
        while (message := consumer.poll(self._timeout)) is not None:
            code = message.error() and message.error().code()
            if code in (None, errors._PARTITION_EOF) and message.offset() >= offsets.stop:
                return
            if code in (errors._PARTITION_EOF, errors._AUTO_OFFSET_RESET):
                raise DataError(
                    f"{self._place(partition)}: some of the offsets from {offsets.start} to "
                    f"{offsets.stop - 1} are gone since this source was made, by retention or "
                    "because the log was cut short."
                )
            self._check(message.error())
            yield message
        self._check(errors(errors._TIMED_OUT, f"No record came in {self._timeout} seconds"))

    def _parse(self, message: Any) -> dict[str, Any]:
        with contextlib.suppress(ValueError):
            if isinstance(record := json.loads(message.value()), dict):
                return record
        raise DataError(
            f"{self._place(message.partition())}, offset {message.offset()} holds "
            f"{message.value()!r:.80}, which is not a JSON object."
        )

    def _place(self, partition: int) -> str:
        return f"{self.name}, partition {partition}"

    def _check(self, error: Any) -> None:
        if error:
            raise self._client.KafkaException(error)

    @contextlib.contextmanager
    def _consumer(self) -> Iterator[Any]:
        causes: list[Any] = []
        try:
            settings = {**self._config, "error_cb": causes.append}
            with contextlib.closing(self._client.Consumer(settings)) as consumer:
                try:
                    yield consumer
                finally:
                    consumer.poll(0)  # Delivers the causes, such as a refused password.
        except self._client.KafkaException as error:
            down = self._client.KafkaError._ALL_BROKERS_DOWN
            errors = [error.args[0], *[cause for cause in causes if cause.code() != down][-1:]]
            reason = self._without_secrets(". ".join(error.str() for error in errors))
            raise ConnectionError(f"{self.name}: {reason}") from None

    def _without_secrets(self, text: str) -> str:
        secrets = [str(value) for key, value in self._config.items() if _SECRET.search(key)]
        words = {word for secret in secrets for word in secret.split()}
        for word in sorted(words, key=len, reverse=True):
            text = text.replace(word, "***")
        return text
