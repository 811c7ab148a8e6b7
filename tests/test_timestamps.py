import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfctr
from tests.helpers import encode
from tfctr.io import DataError

PARTS = "hour", "weekday", "day", "month"


def parts_of(cells, format=None):
    feature = tfctr.Timestamp("t", parts=PARTS, format=format)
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
