"""More formats, nested data, Python's rows, and the true cause of what cannot be read."""

import argparse
import gzip
import json
import pickle
import uuid
import zipfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import tfctr
from tests.helpers import encode_rows
from tfctr._cli import _reading
from tfctr.io import DataError, _cells
from tfctr.io._blank_rows import read_rows
from tfctr.io._open import open_source

ROWS = [
    {"at": "2024-05-01T23:00:00+09:00", "device": None, "cart": [], "y": 1},
    {"at": None, "device": {"os": "a", "app": {"v": 2}}, "cart": [{"id": 7}, {"id": 8}], "y": 0},
]
TEXT = {
    "at": ["2024-05-01T23:00:00+09:00", ""],
    "device.os": ["", "a"],
    "device.app.v": ["", "2"],
    "cart.id": ["", "7|8"],
    "y": ["1", "0"],
}
TABLE = pa.Table.from_pylist(ROWS)
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def text_of(source):
    source = open_source(source)
    blocks = list(source.read(source.column_names))
    return {
        name: [x for block in blocks for x in _cells.read_text(block, name, "|").to_pylist()]
        for name in source.column_names
    }


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def write_stream(path):
    with pa.ipc.new_stream(path, TABLE.schema) as writer:
        writer.write_table(TABLE, 1)


WRITERS = {
    "log.parquet": lambda path: pq.write_table(TABLE, path),
    "log.orc": lambda path: pyarrow.orc.write_table(TABLE, path),
    "log.feather": lambda path: pl.from_arrow(TABLE).write_ipc(path, compression="zstd"),
    "log.arrow": write_stream,
    "log.jsonl": lambda path: path.write_text("\ufeff" + LINES.replace("\n", "\r\n\n"), "utf-8"),
    "log.json.gz": lambda path: path.write_bytes(gzip.compress(LINES.strip().encode())),
}


@pytest.mark.parametrize("name", WRITERS)
def test_nested_data_gives_the_same_columns_in_every_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert text_of(tmp_path / name) == TEXT
    (block,) = open_source(tmp_path / name).read(["device.os"])
    assert len(block.filter(block.rows > 1)) == 1
    if not name.endswith(".gz"):
        with zipfile.ZipFile(tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(tmp_path / name, f"logs/{name}")
            archive.writestr(f"__MACOSX/logs/._{name}", "")
        assert text_of(tmp_path / "log.zip") == TEXT


@pytest.mark.parametrize(
    "source", [ROWS, TABLE, pd.DataFrame(ROWS), pl.from_arrow(TABLE)], ids=type
)
def test_nested_data_in_memory(source):
    assert text_of(source) == TEXT


def test_one_row_and_a_struct_that_is_excluded():
    assert text_of({"tags": ["a", "b"], "geo": {"x": 1}}) == {"tags": ["a|b"], "geo.x": ["1"]}
    assert text_of([{"x": [1, 2]}, {"x": [3]}]) == {"x": ["1", "2", "3"]}  # Two tables.
    spec = tfctr.FeatureSpec.infer(ROWS, "y", exclude=["device", "at"])
    assert spec.columns == ["cart.id"]


def test_avro_records_and_maps(tmp_path):
    fastavro = pytest.importorskip("fastavro")
    place = {"type": "record", "name": "place", "fields": [{"name": "city", "type": "string"}]}
    types = {"to": place, "from": ["null", "place"], "via": "place"}
    types |= {kind: {"type": "map", "values": kind} for kind in ("double", "string")}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    row = {"to": {"city": "a"}, "from": None, "via": {"city": "b"}}
    row |= {"double": {"k": 0.5, "l": 2}, "string": {"os": "x"}}
    with (path := tmp_path / "log.avro").open("wb") as stream:
        fastavro.writer(stream, {"type": "record", "name": "row", "fields": fields}, [row])
    cities = {"to.city": ["a"], "from.city": [""], "via.city": ["b"]}
    assert text_of(path) == {**cities, "double": ["k:0.5|l:2"], "string": ["os:x"]}
    assert [f.weighted for f in tfctr.FeatureSpec.infer(path).features[3:]] == [True, False]


def test_spark_vectors_and_uuids():
    dense = {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0, 3.5]}
    sparse = {"type": 0, "size": 3, "indices": [2], "values": [0.5]}
    assert text_of(pa.table({"x": [sparse, None, dense]})) == {"x": ["0|0|0.5", "", "1|2|3.5"]}
    known = uuid.UUID(int=2**127 + 256)
    for cells in [known, None], pa.array([None, known.bytes, None], pa.binary(16))[1:]:
        assert text_of({"x": cells}) == {"x": [str(known), ""]}


