"""Saved weights are laid out by these numbers. If one changes, saved models are ruined."""

import pathlib

import keras
import numpy as np
import pytest

import tfctr
from tests.helpers import encode

ROWS = {
    "item": ["a", "late", "new", None],
    "ip": [7, "x", None, 2**40],
    "history": ["b|a", "", "late|q", "c"],
    "count": [0, 3, None, 9],
    "price": [0.29, None, 2.5, -1],
    "vector": [[1, 2, 3], None, [0, 0, 1], [-1, 0, 0]],
    "time": ["2024-05-01 13:45", None, "1999-12-31", "2030-01-06 23:00"],
}


@pytest.fixture(scope="module")
def model():
    """A tiny DCN-V2 with random weights, every kind of feature, an extended spec and an HCNet."""
    return keras.saving.load_model(pathlib.Path(__file__).parent / "stored" / "format-1.keras")


def test_addresses():
    addresses = tfctr.layers.HashCodebook(1000, 1, 3).addresses(np.array([0, -1, 2**40]))
    assert addresses.numpy().tolist() == [[0, 0, 0], [459, 370, 266], [851, 210, 210]]


def test_rows_and_keys(model):
    batch = encode(model.spec, ROWS)
    assert batch["ids"][1].tolist() == [58, 7, 0, 0, 0, 10, 17, 18, 19, 22, 25, 50]
    assert batch["keys"][0].tolist() == [
        -1459840715659608224, -5666178981798760512, 1137099998802346418, 4054406479907601882,
        -1939557631033395418, 5476682483154828559, -944608420417884747, -4394892343526107661,
    ]  # fmt: skip


def test_a_saved_model_scores_as_it_did_and_has_its_optimizer(model):
    scores = model(encode(model.spec, ROWS))[:, 0]
    np.testing.assert_allclose(scores, [0.186454, 0.285909, 0.168348, 0.281101], atol=1e-5)
    assert int(model.optimizer.iterations) == 1
