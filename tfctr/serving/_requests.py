"""Made-up requests, for warming a server up, checking an export and showing how to call it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfctr.features import Feature, FeatureSpec
from tfctr.serving._predictor import Columns


def placeholders(features: Sequence[Feature], rows: int) -> Columns:
    """Rows that hold nothing of any user's."""
    return {feature.name: _column(feature, [feature.example], rows) for feature in features}


def probes(spec: FeatureSpec, rows: int) -> Columns:
    """Rows with known, unseen and missing values, in changing combinations."""
    rng, states = np.random.default_rng(0), {f.feature: f.statistics for f in spec.fields}
    return {f.name: rng.permutation(_column(f, f.probes(x), rows)) for f, x in states.items()}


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


def _column(feature: Feature, values: list[Any], rows: int) -> np.ndarray:
    dtype = feature.raw.dtype.as_numpy_dtype
    return np.array(list(itertools.islice(itertools.cycle(values), rows)), dtype)
