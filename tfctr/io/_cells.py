"""Reads a column of any Arrow type as text, as numbers or as vectors."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfctr.io import _lists
from tfctr.io._source import Block, DataError

# How exports spell a gap in a column of numbers. In a column of categories these are categories.
GAPS = ["", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n", "?", "-"]
MAX_CELL_BYTES = 1 << 20
NUMBER = r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|inf|infinity)"
VECTOR_MARKS = " \t\n,;|"


def to_numbers(text: tf.Tensor, message: list[object]) -> tf.Tensor:
    """As `tf.strings.to_number`, whose error could show one client's text to another."""
    readable = tf.strings.regex_full_match(text, rf"(?i)\s*({NUMBER}|nan)\s*")
    check = tf.raw_ops.Assert(condition=tf.reduce_all(readable), data=message)
    with tf.control_dependencies([check]):
        return tf.strings.to_number(tf.where(readable, text, "nan"))


def is_list(kind: pa.DataType) -> bool:
    kinds = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, kinds) and not pa.types.is_map(kind)


def read_text(block: Block, column: str, separator: str | None = None) -> pa.StringArray:
    """Reads a column as text, with `""` for a gap. A list is joined by `separator`."""
    cells = block.table[column].combine_chunks()
    text = _read_text(block, column, cells, separator)
    if text.nbytes > MAX_CELL_BYTES:
        too_long = pc.greater(pc.binary_length(text), MAX_CELL_BYTES)
        block.reject(
            column, too_long, f"which is longer than the limit of {MAX_CELL_BYTES:,} bytes."
        )
    return text


def _read_text(block: Block, column: str, cells: pa.Array, separator: str | None) -> pa.StringArray:
    try:
        if pa.types.is_map(cells.type) and separator is not None:
            entries = pc.binary_join_element_wise(as_text(cells.keys), as_text(cells.items), ":")
            cells = pa.ListArray.from_arrays(cells.offsets, entries)
        if not is_list(cells.type) or separator is None:
            return as_text(cells)
        kind = pa.string() if pa.types.is_null(cells.type.value_type) else cells.type.value_type
        cells = pc.fill_null(cells.cast(pa.list_(kind)), [])
        items = as_text(cells.flatten())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        raise DataError(
            f"{block.origin}: column {column!r}, of type {cells.type}, cannot be read as text "
            f"({error}). Exclude it, or declare a list as tfctr.MultiValued or tfctr.Vector."
        ) from None
    lengths = np.asarray(pc.list_value_length(cells))
    clashes = np.repeat(np.arange(len(cells)), lengths)[pc.match_substring(items, separator)]
    block.reject(
        column,
        np.bincount(clashes, minlength=len(cells)) > 0,
        f"where an item contains the separator {separator!r}. Declare another `separator`.",
    )
    return pc.binary_join(lists_of(items, lengths), separator)


