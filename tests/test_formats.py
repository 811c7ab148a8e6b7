"""The same rows encode alike in every form."""

import gzip
import os
import shutil
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfctr
from tests import cpp_loader
from tests.helpers import encode, free_ports, labels_of
from tfctr.io import DataError

ROWS = {
    "day": ["007", "007", "a b", "a b"],
    "id": [2**62 + 1, None, 2**62, 7],
    "price": [1.5, None, 3.0, 2.0],
    "tags": [["x", "y"], [], ["y"], ["z", "x"]],
    "y": [1, 0, 0, 1],
}
FEATURES = [
    tfctr.Categorical("day"),
    tfctr.Categorical("id", min_count=1),
    tfctr.Numeric("price"),
    tfctr.MultiValued("tags", min_count=1, max_length=2),
]
RECORDS = pa.table(ROWS).to_pylist()


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec(FEATURES, "y").adapt(ROWS)


def assert_same_rows(spec, source):
    np.testing.assert_equal(encode(spec, source), encode(spec, ROWS))
    np.testing.assert_equal(labels_of(spec.dataset(source)), ROWS["y"])


def test_polars(spec):
    assert_same_rows(spec, pl.DataFrame(ROWS).with_columns(pl.col("day").cast(pl.Categorical)))


def test_parquet_with_dictionaries_and_in_partitions(spec, tmp_path):
    table = pa.table({**ROWS, "day": pa.array(ROWS["day"]).dictionary_encode()})
    pq.write_table(table, tmp_path / "log.parquet", row_group_size=3)
    assert_same_rows(spec, tmp_path / "log.parquet")
    pq.write_to_dataset(table, tmp_path / "x=1" / "logs", ["day"])
    (tmp_path / "x=1" / "logs" / "_SUCCESS").touch()
    for path in "x=1/logs", "x=1/logs/day=*/*.parquet":
        assert_same_rows(spec, tmp_path / path)
    assert "x" not in tfctr.io.Parquet(tmp_path / "x=1" / "logs").column_names


@pytest.mark.parametrize("name", ["log.tfrecord", "log.tfrecords-00000-of-00001.gz"])
def test_tfrecord(spec, tmp_path, name):
    path = tmp_path / name
    with tf.io.TFRecordWriter(str(path), "GZIP" if name.endswith("gz") else "") as writer:
        for record in RECORDS:
            example = tf.train.Example()
            feature = example.features.feature
            feature["day"].bytes_list.value.append(record["day"].encode())
            feature["tags"].bytes_list.value.extend(tag.encode() for tag in record["tags"])
            feature["y"].int64_list.value.append(record["y"])
            if record["id"]:
                feature["id"].int64_list.value.append(record["id"])
                feature["price"].float_list.value.append(record["price"])
            writer.write(example.SerializeToString())
    assert_same_rows(spec, path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(DataError, match="cannot be read"):
        spec.dataset(path)


def test_a_feature_that_only_late_records_have_is_a_column(tmp_path):
    with tf.io.TFRecordWriter(path := str(tmp_path / "log.tfrecord")) as writer:
        for name in ["early"] * 5000 + ["late"]:
            example = tf.train.Example()
            example.features.feature[name].int64_list.value.append(7)
            writer.write(example.SerializeToString())
    (block,) = tfctr.io.TFRecord(path).read(["late"])
    assert block.table["late"].to_pylist() == [None] * 5000 + [7]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"])
def test_avro(spec, tmp_path, codec):
    fastavro = pytest.importorskip("fastavro")
    if codec == "zstandard" and sys.version_info < (3, 14):
        pytest.importorskip("backports.zstd", reason="needs tfctr[avro]")
    types = [
        "string",
        ["null", "long"],
        ["null", "double"],
        {"type": "array", "items": "string"},
        "int",
    ]
    fields = [{"name": name, "type": kind} for name, kind in zip(ROWS, types, strict=True)]
    with (path := tmp_path / "log.avro").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "r", "fields": fields}, RECORDS, codec)
    assert_same_rows(spec, path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DataError, match=r"log\.avro cannot be read"):
        spec.dataset(path)


