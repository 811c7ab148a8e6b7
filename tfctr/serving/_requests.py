"""Made-up requests, for warming a server up, checking an export and showing how to call it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfctr.features._kinds import Feature, Numeric, Timestamp, Vector
from tfctr.features._spec import FeatureSpec
from tfctr.serving._predictor import Columns


def placeholders(features: Sequence[Feature], rows: int) -> Columns:
    """Rows that hold nothing of any user's."""
    return {feature.name: _column(feature, [_placeholder(feature)], rows) for feature in features}


def probes(spec: FeatureSpec, rows: int) -> Columns:
    """Rows with known, unseen and missing values, in changing combinations."""
    columns, rng = {}, np.random.default_rng(0)
    for field in spec.fields:
        feature, learnt = field.feature, field.statistics
        values: list[Any] = [_placeholder(feature)]
        if isinstance(feature, Numeric):
            values = [np.nan, learnt.center, *learnt.boundaries[::8]]
        elif not isinstance(feature, Vector):
            values += ["", *learnt.vocabulary[:2], *learnt.vocabulary[-2:]]
        columns[feature.name] = rng.permutation(_column(feature, values, rows))
    return columns


def as_examples(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    examples = []
    for row in zip(*columns.values(), strict=True):
        example = tf.train.Example()
        for name, value in zip(columns, row, strict=True):
            feature = example.features.feature[name]
            if isinstance(value, str):
                feature.bytes_list.value.append(value.encode())
            else:
                feature.float_list.value.extend(np.ravel(value))
        examples.append(example.SerializeToString())
    return np.array(examples, object)


def as_ranking(columns: Mapping[str, np.ndarray], candidates: Sequence[str]) -> Columns:
    """The first row's context, with every row's candidate."""
    return {name: x[None] if name in candidates else x[:1] for name, x in columns.items()}


def _placeholder(feature: Feature) -> Any:
    if isinstance(feature, Vector):
        return np.full(feature.size, 0.5)
    if isinstance(feature, Numeric):
        return 1.0
    return "2024-05-01 13:45:00" if isinstance(feature, Timestamp) else "example"


def _column(feature: Feature, values: list[Any], rows: int) -> np.ndarray:
    dtype = np.float32 if isinstance(feature, Numeric | Vector) else object
    return np.array(list(itertools.islice(itertools.cycle(values), rows)), dtype)
