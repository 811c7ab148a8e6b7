"""Reads a source once, and puts each contender's scores beside its labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfctr._utils import _parallel
from tfctr.evaluation._judged import Judged, Labelling, joined, judged
from tfctr.evaluation._scored import Scored
from tfctr.features import FeatureSpec, Target, _labels
from tfctr.io import DataError, _cells, _text
from tfctr.io._blank_rows import read_rows
from tfctr.io._open import SourceLike, open_source
from tfctr.io._source import Block

_MAX_NAMES = 1000
_MIN_ROWS_FOR_DRIFT = 200


class Judging:
    """One pass over a source.

    Attributes:
        labelling: The labels that count.
        scored: For each contender, its scores for each of those that it predicts.
        notes: For each, what it has to say of drift, or None.
        slice_names: The text of each key of the column `by`.
    """

    def __init__(
        self,
        contenders: Sequence[Any],
        source: SourceLike,
        label: _labels.Labels,
        weight: str | None,
        group: str | None,
        by: str | None = None,
    ) -> None:
        models, self.labelling = judged(contenders, source := open_source(source), label, weight)
        self.slice_names: dict[int, str] = {}
        matches = [_matches(self.labelling, model) for model in models]
        first, parts = self.labelling.columns[0], []
        columns = [name for model in models for name in model.columns]
        columns += [*self.labelling.columns, *filter(None, [group, by])]
        blocks = read_rows(source.with_label(first), list(dict.fromkeys(columns)), first)
        read_labels = _labels.LabelReader(*self.labelling)
        encoders = {model.encoding: model for model in models}

        def prepare(block: Block) -> tuple[Block, dict[str | None, Any]]:
            return block, {key: model.prepare(block) for key, model in encoders.items()}

        for block, inputs in _parallel.ordered_map(prepare, blocks):
            keys = _keys(block, group), _keys(block, by, self.slice_names)
            parts.append((read_labels(block), *keys))
            for model in models:
                model.add(inputs[model.encoding])
                if model.monitor:
                    model.monitor.glance(block, _MIN_ROWS_FOR_DRIFT)
        truth, groups, slices = joined(parts)

        for model in models:
            truth = _conditioned(truth, model.conditions)

        def beside_labels(model: Judged, names: Mapping[str, str]) -> dict[str, Scored]:
            scores, found = model.scores(), {}
            for name, own in names.items():
                rows = Scored.of(self.targets[name], scores[own], *truth[name])
                rows = rows._replace(groups=groups, slices=slices)
                found[name] = rows.take(rows.weights > 0) if len(truth) > 1 else rows
            return found

        self.scored = list(map(beside_labels, models, matches))
        self.notes = [model.monitor.note() if model.monitor else None for model in models]

    @property
    def targets(self) -> dict[str, Target]:
        return {target.name: target for target in self.labelling.targets}


def by_label(labels: FeatureSpec | Labelling, results: Mapping[str, Any]) -> Any:
    """A dict if there are several labels, or else the one result."""
    return dict(results) if labels.targets[1:] else next(iter(results.values()))


def _conditioned(truth: Mapping[str, Any], conditions: Mapping[str, str]) -> dict[str, Any]:
    """A label that is predicted given another counts only in the rows that have that one."""
    return {
        name: (y, w * truth[conditions[name]][0] if conditions.get(name) in truth else w)
        for name, (y, w) in truth.items()
    }


def _matches(labelling: Labelling, model: Judged) -> dict[str, str]:
    """The model's name for each label that it predicts. Lone labels always match."""
    wanted = {target.name: target for target in labelling.targets}
    names = {name: name for name in wanted if name in model.targets}
    if not (labelling.targets[1:] or model.labelling.targets[1:]):
        names = dict(zip(wanted, model.targets, strict=True))
    if not names or any(
        wanted[a].is_probability != model.targets[b].is_probability for a, b in names.items()
    ):
        found = f"{list(wanted.values())} and {list(model.targets.values())}"
        raise ValueError(f"These do not predict the same thing: {found}.")
    return names


def _keys(block: Block, column: str | None, names: dict[int, str] | None = None) -> np.ndarray:
    """Fingerprints a column, and adds the text of each fingerprint to any `names`."""
    if column is None:
        return np.zeros(len(block), np.int8)
    text = _text.canonical(_cells.read_text(block, column, "|"))
    keys = _text.fingerprint(_text.to_tensor(text)).numpy()
    if names is not None:
        distinct, first = np.unique(keys, return_index=True)
        names.update(zip(distinct.tolist(), text.take(first).to_pylist(), strict=True))
        if len(names) > _MAX_NAMES:
            raise DataError(
                f"Column {column!r} has over {_MAX_NAMES:,} values, too many to slice by."
            )
    return keys
