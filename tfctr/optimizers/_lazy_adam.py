"""Adam that leaves untouched rows alone."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks, _cluster
from tfctr.optimizers import _repeats, _rows
from tfctr.optimizers._exchange import Exchange

# The last layers' gradients then travel while the first layers' are still being computed.
_IN_PACKS = tf.distribute.experimental.CommunicationOptions(bytes_per_pack=1_000_000)


@keras.saving.register_keras_serializable("tfctr")
class LazyAdam(keras.optimizers.Optimizer):
    """Adam whose step costs the rows that it looks up, however large the table.

    A dense gradient gets exactly Keras's Adam. For a sparse one, as from an embedding, repeated
    rows are summed and only the rows with a non-zero gradient move; the others keep their weights
    and their moments. The `l2` of a large table is applied implicitly, as a proximal step.

    Schedules, clipping, saving and the other options of Keras's optimizers work as usual. But
    `weight_decay`, `use_ema` and `gradient_accumulation_steps` touch every row on every step. To
    regularise a large table, use its layer's `l2`.

    Args:
        learning_rate: A number or a schedule.
        beta_1: The decay of the mean of the gradients.
        beta_2: The decay of the mean of their squares.
        epsilon: Keeps the division finite.
        dense_scale: Multiplies the learning rate of the weights whose gradient is dense.

    Examples:
        >>> table = keras.Variable(np.zeros((3, 1), "float32"))
        >>> import tensorflow as tf
        >>> gradient = tf.IndexedSlices(tf.ones([1, 1]), tf.constant([2]))
        >>> _ = tfctr.optimizers.LazyAdam(0.5).apply([gradient], [table])
        >>> table.numpy().round(2).ravel().tolist()
        [0.0, 0.0, -0.5]
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        *,
        dense_scale: float = 1.0,
        name: str = "lazy_adam",
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, name=name, **kwargs)
        self.beta_1 = _checks.number("beta_1", beta_1, below=1)
        self.beta_2 = _checks.number("beta_2", beta_2, below=1)
        self.epsilon = _checks.number("epsilon", epsilon)
        self.dense_scale = _checks.number("dense_scale", dense_scale)

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._momentums = [self.add_variable_from_reference(v, "momentum") for v in variables]
        self._velocities = [self.add_variable_from_reference(v, "velocity") for v in variables]
        self._helpers = _Helpers(variables)

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        m, v = self._momentums[index].value, self._velocities[index].value
        step = tf.cast(self.iterations + 1, variable.dtype)
        rate, beta_1, beta_2, epsilon = (
            tf.cast(x, variable.dtype)
            for x in (learning_rate, self.beta_1, self.beta_2, self.epsilon)
        )
        if isinstance(gradient, tf.IndexedSlices):
            rate *= tf.sqrt(1 - beta_2**step) / (1 - beta_1**step)
            settings = _rows.Settings(rate, beta_1, beta_2, epsilon)
            values = tf.cast(gradient.values, variable.dtype)
            state = variable, m, v, self._helpers.curvatures[index]
            update = self._helpers.get((index, variable.device), _rows.RowUpdate, *state)
            update.apply(gradient.indices, values, settings)
            return
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=m.handle,
            v=v.handle,
            beta1_power=beta_1**step,
            beta2_power=beta_2**step,
            lr=rate * self.dense_scale,
            beta1=beta_1,
            beta2=beta_2,
            epsilon=epsilon,
            grad=tf.cast(gradient, variable.dtype),
        )

    def _all_reduce_sum_gradients(self, pairs: Sequence[tuple[Any, tf.Variable]]) -> list[Any]:
        """Sends each row of a sparse gradient once, where Keras would send every lookup."""
        if not (replica := _cluster.replica_among_several()):
            return list(pairs)
        dense = [g for g, _ in pairs if not isinstance(g, tf.IndexedSlices)]
        sums = iter(replica.all_reduce("SUM", dense, _IN_PACKS) if dense else ())

        def total(gradient: Any, shape: tf.TensorShape) -> Any:
            if not isinstance(gradient, tf.IndexedSlices):
                return next(sums)
            return self._helpers.get(tuple(shape), Exchange, shape)(gradient)

        return [(total(gradient, variable.shape), variable) for gradient, variable in pairs]

    def _clip_gradients(self, grads: Sequence[Any]) -> list[Any]:
        """Clips sparse gradients by their summed rows, where Keras would make them dense."""
        if not (self.clipnorm or self.global_clipnorm or self.clipvalue):
            return list(grads)
        merged = [_merged(g) if isinstance(g, tf.IndexedSlices) else g for g in grads]
        values = [g.values if isinstance(g, tf.IndexedSlices) else g for g in merged]
        return [
            tf.IndexedSlices(x, g.indices, g.dense_shape) if isinstance(g, tf.IndexedSlices) else x
            for g, x in zip(merged, super()._clip_gradients(values), strict=True)
        ]

    def get_config(self) -> dict[str, Any]:
        names = "beta_1", "beta_2", "epsilon", "dense_scale"
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def _merged(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    groups = _repeats.group(gradient.indices, tf.cast(gradient.dense_shape[0], tf.int32))
    return tf.IndexedSlices(groups.sums(gradient.values), groups.rows, gradient.dense_shape)


class _Helpers:
    """Holds compiled functions, made on first use, where Keras does not look for state to save."""

    def __init__(self, variables: Sequence[keras.Variable]) -> None:
        self.curvatures = [getattr(v, "curvature", lambda rows: 0.0) for v in variables]
        self._made: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[..., Any], *args: Any) -> Any:
        if key not in self._made:
            self._made[key] = make(*args)
        return self._made[key]
