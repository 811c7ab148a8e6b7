"""Sources of raw rows. Wrap a path in one of these classes to say how it is read."""

from tfctr.io._csv import CSV
from tfctr.io._parquet import Parquet
from tfctr.io._source import DataError, Source

__all__ = ["CSV", "DataError", "Parquet", "Source"]
