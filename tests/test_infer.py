"""What `infer` decides."""

import numpy as np
import pandas as pd
import pytest

from tfctr import Categorical, FeatureSpec, MultiValued, Numeric, Vector
from tfctr.io import DataError

N = 6000

COLUMNS = {
    "uniform ids": (Categorical, lambda rng: rng.integers(1, 700, N)),
    "popular and rare ids": (Categorical, lambda rng: rng.permutation(999)[rng.zipf(1.3, N) % 999]),
    "sparse codes": (Categorical, lambda rng: rng.choice(rng.integers(10**9, size=900), N)),
    "ids with gaps": (Categorical, lambda rng: rng.choice([np.nan, *range(300)], N)),
    "postcodes": (Categorical, lambda rng: [f"{n:05}" for n in rng.poisson(900, N)]),
    "hashes": (Categorical, lambda rng: rng.choice(rng.integers(2**62, size=3000), N)),
    "flags": (Categorical, lambda rng: rng.random(N) < 0.5),
    "words": (Categorical, lambda rng: rng.choice(["21", "26", "31", "50plus"], N)),
    "pandas categories": (Categorical, lambda rng: pd.Categorical(rng.poisson(3, N))),
    "small counts": (Numeric, lambda rng: rng.poisson(2, N)),
    "heavy-tailed counts": (Numeric, lambda rng: rng.lognormal(3, 2, N).astype(int)),
    "ages": (Numeric, lambda rng: rng.normal(40, 12, N).astype(int)),
    "whole prices": (Numeric, lambda rng: 100 * rng.gamma(3, 20, N).astype(int)),
    "prices": (Numeric, lambda rng: rng.choice([0.99, 4.5, 20], N)),
    "numbers with NA": (Numeric, lambda rng: rng.choice(["0.5", "1e3", "NA", "null"], N)),
    "delimited lists": (MultiValued, lambda rng: rng.choice(["a|b", "a", "b|c|d"], N)),
    "lists": (MultiValued, lambda rng: [list(range(n)) for n in rng.integers(4, size=N)]),
    "vectors": (Vector, lambda rng: rng.normal(size=(N, 4))),
}


@pytest.mark.parametrize(("kind", "make"), COLUMNS.values(), ids=COLUMNS)
def test_kind_from_content_alone(kind, make):
    rng = np.random.default_rng(0)
    (feature,) = FeatureSpec.infer({"x": make(rng), "y": rng.random(N) < 0.3}, "y").features
    assert type(feature) is kind


def test_reported_numbers_that_heap_at_round_values_keep_their_order():
    rng = np.random.default_rng(0)
    x = rng.normal(150, 30, 3000).round()
    log = {"x": np.where(rng.random(3000) < 0.8, x.round(-1), x).astype(int), "y": x > 160}
    assert FeatureSpec.infer(log, "y").features == (Numeric("x", exact=True),)


def test_the_label_tells_ranked_ids_from_counts():
    rng = np.random.default_rng(0)
    x = (300 ** rng.random(4 * N)).astype(int)
    for kind, effect in (Categorical, rng.normal(size=300)[x]), (Numeric, np.log(x) / 2 - 2):
        spec = FeatureSpec.infer({"x": x, "y": rng.logistic(size=len(x)) < effect}, "y")
        assert type(spec.features[0]) is kind


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("price_id", Categorical),
        ("movieId", Categorical),
        ("userid", Categorical),
        ("user_age", Numeric),
        ("num_items", Numeric),
    ],
)
def test_kind_from_the_name(name, kind):
    rng = np.random.default_rng(0)
    x = rng.poisson(2, N) if kind is Categorical else rng.integers(90, size=N)
    assert type(FeatureSpec.infer({name: x}).features[0]) is kind


def test_useless_columns_are_left_out_and_shown():
    y = np.arange(N) > N / 2  # Sorted, so the row number would give the label away.
    log = {"": range(N), "row": np.arange(N) + 10**6, "same": [3] * N, "none": [None] * N}
    log |= {"leak": y, "site": np.arange(N) % 5, "views": np.arange(N) % 7, "y": y}
    spec = FeatureSpec.infer(log, "y", exclude=["leak"], overrides=[Categorical("views")])
    assert spec.features == (Categorical("site"), Categorical("views"))
    assert spec.left_out == {
        "": "an index",
        "leak": "excluded",
        "row": "different in every row",
        "same": "constant",
        "none": "empty",
    }
    lines = [line.split() for line in str(spec).splitlines()]
    assert ["site", "Categorical", "5", "0.0%", "0.0%", "0.4", "kB", "5", "values"] in lines
    assert ["same", "left", "out", "constant"] in lines


def test_stray_text_among_numbers_is_an_error():
    prices = [*map(str, np.linspace(0, 1, 99)), "free"]
    with pytest.raises(DataError, match=r"row 100: column 'price' holds 'free'.*Categorical"):
        FeatureSpec.infer({"price": prices})


def test_a_decimal_comma_is_not_taken_for_categories():
    with pytest.raises(DataError, match="column 'price' holds numbers written like '0,5'"):
        FeatureSpec.infer({"price": [f"{n},5" for n in range(50)]})


@pytest.mark.parametrize(
    "options", [{"label": "z"}, {"exclude": ["z"]}, {"overrides": [Numeric("z")]}]
)
def test_a_misspelt_column_is_an_error(options):
    with pytest.raises(DataError, match="no column 'z'"):
        FeatureSpec.infer({"x": [1, 2]}, **options)


@pytest.mark.parametrize("cell", ["1,5", "1,234.5", "−3.75", "(3.75)", "3.75-"])
def test_even_a_few_formatted_numbers_are_not_taken_for_categories(cell):
    with pytest.raises(DataError, match="holds numbers written like"):
        FeatureSpec.infer({"price": [cell, "20"] * 5})


@pytest.mark.parametrize("codes", [["V27", "E849.1"], ["4.2.1"]])
def test_codes_that_are_mostly_digits_are_categories(codes):
    cells = [*map(str, np.arange(600) % 150 / 2), *codes * 5]
    assert FeatureSpec.infer({"x": cells}).features == (Categorical("x"),)


def test_one_very_long_sparse_row_is_refused_by_its_number(tmp_path):
    long = " ".join(f"{i}:1" for i in range(2000))
    (path := tmp_path / "log.libsvm").write_text("0 1:1 2:1 3:1\n" * 40_000 + f"1 {long}\n")
    with pytest.raises(DataError, match=r"row 40001: .* 2,000 items where the mean is 3\.0"):
        FeatureSpec.infer(path, "label")
