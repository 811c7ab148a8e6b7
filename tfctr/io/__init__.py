"""Sources of raw rows. Wrap a path in one of these classes to say how it is read."""

from tfctr.io._avro import Avro
from tfctr.io._columnar import ORC, Arrow, Parquet
from tfctr.io._csv import CSV
from tfctr.io._json import JSONLines
from tfctr.io._kafka import Kafka
from tfctr.io._libfm import LibFFM, LibFM
from tfctr.io._source import DataError, Source
from tfctr.io._tfrecord import TFRecord

__all__ = [
    "CSV",
    "ORC",
    "Arrow",
    "Avro",
    "DataError",
    "JSONLines",
    "Kafka",
    "LibFFM",
    "LibFM",
    "Parquet",
    "Source",
    "TFRecord",
]
