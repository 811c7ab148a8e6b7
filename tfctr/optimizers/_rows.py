"""Adam's update for a sparse gradient."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from tfctr._utils import _xla
from tfctr.optimizers._repeats import group, sum_rows

# With more lookups than this share of a table's rows, a pass over all of it beats random access.
_DENSE_SHARE = 0.25
# Rows are read, updated and written a part at a time, so that the write finds them in the cache.
_PARTS, _MAX_PART = 16, 16_384


class Settings(NamedTuple):
    rate: tf.Tensor  # Corrected for the moments' bias.
    beta_1: tf.Tensor
    beta_2: tf.Tensor
    epsilon: tf.Tensor


class RowUpdate:
    """Updates one table and its moments, by whichever of two routes is faster for the gradient.

    `curvature` maps some rows, or None for all, to the `c` of the term `c w` in their gradients.
    """

    def __init__(
        self,
        weights: tf.Variable,
        m: tf.Variable,
        v: tf.Variable,
        curvature: Callable[[tf.Tensor | None], tf.Tensor | float],
    ) -> None:
        self._state, self._curvature = (weights, m, v), curvature
        self._rows = weights.shape[0]
        self.apply = _xla.Compiled(self._apply)

    def _apply(self, indices: tf.Tensor, values: tf.Tensor, settings: Settings) -> None:
        least = int(self._rows * _DENSE_SHARE)
        whole = functools.partial(self._whole_table, indices, values, settings)
        touched = functools.partial(self._touched_rows, indices, values, settings)
        if (size := indices.shape[0]) is None:
            tf.cond(tf.size(indices) >= least, whole, touched)
        else:  # Tracing both would take longer than the rest of a small model.
            (whole if size >= least else touched)()

    def _whole_table(self, indices: tf.Tensor, values: tf.Tensor, settings: Settings) -> None:
        gradient = sum_rows(values, indices, self._rows)
        updated = _step(self._state, gradient, self._curvature(None), settings)
        for variable, value in zip(self._state, updated, strict=True):
            variable.assign(value)

    def _touched_rows(self, indices: tf.Tensor, values: tf.Tensor, settings: Settings) -> None:
        groups = group(indices, self._rows)
        gradient = groups.sums(values)
        size = tf.minimum(1 + tf.size(indices) // _PARTS, _MAX_PART)

        def update_part(start: tf.Tensor) -> list[tf.Tensor]:
            # The last part is filled with its last row, which is then written several times over.
            part = tf.minimum(start + tf.range(size), groups.count - 1)
            rows = tf.gather(groups.rows, part)
            state = [tf.gather(variable, rows) for variable in self._state]
            updated = _step(state, tf.gather(gradient, part), self._curvature(rows), settings)
            for variable, value in zip(self._state, updated, strict=True):
                variable.scatter_update(tf.IndexedSlices(value, rows))
            return [start + size]

        tf.while_loop(lambda start: start < groups.count, update_part, [0])


def _step(
    state: Sequence[tf.Tensor], gradient: tf.Tensor, c: tf.Tensor | float, settings: Settings
) -> list[tf.Tensor]:
    """The penalty's part is taken at the new weights, so a stiff one is met and not overshot."""
    (w, m, v), (rate, beta_1, beta_2, epsilon) = state, settings
    # A factor of 0 or 1 for each row. A `where` would compile to a branch, at twice the cost.
    moves = tf.reduce_any(gradient != 0, axis=list(range(1, len(w.shape))), keepdims=True)
    moves, penalty = tf.cast(moves, w.dtype), c * w
    m = m + (gradient - penalty - m) * (moves * (1 - beta_1))
    v = v + (tf.square(gradient - penalty) - v) * (moves * (1 - beta_2))
    scale = tf.sqrt(v) + (rate * c + epsilon + (1 - moves))
    return [w - moves * rate * (m + penalty) / scale, m, v]
