"""Seeing a model go wrong: `check`, judging scores and exports, and what `tfctr train` refuses."""

import json
import os
import pathlib

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import tfctr
from tests.helpers import every_kind, randomize
from tfctr._cli import main
from tfctr.features import DriftWarning

TRAIN, FEATURES = every_kind(4000)
LATER = every_kind(3000, seed=1)[0]
SPOILT = {
    "item": ["new"] * 1500 + ["a"] * 1500,
    "price": LATER["price"] * 100,
    "history": ["a|b|c|d|a"] * 3000,
    "ip": [7] * 3000,
    "vector": LATER["vector"] + 2,
    "count": np.full(3000, np.nan),
}


@pytest.fixture(scope="module")
def model():
    model = tfctr.models.FM(tfctr.FeatureSpec(FEATURES, "click").adapt(TRAIN), embedding_dim=2)
    randomize(model, scale=0.2)
    return model


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    return tfctr.export(model, tmp_path_factory.mktemp("drift"))


def save(columns, file):
    pd.DataFrame({**columns, "vector": list(columns["vector"])}).to_parquet(file)
    return str(file)


def test_like_rows_have_not_drifted_however_few_and_of_whatever_day(model):
    one_day = {**LATER, "time": ["2024-05-01 13:00"] * 3000}
    for rows in LATER, one_day, {name: x[:5] for name, x in LATER.items()}:
        assert model.spec.check(rows).drifted == []


@pytest.mark.parametrize("column", SPOILT)
def test_each_change_is_laid_at_its_own_field(model, column):
    assert model.spec.check({**LATER, column: SPOILT[column]}).drifted == [column]


def test_shares_are_exact_and_an_export_alone_gives_the_same(model, path):
    rows = {**LATER, **SPOILT}
    drift, served = model.spec.check(rows), tfctr.serving.load(path).check(rows)
    assert (drift.unseen["item"], drift.missing["count"], drift.truncated["history"]) == (0.5, 1, 1)
    assert drift.missing["price"] == pytest.approx(np.isnan(LATER["price"]).mean())
    assert (
        str(served)
        == str(drift)
        == str(tfctr.FeatureSpec.from_json(model.spec.to_json()).check(rows))
    )
    assert len(drift.plot().axes) == 4


def test_new_ids_are_expected_where_training_had_many_rare_ones():
    first, later = ({"id": np.random.default_rng(i).zipf(1.1, 5000)} for i in range(2))
    spec = tfctr.FeatureSpec([tfctr.Categorical("id")]).adapt(first)
    assert spec.check(later).unseen["id"] > 0.4
    assert spec.check(later).drifted == []
    assert spec.check({"id": -later["id"]}).drifted == ["id"]


def test_histories_may_grow_but_not_vanish():
    def log(*histories):
        return {"seen": histories * 500, "click": [0, 1] * 500}

    spec = tfctr.FeatureSpec([tfctr.Sequence("seen", max_length=2)], "click").adapt(log("", "a|b"))
    assert spec.check(log("a|b|a", "b|a|b")).drifted == []
    assert spec.check(log("", "")).drifted == ["seen"]


def test_after_retraining_the_new_rows_are_usual_too(model):
    rows = {**LATER, **SPOILT}
    spec = model.spec.extended(rows)
    assert spec.check(rows).drifted == spec.check(LATER).drifted == []


def test_scoring_and_judging_mention_a_large_shift(model, path):
    rows, scorer = {**LATER, "item": SPOILT["item"]}, tfctr.serving.load(path)
    for predict in lambda x: model.predict(x, verbose=0), scorer.predict:
        with pytest.warns(DriftWarning, match=r"'item' \(unseen"):
            predict(rows)
    for judged in model, scorer:
        assert "far from training in 'item'" in str(tfctr.evaluate(judged, rows))
    assert tfctr.evaluate(scorer, LATER).notes == []
    assert "For the second" in str(tfctr.compare(np.full(3000, 0.5), scorer, rows))


def test_the_command_tells_a_scheduler(path, tmp_path, capsys):
    good = save(LATER, tmp_path / "good.parquet")
    bad = save({**LATER, "price": SPOILT["price"]}, tmp_path / "bad.parquet")
    assert main(["check", path, good]) == 0
    assert main(["check", path, bad, f"--plot={tmp_path}/drift.png"]) == 3
    assert "1 of 8 fields drifted" in capsys.readouterr().out
    assert (tmp_path / "drift.png").stat().st_size > 1000
    assert main(["check", path, bad, "--ignore=price"]) == 0
    assert main(["check", path, str(tmp_path / "nothing.csv")]) == 1
    capsys.readouterr()
    assert main(["predict", path, bad, f"-o{tmp_path}/scores.csv"]) == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert "far from training in 'price' (shift)" in line

    auc = roc_auc_score(LATER["click"], pd.read_csv(tmp_path / "scores.csv").probability)
    for judged in [path], [f"{tmp_path}/scores.csv", "--label=click"]:
        assert main(["evaluate", judged[0], bad, *judged[1:]]) == 0
        assert f"{auc:.4f}" in capsys.readouterr().out
    assert main(["evaluate", path, bad, f"--against={tmp_path}/scores.csv"]) == 0
    assert "no clear difference" in capsys.readouterr().out


