"""Restores a batch from its ids, which lets a dataset keep a quarter of the bytes."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from tfctr._utils import _allocator, _hashing
from tfctr.features._layout import table_size
from tfctr.features.kinds._field import Field


class FromIds:
    """Adds `values` and `keys` to `ids`, for fields whose kinds have given their `row_codes`."""

    def __init__(self, fields: Sequence[Field], codes: Sequence[np.ndarray]) -> None:
        self._salts = np.array([_hashing.salt(field.name) for field in fields])
        self._codes = np.zeros(table_size(fields), np.int64)
        for field, own in zip(fields, codes, strict=True):
            self._codes[field.all_rows] = own

    @classmethod
    def of(cls, fields: Sequence[Field]) -> Self | None:
        """None if the id of some field does not say everything."""
        codes = []
        for field in fields:
            is_own = "row_codes" in vars(type(field.feature))
            if (own := field.feature.row_codes(field) if is_own else None) is None:
                return None
            codes.append(own)
        return cls(fields, codes)

    def __call__(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        ids = _allocator.copy(stored["ids"], np.intp)  # Or else `take` would, outside the pool.
        values, keys = (_allocator.empty(ids.shape, x) for x in (np.float32, np.int64))
        values.fill(1)
        self._codes.take(ids, out=keys, mode="clip")
        keys ^= self._salts
        return {**stored, "values": values, "keys": keys}
