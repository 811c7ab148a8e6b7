"""Which pairs of fields a model crosses."""

from collections.abc import Iterable
from typing import Any, Literal

import keras
import numpy as np

from tfctr import layers
from tfctr._utils import _checks, _display
from tfctr.explain import _pair_terms
from tfctr.explain._probe import Probe, arrays
from tfctr.io._open import SourceLike
from tfctr.models._outputs import Outputs

Method = Literal["hcnet", "cross", "fm", "poly2"]

# The layer, its terms, and how many rows each of those is made of.
_METHODS: dict[str, tuple[Any, Any, int]] = {
    "hcnet": (layers.HCNet, _pair_terms.of_hcnet, 4),
    "cross": (layers.CrossLayerV2 | layers.CrossLayer, _pair_terms.of_cross, 1),
    "fm": (layers.FMInteraction, _pair_terms.of_fm, 1),
    "poly2": (layers.PairTerm, _pair_terms.of_poly2, 4),
}
_SHOWN_PAIRS = 10
_ERRORS = 3  # The standard errors of a covariance that are put down to chance.
_BATCH_PAIRS = 2**20  # Bounds the memory.


def interactions(
    model: keras.Model,
    source: SourceLike,
    *,
    method: Method | None = None,
    max_rows: int = 16_384,
    label: str | None = None,
) -> "Interactions":
    """Scores each pair of fields by how much the model's term for it moves the logit.

    | Method | A pair's term |
    | --- | --- |
    | `"hcnet"` | Its restored vector, times its two attention weights |
    | `"cross"` | Its two blocks of the first cross matrix, scaled by the spread of `x_0` |
    | `"fm"` | The inner product of its embeddings |
    | `"poly2"` | Its weight |

    A score is the deviation of that term, without what either field adds on its own. If the source
    has labels, only the part that they bear out counts, so a pair that fits noise scores about 0.

    Args:
        model: A trained ready or functional model.
        source: Raw rows with their labels, which the model was not trained on.
        method: By default the first of these for which the model has a layer.
        max_rows: The size of the sample that is looked at.
        label: One of several labels. By default a pair has its highest score for any.

    Examples:
        >>> log = tfctr.datasets.synthetic_clicks(200)
        >>> model = tfctr.models.FM(tfctr.FeatureSpec.infer(log, label="click"))
        >>> len(tfctr.explain.interactions(model, log).top(3))
        3
    """
    probe = Probe(model)
    steps = {name: probe.steps(kind) for name, (kind, *_) in _METHODS.items()}
    if not (usable := [name for name in steps if steps[name]]):
        raise ValueError("This model has no layer that crosses fields in a way that can be read.")
    name = _checks.choice("method", method or usable[0], usable)
    (_, make_terms, copies), step, spec = _METHODS[name], steps[name][0], probe.spec
    outputs, terms = Outputs(model, spec), make_terms(probe, step)
    chosen = (
        list(outputs.targets)
        if label is None
        else [_checks.choice("label", label, outputs.targets)]
    )
    x, truth = arrays(spec, source, max_rows, labels=None)
    rows = len(x["ids"])
    count = -(-rows // int(np.clip(_BATCH_PAIRS // len(spec.fields) ** 2, 16, 1024)))

    scores = np.zeros((len(spec.fields),) * 2)
    for target in (outputs.targets[key] for key in chosen):
        labels, weights = truth.get(target.name, (None, np.ones(rows)))
        if not weights.any():
            continue
        unit = target.loss_scale**0.5
        if labels is not None:  # As logits, to first order.
            mean = np.average(labels, weights=weights)
            labels = (labels - mean) / (mean * (1 - mean) or 1 if target.is_probability else unit)
        read = probe.gradients(step, lambda y, key=target.name: outputs.logits(y)[key])
        parts = ({k: v[part] for k, v in x.items()} for part in np.array_split(range(rows), count))
        found = (terms(*read(part)).numpy() / unit for part in parts)
        scores = np.maximum(scores, _scores(found, copies, labels, weights))
    np.fill_diagonal(scores, 0)
    return Interactions(spec.field_names, scores, name)


class Interactions(_display.PrintedAsTable):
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


def _scores(
    terms: Iterable[np.ndarray], copies: int, labels: np.ndarray | None, weights: np.ndarray
) -> np.ndarray:
    """The deviation of each pair's term or, with centred labels, as much as they bear out.

    A term holds so many `copies` of itself, all but one from other rows, which add only noise.
    """
    shares, sums, start = weights / weights.sum(), np.zeros((4, 1, 1)), 0
    for t in terms:
        rows, t = slice(start, start := start + len(t)), t + t.transpose(0, 2, 1)
        e = shares[rows] * (0 if labels is None else labels[rows])
        moments = (shares[rows], t), (shares[rows], t * t), (e, t), (e * e, t * t)
        sums = sums + [np.tensordot(w.astype(np.float32), x, 1) for w, x in moments]
    mean, square, covariance, uncertainty = sums
    size = np.sqrt(np.maximum(square - mean**2, 0) / copies)
    if labels is None:
        return size
    return np.clip((covariance - _ERRORS * np.sqrt(uncertainty)) / size.clip(1e-30), 0, size)
