"""From an export to a client. Against the real server or its image if either is here, and
otherwise against `stand_in.py`."""

import concurrent.futures
import contextlib
import dataclasses
import json
import pathlib
import shlex
import shutil
import socket
import subprocess
import time
import uuid

import numpy as np
import pandas as pd
import pytest
import requests
import tensorflow as tf

import tfctr
from tests.helpers import encode, free_ports, python, randomize
from tfctr._cli import main
from tfctr.serving import Client, ServingError

stand_in = pytest.importorskip("tests.stand_in", reason="needs tfctr[grpc]", exc_type=ImportError)

IMAGE = "tensorflow/serving:2.20.0"
ROWS = pd.DataFrame(
    {
        "User's Id": pd.array([2**62, 2**62 + 1, None, 7] * 600, "Int64"),
        "price": [0.5, np.nan, np.inf, 3] * 600,
        "tags": [["a", "größe"], [], None, ["a"]] * 600,
        "item": ["secret-item", "b", "c"] * 800,
        "vector": [[0.5, 1.0], [np.nan, 2.0]] * 1200,
        "y": [0, 1] * 1200,
    }
)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    features = [tfctr.Categorical("User's Id"), tfctr.Numeric("price"), tfctr.MultiValued("tags")]
    spec = tfctr.FeatureSpec([*features, tfctr.Categorical("item"), tfctr.Vector("vector", 2)], "y")
    model = tfctr.models.FM(spec.adapt(ROWS), embedding_dim=3)
    randomize(model)
    base = tmp_path_factory.mktemp("my models") / "clicks"
    tfctr.export(model, base, candidates=["item", "vector"], batching=True)
    return base, tfctr.serving.load(base).predict(ROWS)


def has_image():
    inspect = ["docker", "image", "inspect", IMAGE]
    return shutil.which("docker") and subprocess.run(inspect, capture_output=True).returncode == 0


@contextlib.contextmanager
def real_server(base, *flags):
    rest, rpc = free_ports(2)
    name = f"tfctr-test-{uuid.uuid4().hex}"
    if binary := shutil.which("tensorflow_model_server"):
        command = [binary, f"--rest_api_port={rest}", f"--port={rpc}", f"--model_base_path={base}"]
        command += ["--model_name=clicks"]
    else:
        command = ["docker", "run", "--rm", f"--name={name}", "-e", "MODEL_NAME=clicks"]
        command += ["-p", f"127.0.0.1:{rest}:8501", "-p", f"127.0.0.1:{rpc}:8500"]
        command += ["-v", f"{base}:/models/clicks:ro", IMAGE]
    server = subprocess.Popen([*command, *flags])
    try:
        for _ in range(300):
            with contextlib.suppress(requests.ConnectionError):
                if "AVAILABLE" in requests.get(f"http://127.0.0.1:{rest}/v1/models/clicks").text:
                    break
            time.sleep(0.2)
        yield rest, rpc
    finally:
        if not binary:
            subprocess.run(["docker", "kill", name])
        server.kill()


@contextlib.contextmanager
def served(base):
    real = shutil.which("tensorflow_model_server") or has_image()
    with real_server(base) if real else stand_in.serve("clicks", base) as (rest, rpc):
        yield {"http": f"http://127.0.0.1:{rest}", "grpc": f"grpc://127.0.0.1:{rpc}"}


@pytest.fixture(scope="module")
def urls(exported):
    with served(exported[0]) as urls:
        yield urls


@pytest.fixture(params=["http", "grpc"])
def url(request, urls):
    return urls[request.param]


def post(urls, method, body):
    return requests.post(f"{urls['http']}/v1/models/clicks:{method}", body)


def request(rows):
    text = dict.fromkeys(["User's Id", "tags", "item"], np.array(["a"] * rows, object))
    return {**text, "price": np.ones(rows, "f4"), "vector": np.ones((rows, 2), "f4")}


def test_a_faulty_client_fails_alone(urls, exported):
    def good(scheme):
        client = Client(urls[scheme], "clicks", batch_size=3)
        return client.predict(ROWS[:30])

    def odd():
        client, errors = Client(urls["http"], "clicks"), []
        for _ in range(5):
            tall = client.run("serving_default", {**request(2), "price": np.ones((2, 1), "f4")})
            assert tall["probability"].shape == (2,)
            body = {"signature_name": "regress", "examples": [{"price": "secret"}]}
            errors.append(post(urls, "regress", json.dumps(body)).json()["error"])
        return errors

    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        errors = pool.submit(odd)
        for scores in pool.map(good, ["http", "grpc"] * 2):
            np.testing.assert_allclose(scores, exported[1][:30], atol=1e-6)
    assert all("no number" in error and "secret" not in error for error in errors.result())


def test_requests_of_no_rows_and_of_more_than_a_batch(urls, exported):
    client = Client(urls["grpc"], "clicks", batch_size=2400)
    assert client.run("serving_default", request(0))["probability"].shape == (0,)
    np.testing.assert_allclose(client.predict(ROWS), exported[1], atol=1e-6)
    assert not (exported[0] / "1/batching_params.pbtxt").exists()