def lists_of(items: pa.Array, lengths: np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays(np.append(0, lengths.cumsum()).astype(np.int32), items)


def reject_rounded_ids(block: Block, column: str, text: pa.StringArray) -> None:
    """Refuses whole numbers that have lost digits, in floats or in a spreadsheet's `1.2E+15`."""
    cells = block.table[column]
    if pa.types.is_floating(cells.type):
        x = np.abs(_as_float(cells))
        rounded = np.isfinite(x) & (x > 2 ** (24 if cells.type == pa.float32() else 53))
    elif b"+" in text.buffers()[2].to_pybytes():
        rounded = pc.match_substring_regex(text, r"^-?\d\.\d+[eE]\+(1[1-9]|[23]\d)$")
    else:
        return
    block.reject(
        column,
        rounded,
        "an id that has been rounded: float64 keeps about 16 digits, and float32 7. pandas does "
        "that to integers with gaps, and spreadsheets to long ones. Pass the original file's path, "
        f"or read it with dtype={{{column!r}: str}}. Declare a quantity as tfctr.Numeric.",
    )


def read_numbers(block: Block, column: str, advice: str = "") -> np.ndarray:
    """Reads a column as float64, with NaN for a gap. Any other text is a `DataError`."""
    cells = block.table[column].combine_chunks()
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return _as_float(cells)
    if pa.types.is_boolean(cells.type):
        return _as_float(cells.cast(pa.int8()))
    numbers, unreadable = parse_numbers(read_text(block, column))
    block.reject(column, unreadable, f"which is not a number. {advice}".strip())
    return numbers


def read_vectors(block: Block, column: str, size: int) -> np.ndarray:
    """Reads lists of numbers, or text such as `[1, 2]`, as `[rows, size]`, with NaN for a gap."""
    cells = block.table[column].combine_chunks()
    if not is_list(cells.type):
        text = pc.utf8_trim(_lists.plain(read_text(block, column), ","), "[]() \t\r\n")
        cells = pc.split_pattern_regex(
            pc.if_else(pc.equal(text, ""), None, text), f"[\r{VECTOR_MARKS}]+"
        )
    lengths = np.asarray(pc.fill_null(pc.list_value_length(cells), 0))
    block.reject(column, (lengths != 0) & (lengths != size), f"which is not {size} numbers.")

    items = cells.flatten()
    if pa.types.is_floating(items.type):
        numbers = _as_float(items)
    else:
        numbers, unreadable = parse_numbers(as_text(items))
        bad = unreadable.reshape(-1, size).any(axis=1)
        block.filter(lengths > 0).reject(column, bad, "where an item is not a number.")
    vectors = np.full((len(block), size), np.nan)
    vectors[lengths > 0] = numbers.reshape(-1, size)
    return vectors


def parse_numbers(text: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """Returns float64 numbers, and a mask of the cells that are neither a number nor a gap."""
    try:
        numbers = _as_float(pc.if_else(pc.equal(text, ""), None, text))
        return numbers, np.zeros(len(text), bool)
    except pa.ArrowInvalid:
        text = pc.utf8_lower(pc.utf8_trim_whitespace(text))
        readable = pc.match_substring_regex(text, f"^{NUMBER}$")
        unreadable = ~np.asarray(pc.or_(readable, pc.is_in(text, pa.array(GAPS))))
        return _as_float(pc.if_else(readable, text, None)), unreadable


def filled(text: pa.StringArray) -> pa.StringArray:
    """The cells that are no gap, as a column of numbers spells one."""
    return text.filter(pc.invert(pc.is_in(pc.utf8_lower(text), pa.array(GAPS))))


def spread_sample(text: pa.StringArray, count: int = 4000) -> pa.StringArray:
    """Up to so many cells, evenly spread."""
    return text[:: 1 + len(text) // count]


def share(text: pa.StringArray, pattern: str) -> float:
    """The share of the cells in which a regular expression is found."""
    return pc.match_substring_regex(text, pattern).true_count / max(len(text), 1)


def words_of(name: str) -> list[str]:
    """The words of a column's name, without the type that RecBole's headers end in."""
    name = name.removesuffix(":float")
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _as_float(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def as_text(cells: pa.Array) -> pa.StringArray:
    if pa.types.is_dictionary(cells.type):
        return as_text(cells.dictionary).take(cells.indices).fill_null("")
    if isinstance(cells.type, pa.BaseExtensionType):
        if cells.type.extension_name.startswith(
            "pandas."
        ):  # Intervals and periods, as in `to_csv`.
            values = cells.type.to_pandas_dtype().__from_arrow__(cells)
            return pa.array(list(map(str, values)), pa.string(), mask=values.isna()).fill_null("")
        return as_text(cells.storage)
    if cells.type == pa.binary(16):
        return _uuids(cells)
    text = cells.cast(pa.string())
    if pa.types.is_floating(cells.type):
        # pandas holds integers as floats when a column has gaps; Arrow would write 1e+15.
        numbers = _as_float(cells)
        whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < 2**63)
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        text = pc.if_else(np.isnan(numbers), "", pc.if_else(whole, integers, text))
    return text.fill_null("")


def _uuids(cells: pa.FixedSizeBinaryArray) -> pa.StringArray:
    digits = cells.buffers()[1][16 * cells.offset :][: 16 * len(cells)].to_pybytes().hex().encode()
    text = np.insert(np.frombuffer(digits, np.uint8).reshape(-1, 32), [8, 12, 16, 20], ord("-"), 1)
    return pc.if_else(cells.is_valid(), pa.array(text.view("S36")[:, 0]).cast(pa.string()), "")