def test_json_whose_keys_and_types_change(file):
    early = '{"id": 1, "note": "%s"}\n' % ("x" * 1000) * 300
    late = '{"id": "a"}\n{"id": 2, "new": 0.5}\n'
    text = text_of(file("log.jsonl", early + late))
    assert (text["id"][-3:], text["new"][-3:]) == (["1", "a", "2"], ["", "", "0.5"])
    assert text_of(file("log.jsonl", f'{{"id": {2**64 - 1}}}')) == {"id": [str(2**64 - 1)]}
    for bad in "null", '{"id": ', "[1]":
        with pytest.raises(DataError, match=r"line 301: .* is no JSON object"):
            text_of(file("log.jsonl", f"{early}{bad}\n{late}"))
    with pytest.raises(DataError, match="has over 10,000 keys"):
        text_of(file("log.jsonl", json.dumps(dict.fromkeys(range(10_001), 1))))


def test_libffm_has_a_weighted_list_for_each_field(file):
    path = file("log.ffm", "1 0:3:1 2:9:0.5 0:4:2\n0 2:9:0.25\n" * 50)
    assert {k: x[:2] for k, x in text_of(path).items()} == {
        "label": ["1", "0"],
        "field_0": ["3:1|4:2", ""],
        "field_2": ["9:0.5", "9:0.25"],
    }
    spec = tfctr.FeatureSpec.infer(path, "label")
    assert encode_rows(spec, path)["values"][:2, -1].tolist() == [0.5, 0.25]
    with pytest.raises(DataError, match=r"line 1: .* a field beyond the 2 that are named"):
        text_of(tfctr.io.LibFFM(path, fields=["a", "b"]))


CAUSES = [
    ("log.txt", LINES, r"JSONLines\(path\), or --format jsonl"),
    ("log.txt", "1 3:1 7:0.5\n", "--format libfm"),
    ("log.libsvm", "1 0:3:1 1:7:0.5\n", "--format libffm"),
    ("log.json", json.dumps(ROWS, indent=1), "one JSON document"),
    ("log.json", pd.DataFrame(ROWS).to_json(), "orient='records', lines=True"),
    ("log.vw", "-1 |u u0 |a ad0 price:0.5\n", "Vowpal Wabbit"),
    ("log.txt", "y:0 site:0 ad:3\n" * 2, "slot:value"),
    ("log.dat", "1::9::5\n" * 2, "sep='::'"),
    ("log.txt", "x y\n1 0\n", "If ' ' parts its cells"),
    ("log.txt", "x\ty\n1\t0\n".encode("utf-16"), "--encoding utf-16"),
    ("log.xlsx", b"PK\3\4\0\0[Content_Types].xml", "read_excel"),
    ("part-0", b"PAR1\x15\x04\0", "--format parquet"),
    ("log.csv", gzip.compress(b"x,y\n"), "is compressed"),
    ("log.pkl", pickle.dumps(ROWS), "pickle"),
    ("log.parquet", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ("log.zip", "x,y\n", "no whole zip archive"),
]


@pytest.mark.parametrize(("name", "content", "cause"), CAUSES, ids=[x[2] for x in CAUSES])
def test_an_error_names_the_true_cause(file, name, content, cause):
    with pytest.raises(DataError, match=cause):
        list(open_source(file(name, content)).read(["label"]))


def test_a_zip_of_two_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("train.csv", "x\n1\n")
        archive.writestr("test.csv", "x\n2\n")
    with pytest.raises(DataError, match=r"holds 2 files, \['train.csv', 'test.csv'\]"):
        open_source(tmp_path / "log.zip")


def test_the_format_on_the_command_line(file):
    parser, path = argparse.ArgumentParser(), str(file("log.txt", LINES))
    _reading.add_arguments(parser)
    assert text_of(_reading.source(parser.parse_args([path, "--format", "NDJSON"]))) == TEXT
    with pytest.raises(ValueError, match="--delimiter is for delimited text"):
        _reading.source(parser.parse_args([path, "--format", "orc", "--delimiter", ";"]))


@pytest.mark.parametrize(
    ("end", "rows"),
    [
        ("Total,4,1\n", 2),
        ('Grand Total:,"$4.00",\n,,\n\n', 2),
        ("TOTAL,4\n", 2),
        ("Total,7,0\n", 3),  # A brand.
        ("Total,4,1\nb,1,1\n", 4),
        ("Total,1,0\nTotal,5,1\n", 4),
    ],
)
def test_a_closing_row_of_totals_is_no_data(file, end, rows):
    assert len(text_of(file("log.csv", "brand,price,y\na,1.5,1\nb,2.5,0\n" + end))["y"]) == rows


def test_as_many_columns_as_the_limit_allows(file):
    names = [f"a_rather_long_name_{i}" for i in range(10_000)]
    source = open_source(file("log.csv", ",".join(names) + "\n" + ",".join("1" * 10_000)))
    (block,) = read_rows(source, names, names[0])
    assert block.table.column_names == names
