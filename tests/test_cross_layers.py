"""The cross layers and FM's pair term, against their formulas."""

import itertools

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import randomize
from tfctr.layers import CrossLayer, CrossLayerV2, FMInteraction

X0, X = np.random.default_rng(0).normal(size=(2, 5, 7))


def built(layer):
    layer.build(X0.shape, X.shape)
    return layer, randomize(layer)


def test_vector_form():
    layer, (w, b) = built(CrossLayer(dtype="float64"))
    expected = [np.outer(x0, x) @ w[:, 0] + b + x for x0, x in zip(X0, X, strict=True)]
    np.testing.assert_allclose(layer(X0, X), expected)


def test_full_rank():
    layer, (w, b) = built(CrossLayerV2(dtype="float64"))
    np.testing.assert_allclose(layer(X0, X), X0 * (X @ w + b) + X)
    np.testing.assert_allclose(layer(X0), X0 * (X0 @ w + b) + X0)


def test_low_rank():
    layer, (u, v, b) = built(CrossLayerV2(projection_dim=3, dtype="float64"))
    assert (u.shape, v.shape) == ((7, 3), (3, 7))
    np.testing.assert_allclose(layer(X0, X), X0 * (X @ u @ v + b) + X)


@pytest.mark.parametrize("gate", ["softmax", "sigmoid", "constant"])
@pytest.mark.parametrize("activation", [None, "tanh"])
def test_mixture(gate, activation):
    layer = CrossLayerV2(2, 3, expert_activation=activation, gate=gate, dtype="float64")
    layer, (u, v, b, *rest) = built(layer)
    scores = np.exp(X @ rest[0]) if gate != "constant" else np.ones((5, 3))
    divisor = {"softmax": scores.sum(1, keepdims=True), "sigmoid": 1 + scores, "constant": 1}
    gates = scores / divisor[gate]
    expected = X.copy()
    for k in range(3):
        h = X @ u[:, 2 * k : 2 * k + 2]
        h = np.tanh(np.tanh(h) @ rest[-1][k]) if activation else h
        expected += gates[:, [k]] * X0 * (h @ v[2 * k : 2 * k + 2] + b)
    np.testing.assert_allclose(layer(X0, X), expected)


@pytest.mark.parametrize("layer", [CrossLayer(), CrossLayerV2(2, 3, expert_activation="tanh")])
def test_leading_axes_are_batch_axes(layer):
    x = np.stack([X0, X])
    np.testing.assert_allclose(layer(x)[1], layer(X), atol=1e-5)


def test_kernels_start_differently_and_take_a_regularizer():
    layer = CrossLayerV2(7, kernel_regularizer=keras.regularizers.L2(1.0))
    layer.build(X0.shape)
    u, v, _ = layer.get_weights()
    assert not np.allclose(u, v)
    assert float(sum(layer.losses)) == pytest.approx((u**2).sum() + (v**2).sum(), rel=1e-5)


def test_bad_arguments():
    with pytest.raises(ValueError, match="the rank of the experts"):
        CrossLayerV2(num_experts=2)
    with pytest.raises(ValueError, match=r"Received: x0.shape=\(5, 7\), x.shape=\(5, 1\)"):
        CrossLayerV2()(X0, X[:, :1])


@given(st.integers(1, 4), st.integers(1, 7), st.integers(1, 5))
def test_fm_sums_over_pairs(batch, fields, width):
    v = np.random.default_rng(0).normal(size=(batch, fields, width))
    products = sum(
        (v[:, i] * v[:, j] for i, j in itertools.combinations(range(fields), 2)), 0 * v[:, 0]
    )
    np.testing.assert_allclose(FMInteraction(keep_dim=True)(v), products, atol=1e-4)
    np.testing.assert_allclose(FMInteraction()(v), products.sum(1, keepdims=True), atol=1e-4)
