import numpy as np
import pandas as pd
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


def held_out(source, fraction=0.2):
    return set(column(tfctr.split(source, fraction)[1]).astype(int))


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for day in range(8):
        (folder / f"day={day}").mkdir()
        rows = pd.DataFrame({"row": 500 * day + np.arange(500), "click": 0})
        rows.to_csv(folder / f"day={day}" / "part.csv", index=False)
    return sorted(folder.glob("*/part.csv"))


@given(st.lists(st.integers(0, 7), min_size=1, unique=True))
def test_a_row_keeps_its_side_among_any_files_in_any_order(days, chosen):
    expected = {row for row in held_out(days[0].parent.parent) if row // 500 in chosen}
    assert held_out([days[day] for day in chosen]) == expected
    assert held_out([pd.read_csv(days[day]) for day in chosen]) == expected


def test_files_of_one_name_split_apart(days):
    rows = np.array(list(held_out(days)))
    assert len(rows) == pytest.approx(800, abs=80)
    assert len(set(rows % 500)) > 380


def test_a_row_keeps_its_side_when_its_file_moves_or_grows(days, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "moved.csv").write_text(days[0].read_text() + "9000,1\n" * 50)
    assert held_out("m*.csv") - {9000} == held_out(days[0])


def test_a_table_of_the_last_days_keeps_all_sides_but_its_first_few():
    before, after = (held_out({"row": np.arange(n, n + 7000)}) for n in (0, 1000))
    assert {row for row in before if row > 1031} == {r for r in after if 1031 < r < 7000}


@pytest.mark.parametrize(
    "values",
    [np.zeros(80_000), np.arange(80_000) % 4, np.arange(80_000) // 20_000],
    ids=["equal", "in turn", "sorted"],
)
def test_repeated_rows_are_split_like_any_others(values):
    values = values.astype(int)
    shares = np.bincount(column(tfctr.split({"row": values})[1])) / np.bincount(values)
    np.testing.assert_allclose(shares, 0.1, atol=0.01)


def test_many_tables_of_few_distinct_rows_give_parts_that_look_alike():
    values = np.random.default_rng(0).integers(20, size=(200, 200))
    counts = np.bincount(column(tfctr.split([{"row": x} for x in values], 0.2)[1]))
    np.testing.assert_allclose(counts / np.bincount(values.ravel()), 0.2, atol=0.05)


def test_sides_depend_neither_on_the_blocks_nor_on_the_columns_read(tmp_path):
    rows = pd.DataFrame({f"c{i}": np.arange(70_000) % 3 for i in range(8)})
    rows["row"] = rows.index
    rows.to_csv(tmp_path / "log.csv", index=False)
    valid = tfctr.split(tmp_path / "log.csv", 0.2)[1]
    together = np.concatenate([block.table["row"] for block in valid.read(list(rows))])
    assert set(together.astype(int)) == held_out(rows)


def test_rows_of_any_type_can_be_split():
    rows = {
        "row": range(400),
        "tags": [["a", None]] * 400,
        "vector": np.ones((400, 9)),
        "bytes": [b"\xff"] * 400,
        "device": [{"os": "x"}] * 400,
        "nothing": [None] * 400,
        "kind": pd.Series(["a"] * 400, dtype="category"),
    }
    assert len(held_out(rows)) == pytest.approx(80, abs=25)


@pytest.mark.parametrize(
    "zones",
    [["+09:00", "-05:30"], ["+0900", "Z"], [" PST", " cet"], [" UTC-03", " +01"]],
    ids=str,
)
def test_by_time_orders_instants_whatever_their_offsets(zones):
    hours = {"+09:00": 9, "-05:30": -5.5, "+0900": 9, "Z": 0, " PST": -8, " cet": 1, " UTC-03": -3}
    times = pd.date_range("2024-05-01", periods=200, freq="10min")
    text = [
        (time + pd.Timedelta(hours=hours.get(zone, 1))).isoformat() + zone
        for time, zone in zip(times, zones * 100, strict=True)
    ]
    for time in "at", tfctr.Timestamp("at"):
        valid = tfctr.split({"row": range(200), "at": text}, 0.1, time=time)[1]
        assert column(valid).tolist() == list(range(180, 200))


def test_by_time_orders_typed_instants_across_zones_and_the_end_of_summer_time():
    times = pd.date_range("2024-11-03 03:00", periods=200, freq="min", tz="UTC")
    tables = [
        pd.DataFrame({"row": range(200), "at": times.tz_convert(zone)})[i::2]
        for i, zone in enumerate(["America/New_York", "Asia/Tokyo"])
    ]
    assert set(column(tfctr.split(tables, 0.1, time="at")[1])) == set(range(180, 200))


def test_by_time_refuses_zones_that_it_cannot_compare():
    with pytest.raises(tfctr.io.DataError, match=r"row 1: .*IST.*Write offsets"):
        tfctr.split({"at": ["2024-05-01 10:00 IST", "2024-05-01 09:00 UTC"]}, 0.5, time="at")


@pytest.mark.parametrize(("first", "share"), [(300, "97.0%"), (9900, "1.0%")])
def test_by_time_is_near_the_fraction_or_an_error(first, share):
    rows = {"day": ["2024-05-01"] * first + ["2024-05-02"] * (10_000 - first)}
    with pytest.raises(tfctr.io.DataError, match=f"holds out {share} of the rows, not 10.0%"):
        tfctr.split(rows, 0.1, time="day")
    valid = tfctr.split(rows, 1 - first / 10_000, time="day")[1]
    assert len(column(valid, "day")) == 10_000 - first
