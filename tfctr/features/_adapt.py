"""Learns vocabularies and buckets, in one pass over a source."""

import collections
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr._utils import _parallel
from tfctr._utils._sketches import Counter, Sample
from tfctr.features import _columns, _lists
from tfctr.features._fields import Statistics
from tfctr.features._kinds import Feature, MultiValued, Numeric, TextFeature, Timestamp
from tfctr.features._labels import LabelReader, LabelStatistics, read_weights
from tfctr.features._numbers import FLOAT_MAX
from tfctr.io import Source, _text, _times
from tfctr.io._blank_rows import read_rows
from tfctr.io._source import Block

_QUANTILE_SAMPLE = 200_000


class Learnt(NamedTuple):
    rows: int
    statistics: dict[str, Statistics]
    label: LabelStatistics | None


class _Seen(NamedTuple):
    """What one block holds in one column. Categories may repeat among the `values`."""

    missing: int
    values: pa.Array | np.ndarray | None = None
    counts: np.ndarray | None = None


def learn(
    source: Source, features: Sequence[Feature], label: str | None, weight: str | None
) -> Learnt:
    owners = {f.name: f for f in features if isinstance(f, TextFeature) and f.share is None}
    counters = {name: _counter(feature) for name, feature in owners.items()}
    sample = Sample(_QUANTILE_SAMPLE)
    labels = None if label is None else LabelReader(label)
    missing: collections.Counter[str] = collections.Counter()
    occurrences: collections.Counter[str] = collections.Counter()
    rows = 0

    def blocks() -> Iterator[Block]:
        nonlocal rows
        columns = [*(feature.name for feature in features), *filter(None, [label, weight])]
        for block in read_rows(source, columns, label):
            rows += len(block)
            if labels:
                labels.read(block, None if weight is None else read_weights(block, weight))
            yield block

    for columns in _parallel.ordered_map(functools.partial(_look_at, features), blocks()):
        numbers = {}
        for feature, seen in zip(features, columns, strict=True):
            missing[feature.name] += seen.missing
            if isinstance(feature, TextFeature) and seen.counts is not None:
                counters[feature.owner].add(seen.values, seen.counts)
                occurrences[feature.owner] += int(seen.counts.sum())
            elif seen.values is not None:
                numbers[feature.name] = seen.values
        if numbers:
            sample.add(pa.table(numbers))

    def summary(feature: Feature) -> Statistics:
        name, learnt = feature.name, Statistics()
        if name in owners:
            learnt = _vocabulary(owners[name], counters.pop(name), occurrences[name])
        elif isinstance(feature, Numeric):
            learnt = _distribution(feature, sampled[name].to_numpy())
        elif isinstance(feature, Timestamp):
            learnt = Statistics(distinct=pc.count_distinct(sampled[name]).as_py())
        return dataclasses.replace(learnt, missing=missing[name])

    sampled = sample.rows() if numbers else {}
    summaries = zip(features, _parallel.ordered_map(summary, features), strict=True)
    return Learnt(rows, {f.name: s for f, s in summaries}, labels.statistics() if labels else None)


def _counter(feature: TextFeature) -> Counter:
    return Counter(feature.min_count, 0 if feature.hash_buckets else feature.max_values)


def _look_at(features: Sequence[Feature], block: Block) -> list[_Seen]:
    return [
        _count(block, feature) if isinstance(feature, TextFeature) else _measure(block, feature)
        for feature in features
    ]


def _count(block: Block, feature: TextFeature) -> _Seen:
    cells, counts = pc.value_counts(_columns.read_text(block, feature)).flatten()
    if isinstance(feature, MultiValued):
        cells = _text.to_arrow(_lists.items(_text.to_tensor(cells), feature)[0])
    cells, counts = _text.canonical(cells), counts.to_numpy()
    present = np.asarray(pc.binary_length(cells)).reshape(len(counts), -1) > 0
    missing = int(counts[~present[:, 0]].sum())
    return _Seen(missing, cells.filter(present.ravel()), np.repeat(counts, present.sum(axis=1)))


def _measure(block: Block, feature: Feature) -> _Seen:
    if isinstance(feature, Timestamp):
        times = _times.read(block, feature.name, feature.format)
        joint = sum(32**i * np.array(_times.part_of(times, p)) for i, p in enumerate(feature.parts))
        return _Seen(int((times < 0).sum()), pa.array(joint, mask=times < 0))
    x = _columns.read_floats(block, feature)
    missing = int(np.isnan(x).reshape(len(block), -1).all(axis=1).sum())
    return _Seen(missing, x if x.ndim == 1 else None)


def _vocabulary(feature: TextFeature, counter: Counter, occurrences: int) -> Statistics:
    totals = counter.totals()
    distinct = len(totals) + counter.forgotten
    if feature.hash_buckets is not None:
        return Statistics(distinct=distinct)
    kept = totals.filter(totals["count"].to_numpy() >= feature.min_count)
    kept = kept.sort_by([("count", "descending"), ("value", "ascending")])[: feature.max_values]
    return Statistics(
        distinct=distinct,
        occurrences=occurrences,
        unseen=occurrences - int(kept["count"].to_numpy().sum()),
        vocabulary=tuple(kept["value"].to_numpy()),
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
