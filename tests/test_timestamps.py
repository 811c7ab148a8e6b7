import datetime
import zoneinfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfctr
from tests import cpp_loader
from tests.helpers import encode
from tfctr.io import DataError

PARTS = "hour", "weekday", "day", "month"


def parts_of(cells, format=None, zone=None):
    feature = tfctr.Timestamp("t", parts=PARTS, format=format, zone=zone)
    spec = tfctr.FeatureSpec([feature]).adapt({"t": ["2024-01-01"]})
    return (encode(spec, {"t": cells})["ids"] - [f.rows.start + 1 for f in spec.fields]).tolist()


@given(st.lists(st.datetimes(datetime.datetime(1000, 1, 1)), min_size=1))
def test_parts_agree_with_python(times):
    expected = [[t.hour, t.weekday(), t.day - 1, t.month - 1] for t in times]
    assert parts_of([t.isoformat() for t in times]) == expected


@pytest.mark.parametrize(
    ("format", "cells"),
    [
        (None, ["2024-05-01 13:45", " 2024/5/1 1:45:00 pm ", "2024-05-01T13:45:00.123+02:00"]),
        (None, ["1.5.2024 13:45", "01-May-2024 13:45 UTC", "Wed, 1 May 2024 13:45:00 +0000"]),
        (None, ["May 1st, 2024 at 1:45 PM", "1714571100", "1714571100000", "1714571100.5"]),
        (None, [1714571100 * 10**9]),
        (None, pd.to_datetime(["2024-05-01 13:45"])),
        (None, pd.to_datetime(["2024-05-01 13:45"]).tz_localize("Asia/Tokyo")),
        ("%d/%m/%Y", ["01/05/2024 13:45", "1-5-2024 13:45", "2024-05-01 13:45"]),
        ("%m/%d/%y %H:%M", ["5/1/24 13:45"]),
        ("%y%m%d%H", [24050113]),
    ],
)
def test_spellings_of_one_moment(format, cells):
    assert parts_of(cells, format) == [[13, 2, 0, 4]] * len(cells)


def test_gaps_and_midnight():
    assert parts_of(["", None, "NaT"]) == [[-1] * 4] * 3
    assert parts_of(["2024-05-01", "2024-05-01 12:05 AM"]) == [[0, 2, 0, 4]] * 2


@pytest.mark.parametrize(
    "cell", ["01/05/2024", "2023-02-29", "2024-13-01", "2024-05-01 25:00", "x"]
)
def test_what_is_ambiguous_or_impossible_is_refused(cell):
    with pytest.raises(DataError, match=f"row 2: column 't' holds '{cell}', which is no date"):
        parts_of(["2024-05-01", cell])


@pytest.mark.parametrize(
    "format", ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I %p", "%y%m%d%H"]
)
def test_infer_finds_the_format(format):
    times = pd.date_range("2024-05-01", periods=500, freq="h")
    log = {"event_time": times.strftime(format)}
    spec = tfctr.FeatureSpec.infer(log)
    assert spec.field_names == ["event_time.hour", "event_time.weekday"]
    ids = encode(tfctr.FeatureSpec.from_json(spec.to_json()), log)["ids"]
    np.testing.assert_equal(ids - [1, 26], np.stack([times.hour, times.day_of_week], axis=1))


def test_infer_asks_when_day_and_month_could_be_swapped():
    with pytest.raises(DataError, match="may start with the day or the month"):
        tfctr.FeatureSpec.infer({"d": ["01/05/2024", "02/05/2024"]})


def test_infer_leaves_lookalikes_alone():
    log = {"version": ["10.1.12", "10.2.11"], "user": [1714571100, 1714571999], "time": [3.5, 7.25]}
    assert not any(isinstance(f, tfctr.Timestamp) for f in tfctr.FeatureSpec.infer(log).features)


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "-03:30", "UTC"])
def test_an_instant_has_the_parts_that_the_zone_gives_it(zone):
    clock = datetime.timezone(datetime.timedelta(hours=-3.5))
    clock = clock if zone == "-03:30" else zoneinfo.ZoneInfo(zone)
    changes = [1710054000, 1730613600, 1712415600, 1728142200]
    unix = np.random.default_rng(0).integers(10**8, 10**10, 2000)
    unix = np.concatenate([unix, np.add.outer(changes, [-1, 0, 1]).ravel()])
    times = [datetime.datetime.fromtimestamp(x, clock) for x in unix.tolist()]
    expected = [[t.hour, t.weekday(), t.day - 1, t.month - 1] for t in times]
    typed = pa.array([*(unix * 1000 + 999).tolist(), None], pa.timestamp("ms", "Asia/Tokyo"))
    assert parts_of(typed, zone=zone) == [*expected, [-1] * 4]
    assert parts_of(unix, zone=zone) == parts_of(unix * 1000, zone=zone) == expected
    assert parts_of(["2024-05-01T13:45:59+02:00"], zone=zone) == [[13, 2, 0, 4]]


@pytest.mark.parametrize("zone", ["America/New_York", None])
def test_a_new_spec_records_its_zone_and_its_export_keeps_it(zone, tmp_path):
    times = pd.date_range("2024-03-08", periods=120, freq="h", tz=zone or "UTC", unit="s")
    unix = times.astype("int64")
    spec = tfctr.FeatureSpec.infer({"at": times if zone else unix, "y": times.hour > 11}, "y")
    assert tfctr.FeatureSpec.from_json(spec.to_json()).features[0].zone == (zone or "UTC")
    model = tfctr.models.Linear(spec)
    model.set_weights([np.random.default_rng(0).normal(size=w.shape) for w in model.weights])
    expected = model.predict(spec.dataset({"at": times.tz_localize(None)}), verbose=0)[:, 0]
    path = tfctr.export(model, tmp_path)
    scorer = tfctr.serving.load(path)
    for cells in times, times.tz_convert("Asia/Tokyo"), unix:
        np.testing.assert_allclose(scorer.predict({"at": cells}), expected, atol=1e-6)
    served = cpp_loader.Model(path).score({"at": list(map(str, unix))})
    np.testing.assert_allclose(served, expected, atol=1e-6)


def test_a_spec_without_a_zone_never_gets_one():
    spec = tfctr.FeatureSpec([tfctr.Timestamp("t")]).adapt({"t": ["2024-05-01T13:45+09:00"]})
    later = spec.extended({"t": pd.to_datetime(["2024-05-01"]).tz_localize("Asia/Tokyo")})
    assert later.features[0].zone is None
    assert later.encode({"t": tf.constant(["1714571100"])})["ids"][0, 0] == 1 + 13


def test_an_unknown_zone_is_refused():
    with pytest.raises(ValueError, match=r"zone.*Mars/Olympus"):
        tfctr.Timestamp("t", zone="Mars/Olympus")
