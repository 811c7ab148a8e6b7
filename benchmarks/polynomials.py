"""The DCN-V2 paper's polynomial fits, in float64: `python -m benchmarks.polynomials`."""

from collections.abc import Callable

import keras
import numpy as np
import scipy.optimize
import tensorflow as tf

import tfctr

_ROWS = 20_000
_ITERATIONS = 900


def _targets() -> dict[str, np.ndarray]:
    """Each polynomial as the matrix `A` of `xᵀ A x`."""
    first, second, third = np.zeros((4, 4)), np.zeros((3, 3)), np.zeros((100, 100))
    first[0] = 1
    second[[0, 0, 1, 2], [0, 1, 2, 2]] = 1, 0.1, 1, 0.1
    rng = np.random.default_rng(0)
    third.flat[rng.choice(third.size, 100, replace=False)] = rng.uniform(-1, 1, 100)
    return {
        "x1² + x1x2 + x3x1 + x4x1": first,
        "x1² + 0.1 x1x2 + x2x3 + 0.1 x3²": second,
        "100 weighted pairs among 100 inputs": third,
    }


def _cross() -> list[keras.layers.Layer]:
    return [tfctr.layers.CrossLayerV2(), keras.layers.Dense(1, kernel_initializer="ones")]


def _mlp() -> list[keras.layers.Layer]:
    return [*(keras.layers.Dense(64, "relu") for _ in range(2)), keras.layers.Dense(1)]


def _test_rmse(layers: Callable[[], list[keras.layers.Layer]], a: np.ndarray) -> float:
    """Fits with full-batch L-BFGS, which unlike Adam settles on an exact solution."""
    keras.utils.set_random_seed(0)
    train, test = np.random.default_rng(1).uniform(-1, 1, (2, _ROWS, len(a)))
    model = keras.Sequential([keras.Input((len(a),)), *layers()])
    weights = [weight.value for weight in model.trainable_weights]

    @tf.function
    def error(flat: tf.Tensor, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        parts = tf.split(flat, [weight.shape.num_elements() for weight in weights])
        for weight, part in zip(weights, parts, strict=True):
            weight.assign(tf.reshape(part, weight.shape))
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x)[:, 0] - tf.reduce_sum(x @ a * x, axis=1)) ** 2)
        return loss, tf.concat([tf.reshape(g, [-1]) for g in tape.gradient(loss, weights)], 0)

    result = scipy.optimize.minimize(
        lambda flat: [x.numpy() for x in error(flat, train)],
        np.concatenate([weight.numpy().ravel() for weight in weights]),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _ITERATIONS, "ftol": 0, "gtol": 0},
    )
    return float(error(result.x, test)[0]) ** 0.5


def main() -> None:
    keras.config.set_floatx("float64")
    keras.config.set_dtype_policy("float64")
    print("| Target | `CrossLayerV2` | MLP, 2 × 64 |\n| --- | --- | --- |")
    for name, a in _targets().items():
        print(f"| {name} | {_test_rmse(_cross, a):.1e} | {_test_rmse(_mlp, a):.1e} |", flush=True)


if __name__ == "__main__":
    main()
