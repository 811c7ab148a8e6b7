"""When two pieces of text are one category. In TensorFlow ops, because exports hold them too."""

import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

# Matches every cell that `_tidy` would change. Few do, and matching is far faster than replacing.
_UNTIDY = r"(?s)[[:space:]].*|.*[[:space:]]|-?\d+\.0+|T(rue|RUE)|F(alse|ALSE)"


def tokens(text: tf.Tensor) -> tf.Tensor:
    """Fingerprints strings of any shape, as int64 that are equal for one category."""
    untidy = tf.where(tf.strings.regex_full_match(text, _UNTIDY))
    corrected = fingerprint(_tidy(tf.gather_nd(text, untidy)))
    return tf.tensor_scatter_nd_update(fingerprint(text), untidy, corrected)


def canonical(text: pa.StringArray) -> pa.StringArray:
    """The spelling under which each category enters a vocabulary."""
    untidy = pc.match_substring_regex(text, f"^(?:{_UNTIDY})$")
    if not untidy.true_count:
        return text
    return pc.replace_with_mask(text, untidy, to_arrow(_tidy(to_tensor(text.filter(untidy)))))


def composed(text: pa.StringArray) -> pa.StringArray:
    """Composes the accents of text in which all are decomposed, as macOS spells them."""
    if text.buffers()[2].to_pybytes().isascii():
        return text
    marked = pc.match_substring_regex(text, r"[\pM\x{1160}-\x{11FF}]")  # Or Korean letters.
    cells = [
        unicodedata.normalize("NFC", cell) if unicodedata.is_normalized("NFD", cell) else cell
        for cell in text.filter(marked).to_pylist()
    ]
    return pc.replace_with_mask(text, marked, pa.array(cells, pa.string()))


def decompositions(values: Sequence[str]) -> dict[str, str]:
    """Maps each decomposed spelling that is not among the values to the value that it spells."""
    others = [value for value in values if not value.isascii()]
    spellings = {unicodedata.normalize("NFD", value): value for value in reversed(others)}
    return {spelling: spellings[spelling] for spelling in sorted(spellings.keys() - others)}


def _tidy(text: tf.Tensor) -> tf.Tensor:
    """Drops surrounding spaces and the `.0` of a whole number, and spells booleans one way."""
    text = tf.strings.regex_replace(tf.strings.strip(text), r"^(-?\d+)\.0+$", r"\1")
    text = tf.strings.regex_replace(text, "^T(rue|RUE)$", "true")
    return tf.strings.regex_replace(text, "^F(alse|ALSE)$", "false")


def fingerprint(canonical_text: tf.Tensor) -> tf.Tensor:
    """A non-negative int64 for each string, from FarmHash, which TensorFlow never changes."""
    return tf.strings.to_hash_bucket_fast(canonical_text, 2**63 - 1)


def to_tensor(text: pa.StringArray) -> tf.Tensor:
    """Cuts Arrow's one buffer into strings, so that no Python object is made for each."""
    _, offsets, data = text.buffers()
    starts = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    joined = data[starts[0] : starts[-1]].to_pybytes()
    return tf.strings.substr(joined, starts[:-1] - starts[0], np.diff(starts))


def to_tensors(columns: Mapping[str, pa.StringArray | np.ndarray]) -> dict[str, tf.Tensor]:
    """Columns of text or of numbers, as the raw tensors of a request."""
    with tf.device("CPU"):
        return {
            name: to_tensor(x) if isinstance(x, pa.Array) else tf.constant(x)
            for name, x in columns.items()
        }


def to_arrow(text: tf.Tensor) -> pa.StringArray:
    return pa.array(text.numpy().ravel(), pa.string())
