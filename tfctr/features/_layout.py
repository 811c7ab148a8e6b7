"""Gives each field its place in a batch and in the embedding table."""

import itertools
from collections.abc import Mapping, Sequence

from tfctr.features._declaration import compared_fields, to_json
from tfctr.features.kinds._feature import Feature
from tfctr.features.kinds._field import MAX_ROWS, Field
from tfctr.features.kinds._learner import State


def lay_out(features: Sequence[Feature], states: Mapping[str, State]) -> tuple[Field, ...]:
    """Gives each field the next free slots and, unless it shares another's, the next free rows."""
    layouts = {feature.name: feature.layout(states[feature.name]) for feature in features}
    row = slot = 0
    rows = {
        f.name: [range(row, row := row + layout.rows) for layout in layouts[f.name]]
        for f in features
        if f.owner == f.name
    }
    fields = []
    for f in features:
        parts = zip(f.field_names, layouts[f.name], layouts[f.owner], rows[f.owner], strict=True)
        for name, own, shared, its_rows in parts:
            slots = range(slot, slot := slot + own.slots)
            layout = shared._replace(slots=own.slots, sequence=own.sequence)
            fields.append(Field(name, f, states[f.name], its_rows, slots, layout))
    if (total := table_size(fields)) > MAX_ROWS:
        raise ValueError(f"The features need {total:,} embedding rows; the limit is {MAX_ROWS:,}.")
    return tuple(fields)


def table_size(fields: Sequence[Field]) -> int:
    return max(rows.stop for field in fields for rows in [field.rows, *field.added_rows])


def fresh_rows(old: Sequence[Field], new: Sequence[Field]) -> dict[int, int] | None:
    """The rows of the values that are new, each with its field's row for unseen values.

    All other rows mean what they did. The result is None if `new` is no extension of `old`.
    """
    if len(old) != len(new) or not all(map(_extends, old, new)):
        return None
    fresh: dict[int, int] = {}
    for before, after in zip(old, new, strict=True):
        if after.has_vocabulary and after.feature.owner == after.feature.name:
            rows = after.all_value_rows.tolist()
            values = itertools.zip_longest(
                before.statistics.vocabulary, after.statistics.vocabulary
            )
            changed = [row for row, (a, b) in zip(rows, values, strict=True) if a != b]
            evicted = after.statistics.evicted - before.statistics.evicted
            if len(changed) > after.num_values - before.num_values + evicted:
                return None
            fresh |= dict.fromkeys(changed, after.unseen_row)
    return fresh


def _extends(old: Field, new: Field) -> bool:
    if (old.feature, old.rows) != (new.feature, new.rows):
        return False
    if not (old.has_vocabulary and new.has_vocabulary):
        return to_json(compared_fields(old.statistics)) == to_json(compared_fields(new.statistics))
    return new.added_rows[: len(old.added_rows)] == old.added_rows