@pytest.mark.parametrize(
    ("method", "body", "status"),
    [
        ("regress", {"signature_name": "regress", "examples": [{"vector": [0.5, 1]}]}, 400),
        ("regress", {"signature_name": "regress", "examples": [{"item": {"b64": "Yg=="}}]}, 200),
        ("regress", {"signature_name": "regress", "examples": [{"item": True}]}, 200),
        ("predict", {"signature_name": "regress", "instances": [{"b64": ""}]}, 200),
        ("predict", {"signature_name": "examples", "inputs": [{"b64": ""}]}, 200),
        (
            "predict",
            {"signature_name": "", "inputs": {k: x.tolist() for k, x in request(1).items()}},
            200,
        ),
        ("predict", "{not JSON", 400),
    ],
)
def test_what_the_server_takes_and_refuses(urls, method, body, status):
    assert (
        post(urls, method, body if isinstance(body, str) else json.dumps(body)).status_code
        == status
    )


def test_a_served_model_is_checked_and_judged(urls, exported, tmp_path, capsys):
    ROWS.assign(item="new").to_parquet(file := tmp_path / "rows.parquet")
    assert main(["check", f"{urls['grpc']}/clicks", str(file)]) == 3
    assert main(["evaluate", f"{urls['http']}/v1/models/clicks", str(file)]) == 0
    assert "far from training in 'item' (unseen)" in capsys.readouterr().out


def test_the_client_follows_a_new_version_with_other_inputs_and_outputs(tmp_path):
    rows = {"flag": [True, False] * 2, "slot": [1, 1, 2, 2], "a": [0, 1] * 2, "b": [1, 1, 0, 0]}
    first = tfctr.models.Linear(tfctr.FeatureSpec.infer(rows, "a", exclude=["b"]))
    second = tfctr.models.Linear(tfctr.FeatureSpec.infer(rows, ["a", "b"]))
    for model in first, second:
        randomize(model)
    tfctr.export(first, tmp_path, fixed={"slot": 2})
    with served(tmp_path) as urls:
        clients = [Client(url, "clicks") for url in urls.values()]
        expected = first.predict({**rows, "slot": [2] * 4}, verbose=0)[:, 0]
        for client in clients:
            np.testing.assert_allclose(client.predict({"flag": rows["flag"]}), expected, atol=1e-6)
        body = {"signature_name": "regress", "examples": [{"flag": True}, {"flag": False}]}
        results = post(urls, "regress", json.dumps(body)).json()["results"]
        np.testing.assert_allclose(results, expected[:2], atol=1e-6)

        tfctr.export(second, tmp_path)
        for _ in range(100):
            if len(Client(urls["http"], "clicks").features) == 2:
                break
            time.sleep(0.2)
        expected = second.predict(rows, verbose=0)["b"][:, 0]
        for client in clients:
            np.testing.assert_allclose(client.predict(rows)["b"], expected, atol=1e-6)


def test_predict_splits_and_keeps_large_ids_exact(url, exported):
    scores = Client(url, "clicks", version=1).predict(ROWS.assign(extra=1))
    np.testing.assert_allclose(scores, exported[1], atol=1e-6)
    same = ROWS[:2].assign(price=1, tags="", item="b", vector=None)
    assert len(set(Client(url, "clicks").predict(same))) == 2


def test_rank(url, exported):
    client, candidates = Client(url, "clicks", batch_size=4), ROWS[:7]
    tiled = pd.merge(
        ROWS[["User's Id", "price", "tags"]][:2], candidates[["item", "vector"]], "cross"
    )
    expected = client.predict(tiled).reshape(2, 7)
    np.testing.assert_allclose(client.rank(ROWS[:2], candidates), expected, atol=1e-6)
    context = {"User's Id": 2**62, "price": 0.5, "tags": ["a", "größe"]}
    for predictor in client, tfctr.serving.load(exported[0]):
        np.testing.assert_allclose(predictor.rank(context, candidates), expected[0], atol=1e-6)
    contexts = {name: ROWS[name][:2].tolist() for name in reversed(context)}
    np.testing.assert_allclose(client.rank(contexts, candidates), expected, atol=1e-6)


def test_the_servers_words_are_passed_on(url):
    with pytest.raises(ServingError, match=r"(?i)not f(ou|i)nd.*nothing"):
        Client(url, "nothing").predict(ROWS)
    with pytest.raises(ServingError, match="Input vector must have the shape"):
        Client(url, "clicks").run(
            "serving_default", {**request(1), "vector": np.ones((1, 3), "f4")}
        )
    with pytest.raises(tfctr.io.DataError, match="no column 'price'"):
        Client(url, "clicks").predict(ROWS.drop(columns="price"))


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_silent_server_times_out(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}", "clicks", timeout=0.2)
        with pytest.raises(ServingError, match=r"timed out|DEADLINE_EXCEEDED"):
            client.predict(ROWS)


