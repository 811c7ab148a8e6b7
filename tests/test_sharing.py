"""Ranking does a context's work once, and is right whatever the layers are."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfctr
from tests import gpu_kernels
from tests.helpers import encode, every_kind, randomize
from tfctr.layers import MLP, CrossLayerV2, FieldEmbedding, HCNet
from tfctr.serving import _rank

LOG, FEATURES = every_kind()
CANDIDATES, N = ["item", "count"], 50
TILED = {k: x[: 2 * N] if k in CANDIDATES else np.repeat(x[:2], N, 0) for k, x in LOG.items()}
Dense, Flatten = keras.layers.Dense, keras.layers.Flatten


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec(FEATURES, "click").adapt(LOG)


def work(function, batch):
    """A result, the multiplications in its matrix products, and the rows looked up for it."""
    specs = {name: tf.TensorSpec([None, x.shape[1]], x.dtype) for name, x in batch.items()}

    @tf.function(input_signature=[specs], autograph=False)
    def counted(batch):
        result, products, lookups = function(batch), 0, 0
        for op in result.graph.get_operations():
            if op.type in ("MatMul", "BatchMatMulV2"):
                products += tf.size(op.inputs[0]) * tf.shape(op.outputs[0])[-1]
            if op.type == "ResourceGather":
                lookups += tf.size(op.inputs[1])
        return result, products, lookups

    return [x.numpy() for x in counted(batch)]


def shares(model, spec):
    """Checks the scores of `rank`, and returns its work over that of whole rows."""
    batch = encode(spec, TILED)
    model(batch)
    randomize(model, scale=0.2)
    expected, *whole = work(lambda x: model(x, training=False), batch)
    scores, *shared = work(lambda x: _rank.run(model, spec, CANDIDATES, x, tf.constant(N)), batch)
    assert expected.std() > 1e-4
    np.testing.assert_allclose(scores, expected, atol=0.02 if scores.itemsize < 4 else 1e-5)
    return np.divide(shared, whole)


def functional(spec, hidden, kind=keras.Model):
    inputs = spec.inputs()
    return kind(inputs, Dense(1, "sigmoid")(hidden(FieldEmbedding(spec, 16)(inputs))))


def average(spec):
    members = [tfctr.models.DNN(spec, hidden_units=[32], name=name) for name in "ab"]
    inputs = spec.inputs()
    return keras.Model(inputs, keras.layers.Average()([member(inputs) for member in members]))


class Subclassed(keras.Model):
    def __init__(self, spec):
        super().__init__()
        self.embedding, self.hcnet = FieldEmbedding(spec, 16), HCNet(3000, shrink_units=4)
        self.stack = [Flatten(), Dense(32, "relu"), Dense(1)]

    def call(self, inputs):
        x = self.embedding(inputs)
        memory = tf.reduce_sum(self.hcnet(inputs["keys"], x), [1, 2])[:, None]
        for layer in self.stack:
            x = layer(x)
        return tf.sigmoid(x + memory + tf.reduce_mean(self.embedding.table[:2]))


def towers(fields):
    context = Dense(64, "relu")(Dense(64, "relu")(Flatten()(fields[:, 1:5])))
    return keras.layers.LayerNormalization()(context) * Dense(64)(fields[:, 0])


@pytest.mark.parametrize(
    "build",
    [
        lambda spec: tfctr.models.DNN(spec, hidden_units=[32], embed_dense=False),
        lambda spec: tfctr.models.DeepFM(spec, hidden_units=[32]),
        lambda spec: tfctr.models.DCNv2(spec, hidden_units=[32], num_cross_layers=1),
        lambda spec: functional(spec, lambda v: MLP([32])(Flatten()(v))),
        lambda spec: functional(spec, keras.Sequential([Flatten(), Dense(32)])),
        lambda spec: keras.Sequential([functional(spec, Flatten()), Dense(1)]),
        lambda spec: functional(spec, towers),
        average,
    ],
    ids=["DNN", "DeepFM", "DCNv2", "MLP", "Sequential", "all Sequential", "towers", "average"],
)
def test_the_contexts_columns_are_multiplied_once(build, spec):
    assert shares(build(spec), spec)[0] < 0.35


@pytest.mark.parametrize(
    "build", [lambda spec: tfctr.models.MemoNet(spec, hcnet=HCNet(99)), Subclassed]
)
def test_the_contexts_pairs_are_looked_up_once(build, spec):
    model = build(spec)
    fields, slots = len(spec.fields), spec.fields[-1].slots.stop
    pairs, within = fields * (fields - 1), (fields - 2) * (fields - 3)
    expected = (slots + pairs - within + within / N) / (slots + pairs)
    assert shares(model, spec)[1] == pytest.approx(expected)


@pytest.mark.parametrize("mixed_precision", ["mixed_bfloat16"], indirect=True)
def test_mixed_precision(spec, mixed_precision):
    model = tfctr.models.MemoNet(spec, hidden_units=[8], hcnet=HCNet(99, key_fields=[0, 2]))
    batch = encode(spec, TILED)
    randomize(model, scale=0.2)
    scores, *_ = work(lambda x: _rank.run(model, spec, CANDIDATES, x, tf.constant(N)), batch)
    np.testing.assert_allclose(scores, model(batch), atol=0.01)


class Projection(keras.layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight((shape[-1], 32))

    def call(self, x):
        return x @ self.kernel


class SharedProjection(Projection):
    def call_sharing(self, sharing: tfctr.layers.Sharing, x):
        return sharing.matmul(x, self.kernel)


def test_a_layer_of_your_own_shares_if_it_has_the_method(spec):
    plain, sharing = (
        shares(functional(spec, lambda v, kind=kind: kind()(Flatten()(v))), spec)[0]
        for kind in (Projection, SharedProjection)
    )
    assert sharing < 0.35 < plain == 1


class Halved(CrossLayerV2):
    def call(self, x0, x=None):
        return super().call(x0, x) / 2


class Flipped(tfctr.Model):
    def call(self, inputs, training=None):
        return 1 - super().call(inputs, training=training)


@pytest.mark.parametrize(
    "build",
    [
        lambda spec: functional(spec, lambda v: Halved()(Flatten()(v))),
        lambda spec: functional(spec, Flatten(), Flipped),
        lambda spec: functional(spec, lambda v: Dense(3)(keras.ops.max(v, axis=1))),
        lambda spec: functional(spec, lambda v: Flatten()(keras.ops.where(v > v[:, :1], v, 0))),
        lambda spec: functional(spec, lambda v: Flatten()(v - keras.ops.mean(v, 1, keepdims=True))),
        lambda spec: functional(
            spec, lambda v: keras.ops.reshape(Dense(2)(keras.ops.reshape(v, [-1, 16])), [-1, 16])
        ),
    ],
    ids=["layer's call", "model's call", "max", "where", "mean", "fields as rows"],
)
def test_what_cannot_be_shared_is_not(build, spec):
    assert shares(build(spec), spec)[0] == 1


@pytest.mark.parametrize("build", [Subclassed, average])
def test_subclassed_and_nested_models_export_with_small_tables(build, spec, tmp_path):
    model, batch = build(spec), encode(spec, TILED)
    model(batch)
    randomize(model, scale=0.1)
    expected = model(batch).numpy()
    path = tfctr.export(model, tmp_path, candidates=CANDIDATES, table_dtype="int8")
    scores = tfctr.serving.load(path).rank(
        {k: x[:1] for k, x in TILED.items()}, {k: TILED[k][:N] for k in CANDIDATES}
    )
    np.testing.assert_allclose(scores[0], expected[:N, 0], atol=2e-3)
    np.testing.assert_equal(model(batch).numpy(), expected)

    reader = tf.train.load_checkpoint(f"{path}/variables/variables")
    shapes, types = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
    small = sum(np.prod(shapes[name]) for name in shapes if types[name] == tf.int8)
    assert small == sum(np.prod(w.shape) for w in model.weights if w.name == "table")
    assert not gpu_kernels.off_the_device(path)
