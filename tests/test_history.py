"""`with_history` lists a user's strictly earlier rows, and nothing else."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfctr
from tfctr.data import _history
from tfctr.io._source import Chain

NAMES = {"user": "user", "item": "item", "time": "at"}


def column(source, name="history"):
    return [cell for block in source.read([name]) for cell in block.table[name].to_pylist()]


def by_definition(rows, length):
    def past(user, at):
        return sorted((t, i) for u, i, t, c in rows if c and i and u == user and t and t < at)

    return [[i for _, i in past(u, t)][-length:] if u and t else [] for u, _, t, _ in rows]


ROW = st.tuples(
    st.sampled_from(["u", "v", "w", None]),
    st.sampled_from(["a", "b", "größe", None]),
    st.sampled_from([1, 2, 3, 3.5, 10, None]),
    st.sampled_from([True, True, False, None]),
)


@given(st.lists(ROW, min_size=2, max_size=30), st.integers(1, 4), st.data())
def test_it_matches_the_definition_in_any_order_with_ties_gaps_and_parts(rows, length, data):
    frame = pd.DataFrame(rows, columns=["user", "item", "at", "click"])
    cut = data.draw(st.integers(0, len(rows)))
    log = tfctr.with_history([frame[:cut], frame[cut:]], **NAMES, where="click", max_length=length)
    assert column(log) == by_definition(rows, length)


def test_a_past_is_whole_across_the_batches_of_the_sort(monkeypatch):
    monkeypatch.setattr(_history, "_ITEMS_AT_ONCE", 20_000)
    at = np.random.default_rng(0).permutation(70_000)
    log = tfctr.with_history({"user": at % 3, "item": at, "at": at}, **NAMES, max_length=2)
    assert column(log) == [[str(x) for x in (t - 6, t - 3) if x >= 0] for t in at]


@pytest.mark.parametrize(
    "times",
    [
        ["2024-05-01 10:00:00.25", "2024-05-01 10:00:00.3", "2024-05-01 10:00:01"],
        ["2024-05-01T12:00:00.1+02:00", "2024-05-01T05:00:00.2-05:00", "2024-05-01T11:00Z"],
        ["9/30/2024 9:05 AM", "9/30/2024 1:00 PM", "10/1/2024 8:00 AM"],
        [1_700_000_000_001, 1_700_000_000_002, 1_700_000_001_000],
        [1_700_000_000 * 10**9 + step for step in (-1, 0, 1)],
        pd.to_datetime([1, 2, 10**9], utc=True),
    ],
    ids=["fractions", "zones", "American", "milliseconds", "nanoseconds", "typed"],
)
@pytest.mark.parametrize("name", ["at", "clock"])
def test_times_are_compared_exactly(times, name):
    log = pd.DataFrame({"user": 1, "item": list("cba"), name: times}).iloc[[2, 0, 1, 1]]
    found = column(tfctr.with_history(log, **{**NAMES, "time": name}))
    assert found == [["c", "b", "b"], [], ["c"], ["c"]]


def test_files_of_several_kinds_can_be_read_alone_split_and_replaced(tmp_path):
    first, second = tmp_path / "1.csv", tmp_path / "2.parquet"
    first.write_text("User,item,at,click,kind\n7,c,3,YES,\n,,,,\n7,d,4,no,z\n")
    older = {"user": 7.0, "item": ["a", "b"], "at": [1, 2], "click": True, "kind": ["x", "y"]}
    pd.DataFrame(older).to_parquet(second)
    log = tfctr.with_history(tmp_path, **NAMES, where="click", name="past", parallel=["kind"])
    assert column(log, "Past") == [["a", "b"], [], ["a", "b", "c"], [], ["a"]]
    assert column(log, "past_kind")[2] == ["x", "y", ""]
    assert column(Chain(log.parts[1:], log), "past") == [[], ["a"]]
    assert column(tfctr.split(log, 0.2, time="at")[1], "past") == [["a", "b", "c"]]
    first.write_text("user,item,at,click,kind\n7,e,0,1,w\n")
    assert column(log, "past") == [[], ["e"], ["e", "a"]]


def test_infer_shares_the_items_rows_however_few_clicks_there_are():
    rows = np.arange(400)
    log = {"a": rows % 20, "b": rows // 2 % 20, "at": rows, "click": rows < 3}
    log = tfctr.with_history(log, user="a", item="b", time="at", where="click")
    spec = tfctr.FeatureSpec.infer(tfctr.split(log)[0], "click")
    assert (type(spec.features[-1]), spec.features[-1].share) == (tfctr.Sequence, "b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"user": "usr"}, "has no column 'usr'"),
        ({"where": "item"}, "row 1: column 'item' holds 'a', but `where` takes numbers"),
        ({"time": "item"}, "row 1: column 'item' holds 'a', which is not a number"),
        ({"name": "Item"}, "`name` must be that of a column which The table lacks"),
        ({"max_length": 0}, "`max_length` must be an integer of at least 1"),
    ],
)
def test_a_mistake_is_named_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        tfctr.with_history({"user": [1], "item": ["a"], "at": [1]}, **{**NAMES, **options})
