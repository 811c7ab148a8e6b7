"""Lists, however they are joined, bracketed or padded."""

import json

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import encode_rows
from tfctr import Categorical, FeatureSpec, MultiValued, Vector

RNG = np.random.default_rng(0)
TAGS = [[f"t{i}" for i in RNG.permutation(20)[:n]] for n in RNG.integers(1, 6, 200)]


def infer(cells):
    return FeatureSpec.infer({"x": cells})


def items(feature, cell):
    spec = FeatureSpec([feature]).adapt({"x": [cell] * 2})
    ids = encode_rows(spec, {"x": [cell]})["ids"][0]
    assert ids.tolist() == spec.encode({"x": tf.constant([cell])})["ids"][0].numpy().tolist()
    return [spec.fields[0].statistics.vocabulary[i - 2] for i in ids if i]


@pytest.fixture(scope="module")
def typed():
    return encode_rows(infer(TAGS), {"x": TAGS})


@pytest.mark.parametrize(
    "write",
    [*(mark.join for mark in [",", ", ", ";", " ", "^", "\x02", "/", "::"]), str, json.dumps],
)
def test_any_spelling_is_the_same_list(typed, write):
    cells = [*map(write, TAGS)]
    np.testing.assert_equal(encode_rows(infer(cells), {"x": cells}), typed)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("""['Smith, J.', "it's", None, 'a\\'b']""", ["Smith, J.", "it's", "a'b"]),
        ("['New York'\n 'Oslo']", ["New York", "Oslo"]),
        ("[New York, Children's]", ["New York", "Children's"]),
        ("[ 3 17\n  5]", ["3", "17", "5"]),
        ("[np.int64(3), np.str_('a')]", ["3", "a"]),
        ('{a,"b c"}', ["a", "b c"]),
        ("('a',)", ["a"]),
        ('c("a", "b")', ["a", "b"]),
        ("[]", []),
        ("(none)", ["(none)"]),
        ("[a] b|c [d]", ["[a] b", "c [d]"]),
    ],
)
def test_printed_lists_in_sources_and_requests(cell, expected):
    assert items(MultiValued("x"), cell) == expected


NAMES = {
    "cities": ["New York", "York", "New Jersey", "San Jose", "Oslo"],
    "people": [f"{a}son, {b}." for a in "ABCDEFGHIJKL" for b in "JKLMNOP"],
    "browsers": ["Chrome", "Chrome Mobile", "Mobile Safari", "Safari"],
    "addresses": [f"10.{a}.{b}.{a}" for a in range(12) for b in range(12)],
    "pairs": [f"{a}_{b}" for a in range(12) for b in range(12)],
    "intervals": ["[0,10]", "(10,20]", "(20,30]"],
    "seats": [f"{a}{b}" for a in range(60) for b in "AK"],
    "paths": [f"/shop/{a}/{b}" for a in "abcdefgh" for b in range(9)],
}


@pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)
def test_names_stay_whole(names):
    assert infer(names * 3).features == (Categorical("x"),)


def test_lists_of_names_and_of_numbers():
    names = [";".join(RNG.permutation(NAMES["people"][:9])[:n]) for n in RNG.integers(1, 4, 99)]
    assert set(infer(names).fields[0].statistics.vocabulary) == set(NAMES["people"][:9])
    (feature,) = infer(["39,68", "39", "68,2"] * 40 + ["2,39,68"]).features
    assert (feature.separator, feature.max_length) == (",", 3)
    ids = [",".join(map(str, RNG.integers(100, 130, n))) for n in RNG.integers(1, 4, 200)]
    assert infer(ids).fields[0].num_values == 30


@pytest.mark.parametrize("cells", [["[0.5, 1]", "[2, 3]"], ["0.5 1", "2 3.5"], [[0, 1], [1, 0]]])
def test_measurements_and_flags_are_vectors(cells):
    assert infer(cells).features == (Vector("x", 2),)


def test_a_printed_dict_is_a_weighted_list():
    cells = [str({"a": 0.5, "b": 2}), str({"b": 1})] * 2
    assert encode_rows(infer(cells), {"x": cells[:1]})["values"].tolist() == [[0.25, 1]]


@pytest.mark.parametrize(
    ("lists", "padding"),
    [
        ([[3, 7, 0], [5, 0, 0], [3, 5, 7]], "0"),
        ([[-1, -1, 3], [-1, 0, 7], [3, 0, 7]], "-1"),
        ([[0, 3, 7], [3, 5, 7]], None),
        ([[3, 0, 7], [5, 0, 0]], None),
        ([[3, 0], [5, 0, 0]], None),
    ],
)
def test_padding(lists, padding):
    spec = infer(lists * 2)
    assert spec.features[0].padding == padding
    assert padding not in spec.fields[0].statistics.vocabulary
    assert (f"{padding} is padding" in str(spec)) == bool(padding)


def test_a_long_history_keeps_its_newest_items_and_says_how_many_are_cut():
    spec = infer(["old|" * 70 + "new"] + ["old|old"] * 3 + ["new"] * 4)
    ids = encode_rows(spec, {"x": ["old|" * 99 + "new"]})["ids"][0]
    assert ids.tolist() == [2] * 63 + [3]
    assert "12.5% of rows are cut" in str(spec)


def test_a_spec_of_format_1_keeps_the_brackets_that_it_learnt():
    feature = MultiValued("x", separator=",").get_config()
    del feature["brackets"], feature["keep"], feature["padding"]
    stored = {"version": 1, "label": None, "weight": None, "features": [feature], "adapted": None}
    (feature,) = FeatureSpec.from_json(json.dumps(stored)).features
    assert items(feature, "[a, b]") == ["[a", "b]"]


def test_a_list_of_nothing_but_gaps_is_an_empty_one():
    spec = FeatureSpec([MultiValued("tags")]).adapt({"tags": [["a"], ["a", "b"]]})
    gaps, empty = (next(iter(spec.dataset({"tags": [row]}))) for row in ([None, None], []))
    assert gaps["values"].numpy().tolist() == empty["values"].numpy().tolist()