def test_a_server_whose_threads_are_busy_is_asked_again(exported, monkeypatch):
    predict, refusals = stand_in.Servable.Predict, iter(range(3))

    def busy_at_first(self, request, context):
        if next(refusals, None) is not None:
            context.abort(
                stand_in.grpc.StatusCode.RESOURCE_EXHAUSTED, "Server Threadpool Exhausted"
            )
        return predict(self, request, context)

    monkeypatch.setattr(stand_in.Servable, "Predict", busy_at_first)
    monkeypatch.setattr(tf.data, "TFRecordDataset", lambda path: [])  # No warm-up.
    with stand_in.serve("m", exported[0]) as (_, rpc):
        scores = Client(f"grpc://127.0.0.1:{rpc}", "m").predict(ROWS[:2])
    np.testing.assert_allclose(scores, exported[1][:2], atol=1e-6)


def test_classify_and_regress_take_a_context_and_any_type(urls, exported):
    body = {
        "context": {"User's Id": 7, "tags": "a"},
        "examples": [{"price": 3, "item": "secret-item"}],
    }
    expected = tfctr.serving.load(exported[0]).predict(ROWS[3:4].assign(vector=None))[0]
    regressed = post(urls, "regress", json.dumps({**body, "signature_name": "regress"})).json()
    assert regressed["results"] == [pytest.approx(expected, abs=1e-6)]
    classified = post(urls, "classify", json.dumps({**body, "signature_name": "classify"})).json()
    assert dict(classified["results"][0]) == pytest.approx(
        {"0": 1 - expected, "1": expected}, abs=1e-6
    )


def test_inspect_gives_commands_that_survive_a_shell(urls, exported, capsys):
    assert main(["inspect", str(exported[0])]) == 0
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert "in  'vector': float32 [-1, -1, 2]" in lines
    cpu, gpu = (shlex.split(line) for line in lines if line.startswith("docker"))
    assert f"{exported[0]}:/models/clicks:ro" in cpu
    assert gpu[-1] == f"{IMAGE}-gpu"
    *_, body = shlex.split(lines[-1])
    (score,) = post(urls, "predict", body).json()["predictions"]
    assert 0 < score < 1


def test_every_signature_is_warmed_up_and_no_value_of_the_log_is_written(exported):
    warmed = set(stand_in.Servable("clicks", exported[0]).warmed)
    assert warmed == {"serving_default", "examples", "classify", "regress", "rank"}
    files = [path for path in exported[0].rglob("*") if path.is_file()]
    assert not any(b"secret-item" in path.read_bytes() for path in files)


def test_the_client_reads_rows_as_the_export_describes_them(tmp_path):
    rows = {"tags": [["a|b", "c"], ["c"], []], "x": [1.0, 2.0, None]}
    features = [tfctr.MultiValued("tags", separator=";", min_count=1), tfctr.Numeric("x")]
    model = tfctr.models.Linear(tfctr.FeatureSpec(features).adapt(rows))
    randomize(model)
    path = pathlib.Path(tfctr.export(model, tmp_path))
    expected = tfctr.serving.load(path).predict(rows)
    with stand_in.serve("m", tmp_path) as (rest, rpc):
        for url in f"http://127.0.0.1:{rest}", f"grpc://127.0.0.1:{rpc}":
            client = Client(url, "m")
            assert list(client.features) == list(model.spec.features)
            assert set(client.signatures) == {"serving_default", "examples", "classify", "regress"}
            np.testing.assert_allclose(client.predict(rows), expected, atol=1e-6)

    saved = tfctr.serving._load.read_saved_model(path)
    del saved.meta_graphs[0].signature_def["__tfctr_features"]
    (path / "saved_model.pb").write_bytes(saved.SerializeToString())
    with stand_in.serve("m", tmp_path) as (rest, _):
        client = Client(f"http://127.0.0.1:{rest}", "m", separator=";")
        np.testing.assert_allclose(client.predict(rows), expected, atol=1e-6)


ELSEWHERE = """
import sys, tfctr
from tfctr._cli import main

rows = {"word": ["a", "abc", ""]}
print(*tfctr.serving.load(sys.argv[1]).predict(rows))
print(*tfctr.serving.Client(sys.argv[2], "m").predict(rows))
main(["inspect", sys.argv[1]])
"""


def test_a_program_without_the_class_of_a_feature_scores_with_it(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class WordLength(tfctr.features.Feature):
        raw = tfctr.features.Raw(tf.string)
        example = "made-up"

        def layout(self, state):
            return [tfctr.features.Layout(5)]

        def encode(self, state, x):
            return tfctr.features.Encoded(tf.minimum(tf.strings.length(x), 4)[:, None])

    rows = {"word": ["a", "abc", ""]}
    model = tfctr.models.Linear(tfctr.FeatureSpec([WordLength("word")]).adapt(rows))
    randomize(model)
    path = tfctr.export(model, tmp_path)
    with stand_in.serve("m", tmp_path) as (rest, _):
        lines = python(ELSEWHERE, path, f"http://127.0.0.1:{rest}").splitlines()
    for line in lines[:2]:
        scores = np.array(line.split(), float)
        np.testing.assert_allclose(scores, model(encode(model.spec, rows))[:, 0], atol=1e-6)
    assert '{"word": "made-up"}' in lines[-1]
