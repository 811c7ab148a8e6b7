import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfctr


def column(source, name="row"):
    return np.concatenate([block.table[name] for block in source.read([name])])


@given(st.integers(200, 80_000), st.floats(0.1, 0.9), st.integers(0, 99))
def test_at_random_is_a_repeatable_partition(rows, fraction, seed):
    train, valid = tfctr.split({"row": np.arange(rows)}, fraction, seed=seed)
    held_out = column(valid)
    np.testing.assert_equal(column(train), np.setdiff1d(np.arange(rows), held_out))
    np.testing.assert_equal(column(valid), held_out)
    assert len(held_out) == pytest.approx(fraction * rows, abs=2.5 * rows**0.5)


def test_groups_stay_together_however_they_are_spelt():
    users = np.arange(4000) % 500
    train, valid = tfctr.split(
        [{"user": users}, {"user": [f"{u}.0" for u in users]}], 0.2, group="user"
    )
    known, held_out = ({int(float(u)) for u in column(part, "user")} for part in (train, valid))
    assert not known & held_out
    assert len(held_out) == pytest.approx(100, abs=30)
    vocabulary = tfctr.FeatureSpec.infer(train).fields[0].statistics.vocabulary
    assert set(map(int, vocabulary)) == known


@pytest.mark.parametrize("spell", [lambda day: day, lambda day: f"{day + 1}/1/2024"])
def test_by_time_holds_out_the_latest(spell):
    days = np.random.default_rng(0).permutation(2000) % 20
    train, valid = tfctr.split({"row": days, "when": list(map(spell, days))}, 0.1, time="when")
    assert (set(column(train)), set(column(valid))) == (set(range(18)), {18, 19})


def test_a_dataset_that_shuffles_itself_does_not_leak():
    rows = tf.data.Dataset.from_tensor_slices({"row": np.arange(1000)}).shuffle(1000).batch(64)
    train, valid = tfctr.split(rows, 0.3)
    assert sorted([*column(train), *column(valid)]) == list(range(1000))


def test_bad_arguments():
    with pytest.raises(ValueError, match="None beside `time`"):
        tfctr.split({"a": [1]}, group="a", time="a")
    with pytest.raises(tfctr.io.DataError, match="no two times to cut between"):
        tfctr.split({"a": [1, 1]}, time="a")


@pytest.mark.parametrize("group", [None, "row"])
def test_a_part_can_be_split_again_with_the_same_seed(group):
    rest, _ = tfctr.split({"row": np.arange(10_000)}, 0.1, group=group)
    _, valid = tfctr.split(rest, 0.1, group=group)
    assert len(column(valid)) == pytest.approx(900, abs=100)


def test_the_label_of_a_dataset_of_pairs_takes_the_name_that_the_spec_gives():
    rows = np.arange(400)
    pairs = tf.data.Dataset.from_tensor_slices(({"row": rows}, rows % 2)).batch(64)
    train, valid = tfctr.split(pairs, 0.25)
    spec = tfctr.FeatureSpec.infer(train, "click", overrides=[tfctr.Numeric("row")])
    labels = np.concatenate([y[:, 0] for _, y in spec.dataset(valid)])
    assert spec.columns == ["row"]
    np.testing.assert_equal(labels, column(valid) % 2)
