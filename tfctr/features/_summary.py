"""A spec as a table."""

import math
from typing import TYPE_CHECKING

from tfctr._utils import _display
from tfctr.features._fields import Field
from tfctr.features._kinds import MultiValued, Numeric, TextFeature, Timestamp

if TYPE_CHECKING:
    from tfctr.features._spec import FeatureSpec

_WIDTH = 16


def summarize(spec: "FeatureSpec") -> _display.Table:
    title = f"FeatureSpec: {len(spec.fields)} fields, {spec.num_embeddings:,} embedding rows"
    title += f", adapted on {spec.num_rows:,} rows"
    if label := spec.label_statistics:
        mean = f"{label.mean:.2%} positive" if label.binary else f"mean {label.mean:.4g}"
        title += f"; label {spec.label!r}, {mean}"
    if spec.weight:
        title += f"; weight {spec.weight!r}"

    rows = [_row(field, spec.num_rows) for field in spec.fields]
    rows += [[name, "left out", *[""] * 4, reason] for name, reason in spec.left_out.items()]
    header = ["field", "kind", "distinct", "missing", "unseen", "memory", "encoding"]
    note = f"Memory is that of embeddings of width {_WIDTH}. Adam needs twice as much again."
    return _display.Table(title, header, rows, range(2, 6), [note])


def _row(field: Field, rows: int) -> list[str]:
    learnt, shares = field.statistics, getattr(field.feature, "share", None)
    size = 0 if shares else (len(field.rows) + sum(map(len, field.added_rows))) * _WIDTH * 4
    counted = isinstance(field.feature, TextFeature | Numeric) and not shares
    return [
        field.name,
        type(field.feature).__name__,
        f"{learnt.distinct:,}" if counted else "",
        f"{learnt.missing / rows:.1%}",
        f"{learnt.unseen / max(learnt.occurrences, 1):.1%}"
        if counted and field.has_vocabulary
        else "",
        f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB",
        _encoding(field),
    ]


def _encoding(field: Field) -> str:
    feature, learnt, size = field.feature, field.statistics, field.num_values
    if isinstance(feature, Numeric):
        if not feature.continuous:
            return f"{size} buckets"
        scaling = f"median {learnt.center:.4g}, spread {learnt.spread:.4g}"
        return f"continuous, {scaling if feature.scale else 'unscaled'}"
    if isinstance(feature, Timestamp):
        return f"{size} values" + (f", dates as {feature.format}" if feature.format else "")
    if not isinstance(feature, TextFeature):
        return f"{len(field.slots)} numbers"

    if feature.share:
        text = f"shares the rows of {feature.share!r}"
    elif field.hashed:
        colliding = 1 - math.exp(-max(learnt.distinct - 1, 0) / size)
        text = f"{learnt.distinct:,} values hashed to {size:,} rows; about {colliding:.0%} collide"
    elif size < learnt.distinct:
        text = f"{size:,} of {learnt.distinct:,} values; the rest are too rare"
    else:
        text = f"{size:,} values"
    if isinstance(feature, MultiValued):
        which = "the first" if feature.truncate else "up to"
        text += f"; {feature.pooling} of {which} {feature.max_length} items"
    return text
