"""The layers that attend, each against its formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import randomize
from tfctr.layers import SelfAttention, TargetAttention, TransformerBlock

RNG = np.random.default_rng(0)
QUERY, X = RNG.normal(size=(3, 6)).astype("f"), RNG.normal(size=(3, 5, 6)).astype("f")
MASK = np.array([[1, 1, 1, 1, 1], [0, 1, 0, 1, 1], [0, 0, 0, 0, 0]], bool)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)


def copied(layer, *inputs):
    """A layer made from the config of the given one, with random weights, and those."""
    layer = type(layer).from_config(layer.get_config())
    layer(*inputs)
    return layer, randomize(layer)


@pytest.mark.parametrize("normalized", [False, True])
def test_target_attention(normalized):
    layer = TargetAttention([4, 3], "tanh", softmax=normalized, recency=True)
    layer, (of_q, of_k, of_product, b, w, places, w2, b2) = copied(layer, QUERY, X, MASK)
    of_difference = RNG.normal(size=of_q.shape)
    w1 = np.vstack([of_q - of_difference, of_k + of_difference, of_difference, of_product])
    expected = np.zeros_like(QUERY)
    for row in range(2):
        q, items = QUERY[row], X[row, MASK[row]]
        joined = np.array([np.hstack([q, k, q - k, q * k]) for k in items])
        s = np.tanh(np.tanh(joined @ w1 + b) @ w2 + b2) @ w[:, 0] + places[MASK[row]]
        expected[row] = (softmax(s) if normalized else s) @ items
    np.testing.assert_allclose(layer(QUERY, X, MASK), expected, atol=1e-5)


def attention(x, q, k, v, heads):
    each = zip(*(np.split(x @ w, heads, axis=1) for w in (q, k, v)), strict=True)
    return np.hstack([softmax(a @ b.T / a.shape[1] ** 0.5) @ c for a, b, c in each])


def test_self_attention():
    layer, weights = copied(SelfAttention(2, 4), X)
    np.testing.assert_allclose(layer(X), [attention(x, *weights, 2) for x in X], atol=1e-5)


@pytest.mark.parametrize("last_only", [False, True])
def test_transformer_block(last_only):
    block = TransformerBlock(3, 7, positions=True, last_only=last_only)
    block, (p, q, k, v, merge, w1, b1, w2, b2, *norms) = copied(block, X, MASK)

    def norm(x, gamma, beta):
        centred = x - x.mean(axis=1, keepdims=True)
        return gamma * centred / np.sqrt(x.var(axis=1, keepdims=True) + 1e-3) + beta

    expected = np.zeros_like(X)
    for row in range(2):
        x = (X[row] + p)[MASK[row]]
        y = x + attention(norm(x, *norms[:2]), q, k, v, 3) @ merge
        hidden = norm(y, *norms[2:]) @ w1 + b1
        expected[row, MASK[row]] = y + np.maximum(hidden, 0.2 * hidden) @ w2 + b2
    np.testing.assert_allclose(block(X, MASK), expected[:, -last_only:], atol=1e-4)


@pytest.fixture(scope="module")
def attending():
    target, block = copied(TargetAttention(), QUERY, X)[0], copied(TransformerBlock(), X)[0]
    return lambda x, mask: np.hstack([target(QUERY, x, mask), np.sum(block(x, mask), axis=1)])


@given(st.lists(st.integers(0, 5), max_size=4), st.sampled_from([0, 1e9, np.nan]))
def test_padding_changes_nothing_wherever_it_is_and_whatever_it_holds(attending, places, filler):
    padded = np.insert(X, places, filler, axis=1), np.insert(MASK, places, 0, axis=1).astype("f")
    np.testing.assert_allclose(attending(*padded), attending(X, MASK), atol=1e-4, equal_nan=False)


def test_unequal_widths_are_refused():
    with pytest.raises(ValueError, match=r"query.shape=\(3, 2\), items.shape=\(3, 5, 6\)"):
        TargetAttention()(QUERY[:, :2], X, MASK)
