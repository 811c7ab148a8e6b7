"""Spreads nested data over columns: the field `os` of a struct `device` is the column `device.os`.

A list of structs gives a list for each field. Arrow's types and Python's dicts are treated alike.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.io import _cells
from tfctr.io._source import MAX_COLUMNS, DataError

_SPARK_VECTOR = ["type", "size", "indices", "values"]
_MAX_VECTOR = 4096


def is_nested(kind: pa.DataType) -> bool:
    return is_nested(kind.value_type) if _cells.is_list(kind) else pa.types.is_struct(kind)


def leaves(name: str, cells: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """The names and cells of the columns that one column holds."""
    if not is_nested(cells.type):
        yield name, cells
    elif _cells.is_list(cells.type):
        lengths = np.asarray(pc.list_value_length(cells).fill_null(0))
        for inner, items in leaves(name, cells.flatten()):
            yield inner, _cells.lists_of(items, lengths)
    elif {field.name for field in cells.type} == set(_SPARK_VECTOR):
        yield name, _spark_vectors(name, cells)
    else:
        for field, child in zip(cells.type, cells.flatten(), strict=True):
            yield from leaves(f"{name}.{field.name}", child)


def flattened(batch: pa.RecordBatch) -> pa.Table:
    if not any(map(is_nested, batch.schema.types)):
        return pa.Table.from_batches([batch])
    columns = zip(batch.schema.names, batch.columns, strict=True)
    names, cells = zip(*(leaf for column in columns for leaf in leaves(*column)), strict=True)
    return pa.table(list(cells), list(names))


def roots(schema: pa.Schema) -> list[tuple[str, str]]:
    """The name of each column that a schema holds, and that of the stored column it lies in."""
    return [(name, f.name) for f in schema for name, _ in leaves(f.name, pa.nulls(0, f.type))]


def retyped(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Changes the plain types that a type is made of."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(retyped(field.type, change)) for field in kind])
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), change(kind.value_type))
    return pa.list_(retyped(kind.value_type, change)) if _cells.is_list(kind) else change(kind)


def names_in(records: Iterable[Mapping[Any, Any]]) -> list[str]:
    """The columns of dicts, in the order of their first appearance."""
    found: dict[str, bool] = {}

    def visit(name: str, value: Any) -> None:
        if isinstance(value, Mapping):
            for key, inner in value.items():
                visit(f"{name}.{key}", inner)
        elif is_record(value):
            for item in value:
                visit(name, item)
        elif not found.get(name):
            found[name] = not is_nothing(value)

    for record in records:
        for key, value in record.items():
            visit(str(key), value)
    return without_empty_parents(found)


def without_empty_parents(filled: Mapping[str, bool]) -> list[str]:
    """A struct that is null in some rows is no column of its own."""
    parents = {name[:i] for name in filled for i in _dots(name)}
    return [name for name, has_value in filled.items() if has_value or name not in parents]


def cell(record: Any, name: str) -> Any:
    """What a dict holds for a column, or None."""
    if not isinstance(record, Mapping):
        return [cell(item, name) for item in record] if is_record(record) else None
    if name in record:
        return record[name]
    for i in _dots(name):
        if is_record(inner := record.get(name[:i])):
            return cell(inner, name[i + 1 :])
    return record.get(int(name)) if name.isdecimal() else None


def is_record(value: Any) -> bool:
    """Whether this is a dict, or a list of them."""
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)
    return isinstance(value[0] if is_list and len(value) else value, Mapping)


def is_nothing(value: Any) -> bool:
    is_nan = isinstance(value, float) and np.isnan(value)
    return value is None or is_nan or (isinstance(value, list | dict) and not value)


@functools.lru_cache(maxsize=MAX_COLUMNS)
def _dots(name: str) -> list[int]:
    return [i for i, mark in enumerate(name) if mark == "."]


def _spark_vectors(name: str, cells: pa.StructArray) -> pa.Array:
    """Spark stores a vector whole, or as its size and the places of what is not 0."""
    children = cells.flatten()
    kind, size, indices, values = (children[cells.type.get_field_index(x)] for x in _SPARK_VECTOR)
    values = values.cast(pa.list_(pa.float64()))
    if not (sparse := np.asarray(pc.equal(kind.cast(pa.int8()), 0).fill_null(False))).any():
        return values
    counts = np.asarray(pc.list_value_length(values).fill_null(0))
    lengths = np.where(sparse, size.fill_null(0), counts)
    if lengths.max() > _MAX_VECTOR:
        raise DataError(
            f"Column {name!r} holds Spark vectors of {lengths.max():,} numbers; the limit is "
            f"{_MAX_VECTOR:,}. Save the columns that they were made of, or a libSVM file."
        )
    places = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    places[np.repeat(sparse, counts)] = indices.filter(sparse).flatten()
    dense = np.zeros(lengths.sum())
    dense[places + np.repeat(lengths.cumsum() - lengths, counts)] = values.flatten()
    return _cells.lists_of(pa.array(dense), lengths)
