"""Two logical CPUs, two real workers on loopback, and crashes."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import tfctr
from tests.distributed import ROWS
from tests.helpers import BASIC_MODELS, free_ports

STEPS = 24
PATIENCE = 600  # Seconds, after which a process is taken to hang.


def start(function, *arguments, env=None):
    return run("tests.distributed", function, json.dumps(arguments, default=str), env=env)


def run(*command, env=None):
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3", **(env or {})}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", *map(str, command)], env=environment, **pipes)


def outputs(*processes):
    try:
        streams = [process.communicate(timeout=PATIENCE) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [p.returncode for p in processes] == [0] * len(processes), [
        s[1][-3000:] for s in streams
    ]
    return [stdout for stdout, _ in streams]


def results(*processes):
    return [json.loads(text.splitlines()[-1]) for text in outputs(*processes)]


def cluster():
    workers = {"worker": [f"127.0.0.1:{port}" for port in free_ports(2)]}
    tasks = [{"cluster": workers, "task": {"type": "worker", "index": i}} for i in range(2)]
    return [{"TF_CONFIG": json.dumps(task)} for task in tasks]


@pytest.fixture
def folder(tmp_path):
    log = tfctr.datasets.synthetic_clicks(ROWS).to_pandas().assign(w=1 + np.arange(ROWS) / 2**14)
    log.to_csv(tmp_path / "whole.csv")
    for i, (first, last) in enumerate([(0, 7000), (7000, 10_000), (10_000, ROWS)]):
        log[first:last].to_csv(tmp_path / f"part-{i}.csv")
    tfctr.datasets.synthetic_clicks(3001, seed=1).to_pandas().assign(w=1).to_csv(
        tmp_path / "valid.csv"
    )
    return tmp_path


def assert_one_model(first, second):
    for key in "spec", "weights", "history", "auc", "first step":
        assert first[key] == second[key]
    assert set(first["history"]["sum"]) == {(np.arange(ROWS) % 251).sum()}
    assert first["history"]["val_auc"][-1] == pytest.approx(first["auc"], abs=1e-3)


@pytest.mark.slow
def test_two_replicas_end_where_one_device_does(tmp_path):
    (distances,) = results(start("mirrored", tmp_path))
    assert list(distances) == BASIC_MODELS
    for name, (apart, moved, *losses) in distances.items():
        assert apart < moved / 50, name
        assert losses[0] == pytest.approx(losses[1], rel=1e-4), name


@pytest.mark.slow
def test_two_replicas_take_half_precision_and_class_weights_and_the_command_uses_both(tmp_path):
    (output,) = outputs(start("half_precision", tmp_path))
    losses, steps = json.loads(output.splitlines()[-1])
    assert losses[-1] < losses[0]
    assert 100 < steps < 200  # Those whose scaled gradients overflowed were skipped.
    assert output.count("Devices: CPU:0, CPU:1.") == 2


@pytest.mark.slow
def test_after_a_kill_one_process_and_two_workers_go_on_from_the_backup(folder):
    (unbroken,) = results(start("train", folder, "part-*.csv", None))
    assert start("train", folder, "part-*.csv", STEPS + 11).wait(PATIENCE) == -signal.SIGKILL
    (alone,) = results(start("train", folder, "part-*.csv", None))
    assert (alone["first step"], len(alone["history"]["loss"])) == (30, 2)

    deaths = None, STEPS + 11
    chief, other = (
        start("train", folder, "part-*.csv", d, env=e)
        for d, e in zip(deaths, cluster(), strict=True)
    )
    try:
        assert other.wait(PATIENCE) == -signal.SIGKILL
    finally:
        chief.kill()
    first, second = results(*(start("train", folder, "part-*.csv", None, env=e) for e in cluster()))
    assert_one_model(first, second)
    assert (first["first step"], first["read"]) == (30, ["part-0.csv"])
    assert second["read"] == ["part-1.csv", "part-2.csv"]
    assert first["auc"] == pytest.approx(alone["auc"], abs=0.02)
    assert [alone["auc"], first["auc"]] == pytest.approx([unbroken["auc"]] * 2, abs=0.02)
    assert first["auc"] > 0.62


@pytest.mark.slow
def test_a_functional_model_with_fewer_files_than_workers(folder):
    first, second = results(
        *(start("train", folder, "whole.csv", None, True, env=e) for e in cluster())
    )
    assert_one_model(first, second)
    assert first["auc"] > 0.62


@pytest.mark.slow
def test_the_command_honours_tf_config_and_only_the_chief_writes(folder):
    options = [
        "--label=click",
        "--exclude=w",
        "--epochs=1",
        "--members=2",
        f"--export={folder}/m",
        f"--save={folder}/m.keras",
    ]
    chief, other = outputs(
        *(run("tfctr", "train", folder / "part-*.csv", *options, env=e) for e in cluster())
    )
    assert chief.splitlines()[-3] == other.splitlines()[-1]
    assert (os.listdir(folder / "m"), (folder / "m.keras").exists()) == (["1"], True)
    assert len(tfctr.serving.load(folder / "m").predict(folder / "valid.csv")) == 3001
