"""Gives the examples in docstrings their imports."""

from typing import Any

import keras
import numpy as np
import pytest

import tfctr


@pytest.fixture(autouse=True)
def _imports(doctest_namespace: dict[str, Any]) -> None:
    doctest_namespace.update(keras=keras, np=np, tfctr=tfctr)
