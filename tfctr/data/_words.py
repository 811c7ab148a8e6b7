"""The ways in which a log writes yes and no."""

import pyarrow as pa
import pyarrow.compute as pc

from tfctr.io import _text

_WORDS = {"true": "1", "t": "1", "yes": "1", "y": "1", "false": "0", "f": "0", "no": "0", "n": "0"}


def plain_words(text: pa.StringArray) -> pa.StringArray:
    """Spells the classes of a label one way: in lower case, and with 1 and 0 for yes and no."""
    words = pc.utf8_lower(_text.canonical(pc.utf8_trim_whitespace(text)))
    digits = pa.array(_WORDS.values()).take(pc.index_in(words, pa.array(list(_WORDS))))
    return pc.coalesce(digits, words)
