"""Which files are read, and how several make one source."""

import gzip
import re
import traceback

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import tfctr
from tfctr.io import CSV, DataError
from tfctr.io._blank_rows import read_rows
from tfctr.io._files import find_files, without_secrets
from tfctr.io._source import Chain


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, content=""):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    return write


def cells(source, column, label=None):
    blocks = read_rows(source, [column], label)
    return [cell for block in blocks for cell in block.table[column].to_pylist()]


TREE = ["1.csv", "22.tsv", "a/3.csv", "a/b/4.csv", "out.csv/5.csv", "x[1]/_k=6/6.csv"]
HIDDEN = ["_SUCCESS", "_temporary/0/7.csv", "a/.8.csv", "a/9.csv._COPYING_"]


@pytest.mark.parametrize("prefix", ["", "./", "file://{}/"])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("logs", "123456"),
        ("logs/", "123456"),
        ("logs/*", "123456"),
        ("logs/**", "123456"),
        ("logs/**/*", "123456"),
        ("logs/**/*.csv", "13456"),
        ("**/4.csv", "4"),
        ("logs/*/*.csv", "35"),
        ("logs/*?.tsv", "2"),
        ("logs/[0-9].csv", "1"),
        ("logs/[^1]*.?sv", "25"),
        ("logs/{1,a/3}.csv", "13"),
        ("logs/x[1]", "6"),
        ("logs/x[1]/*/*.csv", "6"),
        ("logs/_temp*", "7"),
    ],
)
def test_globs_take_what_a_shell_and_spark_would(write, tmp_path, prefix, pattern, expected):
    for name in TREE + HIDDEN:
        write(f"logs/{name}", "x")
    files = find_files(prefix.format(tmp_path) + pattern)
    assert "".join(file.name.rpartition("/")[2][0] for file in files) == expected


def test_a_list_from_a_shell_may_hold_markers_and_empty_parts(write, tmp_path):
    write("logs/_SUCCESS", "{}")
    write("logs/_temporary/part.csv", "site,click\nb,1\nc,0\n")
    write("logs/0.csv")
    write("logs/1.csv.gz", gzip.compress(b""))
    write("logs/2.parquet")
    write("logs/3.csv", "site,click\na,1\nb,0\n")
    for source in "logs", "logs/*", sorted(tmp_path.glob("logs/*")):
        assert tfctr.FeatureSpec.infer(source, "click").num_rows == 2


@pytest.mark.parametrize(
    "source", ["lake", "lake/t", "lake/t/*/*.csv", "lake/t/day=1", ["lake/t/_delta_log"]], ids=str
)
def test_a_delta_table_is_refused(write, source):
    write("lake/t/_delta_log/0.json", "{}")
    write("lake/t/day=1/removed.csv", "a\n1\n")
    with pytest.raises(ValueError, match="lake/t is a Delta table"):
        find_files(source)
    assert len(find_files("lake/t/day=1/removed.csv")) == 1


@pytest.mark.parametrize("keys", ["me:hush", "me:hush/hush+=", "me:hush@hush", "me:hush hush#?"])
def test_no_error_shows_the_keys_of_a_uri(keys):
    uri = f"nothing://{keys}@bucket/logs/*.csv?token=hush"
    with pytest.raises(ValueError, match=re.escape("nothing://bucket/logs/*.csv")) as caught:
        find_files(uri)
    assert "hush" not in "".join(traceback.format_exception(caught.value))
    assert without_secrets(f"No {uri} here") == "No nothing://bucket/logs/*.csv here"


def test_a_column_that_only_later_files_have_is_used(write):
    write("logs/1.csv", "site,click\n" + "a,0\nb,1\n" * 50)
    write("logs/2.csv", "Site,device,click\n" + "a,phone,0\nb,tv,1\n" * 50)
    for source in "logs", tfctr.split("logs")[0]:
        spec = tfctr.FeatureSpec.infer(source, "click")
        assert spec.columns == ["site", "device"]
        assert sorted(spec.fields[1].statistics.vocabulary) == ["phone", "tv"]
    whole = CSV("logs")
    assert cells(whole, "device", "click") == [None] * 100 + ["phone", "tv"] * 50
    assert cells(Chain(whole.parts[:1], whole), "device") == [None] * 100


@pytest.mark.parametrize(
    ("content", "label", "message"),
    [
        ("site,price\na,1\n", "click", r"2\.csv has no column 'click'"),
        ("# Logs\n\nOf the shop.\n", None, r"2\.csv has no column 'site', and too little"),
        ("a,1,0\nb,2,1\n", None, r"2\.csv has no column 'site', and too little"),
        ("x,y,click\nb,2,1\n", "click", r"2\.csv has no column 'site', and too little"),
    ],
)
def test_an_odd_file_is_an_error(write, content, label, message):
    write("logs/1.csv", "site,price,click\na,1,0\n")
    write("logs/2.csv", content)
    with pytest.raises(DataError, match=message):
        cells(CSV("logs"), "site", label)
    with pytest.raises(DataError, match="has no column 'device'"):
        cells(CSV("logs"), "device")


def test_only_a_row_that_is_blank_in_every_column_is_skipped_and_only_with_a_label(write):
    write("log.csv", "rid,tags,click\nr1,a,1\nr2,,\n, ,\n")
    assert cells(CSV("log.csv"), "tags", "click") == ["a", ""]
    assert cells(CSV("log.csv"), "tags") == ["a", "", " "]


@pytest.mark.parametrize("rows", [["a", "", "b", ""], ["", "a"], [""]])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_empty_line_in_a_file_of_one_column_is_a_missing_value(write, rows, end):
    write("log.csv", end.join(["", "site", *rows, ""]))
    assert cells(CSV("log.csv"), "site") == rows


def test_small_files_make_one_block_and_are_parsed_once(write, monkeypatch):
    for i in range(40):
        write(f"logs/{i:02}.csv", f"site,price,click\na,1,0\nb,{i},1\n")
    opened, open_csv = [], pyarrow.csv.open_csv
    monkeypatch.setattr(pyarrow.csv, "open_csv", lambda *x: opened.append(x) or open_csv(*x))
    source = CSV("logs")
    spec = tfctr.FeatureSpec.infer(source, "click")
    for part in source, *tfctr.split(source, 0.5), *tfctr.split(source, 0.5, group="price"):
        assert len(list(part.read(["site"]))) == 1
    assert len(opened) == 40
    write("logs/17.csv", "site,price,click\na,1,0\nb,cheap,1\n")
    with pytest.raises(DataError, match=r"logs/17\.csv, row 2: column 'price' holds 'cheap'"):
        spec.dataset(source)


def test_a_table_that_lacks_every_column_read_keeps_its_rows():
    old = pa.table({"a": [1, 2], "b": [1, 2]})
    source = tfctr.split([old, old.append_column("c", pa.array([5, 6]))], 1e-9)[0]
    np.testing.assert_equal(cells(source, "c"), [None, None, 5, 6])
