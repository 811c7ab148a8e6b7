"""`tfctr.train`, the averaging of weights, and the scikit-learn classifier."""

import pickle
import random

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tfctr
from tests import cpp_loader, gpu_kernels
from tests.helpers import encode
from tfctr.integrations.sklearn import CTRClassifier
from tfctr.models import _slabs
from tfctr.models._averaging import AverageWeights
from tfctr.models._counting import counts_of
from tfctr.training._family import safe_epochs

QUICK = {"model": "linear", "members": 1, "epochs": 4, "verbose": 0}


def day(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({"user_id": rng.integers(80, size=rows), "price": rng.normal(size=rows)})
    log["site"], log["second"] = rng.choice(list("abcd"), rows), np.arange(rows) + seed * rows
    logit = 2 * (log.user_id % 2 == (log.site < "c")) - 1 + 1.5 * log.price
    return log.assign(click=rng.logistic(size=rows) < logit)


@pytest.fixture(scope="module")
def trained():
    traces, step = [], tfctr.Model.train_step

    def train_step(self, data):
        if keras.tree.flatten(data)[0].__class__.__name__ == "SymbolicTensor":
            traces.append(id(self))
        return step(self, data)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tfctr.Model, "train_step", train_step)
        model = tfctr.train(day(), "click", exclude=["second"], members=4, epochs=6, verbose=0)
    return model, model.predict(day(500, seed=1), verbose=0), traces


def test_the_default_is_one_model_of_several_networks_with_an_honest_report(trained):
    model, scores, traces = trained
    assert [type(member).__name__ for member in model.members] == ["CountNet"] * 2 + [
        "GatedNet"
    ] * 2
    assert len(set(traces)) == 2
    assert model.members[0].get_layer("counts") is model.members[1].get_layer("counts")
    batch = encode(model.spec, day(500, seed=1))
    each = [member(batch).numpy() for member in model.members]
    assert np.abs(each[0] - each[1]).max() > 0.01 < np.abs(each[2] - each[3]).max()
    np.testing.assert_allclose(scores, np.average(each, 0, model.options.shares), atol=1e-5)

    fresh = tfctr.evaluate(model, day(seed=2))
    assert fresh.auc > 0.8
    assert model.report.rows == pytest.approx(300, abs=60)
    assert model.report.auc == pytest.approx(fresh.auc, abs=0.06)
    assert model.members[0].get_layer("counts").update(model.spec.dataset(day())) == 0


def test_it_saves_loads_exports_is_explained_and_trains_on(trained, tmp_path):
    (model, scores, _), rows = trained, day(500, seed=1)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert not any(member.compiled for member in loaded.members)
    path = tfctr.export(loaded, tmp_path / "export", candidates=["site"])
    np.testing.assert_allclose(
        cpp_loader.score_rows(path, model.spec, rows), scores[:, 0], atol=1e-5
    )
    assert sorted(cpp_loader.ops(path) - cpp_loader.ALLOWED_OPS) == []
    assert not gpu_kernels.off_the_device(path)
    ranked = tfctr.serving.load(path).rank(rows[:3], rows[:3])
    np.testing.assert_allclose(ranked.diagonal(), scores[:3, 0], atol=1e-5)
    assert len(tfctr.explain.interactions(loaded, rows).top(2)) == 2

    tuesday = day(1500, seed=3).replace("d", "e")
    resumed = tfctr.retrain(loaded, [day(), tuesday], verbose=0)
    assert len(resumed.members) == 4
    assert resumed.spec.num_embeddings == model.spec.num_embeddings + 1
    assert tfctr.evaluate(resumed, rows).auc > 0.78
    judged = np.count_nonzero(resumed.report._scored.weights)  # None that yesterday learnt from.
    assert judged == pytest.approx(150, abs=40)


def test_the_newest_rows_are_learnt_but_valid_rows_never():
    log = day()
    log.loc[2800:, "site"] = np.where(log.click[2800:], "good", "bad")
    probe = {"user_id": [1] * 2, "price": [0] * 2, "site": ["good", "bad"]}
    options = {**QUICK, "model": "countnet", "exclude": ["second"]}
    by_time = tfctr.train(log, "click", time="second", **options)
    good, bad = by_time.predict(probe, verbose=0)[:, 0]
    assert good > bad + 0.2
    assert by_time.report.rows == 300

    apart = tfctr.train(log[:2700], "click", valid=log[2700:], **options)
    assert np.ptp(apart.predict(probe, verbose=0)) == 0
    assert apart.report.auc == pytest.approx(tfctr.evaluate(apart, log[2700:]).auc)
    assert apart.get_layer("counts").update(apart.spec.dataset(log[2700:])) > 250


def test_the_seed_decides_and_the_callers_generator_is_left_alone(capsys):
    state = random.getstate()
    first, again, other = (
        tfctr.train(day(600), "click", seed=seed, **{**QUICK, "model": "fm", "epochs": 1})
        for seed in (0, 0, 1)
    )
    np.testing.assert_equal(first.get_weights(), again.get_weights())
    assert not np.array_equal(first.get_weights()[0], other.get_weights()[0])
    assert (random.getstate(), capsys.readouterr().out) == (state, "")


def test_members_stop_short_of_an_epoch_after_which_the_loss_shoots_up():
    steady = [0.60, 0.59, 0.58, 0.57]
    assert safe_epochs(steady) == safe_epochs([*steady, 0.571, 0.572]) == 4
    assert safe_epochs([*steady, 0.65, 0.7]) == 3
    assert safe_epochs([0.5, 0.6, 0.7]) == safe_epochs([0.5]) == 1


