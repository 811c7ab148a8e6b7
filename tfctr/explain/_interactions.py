"""Which pairs of fields a model crosses."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from tfctr import layers
from tfctr._utils import _checks, _display
from tfctr.explain._probe import Probe, sample
from tfctr.features.kinds._field import by_slot
from tfctr.io._open import SourceLike
from tfctr.layers import _graph

Method = Literal["hcnet", "cross", "fm", "poly2"]

_SHOWN_PAIRS = 10


def interactions(
    model: keras.Model, source: SourceLike, *, method: Method | None = None, max_rows: int = 16_384
) -> "Interactions":
    """Scores each pair of fields by how much the model's term for it varies over the rows.

    | Method | A pair's term |
    | --- | --- |
    | `"hcnet"` | Its restored vector, times its two attention weights |
    | `"cross"` | Its two blocks of the first cross matrix, scaled by the spread of `x_0` |
    | `"fm"` | The inner product of its embeddings |
    | `"poly2"` | Its weight |

    Embeddings are centred first, so that a field's own effect does not count for all of its pairs.
    Scores compare pairs within one model, not across models.

    Args:
        model: A trained ready or functional model.
        source: Raw rows.
        method: By default the first of these for which the model has a layer.
        max_rows: The size of the sample that is looked at.
    """
    probe = Probe(model)
    steps = {name: probe.steps(kind) for name, (kind, _) in _METHODS.items()}
    if not (usable := [name for name in steps if steps[name]]):
        raise ValueError("This model has no layer that crosses fields in a way that can be read.")
    name = _checks.choice("method", method or usable[0], usable)
    step = steps[name][0]
    inputs = probe.inputs(step, sample(probe.spec, source, max_rows, labels=False))
    variances = _METHODS[name][1](probe, step, inputs)
    np.fill_diagonal(variances, 0)
    return Interactions(probe.spec.field_names, np.sqrt(np.maximum(variances, 0)), name)


class Interactions(_display.Shown):
    """A score for each pair of fields.

    Attributes:
        fields: Their names.
        scores: A symmetric matrix, with zeros on the diagonal.
        method: What was measured.
    """

    def __init__(self, fields: list[str], scores: np.ndarray, method: str) -> None:
        self.fields, self.scores, self.method = fields, scores, method

    def top(self, n: int = _SHOWN_PAIRS) -> list[tuple[str, str, float]]:
        """The strongest pairs, as `(field, field, score)`."""
        left, right = np.triu_indices(len(self.fields), 1)
        order = np.argsort(-self.scores[left, right], kind="stable")[: _checks.integer("n", n)]
        pairs = zip(left[order], right[order], strict=True)
        return [(self.fields[i], self.fields[j], float(self.scores[i, j])) for i, j in pairs]

    def plot(self) -> Any:
        """A heat map, as a Matplotlib figure. It needs `tfctr[plots]`."""
        side = min(3.2 + 0.16 * len(self.fields), 30)
        figure, axes = _display.subplots(1, (side + 1, side))
        figure.colorbar(axes.imshow(self.scores, cmap="Blues", vmin=0), shrink=0.8)
        ticks, style = range(len(self.fields)), {"fontsize": 9, "parse_math": False}
        axes.set_xticks(ticks, self.fields, rotation=90, **style)
        axes.set_yticks(ticks, self.fields, **style)
        axes.set_title(f"Interactions ({self.method})")
        return figure

    def _table(self) -> _display.Table:
        rows = [[a, b, f"{score:.4g}"] for a, b, score in self.top()]
        return _display.Table(
            f"Interactions ({self.method})", ["field", "field", "score"], rows, [2]
        )


# Each of these returns the variances of the pairs' terms, as `[fields, fields]`.
Inputs = Iterable[list[tf.Tensor]]


def _of_hcnet(probe: Probe, step: _graph.Step, inputs: Inputs) -> np.ndarray:
    layer, pairs = step.operation, step.operation.pairs

    def terms(keys: tf.Tensor, v: tf.Tensor) -> np.ndarray:
        v = tf.cast(v, layer.compute_dtype)
        vectors = _floats(layer.memories(keys, v)) @ layer.w1.numpy()
        r = _floats(layer.attention(v))
        both = np.hypot(r[:, pairs.left, pairs.right], r[:, pairs.right, pairs.left])
        return vectors * both[..., None]

    variances = _variance(terms(*tensors) for tensors in inputs).sum(axis=1)
    return _by_field(pairs.left, pairs.right, variances, np.eye(len(probe.spec.fields)))


def _of_cross(probe: Probe, step: _graph.Step, inputs: Inputs) -> np.ndarray:
    layer = step.operation
    variances = _variance(_floats(tensors[0]) for tensors in inputs)
    if isinstance(layer, layers.CrossLayer):
        w = np.repeat(layer.kernel.numpy(), len(variances), axis=1)
    else:
        w = (
            layer.kernel.numpy()
            if layer.projection_dim is None
            else layer.u.numpy() @ layer.v.numpy()
        )
    scaled = probe.owners(step) * variances
    blocks = scaled @ np.square(w) @ scaled.T
    return blocks + blocks.T


def _of_fm(probe: Probe, step: _graph.Step, inputs: Inputs) -> np.ndarray:
    owners = probe.owners(step)[:, :, 0]
    v = np.concatenate([owners @ _floats(tensors[0]) for tensors in inputs])
    v -= v.mean(axis=0)
    return _variance(
        part @ part.transpose(0, 2, 1) for part in np.array_split(v, 1 + len(v) // 256)
    )


def _of_poly2(probe: Probe, step: _graph.Step, inputs: Inputs) -> np.ndarray:
    layer, names = step.operation, sorted(probe.spec.tensors)
    batches = (dict(zip(names, tensors, strict=True)) for tensors in inputs)
    variances = _variance(_floats(layer.terms(batch)) for batch in batches)
    owners = by_slot(probe.spec.fields, np.eye(len(probe.spec.fields)))
    return _by_field(layer.pairs.left, layer.pairs.right, variances, owners)


_METHODS: dict[str, tuple[Any, Callable[[Probe, _graph.Step, Inputs], np.ndarray]]] = {
    "hcnet": (layers.HCNet, _of_hcnet),
    "cross": (layers.CrossLayerV2 | layers.CrossLayer, _of_cross),
    "fm": (layers.FMInteraction, _of_fm),
    "poly2": (layers.PairTerm, _of_poly2),
}


def _by_field(
    left: np.ndarray, right: np.ndarray, values: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    matrix = (owners[:, left] * values) @ owners[:, right].T
    return matrix + matrix.T


def _variance(batches: Iterable[np.ndarray]) -> np.ndarray:
    count, total, squares = 0, np.zeros(()), np.zeros(())
    for x in batches:
        count += len(x)
        total = total + x.sum(axis=0, dtype=np.float64)
        squares = squares + np.square(x).sum(axis=0, dtype=np.float64)
    return squares / count - np.square(total / count)


def _floats(x: tf.Tensor) -> np.ndarray:
    return tf.cast(x, tf.float32).numpy()
