"""The layers that take a spec's batches, and the penalty on their tables."""

import numpy as np
import pytest
import tensorflow as tf

import tfctr
from tests.helpers import encode, every_kind, randomize
from tfctr.layers import DenseFeatures, FieldEmbedding, HashCodebook, LinearTerm, PairTerm, _table

LOG, FEATURES = every_kind(rows=60)


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec(FEATURES, "click").adapt(LOG)


@pytest.fixture(scope="module")
def batch(spec):
    return encode(spec, LOG)


def built(layer):
    layer.build()
    return layer, randomize(layer)[0]


def test_field_embedding(spec, batch):
    layer, table = built(FieldEmbedding(spec, 5))
    slots = table[batch["ids"]] * batch["values"][..., None]
    fields = np.stack([slots[:, field.slots].sum(axis=1) for field in spec.fields], axis=1)
    np.testing.assert_allclose(layer(batch), fields, atol=1e-5)
    np.testing.assert_allclose(built(FieldEmbedding(spec, 5, pool=False))[0](batch), slots, 1e-5)


def test_linear_term(spec, batch):
    layer, w = built(LinearTerm(spec))
    expected = (w[batch["ids"], 0] * batch["values"]).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(layer(batch), expected, atol=1e-5)


def test_pair_term_has_a_free_weight_for_each_pair(spec, batch):
    layer = PairTerm(spec, 1000, initializer="ones")
    x = batch["values"]
    np.testing.assert_allclose(layer(batch)[:, 0], (x.sum(1) ** 2 - (x**2).sum(1)) / 2, atol=1e-4)

    grid = {"a": np.repeat(range(6), 6), "b": np.tile(range(6), 6)}
    two = tfctr.FeatureSpec(map(tfctr.Categorical, grid)).adapt(grid)
    assert len(np.unique(built(PairTerm(two))[0](encode(two, grid)))) == 36


def test_pair_term_may_keep_only_the_pairs_of_some_slots(spec, batch):
    layer = PairTerm(spec, 1000, key_slots=[1], initializer="ones")
    x = batch["values"]
    expected = x[:, 1] * (x.sum(1) - x[:, 1])
    for each in layer, PairTerm.from_config(layer.get_config()):
        np.testing.assert_allclose(each(batch)[:, 0], expected, atol=1e-4)


@pytest.mark.parametrize("mixed_precision", ["mixed_float16", "mixed_bfloat16"], indirect=True)
def test_pairs_of_unscaled_inputs_survive_mixed_precision(spec, batch, mixed_precision):
    assert float(tfctr.layers.FMInteraction()(np.float32([[[1024], [1]]]))[0, 0]) == 1024
    values = np.zeros_like(batch["values"])
    values[:, :2] = 1001, 1
    assert float(PairTerm(spec, 9, initializer="ones")({**batch, "values": values})[0, 0]) == 1001


def test_dense_features(spec, batch):
    price = spec.fields[1].statistics
    scaled = np.nan_to_num(np.arcsinh((LOG["price"] - price.center) / price.spread))
    expected = np.column_stack([scaled, LOG["vector"]])
    np.testing.assert_allclose(DenseFeatures(spec)(batch), expected, atol=1e-5)


def test_rows_for_unseen_and_missing_learn_even_if_the_data_has_neither():
    rng = np.random.default_rng(0)
    log = {"site": rng.choice(["a", "b"], 4096), "price": rng.random(4096)}
    spec = tfctr.FeatureSpec.infer(log)
    layer, batch = FieldEmbedding(spec, 2), encode(spec, log)

    def uses(training):
        with tf.GradientTape() as tape:
            output = layer(batch, training=training)
        return np.bincount(tape.gradient(output, layer.table.value).indices)

    site, price = spec.fields
    starved = [site.missing_row, site.unseen_row, price.missing_row]
    assert uses(training=False)[starved].tolist() == [0, 0, 0]
    assert all(4 < count < 40 for count in uses(training=True)[starved])


def test_small_table_pays_its_whole_penalty_in_training_only():
    layer, table = built(HashCodebook(50, 3, l2=0.1))
    layer(np.array([1]), training=True)
    assert float(sum(layer.losses)) == pytest.approx(0.1 * np.sum(table**2), rel=1e-5)
    layer(np.array([1]))
    assert layer.losses == []


def test_large_table_pays_the_same_on_average_and_keeps_its_gradient_sparse(monkeypatch):
    monkeypatch.setattr(_table, "SMALL_TABLE", 0)
    layer, table = built(HashCodebook(10**4, 3, num_hashes=1, l2=0.1))
    rng = np.random.default_rng(0)

    @tf.function
    def gradient(keys):
        with tf.GradientTape() as tape:
            layer(keys, training=True)
            penalty = sum(layer.losses)
        return tape.gradient(penalty, layer.table.value)

    total = np.zeros_like(table)
    for _ in range(2000):  # The commonest key is 30 times as frequent as the rarest.
        step = gradient(tf.constant((20 ** rng.random(8)).astype(int)))
        np.add.at(total, step.indices, step.values)
    used = layer.addresses(np.arange(1, 20)).numpy()[:, 0]
    np.testing.assert_allclose(total[used] / 2000, 2 * 0.1 * table[used], rtol=0.15)