def test_a_large_logs_pilot_goes_on_from_a_plateau_and_takes_in_all_the_rows(monkeypatch, capsys):
    monkeypatch.setattr("tfctr.training._recipe.SMALL_LOG", 1000)
    monkeypatch.setattr("tfctr.training._recipe._MIN_GAIN", 0.1)
    model = tfctr.train(day(), "click", model=own_model, members=1)
    assert "1 of 1: one more epoch of the pilot" in capsys.readouterr().out
    (counts,) = counts_of(model)
    assert counts.update(model.spec.dataset(day())) == 0
    assert tfctr.evaluate(model, day(seed=1)).auc > 0.75


def own_model(spec):
    inputs = spec.inputs()
    fields = keras.layers.Flatten()(tfctr.layers.FieldEmbedding(spec, 2)(inputs))
    x = keras.layers.Concatenate()([fields, tfctr.layers.Counts(spec)(inputs)])
    model = keras.Model(inputs, keras.layers.Dense(1)(x))
    model.compile(keras.optimizers.Adam(0.02), keras.losses.BinaryCrossentropy(from_logits=True))
    return model


def test_a_function_of_the_spec_may_give_logits(tmp_path):
    model = tfctr.train(day(), "click", **{**QUICK, "model": own_model, "members": 2})
    model.save(tmp_path / "model.keras")
    report = tfctr.evaluate(keras.saving.load_model(tmp_path / "model.keras"), day(seed=1))
    assert report.auc > 0.8
    assert report.calibration == pytest.approx(1, abs=0.1)


def test_several_labels_of_any_kind():
    log = day().assign(spend=lambda rows: (500 + 90 * rows.price).where(rows.click))
    options = {"members": 2, "epochs": 3, "verbose": 0, "exclude": ["second"]}
    model = tfctr.train(log, ["click", tfctr.Regression("spend")], **options)
    assert model.report["click"].auc > 0.7
    assert model.report["spend"].rmse < 45
    assert model.predict(log[:5], verbose=0)["spend"].shape == (5, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "forest"}, "`model` must be one of"),
        ({"model": lambda spec: None}, "returns a compiled model"),
        ({"members": 0}, "at least 1"),
        ({"valid": {}, "group": "site"}, "None beside `time` or `group`"),
        ({"label": "price"}, r"Regression\('price'\)"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        tfctr.train(day(300), **{"label": "click", "verbose": 0, **options})


@pytest.mark.parametrize("slab", [1 << 23, 7])
def test_fit_validates_and_keeps_the_average_and_trains_on_from_the_last_step(monkeypatch, slab):
    monkeypatch.setattr(_slabs, "_MAX_NUMBERS", slab)
    spec = tfctr.FeatureSpec.infer(log := day(512), "click")
    batches, steps, seen = spec.dataset(log, 64), {}, []
    for averaging in 0, 0.5:
        model, steps[averaging] = tfctr.models.Linear(spec, averaging=averaging), []
        table = model.get_layer("linear").table
        watch = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda *_, **__: steps[averaging].append(table.numpy()),  # noqa: B023
            on_test_end=lambda *_, **__: seen.append(table.numpy()),  # noqa: B023
        )
        model.compile(run_eagerly=True)
        model.fit(batches, validation_data=batches, epochs=3, callbacks=[watch], verbose=0)
    np.testing.assert_allclose(steps[0], steps[0.5], atol=1e-6)
    average = 0
    for t, weights in enumerate(steps[0], 1):
        average = weights + min(np.exp(-1 / 4), (1 - 1 / t) ** 4) * (average - weights)
    np.testing.assert_allclose([seen[-1], table.numpy()], [average] * 2, atol=1e-6)


def test_averaging_does_not_pass_over_a_large_table_at_every_step(monkeypatch):
    spec = tfctr.FeatureSpec([tfctr.Categorical("x", hash_buckets=10 << 20)]).adapt({"x": ["a"]})
    samples, callback = [], AverageWeights(0.1)
    callback.set_model(tfctr.models.Linear(spec))
    callback.set_params({"steps": 100})
    sample = callback._sample
    monkeypatch.setattr(callback, "_sample", lambda: samples.append(sample()))
    callback.on_train_begin()
    callback.on_epoch_begin(0)
    for step in range(100):
        callback.on_train_batch_end(step)
    assert len(samples) == 9


def test_the_classifier_works_in_scikit_learns_tools():
    X = day(1500).drop(columns="second")
    y = X.pop("click").map({True: "yes", False: "no"})
    assert cross_val_score(CTRClassifier(**QUICK), X, y, cv=2, scoring="roc_auc").min() > 0.7

    numbers, folds = X[["price"]].to_numpy(), [(np.arange(1000), np.arange(1000, 1500))]
    pipeline = make_pipeline(StandardScaler(), CTRClassifier(**QUICK))
    grid = {"ctrclassifier__epochs": [1, 6]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=folds).fit(numbers, y)
    assert search.best_params_ == {"ctrclassifier__epochs": 6}
    assert pickle.loads(pickle.dumps(search)).predict([[-2], [2]]).tolist() == ["no", "yes"]

    weighted = CTRClassifier(**QUICK).fit(X, y, sample_weight=np.where(y == "yes", 9, 1))
    assert weighted.predict_proba(X)[:, 1].mean() > 0.8
    with pytest.raises(ValueError, match="of two classes"):
        CTRClassifier().fit(X, X.site)
