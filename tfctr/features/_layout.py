"""Gives each field its place in a batch and in the embedding table."""

from collections.abc import Mapping, Sequence

import numpy as np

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


def origins(old: Sequence[Field], new: Sequence[Field]) -> np.ndarray | None:
    """For each row of the new table, the old one that it starts from; None if they are unrelated.

    A known value keeps its row, and a new one starts from its field's row for unseen values.
    """
    if len(old) != len(new) or not all(map(_extends, old, new)):
        return None
    rows = np.arange(table_size(new))
    for before, after in zip(old, new, strict=True):
        for added in after.added_rows[len(before.added_rows) :]:
            rows[added.start : added.stop] = after.unseen_row
    return rows


def _extends(old: Field, new: Field) -> bool:
    if (old.feature, old.rows) != (new.feature, new.rows):
        return False
    if (known := old.layout.vocabulary) is None or new.layout.vocabulary is None:
        return to_json(compared_fields(old.statistics)) == to_json(compared_fields(new.statistics))
    same_rows = new.added_rows[: len(old.added_rows)] == old.added_rows
    return same_rows and tuple(new.layout.vocabulary[: len(known)]) == tuple(known)
