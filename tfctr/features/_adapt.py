"""Learns vocabularies and buckets, in one pass over a source."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfctr.features import _columns, _text
from tfctr.features._fields import Statistics
from tfctr.features._kinds import Feature, MultiValued, Numeric, TextFeature
from tfctr.features._labels import LabelReader, LabelStatistics, read_weights
from tfctr.features._numbers import FLOAT_MAX
from tfctr.features._sketches import Counter, Sample
from tfctr.io import Source
from tfctr.io._source import Block

_QUANTILE_SAMPLE = 200_000
_SPARE_COUNTS = 1_000_000  # Counted beyond `max_values`, so that late arrivals can catch up.


class Learnt(NamedTuple):
    rows: int
    statistics: dict[str, Statistics]
    label: LabelStatistics | None


def learn(
    source: Source, features: Sequence[Feature], label: str | None, weight: str | None
) -> Learnt:
    text = [feature for feature in features if isinstance(feature, TextFeature)]
    others = [feature for feature in features if not isinstance(feature, TextFeature)]
    owners = {feature.name: feature for feature in text if feature.share is None}
    counters = {name: Counter(f.max_values + _SPARE_COUNTS) for name, f in owners.items()}
    sample = Sample(_QUANTILE_SAMPLE)
    labels = None if label is None else LabelReader(label)
    missing: collections.Counter[str] = collections.Counter()
    occurrences: collections.Counter[str] = collections.Counter()
    rows = 0

    columns = [name for name in (*(f.name for f in features), label, weight) if name is not None]
    for block in _columns.read_rows(source, columns, label):
        rows += len(block)
        if labels:
            labels.read(block, None if weight is None else read_weights(block, weight))
        for feature in text:
            values, counts, gaps = _count(block, feature)
            counters[feature.owner].add(values, counts)
            occurrences[feature.owner] += int(counts.sum())
            missing[feature.name] += gaps
        numbers = {other.name: _columns.read_floats(block, other) for other in others}
        for name, x in numbers.items():
            missing[name] += int(np.isnan(x).reshape(len(block), -1).all(axis=1).sum())
        if scalars := {name: x for name, x in numbers.items() if x.ndim == 1}:
            sample.add(pa.table(scalars))

    learnt = {name: _vocabulary(f, counters[name], occurrences[name]) for name, f in owners.items()}
    for other in others:
        if isinstance(other, Numeric):
            learnt[other.name] = _distribution(other, sample.rows()[other.name].to_numpy())
    statistics = {
        f.name: dataclasses.replace(learnt.get(f.name, Statistics()), missing=missing[f.name])
        for f in features
    }
    return Learnt(rows, statistics, labels.statistics() if labels else None)


def _count(block: Block, feature: TextFeature) -> tuple[pa.Array, np.ndarray, int]:
    """Returns categories, which may repeat, their counts, and the number of rows with none."""
    cells, counts = pc.value_counts(_columns.read_text(block, feature)).flatten()
    text = _text.to_tensor(cells)
    text = _text.items(text, feature) if isinstance(feature, MultiValued) else text[:, None]
    text = _text.canonical(text)
    present = tf.not_equal(text, "").numpy()
    counts = counts.to_numpy()
    return (
        pa.array(text.numpy()[present], pa.string()),
        np.repeat(counts, present.sum(axis=1)),
        int(counts[~present[:, 0]].sum()),
    )


def _vocabulary(feature: TextFeature, counter: Counter, occurrences: int) -> Statistics:
    totals = counter.totals()
    distinct = len(totals) + counter.forgotten
    if feature.hash_buckets is not None:
        return Statistics(distinct=distinct)
    kept = totals.filter(pc.field("count") >= feature.min_count)
    kept = kept.sort_by([("count", "descending"), ("value", "ascending")])[: feature.max_values]
    return Statistics(
        distinct=distinct,
        unseen=occurrences - int(kept["count"].to_numpy().sum()),
        vocabulary=tuple(kept["value"].to_pylist()),
    )


def _distribution(feature: Numeric, x: np.ndarray) -> Statistics:
    x = np.sort(np.clip(x[~np.isnan(x)], -FLOAT_MAX, FLOAT_MAX)).astype(np.float64)
    if not x.size:
        return Statistics()
    low, center, high = np.quantile(x, [0.25, 0.5, 0.75])
    spread = high - low or np.abs(x - center).mean() or 1.0
    return Statistics(
        distinct=len(np.unique(x)),
        boundaries=_boundaries(x, feature.buckets),
        center=float(center),
        spread=float(np.clip(spread, 1e-30, FLOAT_MAX)),
    )


def _boundaries(x: np.ndarray, buckets: int) -> tuple[float, ...]:
    """Cuts sorted numbers into buckets of about equal size.

    Each bucket takes its share of what the ones before it left, so a value that fills half the
    column uses up one bucket and not half of them.
    """
    values, starts = np.unique(x, return_index=True)
    if len(values) <= buckets:
        return tuple(values[1:].tolist())
    cuts = [0]
    for left in range(buckets, 1, -1):
        start = starts[cuts[-1]]
        target = start + (len(x) - start) / left
        cut = max(int(np.searchsorted(starts, target, side="right")) - 1, cuts[-1] + 1)
        if cut == len(values):
            break
        cuts.append(cut)
    return tuple(values[cuts[1:]].tolist())
