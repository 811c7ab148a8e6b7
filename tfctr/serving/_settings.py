"""The keywords of `tfctr.export`, checked."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self, get_args

import numpy as np
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features import Feature, FeatureSpec
from tfctr.io._frame import of_rows
from tfctr.serving import _batching
from tfctr.serving._tables import TableType

_MAX_XLA_SIZES = 32


@dataclasses.dataclass(frozen=True)
class Settings:
    """`features` are the inputs of the export. `fixed` has one raw row of each other feature."""

    features: Sequence[Feature]
    candidates: Sequence[str]
    table_dtype: TableType
    xla_batch_sizes: Sequence[int]
    batching: Mapping[str, int]
    fixed: Mapping[str, np.ndarray]

    @classmethod
    def of(
        cls,
        spec: FeatureSpec,
        *,
        candidates: Sequence[str] = (),
        table_dtype: TableType = "float32",
        xla_batch_sizes: Sequence[int] = (),
        batching: bool | Mapping[str, int] = False,
        fixed: Mapping[str, Any] | None = None,
    ) -> Self:
        constants = _read(spec, {} if fixed is None else fixed)
        features = [feature for feature in spec.features if feature.name not in constants]
        names = [candidates] if isinstance(candidates, str) else list(candidates)
        if not set(names) < set(inputs := [feature.name for feature in features]):
            raise _checks.invalid("candidates", f"some, but not all, of {inputs}", candidates)
        if not np.iterable(sizes := xla_batch_sizes) or len(sizes) > _MAX_XLA_SIZES:
            raise _checks.invalid("xla_batch_sizes", "a few sizes, such as [1, 32, 512]", sizes)
        return cls(
            features,
            names,
            _checks.choice("table_dtype", table_dtype, get_args(TableType)),
            sorted({_checks.integer("xla_batch_sizes", size, maximum=65_536) for size in sizes}),
            _batching.parameters(batching),
            constants,
        )

    def completed(self, columns: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Adds the fixed columns to the inputs, with as many rows as the context has."""
        context = next(x for name, x in columns.items() if name not in self.candidates)
        fixed = {
            name: tf.broadcast_to(x, [tf.shape(context)[0], *x.shape[1:]])
            for name, x in self.fixed.items()
        }
        return {**columns, **fixed}


def _read(spec: FeatureSpec, fixed: Mapping[str, Any]) -> dict[str, np.ndarray]:
    if not isinstance(fixed, Mapping) or not fixed.keys() < set(spec.columns):
        raise _checks.invalid("fixed", f"values for some, but not all, of {spec.columns}", fixed)
    if not fixed:
        return {}
    (block,) = of_rows([fixed]).read(list(fixed))
    cells = {f.name: np.asarray(f.read(block)) for f in spec.features if f.name in fixed}
    for field in (f for f in spec.fields if f.name in fixed and f.has_vocabulary):
        ids = spec.encoder({field.name: tf.constant(cells[field.name])})["ids"].numpy()
        if field.unseen_row in ids:
            raise _checks.invalid("fixed", f"a value of {field.name!r} that training knew", fixed)
    return cells
