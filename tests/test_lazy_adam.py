"""LazyAdam against Keras's Adam and a NumPy one."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfctr
from tfctr.layers import _table
from tfctr.optimizers import LazyAdam, _repeats

RNG = np.random.default_rng(0)


def sparse(rows, values, shape):
    return tf.IndexedSlices(tf.constant(values, "float32"), tf.constant(rows), tf.constant(shape))


def after(optimizer, start, gradients, xla=False):
    variable = keras.Variable(start, dtype="float32")
    optimizer.build([variable])
    step = tf.function(lambda g: optimizer.apply([g], [variable]), jit_compile=xla)
    for gradient in gradients:
        step(gradient)
    return variable.numpy()


# The sizes take both routes: a pass over a small table, and random access in a large one.
@pytest.mark.parametrize("shape", [(6, 3), (500, 3), (500,), (500, 2, 2)])
@settings(max_examples=5)
@given(st.lists(st.lists(st.integers(0, 5), min_size=4, max_size=4), min_size=1, max_size=5))
def test_sums_repeats_and_moves_only_touched_rows(shape, steps):
    rng = np.random.default_rng(0)
    start = rng.normal(size=shape).astype(np.float32)
    w, m, v, gradients = start.astype(float), np.zeros(shape), np.zeros(shape), []
    for t, rows in enumerate(steps, 1):
        values, g = rng.normal(size=(4, *shape[1:])), np.zeros(shape)
        np.add.at(g, rows, values)
        for i in set(rows):
            m[i] = 0.9 * m[i] + 0.1 * g[i]
            v[i] = 0.999 * v[i] + 0.001 * g[i] ** 2
            w[i] -= 0.1 * (1 - 0.999**t) ** 0.5 / (1 - 0.9**t) * m[i] / (np.sqrt(v[i]) + 1e-7)
        gradients.append(sparse(rows, values, shape))
    result = after(LazyAdam(0.1), start, gradients)
    np.testing.assert_allclose(result, w, atol=1e-4)
    np.testing.assert_equal(result[6:], start[6:])


@pytest.mark.parametrize("rows", [6, 500])
def test_a_large_tables_penalty_is_met_and_not_overshot(rows, monkeypatch):
    monkeypatch.setattr(_table, "SMALL_TABLE", 0)
    layer = _table.Table(rows, 3, initializer="random_normal", l2=5.0)
    layer.build()
    start, optimizer, pull = layer.table.numpy(), LazyAdam(0.1), RNG.normal(0, 0.01, 3)
    layer.steps.assign(9)  # So this row's penalty is that of ten steps.
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer.lookup(tf.constant([4]), True) * pull) + sum(layer.losses)
    optimizer.apply([tape.gradient(loss, layer.table.value)], [layer.table])
    step = 0.1 * 0.001**0.5 / 0.1 / (0.001**0.5 * np.abs(pull) + 1e-7)
    start[4] = (start[4] - step * 0.1 * pull) / (1 + step * 2 * 5.0 * 10)
    np.testing.assert_allclose(layer.table, start, atol=1e-7)


# Multiples of 16 crowd into few slots of the hash table, so that it takes several rounds.
@given(st.lists(st.integers(0, 60), max_size=40), st.sampled_from([1, 16, 16 * 41, 10**7]))
def test_groups_hold_each_row_once(numbers, stride):
    indices = np.array(numbers, np.int32) * stride
    count, rows, members = (x.numpy() for x in _repeats.group(indices, 61 * stride))
    assert sorted(rows[:count]) == sorted(set(indices))
    assert rows[members].tolist() == indices.tolist()
    assert not rows[count:].any()


@pytest.mark.parametrize("width", [1, 10, 16])
def test_updates_every_part_of_a_long_gradient_once_and_skips_rows_of_zeros(width):
    start, rows = RNG.normal(size=(20_000, width)), RNG.integers(1, 3000, 1000)
    first = sparse(rows, RNG.normal(size=(1000, width)), start.shape)
    expected = after(keras.optimizers.Adam(0.1), start, [tf.convert_to_tensor(first)])
    zeros = sparse(rows, np.zeros((1000, width)), start.shape)
    np.testing.assert_allclose(after(LazyAdam(0.1), start, [first, zeros]), expected, atol=1e-4)


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"learning_rate": keras.optimizers.schedules.ExponentialDecay(0.1, 1, 0.5)},
        {"clipnorm": 1.0},
        {"global_clipnorm": 1.0},
        {"clipvalue": 0.5},
        {"weight_decay": 0.5},
    ],
    ids=lambda options: next(iter(options)),
)
def test_equals_adam_where_the_same_rows_are_always_touched(options, xla):
    start, options = RNG.normal(size=(99, 2)), {"learning_rate": 0.1, **options}
    slices = [sparse([7, 2, 7], RNG.normal(0, s, (3, 2)), start.shape) for s in (3, 0.1, 1)]
    dense = list(map(tf.convert_to_tensor, slices))
    expected = after(keras.optimizers.Adam(**options), start, dense)
    for gradients in slices, dense:
        result = after(LazyAdam(**options), start, gradients, xla)
        np.testing.assert_allclose(result, expected, atol=1e-5)


def test_training_resumes_exactly_from_a_saved_model(spec, log, tmp_path):
    batches = spec.dataset(log)
    schedule = keras.optimizers.schedules.CosineDecay(0.01, 20)
    model = tfctr.models.FM(spec, learning_rate=schedule)
    model.fit(batches, verbose=0)
    model.save(tmp_path / "model.keras")
    resumed = keras.saving.load_model(tmp_path / "model.keras")
    for each in model, resumed:
        each.fit(batches, verbose=0)
    for a, b in zip(model.get_weights(), resumed.get_weights(), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-6)
