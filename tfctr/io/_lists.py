"""Lists as programs print them. In TensorFlow ops, because exports hold them too.

That is `['a', 'b']`, `["a","b"]`, `[a, b]`, `[1 2]`, `('a', 'b')`, `{a,b}` and `c("a", "b")`, as
Python, JSON, Spark, NumPy, PostgreSQL and R write them. The entries of a dict become `key:value`.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfctr.io import _text

_QUOTED = r"""(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")"""
_INSIDE = rf"(?:{_QUOTED}|[^][{{}}])*"
_BRACKETED = (
    rf"(?s)\s*(?:\[{_INSIDE}\]|\{{{_INSIDE}\}}|\((?:{_INSIDE},{_INSIDE})?\)"
    rf"|(?:c|set|WrappedArray|ArraySeq)\({_INSIDE}\))\s*"
)
_NULL = r"(?:None|null|NULL|nan|NaN|<NA>)\s*(?:,|$)"
_ITEM = rf"(?s)(?:{_QUOTED}(?:(:)\s*([^,]*))?\s*,?|{_NULL}|([^,]*),?)\s*"


def unbracketed(text: tf.Tensor, separator: str) -> tf.Tensor:
    """Joins the items of each bracketed list by `separator`, and leaves other text as it is."""
    places = tf.where(tf.strings.regex_full_match(text, _BRACKETED))
    replace = tf.strings.regex_replace
    lists = replace(tf.gather_nd(text, places), r"^\s*\w*[[{(]\s*|\s*[]})]\s*$", "")
    lists = replace(lists, rf"np\.\w+\(({_QUOTED}|[^()]*)\)", r"\1")
    spaced = tf.strings.regex_full_match(lists, r"(?:[-+\d.e\s]|nan|True|False)*")
    lists = tf.where(spaced, replace(lists, r"\s+", ","), lists)
    lists = replace(lists, _ITEM, r"\1\2\3\4\5" + separator.replace("\\", r"\\"))
    lists = replace(lists, rf"""\\(['"\\])|{re.escape(separator)}$""", r"\1")
    return tf.tensor_scatter_nd_update(text, places, lists)


def plain(text: pa.StringArray, separator: str) -> pa.StringArray:
    """Does what `unbracketed` does, for a column."""
    if not pc.match_substring_regex(text, f"^{_BRACKETED}$").true_count:
        return text
    return _text.to_arrow(unbracketed(_text.to_tensor(text), separator))
