"""Every ready model on a spec with several labels, and the command's flags for labels."""

import re

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import tfctr
from tests.helpers import BASIC_MODELS
from tests.own_model import NFM
from tfctr import models
from tfctr._cli import main

RNG = np.random.default_rng(0)
LOG = pd.DataFrame({"site": RNG.integers(4, size=512), "hour": RNG.integers(4, size=512)})
ODD, SECONDS = "like / 好 (%)", "a watch.time"
LOG["loss"] = (LOG["site"] < 2).astype(int)
LOG[ODD] = np.where(RNG.random(512) < 0.3, np.nan, LOG["site"] >= 2)
LOG[SECONDS] = 5000 + 1000 * LOG["hour"]


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec.infer(LOG, ["loss", ODD, tfctr.Regression(SECONDS)])


@pytest.mark.parametrize(
    "kind", [NFM, *(getattr(models, name) for name in [*BASIC_MODELS, "MMoE"])]
)
def test_each_label_is_learnt_under_its_own_name(kind, spec, tmp_path):
    small = {"hidden_units": [16], "embedding_dim": 4, "batch_norm": False, "embedding_l2": 0}
    options = {k: v for k, v in small.items() if k in kind.Options.declared()}
    model = kind(spec, learning_rate=0.05, **options)
    model.compile(jit_compile=kind is models.Linear)
    model.fit(LOG, batch_size=32, epochs=3, verbose=0)
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    scores, figures = model.predict(LOG, verbose=0), model.evaluate(LOG, return_dict=True)
    assert {name: x.shape for name, x in scores.items()} == dict.fromkeys(spec.label, (512, 1))
    assert roc_auc_score(LOG["loss"], scores["loss"]) == 1
    assert roc_auc_score(LOG["loss"], scores[ODD]) == 0
    error = np.sqrt(np.mean((scores[SECONDS][:, 0] - LOG[SECONDS]) ** 2))
    assert figures[f"{SECONDS}_rmse"] == pytest.approx(error, rel=1e-3)
    assert (figures["loss_auc"], figures[f"{ODD}_auc"], error < 300) == (1, 1, True)
    parts = figures["loss_loss"] + figures[f"{ODD}_loss"] + error**2 / LOG[SECONDS].var(ddof=0)
    assert figures["loss"] == pytest.approx(parts, rel=1e-3)


def test_the_command_names_each_kind_of_label(tmp_path, capsys):
    log = LOG.assign(pay=np.where(LOG["loss"], ">50K", "less"), ctr=LOG["hour"] / 10)
    log.to_csv(tmp_path / "log.csv")
    command = ["train", f"{tmp_path}/log.csv", "--epochs=1", f"--save={tmp_path}/m.keras"]
    flags = ["--label=loss", "--label=pay", "--positive=>50K", "--rate=ctr"]
    assert main([*command, *flags, f"--regression={SECONDS}", "--model=linear"]) == 0
    assert keras.saving.load_model(tmp_path / "m.keras").targets == (
        tfctr.Binary("loss"),
        tfctr.Binary("pay", positive=[">50K"]),
        tfctr.Rate("ctr"),
        tfctr.Regression(SECONDS),
    )
    assert re.search(r"AUC .* for 'pay'\n.*'ctr'\nValidation RMSE", capsys.readouterr().out)
    assert main([*command, f"--resume={tmp_path}/m.keras", "--label=loss"]) == 1
    assert "m.keras predicts" in capsys.readouterr().err
    assert main([*command, "--rate=ctr", "--positive=1"]) == 1
    assert "must follow the --label" in capsys.readouterr().err