def test_raw_datasets(spec):
    columns = {
        "day": ROWS["day"],
        "id": [str(x or "") for x in ROWS["id"]],
        "price": np.array(ROWS["price"], np.float32),
        "tags": tf.ragged.constant(ROWS["tags"]),
    }
    rows = tf.data.Dataset.from_tensor_slices({**columns, "y": ROWS["y"]})
    pairs = tf.data.Dataset.from_tensor_slices((columns, ROWS["y"])).batch(3)
    for source in rows, rows.batch(3), pairs:
        assert_same_rows(spec, source)
    with pytest.raises(DataError, match="never ends"):
        spec.dataset(rows.repeat())
    with pytest.raises(DataError, match="encoded already"):
        spec.dataset(spec.dataset(ROWS))


def test_libfm_is_a_weighted_list(tmp_path):
    text = "1 3:0.5 7:2  # a note\n\n-1 qid:4 7:1e-1\t3:1\r\n+1\n"
    (path := tmp_path / "train.libsvm.gz").write_bytes(gzip.compress(text.encode()))
    spec = tfctr.FeatureSpec.infer(path, "label")
    batch = encode(spec, path)
    assert spec.fields[0].statistics.vocabulary == ("3", "7")
    assert batch["ids"].tolist() == [[2, 3, 0, 0], [3, 2, 0, 0], [0, 0, 0, 0]]
    np.testing.assert_allclose(batch["values"], [[0.5, 2, 0, 0], [0.1, 1, 0, 0], [1, 0, 0, 0]])
    assert labels_of(spec.dataset(path)).tolist() == [1, 0, 1]
    np.testing.assert_equal(encode(spec, {"features": ["3:.5|7:2", "7:0.1|3", ""]}), batch)
    with pytest.raises(DataError, match=r"row 1: .*with a bad weight"):
        spec.dataset({"features": ["3:much"]})


def test_a_libfm_line_is_never_cut(tmp_path):
    (path := tmp_path / "train.libfm").write_text("1 3:1 7:2\n0 3:1 7:1\n")
    spec = tfctr.FeatureSpec.from_json(tfctr.FeatureSpec.infer(path, "label").to_json())
    path.write_text("1 3:1 7:2\n0 3:1 7:1 9:1\n")
    with pytest.raises(DataError, match=r"train\.libfm, row 2: .* over 2 items.*`max_length`"):
        spec.dataset(path)
    with pytest.raises(DataError, match=r"row 3: .* over 2 items"):
        spec.dataset({"features": ["3:1", "3:1|7:2|", "3:1|7:1|9:1"]})

    served = cpp_loader.Model(tfctr.export(tfctr.models.FM(spec), tmp_path / "export"))
    assert served.score({"features": ["3:1|7:2|"]}).shape == (1,)
    with pytest.raises(RuntimeError, match="features has a list of over 2 items"):
        served.score({"features": ["3:1|7:1|9:1"]})


@pytest.mark.parametrize(
    ("line", "problem"),
    [("0 4:1", "has not 2 entries"), ("0 4:1 5:2", "other than 1"), ("0 4 5", "is not `label")],
)
def test_libfm_with_fields(tmp_path, line, problem):
    (path := tmp_path / "log.txt").write_text("1 0:1 5:1\n0 1:1 5:1\n")
    source = tfctr.io.LibFM(path, fields=["user", "item"])
    (block,) = source.read(["item", "user"])
    assert block.table.to_pydict() == {"item": ["5", "5"], "user": ["0", "1"]}
    path.write_text(f"1 0:1 5:1\n\n{line}\n")
    with pytest.raises(DataError, match=rf"log\.txt, line 3: '{line}'.* {problem}"):
        list(source.read(["item"]))


