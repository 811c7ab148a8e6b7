"""Adds another day's values to what a spec has learnt."""

import dataclasses
from collections.abc import Sequence

from tfctr.features._adapt import Learnt
from tfctr.features._kinds import Feature, TextFeature


def extend(features: Sequence[Feature], old: Learnt, new: Learnt, free_row: int) -> Learnt:
    """Gives new values the rows from `free_row` on. All that encodes a known value stays."""
    statistics = {}
    for feature in features:
        before, today = old.statistics[feature.name], new.statistics[feature.name]
        added: list[str] = []
        if isinstance(feature, TextFeature):
            known = set(before.vocabulary)
            added = [value for value in today.vocabulary if value not in known]
            del added[feature.max_values - len(known) :]
        rows = (free_row, free_row := free_row + len(added))
        statistics[feature.name] = dataclasses.replace(
            before,
            missing=before.missing + today.missing,
            occurrences=before.occurrences + today.occurrences,
            unseen=before.unseen + today.unseen,
            distinct=max(before.distinct, today.distinct, len(before.vocabulary) + len(added)),
            vocabulary=(*before.vocabulary, *added),
            additions=(*before.additions, rows) if added else before.additions,
        )
    # A model's output starts from the label's statistics, so they stay too.
    return Learnt(old.rows + new.rows, statistics, old.label)
