"""What the models that attend to a history share."""

import functools
from typing import NamedTuple

import keras
from keras import KerasTensor

from tfctr import layers
from tfctr.features import FeatureSpec, Field
from tfctr.layers._mlp import checked_units
from tfctr.models._options import Option, one_of
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import DeepOptions

_MATCH_SCALE = 10  # Embeddings are small, and their products smaller still.


class History(NamedTuple):
    """A candidate `[batch, d]`, and the items `[batch, n, d]` and mask `[batch, n]` before it."""

    candidate: KerasTensor
    items: KerasTensor
    mask: KerasTensor


class AttentionOptions(DeepOptions):
    """The keywords of `attended`."""

    attention_units = Option(
        "The widths of the MLP that weighs a history's items.", None, checked_units, lambda o: (16,)
    )
    softmax = Option("Whether the items' weights add up to 1.", True, one_of(False, True))
    recency = Option("Whether they also depend on an item's place.", True, one_of(False, True))


def attendable(spec: FeatureSpec) -> list[dict[str, str | None]]:
    """Each set of parallel sequences, with the candidate's field for each. One at least has it."""
    groups: dict[tuple, dict[str, str | None]] = {}
    for field in spec.fields:
        if field.is_sequence:
            group = groups.setdefault((field.layout.sequence, len(field.slots)), {})
            group[field.name] = _candidate(spec, field)
    return [group for group in groups.values() if any(group.values())]


def require_history(spec: FeatureSpec, model: str) -> None:
    if not attendable(spec):
        raise ValueError(
            f"{model} weighs a history against the candidate, and this spec has none. Declare one "
            "with the candidate's column, as in tfctr.Sequence('history', share='item_id')."
        )


def histories(parts: Parts) -> list[History]:
    """The embeddings of parallel sequences are joined, and so are those of their candidates."""
    found, embedding = [], parts.embedding
    for group in attendable(parts.options.spec):
        sequences = (embedding.sequence(parts.slots, parts.inputs, name) for name in group)
        items, masks = zip(*sequences, strict=True)
        candidates = [
            keras.ops.zeros_like(x[:, 0]) if name is None else embedding.field(parts.slots, name)
            for name, x in zip(group.values(), items, strict=True)
        ]
        mask = functools.reduce(keras.ops.logical_or, masks)
        found.append(History(parts.join(candidates), parts.join(list(items)), mask))
    return found


def attended(parts: Parts) -> tuple[KerasTensor, list[Term]]:
    """Weighs each history against its candidate `q`, and sums it to `u`.

    Returns:
        `x_0` joined with each `u` and `u ⊙ q`; and for each the term `w · (u ⊙ q)`, which starts as
        their inner product. An MLP alone is slow to learn which items go together.
    """
    o, joined, terms = parts.options, [parts.x0], []
    options = {"softmax": o.softmax, "recency": o.recency, "dtype": o.policy}
    weigh = functools.partial(
        keras.layers.Dense, 1, use_bias=False, kernel_initializer="ones", dtype=o.policy
    )
    for i, history in enumerate(histories(parts)):
        u = layers.TargetAttention(o.attention_units, name=f"attention_{i}", **options)(*history)
        joined += [u, u * history.candidate]
        terms.append(parts.term(f"match_{i}", weigh, _MATCH_SCALE * joined[-1]))
    return parts.join(joined), terms


def _candidate(spec: FeatureSpec, sequence: Field) -> str | None:
    """The field whose rows a sequence shares or, failing that, another that shares them too."""
    owner = sequence.feature.owner
    names = [f.name for f in spec.fields if f.feature.owner == owner and not f.is_sequence]
    return owner if owner in names else next(iter(names), None)
