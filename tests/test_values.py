"""One value is one category, and a number is read however it is written."""

import dataclasses
import json
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tfctr
from tests.helpers import encode_rows
from tfctr import Categorical, FeatureSpec, Numeric, Timestamp
from tfctr.io import CSV, DataError
from tfctr.io._open import open_source

X = np.random.default_rng(0).lognormal(6, 2, 150).round(2) * np.resize([1, 1, 1, -1], 150)
SECONDS = np.abs(X).astype(int) % 80_000


def read(source, name="x"):
    """The inferred feature, and what it reads."""
    source = open_source(source)
    (feature,) = FeatureSpec.infer(source).features
    return feature, feature.read(next(source.read([name])))


def nfd(text):
    return unicodedata.normalize("NFD", text)


def test_accents_are_one_category_in_either_spelling():
    cities = ["Málaga", "서울", "Vi\u00ea\u0323t"]  # The last is neither composed nor decomposed.
    spec = FeatureSpec.infer({"x": [*cities, *map(nfd, cities[:2]), cities[2]]})
    assert set(spec.fields[0].statistics.vocabulary) == set(cities)
    known = encode_rows(spec, {"x": cities})
    assert sorted(known["ids"][:, 0]) == [2, 3, 4]
    np.testing.assert_equal(encode_rows(spec, {"x": [*map(nfd, cities)]}), known)

    stored = json.loads(spec.to_json())
    del stored["adapted"]["states"]["x"]["composed"]
    older = FeatureSpec.from_json(json.dumps(stored))
    assert encode_rows(older, {"x": [nfd("Málaga")]})["ids"].tolist() == [[1]]


@pytest.mark.parametrize(
    "cells", [[7.1e18, np.nan], np.float32([2**25, 1]), ["7.1E+18", "7"], ["1.23457e+11", ""]]
)
def test_rounded_ids_are_refused(cells):
    with pytest.raises(DataError, match=r"row 1: column 'user_id' .* has been rounded"):
        FeatureSpec.infer({"user_id": cells})


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["4.1", "4.10", "4.2"], Categorical),
        ("x", ["4.1", "4.2"] * 30 + ["4.2.7"], Categorical),
        ("x", ["038.9", "250.01"], Categorical),
        ("app_version", ["4.1", "4.2"], Categorical),
        ("x", [f"{1000 + i} {chr(65 + i % 26)}B" for i in range(99)] * 2, Categorical),
        ("rate_by_user_id", ["0.125", "0.5"], Numeric),
        ("days_since_release", ["1.5", "20"], Numeric),
        ("x", ["4.10", "4.25"], Numeric),
        ("price", ["4.10", "4.2"], Numeric),
        ("user_id:token", ["1.5", "2"], Categorical),
    ],
)
def test_versions_and_codes(name, cells, kind):
    assert FeatureSpec.infer({name: cells}).features == (kind(name),)


@pytest.mark.parametrize(
    "write",
    [
        "${:,.2f}".format,
        "{:,.2f}".format,
        "{}%".format,
        "SEK {}".format,
        "{}mph".format,
        lambda x: f"{x:,.2f}".replace(",", "\u202f").replace("-", "−") + " €",
        lambda x: f"({-x:,.2f})" if x < 0 else f"{x:,.2f}",
    ],
)
def test_formatted_numbers(write):
    feature, numbers = read({"x": [*map(write, X), "n/a"]})
    np.testing.assert_equal(numbers, np.float32([*X, np.nan]))
    with pytest.raises(DataError, match="holds '1,5', which is not a number"):
        encode_rows(FeatureSpec([feature]).adapt({"x": X}), {"x": ["1,5"]})


@pytest.mark.parametrize(
    "cells",
    [
        ["1.200", "950", "2.500"],
        [f"{1 + i / 7:.3f}".replace(".", ",") for i in range(30)],
        [f"{i}.5{'kM'[i % 2]}" for i in range(30)],
        [f"{'$€'[i % 2]}{i}" for i in range(200)],
    ],
)
def test_numbers_that_can_be_read_in_two_ways_are_refused(cells):
    with pytest.raises(DataError, match="holds numbers written like"):
        FeatureSpec.infer({"x": cells})


