"""Samples of real logs, from the folder that `TFCTR_DATA` names. They are not in the repository."""

import os
import pathlib

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import tfctr
from benchmarks import data
from tests import cpp_loader

FOLDER = pathlib.Path(os.environ.get("TFCTR_DATA", "data"))

pytestmark = pytest.mark.skipif(
    not (FOLDER / "criteo.tsv.gz").exists(),
    reason="set TFCTR_DATA to a folder with the Criteo, Avazu and coupon samples",
)


def numeric_columns(name):
    split = data.load(name, [FOLDER], seed=0)
    spec = tfctr.FeatureSpec.infer(split.train, split.label)
    return {f.name for f in spec.features if isinstance(f, tfctr.Numeric)}, spec.left_out


def test_infer():
    assert numeric_columns("criteo") == ({f"I{i}" for i in range(1, 14)}, {})
    numeric, left_out = numeric_columns("avazu")
    assert not numeric & {"C1", "C14", "C17", "C19", "C20", "C21"}
    assert list(left_out) == ["id"]
    assert numeric_columns("coupon")[1] == {"toCoupon_GEQ5min": "constant"}


@pytest.mark.parametrize(
    ("name", "model"), [("criteo", "MemoNet"), ("avazu", "FM"), ("coupon", "DCNv2")]
)
def test_from_the_raw_file_to_the_servers_loader(name, model, tmp_path):
    split = data.load(name, [FOLDER], seed=0)
    spec = tfctr.FeatureSpec.infer(split.train, split.label)
    model = getattr(tfctr.models, model)(spec)
    model.fit(spec.dataset(split.train, shuffle=True), epochs=2, verbose=0)
    scores = model.predict(spec.dataset(split.valid), verbose=0)[:, 0]
    assert roc_auc_score(split.valid[split.label].to_pylist(), scores) > 0.68
    served = cpp_loader.score_rows(tfctr.export(model, tmp_path), spec, split.valid)
    np.testing.assert_allclose(served, scores, atol=1e-5)