def test_the_description_holds_no_value_of_the_log(tmp_path):
    rows = {"email": ["ann@a.example"] * 9 + ["once@a.example"]}
    path = tfctr.export(tfctr.models.Linear(tfctr.FeatureSpec.infer(rows)), tmp_path)
    files = [file for file in pathlib.Path(path).rglob("*") if file.is_file()]
    assert not any(b"a.example" in file.read_bytes() for file in files)

    described = json.loads(
        (file := pathlib.Path(path, "assets.extra/tfctr_features.json")).read_text()
    )
    file.write_text(json.dumps({k: x for k, x in described.items() if k != "profiles"}))
    with pytest.raises(ValueError, match="Export it again"):
        tfctr.serving.load(path).check(rows)


def test_plain_scores_are_judged_in_any_usual_form(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"y": rng.integers(2, size=50), "w": rng.random(50), "p": rng.random(50)})
    expected = roc_auc_score(log.y, log.p, sample_weight=log.w)
    for scores in log.p, log[["p"]], log.p.tolist(), np.c_[1 - log.p, log.p], {"y": log.p}:
        assert tfctr.evaluate(scores, log, label="y", weight="w").auc == pytest.approx(expected)
    assert tfctr.evaluate(log.p, log, label=tfctr.Regression("p")).rmse < 1e-7
    (tmp_path / "log.csv").write_text("y,x\n0,a\n,\n1,b\n")
    for scores in [0.1, 0.9], [0.1, 1.0, 0.9]:
        assert tfctr.evaluate(scores, tmp_path / "log.csv", label="y").auc == 1


@pytest.mark.parametrize(
    ("scores", "label", "message"),
    [
        ([0.5] * 3, "y", "3 scores, but The table has 2 rows"),
        ([0.5, 0.5], None, "Nothing names the `label`"),
        ([-3, 2], "y", "not probabilities"),
        ([[0.1, 0.2]] * 2, "y", "one number for each row"),
        ("models/clicks", "y", r"tfctr\.serving\.load"),
    ],
)
def test_bad_scores(scores, label, message):
    with pytest.raises(ValueError, match=message):
        tfctr.evaluate(scores, {"y": [0, 1]}, label=label)


def log_file(folder, seed, flipped=False):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({"site": rng.choice(list("abcd"), 3000), "noise": rng.random(3000)})
    clicks = rng.random(3000) < np.where((log.site < "c") ^ flipped, 0.95, 0.05)
    log.assign(click=clicks).to_csv(file := folder / f"{seed}.csv", index=False)
    return str(file)


def linear(spec):
    model = tfctr.models.Linear(spec, learning_rate=0.1)
    model.compile(run_eagerly=True)
    return model


def test_a_clearly_worse_version_is_not_published(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(tfctr.training._train.MODELS, "linear", linear)
    monday, tuesday = log_file(tmp_path, 0), log_file(tmp_path, 1)
    out = [f"--export={tmp_path}/m", f"--save={tmp_path}/m.keras", "--batch-size=300"]
    train = ["train", *out, "--label=click", "--model=linear", "--members=1", "--epochs=2"]
    assert main([*train, monday]) == 0
    printed, saved = capsys.readouterr().out, (tmp_path / "m.keras").read_bytes()
    assert all(word in printed for word in ("normalised entropy", "calibration", " clicks"))
    for rows in monday, tuesday:  # Version 1 has trained on all of Monday.
        assert main([*train, rows, "--exclude=site"]) == 1
        assert "clearly worse than version 1" in capsys.readouterr().err
    flipped = ["train", *out, log_file(tmp_path, 2, True), f"--resume={tmp_path}/m.keras"]
    assert main([*flipped, "--batch-size=3000", "--validation=0.05"]) == 1
    printed = capsys.readouterr()
    assert ("worse than a constant" in printed.err, "too few" in printed.out) == (True, True)
    assert (os.listdir(tmp_path / "m"), (tmp_path / "m.keras").read_bytes()) == (["1"], saved)

    os.remove(tmp_path / "m/1/assets.extra/tfctr_trained_rows.npz")  # As from `tfctr.export`.
    assert main([*train, tuesday, "--exclude=site"]) == 1
    assert main([*train, monday, "--exclude=site"]) == 0
    assert "not compared with version 1" in capsys.readouterr().out
    assert main([*flipped, "--force"]) == 0
    assert sorted(os.listdir(tmp_path / "m")) == ["1", "2", "3"]
