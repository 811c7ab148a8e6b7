"""Kinds of label, several labels, and sample weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfctr
from tests.helpers import labels_of
from tfctr import Binary, Categorical, FeatureSpec, Rate, Regression
from tfctr.io import DataError


def adapted(label, cells):
    log = {"x": ["a"] * len(cells), "y": cells}
    return FeatureSpec([Categorical("x")], label).adapt(log), log


@pytest.mark.parametrize(
    ("label", "cells", "expected", "output"),
    [
        ("y", [-1, 1, -1], [0, 1, 0], "probability"),
        ("y", [2, 0.5, 1], [2, 0.5, 1], "prediction"),
        (Binary("y"), ["No", "TRUE", "0"], [0, 1, 0], "probability"),
        (Binary("y", positive=">50K"), ["<=50K", " >50k", "none"], [0, 1, 0], "probability"),
        (Binary("y", positive=np.array([4, 5])), ["4.0", "3", "5"], [1, 0, 1], "probability"),
        (Binary("y", positive=False), ["no", "yes", "False"], [1, 0, 1], "probability"),
        (Rate("y"), [0, 0.25, 1], [0, 0.25, 1], "probability"),
        (Regression("y"), [-1, 1, 1], [-1, 1, 1], "prediction"),
    ],
)
def test_a_target_reads_its_labels_and_is_stored(label, cells, expected, output):
    spec, log = adapted(label, cells)
    for each in spec, FeatureSpec.from_json(spec.to_json()):
        (target,) = each.targets
        assert labels_of(each.dataset(log)).tolist() == expected
        assert (each.label, target.output_name) == ("y", output)
        assert target.statistics.mean == pytest.approx(np.mean(expected))
        assert target.statistics.spread == pytest.approx(np.std(expected))
        start = target.head()([np.zeros((1, 1), np.float32)])
        assert float(start[0, 0]) == pytest.approx(np.mean(expected), rel=1e-5)


@pytest.mark.parametrize(
    ("label", "cells", "message"),
    [
        ("y", ["clicked", "skipped"], r"row 1: .*'clicked'.*Binary\('y', positive=...\)"),
        ("y", [1, None], "row 2: column 'y' is empty"),
        (Binary("y"), [1, 3], r"row 2: .*holds 3.*Rate\('y'\).*Regression\('y'\)"),
        (Binary("y", positive="click"), ["clicked", "skipped"], "No row .* holds 'click'"),
        (Rate("y"), [0.5, 12], "row 2: .* a rate is between 0 and 1"),
        (Regression("y"), [0.5, np.inf], "row 2: .* too large"),
    ],
)
def test_a_bad_label_says_what_to_do(label, cells, message):
    with pytest.raises(DataError, match=message):
        adapted(label, cells)


def test_a_task_settles_a_bare_name_and_must_agree_with_a_target():
    assert adapted("y", [0, 1])[0].targets_for("regression") == (Regression("y"),)
    with pytest.raises(ValueError, match=r"row 2: column 'y' holds 0\.5.*task='regression'"):
        adapted("y", [0, 0.5])[0].targets_for(None)
    with pytest.raises(ValueError, match="since the label is Rate"):
        adapted(Rate("y"), [0, 0.5])[0].targets_for("regression")


def test_the_spread_of_large_labels_is_exact():
    (target,) = adapted("y", 1.7e12 + np.arange(100.0))[0].targets
    assert target.statistics.spread == pytest.approx(np.arange(100).std())


def test_one_of_several_labels_may_be_missing():
    log = {"x": list("abab"), "click": [1, 1, 0, 0], "time": [3, 5, None, None], "w": [1, 3, 2, 2]}
    spec = FeatureSpec.infer(log, ["click", Regression("time")], weight="w")
    assert (spec.label, [t.statistics.mean for t in spec.targets]) == (
        ["click", "time"],
        [0.5, 4.5],
    )
    ((_, labels, weights),) = spec.dataset(log).as_numpy_iterator()
    np.testing.assert_equal(labels, {"click": [[1], [1], [0], [0]], "time": [[3], [5], [0], [0]]})
    np.testing.assert_equal(weights, {"click": [0.5, 1.5, 1, 1], "time": [1, 3, 0, 0]})


@given(st.floats(-60, 30), st.sampled_from([1, 0.3]))
def test_batches_do_not_depend_on_the_scale_of_the_weights(power, negative_rate):
    rng = np.random.default_rng(0)
    log = {"x": rng.integers(3, size=99), "y": rng.random(99) < 0.3, "w": rng.lognormal(size=99)}
    results = []
    for rows in log, {**log, "w": log["w"] * 10**power}:
        spec = FeatureSpec([Categorical("x")], "y", "w").adapt(rows)
        ((_, _, weights),) = spec.dataset(rows, negative_rate=negative_rate, seed=0)
        results.append([spec.targets[0].statistics.mean, *weights.numpy()])
    np.testing.assert_allclose(*results, rtol=1e-6)
    assert np.mean(weights) == pytest.approx(1)


def test_the_scale_of_the_weights_changes_neither_the_model_nor_its_figures(log):
    def figures(weight):
        rows = log.append_column("w", [np.full(len(log), weight)])
        spec = FeatureSpec.infer(rows, "click", weight="w")
        model = tfctr.models.Linear(spec)
        batches = spec.dataset(rows, shuffle=True, seed=0)
        return model.fit(batches, validation_data=spec.dataset(rows), verbose=0).history

    plain = figures(1.0)
    assert plain["val_auc"][0] > 0.6
    for weight in 0.01, 1000:
        np.testing.assert_allclose(list(figures(weight).values()), list(plain.values()), rtol=1e-5)


def test_weights_that_are_all_zero_are_refused():
    log = {"x": ["a", "b"], "y": [0, 1], "w": [0, 0]}
    with pytest.raises(DataError, match="a weight above 0"):
        FeatureSpec.infer(log, "y", weight="w")
    with pytest.raises(DataError, match="no labelled row with any weight"):
        FeatureSpec.infer({**log, "w": [1, 1]}, "y", weight="w").dataset(log)
