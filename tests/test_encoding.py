"""What each kind of feature makes of raw values."""

import decimal

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import encode, every_kind
from tfctr import Categorical, FeatureSpec, MultiValued, Numeric, Vector
from tfctr.io import DataError


def adapted(feature, values):
    return FeatureSpec([feature]).adapt({"x": values})


def one(spec, values, name="ids"):
    return encode(spec, {"x": values})[name]


def test_vocabulary_missing_and_unseen():
    spec = adapted(Categorical("x", min_count=2), ["b", "a", "a", "a", "b", "rare", None])
    assert spec.fields[0].statistics.vocabulary == ("a", "b")
    values = ["", None, "rare", "new", "a", "b"]
    assert one(spec, values)[:, 0].tolist() == [0, 0, 1, 1, 2, 3]
    assert pd.factorize(one(spec, values, "keys")[:, 0])[0].tolist() == [0, 0, 1, 1, 2, 3]


def test_vocabulary_is_capped_by_frequency():
    spec = adapted(Categorical("x", min_count=1, max_values=2), list("abbccc"))
    assert spec.fields[0].statistics.vocabulary == ("c", "b")


@pytest.mark.parametrize("seven", [[7], [7.0], ["7"], [" 7 "], ["7.0"], pd.Categorical([7])])
def test_a_category_is_its_text(seven):
    assert one(adapted(Categorical("x"), [7, None, 7]), seven).item() == 2


def test_booleans_and_long_ids():
    spec = adapted(Categorical("x"), [True, True, False, False])
    np.testing.assert_equal(one(spec, ["TRUE", "False"]), one(spec, [True, False]))
    spec = adapted(Categorical("x", min_count=1), [2**60, 2**60 + 1, 2**70])
    assert one(spec, [str(2**60), str(2**60 + 1), str(2**70)])[:, 0].tolist() == [2, 3, 4]


def test_hashing_fills_its_buckets_and_keeps_keys_apart():
    spec = adapted(Categorical("x", hash_buckets=5), ["a"])
    values = ["", *map(str, range(200))]
    ids = one(spec, values)[:, 0]
    assert (ids[0], set(ids[1:]), spec.num_embeddings) == (0, {1, 2, 3, 4, 5}, 6)
    assert len(np.unique(one(spec, values, "keys"))) == len(values)


def test_a_key_depends_on_the_field_but_not_on_the_vocabulary():
    features = [Categorical("x", min_count=1), Categorical("y", share="x")]
    rows = {"x": ["a"], "y": ["a"]}
    small = encode(FeatureSpec(features).adapt(rows), rows)
    large = encode(FeatureSpec(features).adapt({"x": list("abbb"), "y": list("cccc")}), rows)
    assert small["ids"][0, 0] == small["ids"][0, 1] != large["ids"][0, 0]
    assert small["keys"][0, 0] != small["keys"][0, 1]
    np.testing.assert_equal(small["keys"], large["keys"])


@pytest.mark.parametrize(("pooling", "weight"), [("mean", 0.5), ("sum", 1), ("sqrtn", 0.5**0.5)])
def test_lists(pooling, weight):
    spec = adapted(MultiValued("x", max_length=3, min_count=1, pooling=pooling), ["a|b|c", "a|b"])
    text = encode(spec, {"x": ["a|b", "b| a||", "", "a|b|c|a", "new"]})
    assert text["ids"].tolist() == [[2, 3, 0], [3, 2, 0], [0, 0, 0], [2, 3, 4], [1, 0, 0]]
    np.testing.assert_allclose(text["values"][[0, 2]], [[weight, weight, 0], [1, 0, 0]], rtol=1e-6)
    assert pd.factorize(text["keys"][:, 0])[0].tolist() == [0, 0, 1, 2, 3]
    lists = [["a", "b"], ["b", "a", None], None, list("abca"), ["new"]]
    np.testing.assert_equal(encode(spec, {"x": lists}), text)
    with pytest.raises(DataError, match="an item contains the separator"):
        encode(spec, {"x": [["a|b"]]})


def test_buckets_are_even_beside_a_value_that_fills_half_the_column():
    x = np.concatenate([np.zeros(900), np.random.default_rng(0).lognormal(size=900)])
    sizes = np.bincount(one(adapted(Numeric("x", buckets=10), x), x)[:, 0])
    assert sizes.tolist() == [0, 900, *[100] * 9]


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=60), st.booleans())
def test_any_numbers_encode_in_order_and_finitely(values, continuous):
    spec = adapted(Numeric("x", buckets=5, continuous=continuous), values)
    batch = encode(spec, {"x": [np.nan, -np.inf, *sorted(values), np.inf]})
    ids, x = batch["ids"][:, 0], batch["values"][:, 0]
    assert ids[0] == 0 < ids[1] <= ids[-1] < spec.num_embeddings
    assert np.all(np.diff(ids) >= 0)
    assert np.all(np.diff(x[1:]) >= -1e-6)
    assert np.all(np.abs(x) <= 8)


def test_continuous_scaling():
    x = [1, 2, 3, 4, 1e18]
    scaled = one(adapted(Numeric("x", continuous=True), x), [3, 5, None], "values")
    np.testing.assert_allclose(scaled[:, 0], [0, np.arcsinh(1), 1], rtol=1e-6)
    spec = adapted(Numeric("x", continuous=True, scale=False), x)
    assert one(spec, [-3.5, np.inf], "values")[:, 0].tolist() == [-3.5, 1]
    assert one(spec, [-3.5, np.inf])[:, 0].tolist() == [1, 0]


@given(st.lists(st.integers(-3000, 3000), min_size=1, max_size=200))
def test_keys_truncate_decimals_as_they_are_written(thousandths):
    written = [decimal.Decimal(n) / 1000 for n in [290, 299, 289, *thousandths]]
    keys = one(adapted(Numeric("x", decimals=2), [0.0]), list(map(str, written)), "keys")[:, 0]
    expected = np.array([int(x * 100) for x in written])
    np.testing.assert_equal(pd.factorize(keys)[0], pd.factorize(expected)[0])


def test_vectors():
    spec = adapted(Vector("x", size=2), [[1.0, 2.0]])
    for column in [[1.5, -2.0], None], ["[1.5, -2]", ""], np.array([[1.5, -2], [np.nan, np.inf]]):
        assert one(spec, column, "values").tolist() == [[1.5, -2], [0, 0]]
    with pytest.raises(DataError, match=r"row 1: column 'x' holds .* which is not 2 numbers"):
        one(spec, [[1.0]])


def test_fields_keep_their_order_and_raw_tensors_encode_like_a_source():
    log, features = every_kind()
    spec = FeatureSpec(features).adapt(log)
    batch = encode(spec, log)
    for field in spec.fields:
        assert set(batch["ids"][:, field.slots].ravel()) <= set(field.rows)

    raw = {name: tf.constant(log[name], tf.float32) for name in ("price", "count", "vector")}
    raw |= {
        name: tf.constant(list(map(str, log[name]))) for name in ("item", "history", "ip", "time")
    }
    np.testing.assert_equal({k: v.numpy() for k, v in spec.encode(raw).items()}, batch)
