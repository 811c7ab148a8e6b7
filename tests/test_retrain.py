"""`tfctr.retrain`, vocabularies over many days, and `tfctr.calibrate`."""

import hypothesis
import keras
import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import tfctr
from tests import cpp_loader
from tests.helpers import encode, randomize
from tfctr.features.kinds import _vocabulary
from tfctr.layers import _table
from tfctr.training._retrain import _without_leaks

TASTES = np.random.default_rng(0).normal(0, 1.5, 1000)


def day(users, seed, rows=3000):
    rng = np.random.default_rng(seed)
    user, price = rng.choice(users, rows), rng.normal(size=rows)
    click = rng.logistic(size=rows) < TASTES[user] + price
    return pd.DataFrame({"user_id": user, "price": price, "click": click})


def vocabulary(spec):
    return spec.fields[0].statistics.vocabulary


@pytest.fixture(scope="module")
def monday():
    rows = day(range(100), 0, rows=6000)
    model = tfctr.models.DNN(tfctr.FeatureSpec.infer(rows, "click"), counts=False, batch_norm=False)
    model.jit_compile = False
    model.fit(rows, epochs=8, verbose=0)
    return model


def test_absent_users_are_remembered_and_new_ones_learnt(monday, tmp_path):
    absent, arrived = day(range(100), 1), day(range(100, 200), 2)
    tuesday = day(range(100, 200), 3, rows=8000)
    tfctr.grow(monday, monday.spec.extended(tuesday)).save(tmp_path / "grown.keras")
    by_hand = keras.saving.load_model(tmp_path / "grown.keras")
    by_hand.jit_compile = False
    by_hand.fit(tuesday, batch_size=64, verbose=0)
    retrained = tfctr.retrain(monday, tuesday, replay=day(range(100), 0), batch_size=64, verbose=0)

    before = [tfctr.evaluate(monday, rows).auc for rows in (absent, arrived)]
    for model in by_hand, retrained:
        assert tfctr.evaluate(model, absent).auc > before[0] - 0.01
        assert tfctr.evaluate(model, arrived).auc > before[1] + 0.1
    assert retrained.report.rows == pytest.approx(800, abs=100)
    assert retrained.spec.num_rows == 14_000
    assert not monday.get_layer("embedding").is_grown


def test_a_large_grown_table_leaves_absent_rows_alone(monkeypatch):
    monkeypatch.setattr(_table, "SMALL_TABLE", 0)
    model = tfctr.models.FM(tfctr.FeatureSpec.infer(day(range(20), 0, 200), "click"))
    model.compile(run_eagerly=True)
    grown = tfctr.retrain(model, day(range(10, 30), 1, 200), verbose=0)
    old, new = (
        dict(zip(*tfctr.explain.embeddings(m, "user_id"), strict=True)) for m in (model, grown)
    )
    assert [user for user in range(20) if (old[str(user)] == new[str(user)]).all()] == [*range(10)]


def test_the_newest_rows_are_learnt_but_valid_rows_never():
    log = day(range(10), 0, 1000).assign(second=range(1000))
    model = tfctr.models.Linear(tfctr.FeatureSpec.infer(log, "click", exclude=["second"]))
    model.compile(run_eagerly=True)
    log.loc[950:, ["user_id", "click"]] = 77, True
    probe = {"user_id": [77, 999], "price": [0, 0]}
    latest, unseen = tfctr.retrain(model, log, time="second", batch_size=32, verbose=0).predict(
        probe, verbose=0
    )
    assert latest > unseen
    apart = tfctr.retrain(model, log[:900], valid=log[900:], epochs=2, verbose=0)
    assert (np.ptp(apart.predict(probe, verbose=0)), apart.report.rows) == (0, 100)


def test_a_day_of_one_row_is_learnt():
    model = tfctr.models.Linear(tfctr.FeatureSpec.infer(day(range(2), 0, 50), "click"))
    model.compile(run_eagerly=True)
    retrained = tfctr.retrain(model, day(range(1), 1, 1), replay=[], verbose=0)
    assert (retrained.report.rows, int(retrained.optimizer.iterations)) == (1, 1)


@hypothesis.settings(max_examples=10)
@hypothesis.given(
    st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=6), min_size=2, max_size=4),
    st.integers(1, 3),
)
def test_days_one_by_one_give_the_statistics_of_all_at_once(days, min_count):
    def adapted(cells):
        return tfctr.FeatureSpec([tfctr.Categorical("x", min_count=min_count)]).adapt({"x": cells})

    spec, whole = adapted(days[0]), adapted(np.concatenate(days))
    for cells in days[1:]:
        spec = tfctr.FeatureSpec.from_json(spec.extended({"x": cells}).to_json())
    assert sorted(vocabulary(spec)) == sorted(vocabulary(whole))
    assert str(spec) == str(whole)


