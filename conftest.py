"""Gives the examples in docstrings their imports, and a folder to write in."""

import pathlib
from typing import Any

import keras
import numpy as np
import pytest

import tfctr


@pytest.fixture(autouse=True)
def _imports(doctest_namespace: dict[str, Any], request: pytest.FixtureRequest) -> None:
    doctest_namespace.update(keras=keras, np=np, pathlib=pathlib, tfctr=tfctr)
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
