"""Eight clients on a real server, one of them faulty: `python -m benchmarks.server`.

It needs `tensorflow_model_server` on the path. A new version arrives a third of the way through
each run.
"""

import argparse
import concurrent.futures
import pathlib
import shutil
import tempfile
import time
from collections.abc import Iterator

import grpc
import numpy as np
import pandas as pd
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2

import tfctr
from benchmarks import workload
from tests import cpp_loader
from tests.test_server import real_server

_GOOD_CLIENTS = 7
_METHOD = "/tensorflow.serving.PredictionService/Predict"


def synthetic_log(rows: int) -> pd.DataFrame:
    """The workload, with a timestamp, a history and a second label."""
    log = workload.table(rows).to_pandas()
    history = ["|".join(log.f15[max(i - 20, 0) : i]) for i in range(rows)]
    return log.assign(at="2024-05-01 13:45:00", history=history, like=log.label[::-1].to_numpy())


def serialized(columns: dict[str, np.ndarray]) -> bytes:
    inputs = {name: tf.make_tensor_proto(x) for name, x in columns.items()}
    request = predict_pb2.PredictRequest(model_spec={"name": "clicks"}, inputs=inputs)
    return request.SerializeToString()


def faulty(columns: dict[str, np.ndarray]) -> list[bytes]:
    """An unreadable timestamp, no rows, columns of unequal length, and another valid shape."""
    changes = [
        {"at": np.full(len(columns["at"]), "soon", object)},
        {name: x[:0] for name, x in columns.items()},
        {"f0": columns["f0"].repeat(2)},
        {"f0": columns["f0"][:, None]},
    ]
    return [serialized(columns | change) for change in changes]


def replies(port: int, requests: list[bytes], seconds: float) -> Iterator[tuple[float, bytes]]:
    """Each request's time and reply, which is empty if it failed."""
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        send, end = channel.unary_unary(_METHOD), time.perf_counter() + seconds
        while time.perf_counter() < end:
            for request in requests:
                start = time.perf_counter()
                try:
                    reply = send(request, timeout=10)
                except grpc.RpcError:
                    reply = b""
                yield time.perf_counter() - start, reply


def run(version: str, columns: dict[str, np.ndarray], seconds: float) -> str:
    expected = tfctr.serving.load(version).run("serving_default", columns)
    good = [serialized(columns)]
    with tempfile.TemporaryDirectory() as base, concurrent.futures.ThreadPoolExecutor(8) as pool:
        for name in "1", ".next":
            shutil.copytree(version, f"{base}/{name}")
        with real_server(base, "--grpc_max_threads=64") as (_, port):
            alone = np.median([took for took, _ in replies(port, good, 1)])
            pool.submit(list, replies(port, faulty(columns), seconds))
            clients = [
                pool.submit(list, replies(port, good, seconds)) for _ in range(_GOOD_CLIENTS)
            ]
            time.sleep(seconds / 3)
            pathlib.Path(base, ".next").rename(f"{base}/2")
            times, answers = zip(*(x for client in clients for x in client.result()), strict=True)
    parsed = [predict_pb2.PredictResponse.FromString(x) for x in set(answers) if x]
    error = max(
        abs(tf.make_ndarray(x.outputs[k]) - y).max() for x in parsed for k, y in expected.items()
    )
    versions = sorted({x.model_spec.version.value for x in parsed})
    median, tail = 1000 * np.percentile(times, [50, 99])
    speeds = f"{1000 * alone:.1f} | {len(times) / seconds:,.0f} | {median:.1f} | {tail:.1f}"
    return f"{speeds} | {answers.count(b'')} | {versions} | {error:.0e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 32], help="in a request")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--hidden-units", type=int, nargs="+", default=[64], help="an expert's")
    args = parser.parse_args()
    log = synthetic_log(10_000)
    overrides = [tfctr.Sequence("history", share="f15", max_length=20), tfctr.Timestamp("at")]
    spec = tfctr.FeatureSpec.infer(log, ["label", "like"], overrides=overrides)
    model = tfctr.models.MMoE(spec, hidden_units=args.hidden_units)
    model.fit(log, verbose=0)
    print("| Rows | Batching | Alone, ms | Good requests a second | Median, ms | p99, ms ", end="")
    print("| Failed | Versions | Largest error |\n" + "| --- " * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        versions = {flag: tfctr.export(model, folder, batching=flag) for flag in (False, True)}
        for rows in args.rows:
            columns = cpp_loader.as_request(spec, log[-rows:])
            for flag, version in versions.items():
                print(f"| {rows} | {flag} | {run(version, columns, args.seconds)} |", flush=True)


if __name__ == "__main__":
    main()
