"""The command line, and importing the package."""

import contextlib
import io
import os
import re
import subprocess
import sysconfig

import keras
import numpy as np
import pandas as pd
import pytest

import tfctr
from tests.helpers import python
from tfctr._cli import main


@pytest.fixture(scope="module")
def trained(log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    log.to_pandas().to_csv(folder / "log.csv")
    arguments = "--label click --model DCN-V2 --epochs 2 --exclude device --numeric hour"
    arguments += f" --members 1 --save {folder}/m.keras"
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["train", f"{folder}/log.csv", *arguments.split(), f"--export={folder}/m"]) == 0
    return folder, output.getvalue()


def test_train(trained):
    folder, output = trained
    assert re.search(r"hour +Numeric.*device +left out +excluded", output, re.DOTALL)
    assert re.search(r"Epoch 2/2.*Validation AUC 0\.\d{4}, log loss 0\.\d{4}", output, re.DOTALL)
    assert output.endswith(f"Exported to {folder}/m/1\n")


def test_predict(trained, log, capsys):
    folder, _ = trained
    assert main(["predict", f"{folder}/m", f"{folder}/log.csv", "--keep", "site"]) == 0
    scores = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(scores) == ["site", "probability"]
    assert scores["site"].tolist() == log["site"].to_pylist()
    expected = tfctr.serving.load(folder / "m").predict(log)
    np.testing.assert_allclose(scores["probability"], expected, atol=1e-6)


def test_kept_cells_stay_text(trained, log, tmp_path):
    notes = ["=1+1", "@x", "-2+3", "-1.5", "007", 'a,"b"']
    log[:6].to_pandas().assign(note=notes).to_csv(tmp_path / "rows.csv", index=False)
    files = [f"{trained[0]}/m", f"{tmp_path}/rows.csv"]
    assert main(["predict", *files, "--keep=note", f"--output={tmp_path}/scores.csv"]) == 0
    kept = pd.read_csv(tmp_path / "scores.csv")["note"].tolist()
    assert kept == ["'=1+1", "'@x", "'-2+3", *notes[3:]]


def test_a_failed_predict_keeps_files_as_they_were(trained, tmp_path, capsys):
    model, log = (str(trained[0] / name) for name in ("m", "log.csv"))
    (tmp_path / "old.csv").write_text("yesterday")
    assert main(["predict", model, log, "--keep=nothing", f"-o{tmp_path}/old.csv"]) == 1
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {"old.csv": "yesterday"}
    assert main(["predict", model, log, f"-o{log}"]) == 1
    assert "would overwrite it" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ("", "is empty"),
        ("x,z\n" + "a,1\n" * 50, "no column 'y'"),
        ("x,y\n" + "a,1\nb,3\n" * 25, "column 'y' holds '3'"),
        ("x,y\n" + "a,1\nb,1\n" * 25, "the same in every training row"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, capsys, content, message):
    if content is not None:
        (tmp_path / "log.csv").write_text(content)
    assert main(["train", str(tmp_path / "log.csv"), "--label", "y"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.slow
def test_demo_learns_the_planted_crosses_without_a_warning(tmp_path):
    command = os.path.join(sysconfig.get_path("scripts"), "tfctr")
    result = subprocess.run([command, "demo"], capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert float(re.search(r"Validation AUC ([\d.]+),", result.stdout)[1]) > 0.75
    assert not re.search(r"\w+Warning|WARNING:(tensorflow|absl)", result.stderr)
    assert os.listdir(tmp_path) == []


IMPORT = """
import sys

used = []
network = "socket.connect", "socket.getaddrinfo"
sys.addaudithook(lambda event, _: event in network and used.append(event))
import tfctr

log = tfctr.datasets.synthetic_clicks(200)
spec = tfctr.FeatureSpec.infer(log, "click")
print(tfctr.models.FM(spec).predict(spec.dataset(log), verbose=0).shape, used)
"""


def test_works_beside_legacy_keras_and_touches_no_network():
    assert python(IMPORT, env={**os.environ, "TF_USE_LEGACY_KERAS": "1"}) == "(200, 1) []\n"


POOLED = """
import tensorflow as tf
import tfctr

tf.config.threading.set_intra_op_parallelism_threads(1)  # Refused once any op has run.
x = tf.zeros([1 << 20])
try:
    print(tf.config.experimental.get_memory_info("CPU:0")["current"] >= 4 << 20)
except ValueError:  # Only the pool keeps figures.
    print(False)
"""


@pytest.mark.parametrize(("chosen", "pooled"), [({}, True), ({"USE_BFC": "false"}, False)])
def test_tensors_are_pooled_unless_the_environment_says_otherwise(chosen, pooled):
    env = {name: x for name, x in os.environ.items() if "BFC" not in name}
    env |= {f"TF_CPU_ALLOCATOR_{name}": x for name, x in chosen.items()}
    assert python(POOLED, env=env) == f"{pooled}\n"


def test_tomorrow_resumes_from_today(trained, tmp_path, capsys):
    folder, _ = trained
    tomorrow = tfctr.datasets.synthetic_clicks(3000, seed=1).to_pandas()
    tomorrow.replace("site-3", "brand-new").to_csv(tmp_path / "next.csv")
    arguments = ["train", f"{tmp_path}/next.csv", f"--resume={folder}/m.keras", "--epochs=1"]
    assert main([*arguments, "--group=user_id", f"--save={tmp_path}/m.keras"]) == 0
    old, new = (keras.saving.load_model(f / "m.keras") for f in (folder, tmp_path))
    assert "brand-new" in new.spec.fields[1].statistics.vocabulary
    assert int(new.optimizer.iterations) > int(old.optimizer.iterations) > 0
    assert main([*arguments, "--model=fm"]) == 1
    assert "--model cannot change" in capsys.readouterr().err