def test_a_daily_value_enters_though_rare_ones_overflow_the_waiting_list(monkeypatch):
    monkeypatch.setattr(_vocabulary, "_MAX_WAITING", 20)
    spec = tfctr.FeatureSpec([tfctr.Categorical("x")]).adapt({"x": ["a", "a"]})
    for number in range(12):
        spec = spec.extended({"x": ["daily", *(f"{number} {i}" for i in range(39))]})
    assert vocabulary(spec) == ("a", "daily")


def test_long_gone_values_make_room_only_if_asked():
    def rows(number):
        return {"x": ["loyal", *(f"{number} {i}" for i in range(5))] * 2, "click": [0, 1] * 6}

    kept = evicting = tfctr.FeatureSpec([tfctr.Categorical("x")], "click").adapt(rows(0))
    for number in range(1, 8):
        kept, before = kept.extended(rows(number)), evicting
        evicting = evicting.extended(rows(number), forget_after=3)
    assert (len(vocabulary(kept)), len(vocabulary(evicting))) == (41, 16)
    assert {value[0] for value in vocabulary(evicting)} == {"5", "6", "7", "l"}
    assert "16 of 41 values; the rest are too rare or long gone" in str(evicting)

    model = tfctr.models.FM(before)
    model.compile(run_eagerly=True)
    randomize(model)
    model.fit(rows(4), verbose=0)
    grown, probe = tfctr.grow(model, evicting), {"x": ["loyal", "6 0", "7 0", "never"]}
    np.testing.assert_allclose(grown(encode(evicting, probe)), model(encode(before, probe)))
    (row,) = encode(evicting, {"x": ["7 0"]})["ids"][0]
    moments = [v.numpy() for v in grown.optimizer.variables if "table" in v.name]
    assert (len(moments), np.any([moment[row].any() for moment in moments])) == (4, False)
    assert any(v.numpy()[row].any() for v in model.optimizer.variables if "table" in v.name)


def test_a_replayed_row_whose_value_was_evicted_cannot_read_its_own_label():
    old = day(range(20), 0, 400)
    features = [tfctr.Categorical("user_id", exact_keys=True), tfctr.Numeric("price")]
    model = tfctr.models.DNN(tfctr.FeatureSpec(features, "click").adapt(old), counts=True)
    model.get_layer("counts").update(model.spec.dataset(old))
    spec = model.spec.extended(day(range(10, 30), 1, 400), forget_after=1)
    counts = tfctr.grow(model, spec).get_layer("counts")
    (block,) = _without_leaks(spec.open(old), spec, [counts]).read(["user_id", "price"])
    assert (old.user_id >= 10).sum() <= len(block) < 300
    folds = (counts._fold(encode(s, block.table)) for s in (model.spec, spec))
    np.testing.assert_array_equal(*folds)


def test_one_days_log_keeps_the_weekday():
    times = pd.date_range("2024-05-06", periods=200, freq="5min")
    log = pd.DataFrame({"at": times, "date": times.date, "dayOfWeek": 0, "country": "fr"})
    spec = tfctr.FeatureSpec.infer(log)
    assert spec.field_names == ["at.hour", "at.weekday", "date.weekday", "dayOfWeek"]
    assert spec.extended(log.assign(dayOfWeek=1)).fields[-1].num_values == 2


def test_calibration_is_platt_scaling_and_is_saved_and_exported(monday, tmp_path):
    rows = day(range(100), 4, 6000)
    rows = rows[~rows.click | (rows.index % 4 == 0)]
    tfctr.calibrate(tfctr.calibrate(monday, rows[:200]), rows).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    p = monday.predict(rows, verbose=0).astype(float)
    platt = LogisticRegression(C=np.inf).fit(logits := np.log(p / (1 - p)), rows.click)
    served = cpp_loader.score_rows(tfctr.export(model, tmp_path), model.spec, rows)
    np.testing.assert_allclose(served, platt.predict_proba(logits)[:, 1], atol=0.003)
    assert tfctr.evaluate(p, rows, label="click").calibration > 1.5
    with pytest.raises(ValueError, match="different values of 'click'"):
        tfctr.calibrate(monday, rows[rows.click])


def test_several_labels_of_ones_own_model_are_calibrated_each_in_its_way():
    rows = day(range(20), 0, 500).assign(spend=lambda x: 1e4 + 300 * x.price)
    spec = tfctr.FeatureSpec.infer(rows, ["click", tfctr.Regression("spend")])
    inputs = spec.inputs()
    rank = tfctr.layers.BucketRanks(spec)(inputs)
    model = keras.Model(inputs, {"click": keras.ops.sigmoid(-rank), "spend": rank})
    reports = tfctr.evaluate(tfctr.calibrate(model, rows), rows)
    assert reports["click"].calibration == pytest.approx(1, abs=1e-3)
    assert reports["click"].auc == pytest.approx(tfctr.evaluate(model, rows)["click"].auc, abs=1e-3)
    assert reports["spend"].r2 > 0.9
