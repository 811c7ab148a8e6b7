"""A spec's life: declared, adapted, saved, frozen."""

import collections
import pickle
import resource

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfctr
from tests.helpers import encode, every_kind
from tfctr import Categorical, FeatureSpec, MultiValued, Numeric
from tfctr._utils import _sketches
from tfctr._utils._sketches import Counter, Sample


def test_save_load_and_pickle(tmp_path):
    log, features = every_kind()
    spec = FeatureSpec(features, "click").adapt(log)
    spec.save(tmp_path / "spec.json")
    for copy in FeatureSpec.load(tmp_path / "spec.json"), pickle.loads(pickle.dumps(spec)):
        assert (copy.features, str(copy)) == (spec.features, str(spec))
        np.testing.assert_equal(encode(copy, log), encode(spec, log))


@pytest.mark.parametrize(("text", "message"), [("[", "JSON"), ('{"version": 9}', "Upgrade tfctr")])
def test_load_explains_a_bad_file(tmp_path, text, message):
    (tmp_path / "spec.json").write_text(text)
    with pytest.raises(ValueError, match=rf"spec\.json cannot be read.*{message}"):
        FeatureSpec.load(tmp_path / "spec.json")


@pytest.mark.parametrize(
    "use", [FeatureSpec.inputs, tfctr.models.FM, lambda spec: spec.dataset({"x": ["a"]})]
)
def test_a_spec_must_be_adapted(use):
    with pytest.raises(ValueError, match="has not been adapted"):
        use(FeatureSpec([Categorical("x")]))


def test_a_model_freezes_its_spec_and_refuses_batches_of_another():
    spec, other = (FeatureSpec([Categorical("x", min_count=1)]).adapt({"x": [v]}) for v in "ab")
    model = tfctr.models.Linear(spec)
    with pytest.raises(ValueError, match="cannot change"):
        spec.adapt({"x": ["b"]})
    with pytest.raises(ValueError, match="same_spec"):
        model.predict(other.dataset({"x": ["b"]}), verbose=0)
    with pytest.raises(ValueError, match="of its own spec"):
        tfctr.layers.FieldEmbedding(spec, 2)(other.inputs())


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Categorical("x", min_count=0), "at least 1. Received: min_count=0"),
        (lambda: Numeric("x", buckets=1.5), "Received: buckets=1.5"),
        (lambda: MultiValued("x", pooling="max"), "one of 'mean', 'sum', 'sqrtn'"),
        (lambda: FeatureSpec([]), "at least one feature"),
        (lambda: FeatureSpec(["x"]), "a list of features"),
        (lambda: FeatureSpec([Numeric("x")], label="x"), "'x' is named twice"),
        (lambda: FeatureSpec([Numeric("x")], label="X"), "also a feature"),
        (lambda: FeatureSpec([MultiValued("x", share="y")]), "Received: share='y'"),
    ],
)
def test_bad_declarations(declare, message):
    with pytest.raises(ValueError, match=message):
        declare()


@given(st.lists(st.lists(st.sampled_from("abcdef"), min_size=1), min_size=1))
def test_counter_is_exact_within_its_capacity(blocks):
    counter = Counter(min_count=2, max_values=6)
    for block in blocks:
        counter.add(pa.array(block), np.ones(len(block), int))
    totals = counter.totals().to_pydict()
    expected = collections.Counter(value for block in blocks for value in block)
    assert dict(zip(totals["value"], totals["count"], strict=True)) == expected


def test_counter_keeps_the_frequent_past_its_capacity(monkeypatch):
    monkeypatch.setattr(_sketches, "_RARE_VALUES", 9)
    counter = Counter(min_count=2, max_values=5)
    for start in range(0, 900_000, 100_000):
        values = ["often", *map(str, range(start, start + 100_000))]
        counter.add(pa.array(values), np.ones(len(values), int))
    assert len(counter.totals()) == 10
    assert {"value": "often", "count": 9} in counter.totals().to_pylist()


@given(st.integers(1, 3000))
def test_sample_does_not_depend_on_blocks(block):
    table = pa.table({"row": np.arange(3000)})
    whole, pieces = Sample(100), Sample(100)
    whole.add(table)
    for start in range(0, 3000, max(block, 30)):
        pieces.add(table[start : start + max(block, 30)])
    assert len(whole.rows()) == 100
    assert pieces.rows() == whole.rows()


def test_a_failed_save_leaves_the_old_file_and_a_good_one_keeps_its_mode(tmp_path):
    log, features = every_kind()
    spec = FeatureSpec(features, "click").adapt(log)
    (path := tmp_path / "spec.json").write_text("yesterday")
    path.chmod(0o600)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))  # As on a full disk.
    try:
        with pytest.raises(OSError, match="too large"):
            spec.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {path.name: "yesterday"}
    spec.save(path)
    assert (path.stat().st_mode & 0o777, FeatureSpec.load(path).marker) == (0o600, spec.marker)


def test_a_field_that_shares_a_vocabulary_has_its_own_unseen_share():
    log = {"item": ["a", "a", "b", "a"], "seen": ["a|x", "b|y", "z|a", ""]}
    item, seen = (
        FeatureSpec([Categorical("item"), MultiValued("seen", share="item")]).adapt(log).fields
    )
    assert item.statistics.vocabulary == ("a", "b")
    assert (item.statistics.unseen, item.statistics.occurrences) == (0, 4)
    assert (seen.statistics.unseen, seen.statistics.occurrences) == (3, 6)