def test_points_mark_thousands_beside_a_decimal_comma(tmp_path):
    (path := tmp_path / "log.csv").write_text("x\n1.200\n950\n12,5\n-1.234.567,5\n")
    source = CSV(path, delimiter=";", decimal=",")
    assert read(source)[1].tolist() == [1200, 950, 12.5, -1234567.5]
    path.write_text("x\n1.200\n0.5\n")
    with pytest.raises(DataError, match=r"the point in '1\.200' may mark thousands"):
        read(source)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x,
        lambda x: x.astype("m8[ms]"),
        lambda x: x.astype(str),
        lambda x: [t.isoformat() for t in x],
        lambda x: [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in SECONDS],
        lambda x: [f"{s // 60}m {s % 60}s" for s in SECONDS],
        lambda x: (pd.Timestamp(0) + x).dt.strftime("%I:%M:%S %p"),
    ],
)
def test_durations_are_seconds(write):
    feature, seconds = read({"x": write(pd.Series(pd.to_timedelta(SECONDS, "s")))})
    assert (feature, seconds.tolist()) == (Numeric("x", duration=True), SECONDS.tolist())


def test_serial_dates_and_typed_headers():
    days = 45418 + np.arange(60) / 8
    times = {"shown_at": pd.to_datetime(days, unit="D", origin="1899-12-30").astype(str)}
    spec = FeatureSpec.infer({"shown_at": days})
    assert spec.features == (Timestamp("shown_at", format="serial"),)
    expected = encode_rows(FeatureSpec.infer(times), times)
    for rows in {"shown_at": days}, times:
        np.testing.assert_equal(encode_rows(spec, rows), expected)
    other = FeatureSpec.infer({"price": days, "timestamp:float": days * 37_000})
    assert [type(feature) for feature in other.features] == [Numeric, Timestamp]


def test_intervals_are_categories_as_pandas_writes_them():
    bins = pd.cut(pd.Series([0.5, 1.5, None, 0.7]), [0, 1.25, 2])
    for cells in bins, bins.astype("interval"), pa.array(bins):
        feature, text = read({"x": cells})
        assert feature == Categorical("x")
        assert text.to_pylist() == ["(0.0, 1.25]", "(1.25, 2.0]", "", "(0.0, 1.25]"]


def test_ids_numbered_by_frequency_keep_their_identity_and_their_order():
    x = np.random.default_rng(0).permutation(np.repeat(np.arange(1, 101), 200 // np.arange(1, 101)))
    spec = FeatureSpec.infer({"x": x})
    assert spec.features == (Numeric("x", exact=True),)
    assert encode_rows(spec, {"x": np.arange(1, 101)})["ids"][:, 0].tolist() == [*range(1, 101)]
    coarse = FeatureSpec([dataclasses.replace(spec.features[0], exact=False)]).adapt({"x": x})
    assert coarse.fields[0].num_values == 32


def test_integers_that_never_recur_are_kept_if_the_label_follows_them():
    rng = np.random.default_rng(0)
    x, noise = rng.permutation(2000), rng.permutation(2000)
    spec = FeatureSpec.infer({"x": x, "z": noise, "y": rng.random(2000) < x / 2000}, "y")
    assert (spec.features, [*spec.left_out]) == ((Numeric("x"),), ["z"])


def test_an_export_reads_what_training_read(tmp_path):
    """Dotted fields, accents, printed lists, serial dates and units; and no rows at all."""
    rows = [
        {"geo": {"city": "Málaga" if i % 2 else "Oslo"}, "tags": [i % 3 + 1, 4, 0, 0], "y": i % 2}
        | {"at": 45418 + i / 8, "price": f"${i * 99:,}.50"}
        for i in range(30)
    ]
    model = tfctr.models.FM(FeatureSpec.infer(rows, "y"), embedding_dim=2, counts=False)
    expected = model(model.spec.marked(encode_rows(model.spec, rows[1])))[:, 0]
    scorer = tfctr.serving.load(tfctr.export(model, tmp_path))
    request = {"geo.city": nfd("Málaga"), "tags": "[2 4]", "at": "45418.125", "price": 99.5}
    arrays = {k: np.array([x], np.float32 if k == "price" else object) for k, x in request.items()}
    np.testing.assert_allclose(scorer.run("serving_default", arrays)["probability"], expected, 1e-6)
    np.testing.assert_allclose(scorer.predict(rows[1]), expected, 1e-6)
    assert (scorer.predict([]).shape, model.predict(pd.DataFrame()).shape) == ((0,), (0, 1))
