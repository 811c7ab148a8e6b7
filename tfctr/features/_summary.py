"""A spec as a table of text."""

import math
from typing import TYPE_CHECKING

from tfctr.features._fields import Field
from tfctr.features._kinds import MultiValued, Numeric, TextFeature, Timestamp

if TYPE_CHECKING:
    from tfctr.features._spec import FeatureSpec


def summarize(spec: "FeatureSpec") -> str:
    title = f"FeatureSpec: {len(spec.fields)} fields, {spec.num_embeddings:,} embedding rows"
    title += f", adapted on {spec.num_rows:,} rows"
    if label := spec.label_statistics:
        mean = f"{label.mean:.2%} positive" if label.binary else f"mean {label.mean:.4g}"
        title += f"; label {spec.label!r}, {mean}"
    if spec.weight:
        title += f"; weight {spec.weight!r}"

    rows = [("column", "kind", "missing", "encoding")]
    for field in spec.fields:
        missing = f"{field.statistics.missing / spec.num_rows:.1%}"
        rows.append((field.name, type(field.feature).__name__, missing, _encoding(field)))
    rows += [(name, "left out", "", reason) for name, reason in spec.left_out.items()]
    a, b, c = (max(len(row[i]) for row in rows) for i in range(3))
    return "\n".join([title, *(f"  {r[0]:{a}}  {r[1]:{b}}  {r[2]:>{c}}  {r[3]}" for r in rows)])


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
        text += f"; {feature.pooling} of the first {feature.max_length} items"
    return text
