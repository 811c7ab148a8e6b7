"""Scoring with an export, in process or on a server. `tfctr.export` writes one."""

from tfctr.serving._client import Client
from tfctr.serving._load import Scorer, load
from tfctr.serving._transports import ServingError

__all__ = ["Client", "Scorer", "ServingError", "load"]
