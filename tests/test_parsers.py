"""Whatever the parsers of lists, amounts, times, libFM and libffm are given, they end well."""

import contextlib

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pyarrow as pa
import pytest

import tfctr
from tfctr.io import DataError, _lists
from tfctr.io._open import open_source


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.characters(codec="utf-8"), max_size=12).map(
        "".join
    )


NUMBERS = "0", "1", "12", "000", "9" * 25, "1e999", "nan", "-", ".", ",", " ", ":"
LISTS = made_of(*NUMBERS, *"[](){}'\"\\|\n", "None", "np.int64(", "a")
TIMES = made_of(
    *NUMBERS, *"/Tz+|$%(", "2024-05-01", "45418", "1714950000", "may", "pm", "days", "m"
)
LINES = made_of(*NUMBERS, *"\n\r\t\v\x1f\xa0#", " qid:1", "1 0:1:1", "0 3:1", " 2:3:4", " 5:1")
FEATURES = [
    (tfctr.MultiValued("x", max_length=2, separator=",", keep="last", padding="0"), LISTS),
    (tfctr.MultiValued("x", max_length=3, weighted=True, truncate=False), LISTS),
    (tfctr.Vector("x", 2), LISTS),
    (tfctr.Numeric("x", unit="$"), TIMES),
    (tfctr.Numeric("x", duration=True), TIMES),
    (tfctr.Timestamp("x", format="%d/%m/%y", zone="+09:00"), TIMES),
    (tfctr.Timestamp("x", format="serial"), TIMES),
]


@pytest.mark.parametrize(("feature", "texts"), FEATURES, ids=range(len(FEATURES)))
def test_any_cell_is_encoded_or_refused(feature, texts):
    spec = tfctr.FeatureSpec([feature]).adapt({"x": [""]})

    @hypothesis.given(texts)
    def check(text):
        with contextlib.suppress(DataError):
            batch = spec.encoder.encode_block(next(open_source({"x": [text]}).read(["x"])))
            assert 0 <= np.min(batch["ids"]) <= np.max(batch["ids"]) < spec.num_embeddings
            assert np.isfinite(batch["values"]).all()

    check()


@hypothesis.given(st.lists(LISTS | TIMES, min_size=1, max_size=30), st.sampled_from(["x", "date"]))
def test_any_column_is_inferred_or_refused(cells, name):
    with contextlib.suppress(DataError):
        assert tfctr.FeatureSpec.infer({name: cells}).num_rows == len(cells)


@hypothesis.given(st.lists(st.text("ab ,'\"\\[]{}():é", min_size=1), max_size=4))
def test_what_python_prints_is_read_back(items):
    assert _lists.plain(pa.array([str(items)]), "|").to_pylist() == ["|".join(items)]


@pytest.mark.parametrize("suffix", ["libfm", "ffm"])
@hypothesis.given(text=LINES)
def test_any_lines_give_rows_or_are_refused(tmp_path_factory, suffix, text):
    (path := tmp_path_factory.getbasetemp() / f"log.{suffix}").write_bytes(text.encode())
    with contextlib.suppress(DataError):
        source = open_source(path)
        rows = sum(map(len, source.read(source.column_names)))
        assert 0 < rows <= len(text.splitlines())
