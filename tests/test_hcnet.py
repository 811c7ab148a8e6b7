"""The codebook and HCNet, against the paper's steps taken one pair at a time."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import randomize
from tfctr.layers import HashCodebook, HCNet

RNG = np.random.default_rng(0)
F, D = 5, 4
KEYS, V = RNG.integers(-(2**63), 2**63, (6, F)), RNG.normal(size=(6, F, D))

OPTIONS = [
    {},
    {"restore": "attentive", "attention_units": 7},
    {"key_fields": [3, 1], "num_hashes": 3},
    {"key_fields": [2], "restore": "attentive", "num_hashes": 1, "use_bias": False},
]


def built(**options):
    layer = HCNet(23, 3, shrink_units=6, dtype="float64", **options)
    layer.build(KEYS.shape, V.shape)
    randomize(layer)
    return layer


def by_the_paper(layer, v):
    w = {weight.name: weight.numpy() for weight in layer.weights}
    keys = range(F) if layer.key_fields is None else sorted(layer.key_fields)
    pairs = [(i, j) for i, j in itertools.combinations(range(F), 2) if i in keys or j in keys]
    owners = [*keys, *(i for i in range(F) if i not in keys)]
    ordered = [(i, j) for i in owners for j in range(F) if (min(i, j), max(i, j)) in pairs]

    r = np.maximum(v.reshape(len(v), -1) @ w["w4"], 0) @ w["w5"] + w.get("bias", 0)
    addresses = layer.addresses(KEYS).numpy()
    assert (addresses.shape[1], r.shape[1]) == (len(pairs), len(ordered))
    output, attention = np.zeros_like(v), np.zeros((len(v), F, F))
    for p, (i, j) in enumerate(pairs):
        e = w["table"][addresses[:, p]].reshape(len(v), -1)
        if layer.restore == "attentive":
            hidden = np.maximum(np.hstack([v[:, i], v[:, j]]) @ w["w2"], 0)
            e = e * (hidden @ w["w3"] + w.get("mask_bias", 0))
        for a, b in (i, j), (j, i):
            attention[:, a, b] = r[:, ordered.index((a, b))]
            output[:, a] += attention[:, a, [b]] * (e @ w["w1"])
    return output, attention


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_values(options):
    layer = built(**options)
    output, attention = by_the_paper(layer, V)
    for training in False, True:
        np.testing.assert_allclose(layer(KEYS, V, training=training), output, atol=1e-12)
    np.testing.assert_allclose(layer.attention(V), attention, atol=1e-12)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_written_gradients_match_finite_differences_of_the_formula(options):
    layer, v = built(**options), tf.Variable(V)
    variables = [v, *(weight.value for weight in layer.trainable_weights)]
    rng = np.random.default_rng(1)
    probe = rng.normal(size=V.shape)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(KEYS, v, training=True) * probe)

    for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
        start, step, ends = variable.numpy(), 1e-7 * rng.normal(size=variable.shape), []
        for value in start + step, start - step, start:
            variable.assign(value)
            ends.append(np.sum(by_the_paper(layer, v.numpy())[0] * probe))
        change = np.sum(tf.convert_to_tensor(gradient) * step)
        assert change == pytest.approx((ends[0] - ends[1]) / 2, rel=1e-5)


def test_a_pair_ignores_order_and_small_keys_do_not_collide():
    layer = HCNet(10**6, 1)
    layer.build((None, 2), (None, 2, 1))
    keys = np.array(list(itertools.combinations(range(60), 2)))
    addresses = layer.addresses(keys).numpy()[:, 0]
    np.testing.assert_equal(layer.addresses(keys[:, ::-1]).numpy()[:, 0], addresses)
    assert len(np.unique(addresses, axis=0)) == len(keys)


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1), st.integers(1, 99))
def test_codebook_reads_its_addresses(keys, size):
    layer = HashCodebook(size, 4, num_hashes=3)
    codewords = layer(np.array(keys))
    addresses = layer.addresses(keys).numpy()
    assert 0 <= addresses.min() <= addresses.max() < size
    np.testing.assert_equal(codewords.numpy(), layer.table.numpy()[addresses])


def test_hashes_are_uniform_independent_and_the_same_under_xla():
    layer, keys = HashCodebook(16, 1, num_hashes=4), tf.range(-50_000, 50_000, dtype=tf.int64)
    addresses = layer.addresses(keys).numpy()
    np.testing.assert_equal(tf.function(layer.addresses, jit_compile=True)(keys).numpy(), addresses)
    for a, b in itertools.combinations(addresses.T, 2):
        counts = np.bincount(16 * a + b, minlength=256)
        assert np.sum((counts - counts.mean()) ** 2) / counts.mean() < 350  # χ², 255 degrees.


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: HCNet(restore="deep"), "one of 'linear', 'attentive'"),
        (lambda: HCNet(key_fields=[]), "at least one field"),
        (lambda: HCNet(key_fields=[1, 1]), "free of repeats"),
        (lambda: HCNet(9, key_fields=[F])(KEYS, V), "positions below 5"),
        (lambda: HCNet(9, key_fields=["site"])(KEYS, V), "only a ready model takes names"),
        (lambda: HCNet(9)(KEYS[:, :3], V), r"Received: keys.shape=\(6, 3\)"),
        (lambda: HCNet(9)(V[..., 0], V), "must be integers"),
        (lambda: HCNet(9).build((None, 400), (None, 400, 2)), "79,800 pairs.*key_fields"),
    ],
)
def test_bad_arguments(use, message):
    with pytest.raises(ValueError, match=message):
        use()


@pytest.mark.parametrize("in_graph", [False, True])
def test_many_lookups_keep_the_sparse_gradient_of_a_plain_gather(in_graph):
    rng = np.random.default_rng(0)
    codebook, keys = HashCodebook(50, 3), rng.integers(2**40, size=(4, 300))
    codebook.build()
    factors = rng.normal(size=(4, 300, 2, 3)).astype("float32")

    def gradient():
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(codebook(keys, training=True) * factors)
        return total, tape.gradient(total, codebook.table.value)

    total, sparse = (tf.function(gradient) if in_graph else gradient)()
    addresses, expected = codebook.addresses(keys).numpy(), np.zeros((50, 3))
    np.add.at(expected, addresses, factors)
    assert isinstance(sparse, tf.IndexedSlices)
    np.testing.assert_allclose(tf.convert_to_tensor(sparse), expected, atol=1e-4)
    np.testing.assert_allclose(total, (codebook.table.numpy() * expected).sum(), atol=1e-4)
