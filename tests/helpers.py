"""What several test modules need."""

import contextlib
import socket
import subprocess
import sys

import numpy as np

import tfctr

# The ready models that take any spec, and those of them that the slower tests run.
GENERAL_MODELS = [name for name in tfctr.models.__all__ if name not in ("BST", "DIN", "ESMM")]
BASIC_MODELS = ["DCN", "DNN", "FM", "DCNv2", "DeepFM", "Linear", "MemoNet", "Poly2"]


def encode(spec, source):
    """All rows of a source as one batch of NumPy arrays."""
    (batch,) = spec.dataset(source, batch_size=10**6, labels=False)
    return {name: tensor.numpy() for name, tensor in batch.items()}


def encode_rows(spec, source):
    """As `encode`, for a source of one block, without the cost of a `tf.data` pipeline."""
    (block,) = spec.open(source).read(spec.columns)
    return {name: x.numpy() for name, x in spec.encoder.encode_block(block).items()}


def labels_of(dataset):
    return np.concatenate([batch[1] for batch in dataset])[:, 0]


def randomize(layer, seed=0, scale=0.5):
    """Gives a built layer random weights, and returns them in float64."""
    rng = np.random.default_rng(seed)
    for weight in layer.trainable_weights:
        weight.assign(rng.normal(0, scale, weight.shape))
    return [weight.numpy().astype(np.float64) for weight in layer.trainable_weights]


def python(code, *args, **options):
    """Runs code in a new process, and returns what it printed."""
    command = [sys.executable, "-c", code, *map(str, args)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def every_kind(rows=512, seed=0):
    """A log with a column for each kind of feature, and the features that read it."""
    rng = np.random.default_rng(seed)
    log = {
        "item": rng.choice(["a", "b", "c", "d", ""], rows),
        "ip": rng.integers(10**6, size=rows),
        "history": ["|".join(rng.choice(list("abcde"), n)) for n in rng.integers(5, size=rows)],
        "count": np.where(rng.random(rows) < 0.1, np.nan, rng.poisson(3, rows)),
        "price": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(size=rows)),
        "vector": rng.normal(size=(rows, 3)),
    }
    log["time"] = np.datetime_as_string(rng.integers(17e8, 18e8, rows).astype("M8[s]"))
    logit = 4 * (log["item"] == "a") - 2 + 2 * log["vector"][:, 0]
    log["click"] = (rng.logistic(size=rows) < logit).astype(int)
    features = [
        tfctr.Categorical("item"),
        tfctr.Numeric("price", continuous=True, decimals=1),
        tfctr.MultiValued("history", max_length=3, share="item"),
        tfctr.Categorical("ip", hash_buckets=7),
        tfctr.Vector("vector", size=3),
        tfctr.Numeric("count", buckets=4),
        tfctr.Timestamp("time"),
    ]
    return log, features


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [s.getsockname()[1] for s in sockets]
