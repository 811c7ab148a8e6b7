"""The layers of MMoE, FinalMLP, QNN and DLRM, each against its formula."""

import itertools

import numpy as np
import pytest

from tests.test_attention_layers import copied, softmax
from tfctr.layers import BilinearFusion, DotInteraction, ExpertGate, QuadraticLayer

RNG = np.random.default_rng(0)
X, Y, V = (RNG.normal(size=shape).astype("f") for shape in [(5, 6), (5, 4), (5, 4, 3)])


def test_expert_gate():
    experts = list(V.transpose(1, 0, 2))
    gate, (w,) = copied(ExpertGate(), X, experts)
    expected = [softmax(x @ w) @ v for x, v in zip(X, V, strict=True)]
    np.testing.assert_allclose(gate(X, experts), expected, atol=1e-5)


def test_bilinear_fusion():
    fusion, (u, v, w) = copied(BilinearFusion(2), [X, Y])
    blocks = np.block([[w[0], np.zeros((3, 2))], [np.zeros((3, 2)), w[1]]])
    expected = X @ u + Y @ v + np.diag(X @ blocks @ Y.T)[:, None]
    np.testing.assert_allclose(fusion([X, Y]), expected, atol=1e-5)
    with pytest.raises(ValueError, match="a divisor of the widths 6 and 4"):
        BilinearFusion(3)([X, Y])


def test_quadratic_layer_in_training():
    layer, weights = copied(QuadraticLayer(3), X)
    terms = [
        np.maximum(gamma * (X @ w - (X @ w).mean(0)) / np.sqrt((X @ w).var(0) + 1e-5) + beta, 0)
        for w, gamma, beta in (weights[i : i + 3] for i in (0, 3, 6))
    ]
    np.testing.assert_allclose(layer(X, training=True), X + X * sum(terms), atol=1e-4)


def test_quadratic_layer_of_low_rank():
    layer, (p, w, b) = copied(QuadraticLayer(1, 2, batch_norm=False, dropout=0.5), X)
    expected = X + X * np.maximum(X @ p @ w + b, 0)
    np.testing.assert_allclose(layer(X), expected, atol=1e-5)
    assert not np.allclose(layer(X, training=True), expected, atol=1e-3)


def test_dot_interaction():
    expected = [[a @ b for a, b in itertools.combinations(row, 2)] for row in V]
    np.testing.assert_allclose(DotInteraction()(V), expected, atol=1e-5)
