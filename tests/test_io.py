"""Files as people save them read like clean ones, or fail with the cause."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfctr
from tests.helpers import encode, labels_of
from tfctr.io import CSV, DataError

CLEAN = "site,price,click\nNA,1.5,1\n00501,,0\n,3,0\n501,2,1\n"
ROWS = {"site": ["NA", "00501", None, "501"], "price": [1.5, None, 3, 2], "click": [1, 0, 0, 1]}
FEATURES = [tfctr.Categorical("site", min_count=1), tfctr.Numeric("price")]


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec(FEATURES, label="click").adapt(ROWS)


@pytest.fixture
def file(tmp_path):
    def write(content, name="log.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def assert_reads_like_clean(spec, source):
    np.testing.assert_equal(encode(spec, source), encode(spec, ROWS))
    np.testing.assert_equal(labels_of(spec.dataset(source)), ROWS["click"])


SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "no final newline": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "lines of spaces": CLEAN.replace("1\n", "1\n  \n"),
    "title": "Clicks in May\n\n" + CLEAN,
    "padded title": "Clicks in May,,\n" + CLEAN,
    "header in capitals": CLEAN.replace("site,price,click", "SITE,Price,Click"),
    "signed labels": CLEAN.replace(",0\n", ",-1\n"),
    "worded labels": CLEAN.replace(",0\n", ",No\n").replace(",1\n", ",TRUE\n"),
    "other order, index and notes": (
        ',click,note,price,site\n0,1,"a, b",1.5,NA\n1,0,"x\ny",NaN,00501\n2,0,,3.0,\n3,1,,2,501.0\n'
    ),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_of_a_file(spec, file, content):
    assert_reads_like_clean(spec, file(content))


def test_blank_spreadsheet_rows_are_scored_but_not_trained_on(spec, file):
    path = file(CLEAN.replace("1\n", "1\n,,\n"))
    ((x, y),) = spec.dataset(path)
    np.testing.assert_equal(
        (x["ids"].numpy(), y[:, 0].numpy()), (encode(spec, ROWS)["ids"], ROWS["click"])
    )
    padded = {name: [cells[0], None, *cells[1:], None] for name, cells in ROWS.items()}
    np.testing.assert_equal(encode(spec, path), encode(spec, padded))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables(spec, make):
    assert_reads_like_clean(spec, make(ROWS))


def test_gzip_parquet_and_globs(spec, file, tmp_path):
    assert_reads_like_clean(spec, file(gzip.compress(CLEAN.encode()), "log.csv.gz"))
    pq.write_table(pa.table(ROWS), tmp_path / "log.parquet")
    assert_reads_like_clean(spec, tmp_path / "log.parquet")
    file("site,price,click\nNA,1.5,1\n00501,,0\n", "part-1.csv")
    file("click,site,price\n0,,3\n1,501,2\n", "part-2.csv")
    assert_reads_like_clean(spec, tmp_path / "part-*.csv")


def test_options(spec, file):
    text = CLEAN.partition("\n")[2].replace(",", "|").replace(".", ",")
    path = file(text.encode("utf-16"))
    options = {"delimiter": "|", "decimal": ",", "encoding": "utf-16"}
    assert_reads_like_clean(spec, CSV(path, columns=list(ROWS), **options))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", r"log\.csv is empty"),
        ("site,price,click\n", r"log\.csv has no rows"),
        ("site,price,click\n,,\n", r"log\.csv has only blank rows"),
        ("site,click\na,1\n", r"log\.csv has no column 'price'. Its columns are 'site', 'click'"),
        ("site,price,price,click\na,1,2,1\n", "2 columns named 'price'"),
        (CLEAN + "a,cheap,1\n", r"log\.csv, row 5: column 'price' holds 'cheap'"),
        (CLEAN + "a,1,maybe\n", r"log\.csv, row 5: column 'click' holds 'maybe'"),
        (CLEAN + "a,1,2\n", r"log\.csv, row 5: column 'click' holds '2'"),
        (CLEAN + "a,1,-1\n", r"row 5: column 'click' holds '-1'"),
        (CLEAN + "a,1,\n", r"row 5: column 'click' is empty"),
        (CLEAN + "a,1\n", r"log\.csv cannot be read.*Row #6.*Expected 3 columns, got 2"),
        (CLEAN + '"a,1,1\nb,2,0\nc",3,1\n', "is not closed on its line"),
        (CLEAN.encode() + "é,1,1\n".encode("cp1252"), "is not utf-8 text"),
    ],
)
def test_bad_files(spec, file, content, message):
    with pytest.raises(DataError, match=message):
        spec.dataset(file(content))


def test_cut_off_gzip(spec, file):
    with pytest.raises(DataError, match=r"log\.csv\.gz cannot be read"):
        spec.dataset(file(gzip.compress(CLEAN.encode())[:-12], "log.csv.gz"))


def test_bad_sources(spec, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere\.csv"):
        spec.dataset(tmp_path / "nowhere.csv")
    with pytest.raises(FileNotFoundError, match="an empty folder"):
        spec.dataset(tmp_path)
    with pytest.raises(TypeError, match="Received: int"):
        spec.dataset(3)
    with pytest.raises(DataError, match="differ in length"):
        spec.dataset({"site": ["a"], "price": [1, 2]})