def test_published_layouts(tmp_path):
    files = {
        "train.txt": "\t".join(["1", "5", *[""] * 12, *['"68fd1e64'] * 26]) + "\n",
        "frappe.train.libfm": "-1 " + " ".join(f"{i}:1" for i in range(10)) + "\n",
        "ratings.dat": "1::9::5::978300760\n2::9::3::978300761\n2::8::1::978300762\n",
        "users.dat": "2::M::56::16::70072\n1::F::1::10::04806\n",
        "movies.dat": "8::Léon: A Film (1994)::Crime|Drama\n9::Up (2000)::Drama\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode("latin-1"))
    names = tfctr.datasets.avazu(tmp_path / "train.txt").spec.columns
    pd.DataFrame({"id": [2**63], "click": 0, **dict.fromkeys(names, 14102113)}).to_csv(
        tmp_path / "a"
    )

    for (source, spec), fields, labels in [
        (tfctr.datasets.criteo(tmp_path / "train.txt"), 39, [1]),
        (tfctr.datasets.avazu(tmp_path / "a"), 23, [0]),
        (tfctr.datasets.frappe(tmp_path / "frappe.train.libfm"), 10, [0]),
        (tfctr.datasets.movielens(tmp_path), 9, [1, 0]),
    ]:
        assert (len(spec.field_names), labels_of(spec.adapt(source).dataset(source)).tolist()) == (
            fields,
            labels,
        )
    (block,) = source.read(["zip", "genres"])
    assert block.table.to_pydict() == {
        "zip": ["04806", "70072"],
        "genres": ["Drama", "Crime|Drama"],
    }


def test_limits(spec, tmp_path):
    with pytest.raises(DataError, match=r"row 1: column 'day' .* longer than the limit"):
        spec.dataset({**ROWS, "day": ["x" * 2**21, "", "", ""]})
    with pytest.raises(DataError, match="10,001 columns; the limit is 10,000"):
        tfctr.FeatureSpec.infer({f"c{i}": [1] for i in range(10_001)})
    (tmp_path / "log.csv").write_text("a,b\n" + "1,2\n" * 300 + "1," + "x" * 2**22 + "\n")
    with pytest.raises(DataError, match="has a row of over 1,048,576 bytes"):
        tfctr.FeatureSpec.infer(tmp_path / "log.csv")


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """A SeaweedFS server on loopback. Gives its Arrow file system and a maker of URIs."""
    if not (weed := shutil.which("weed")):
        pytest.skip("needs SeaweedFS's `weed` on the PATH")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    names = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [weed, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={tmp_path}"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=8"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    keys = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "test-secret"}
    server = subprocess.Popen(
        command, env={**os.environ, **keys}, cwd=tmp_path, stderr=subprocess.DEVNULL
    )
    options = f"?region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{ports['s3.port']}"

    def uri(path):
        return f"s3://tester:test-secret@{path}{options}"

    try:
        while socket.socket().connect_ex(("127.0.0.1", ports["s3.port"])):
            assert server.poll() is None
            time.sleep(0.2)
        system, _ = pyarrow.fs.FileSystem.from_uri(uri("logs") + "&allow_bucket_creation=true")
        system.create_dir("logs")
        yield system, uri
    finally:
        server.kill()
        server.wait()


def test_s3(spec, s3):
    system, uri = s3
    pq.write_to_dataset(pa.table(ROWS), "logs/table", ["day"], filesystem=system)
    assert_same_rows(spec, uri("logs/table"))
    frame = pd.DataFrame(ROWS, dtype=object).assign(tags=list(map("|".join, ROWS["tags"])))
    for i in 0, 2:
        with system.open_output_stream(f"logs/part-{i}.csv.gz") as stream:
            stream.write(frame[i : i + 2].to_csv().encode())
    for pattern in "part-*.csv.gz", "part-?.csv.gz", "**/part-[0-9].*":
        assert_same_rows(spec, uri(f"logs/{pattern}"))
    with pytest.raises(FileNotFoundError, match=r"folder: s3://logs/none\.csv$"):
        spec.dataset(uri("logs/none.csv"))
