"""Reports, comparisons and the metrics that go with them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss, roc_auc_score

import tfctr
from tests.helpers import encode, randomize
from tfctr.evaluation._scored import Scored

HOSTILE = "<script>$x$&"


@pytest.fixture(scope="module")
def frame(log):
    frame = log[:1500].to_pandas().replace("tablet", HOSTILE)
    return frame.assign(w=1 + frame["hour"] % 3, outcome=frame["click"])


@pytest.fixture(scope="module")
def models(frame):
    spec = tfctr.FeatureSpec.infer(frame, "click", weight="w", exclude="outcome")
    pair = [tfctr.models.Linear(spec) for _ in range(2)]
    for seed, model in enumerate(pair):
        randomize(model, seed, scale=0.2)
    return pair


def scores_of(model, frame):
    return model(encode(model.spec, frame)).numpy()[:, 0].astype(np.float64)


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.integers(1, 3), st.integers(0, 2))))
def test_aucs_are_scikit_learns_with_ties_weights_and_groups(rows):
    p, y, w, g = np.array([(1, 0, 1, 0), (2, 1, 1, 0), *rows]).T
    scored = Scored(np.float32(p / 4), y * 1.0, w * 1.0, g, g)
    assert scored.auc() == pytest.approx(roc_auc_score(y, p, sample_weight=w))
    groups = [g == k for k in range(3) if len(set(y[g == k])) == 2]
    expected = [roc_auc_score(y[k], p[k], sample_weight=w[k]) for k in groups]
    np.testing.assert_allclose(scored.group_aucs()[0], expected, atol=1e-12)


def test_report(models, frame):
    report = tfctr.evaluate(models[0], frame, group="site", by="device")
    rows = frame.assign(p=scores_of(models[0], frame))

    def auc(part):
        return roc_auc_score(part.click, part.p, sample_weight=part.w)

    rate, loss = (
        np.average(rows.click, weights=rows.w),
        log_loss(rows.click, rows.p, sample_weight=rows.w),
    )
    assert (report.rows, report.auc, report.log_loss) == pytest.approx((1500, auc(rows), loss))
    baseline = log_loss(rows.click, [rate] * 1500, sample_weight=rows.w)
    assert report.normalized_entropy == pytest.approx(loss / baseline)
    assert report.calibration == pytest.approx(np.average(rows.p, weights=rows.w) / rate)
    sites = [part for _, part in rows.groupby("site")]
    assert report.group_auc == pytest.approx(
        np.average(list(map(auc, sites)), weights=[s.w.sum() for s in sites])
    )
    assert {k: v.auc for k, v in report.slices.items()} == pytest.approx(
        {k: auc(part) for k, part in rows.groupby("device")}
    )

    metrics = tfctr.metrics.NormalizedEntropy(), tfctr.metrics.Calibration()
    for part in rows[:100], rows[100:]:
        results = [float(metric(*part[["click", "p", "w"]].to_numpy().T)) for metric in metrics]
    assert results == pytest.approx([report.normalized_entropy, report.calibration], rel=1e-5)


def test_one_class_and_empty_slices_say_so(models, frame):
    report = tfctr.evaluate(models[0], frame, by="outcome")
    assert (report.slices[0].auc, report.slices["0"].calibration) == (None, None)
    assert "'0': no row is a click, so there is no AUC" in repr(report)
    assert "nan" not in repr(report).lower()
    assert (report.slices["7"].rows, report.slices["7"].log_loss) == (0, None)
    assert "no rows" in report.slices["7"]._repr_html_()
    with pytest.raises(ValueError, match="one class only"):
        tfctr.compare(*models, frame[frame.click == 1])


def test_values_and_names_stay_text_in_html(models, frame):
    spec = tfctr.FeatureSpec.infer(frame.rename(columns={"site": HOSTILE}))
    report = tfctr.evaluate(models[0], frame, by="device")._repr_html_()
    assert "<img" in report
    for page in report, spec._repr_html_():
        assert "<script>" not in page
        assert "&lt;script&gt;$x$&amp;" in page


def test_the_interval_is_as_wide_as_a_bootstraps(models, frame):
    result = tfctr.compare(*models, frame)
    y, w, (a, b) = frame.click.to_numpy(), frame.w.to_numpy(), (scores_of(m, frame) for m in models)

    def differences(counts):
        return [
            f(y, b, sample_weight=w * counts) - f(y, a, sample_weight=w * counts)
            for f in (roc_auc_score, log_loss)
        ]

    draws = np.random.default_rng(0).multinomial(1500, [1 / 1500] * 1500, size=200)
    spreads = np.std(list(map(differences, draws)), axis=0)
    for x, exact, spread in zip(
        (result.auc, result.log_loss), differences(1), spreads, strict=True
    ):
        assert x.difference == pytest.approx(exact, abs=1e-6)
        assert (x.high - x.low) / 2 == pytest.approx(1.96 * spread, rel=0.15)

    copies = pd.concat([frame.assign(request=range(1500))] * 4)
    grouped = tfctr.compare(*models, copies, group="request")
    assert grouped.auc == pytest.approx(result.auc, abs=1e-5)
    assert "no clear difference" in repr(tfctr.compare(models[0], models[0], frame))


def test_a_source_is_read_once(models, frame, tmp_path, monkeypatch):
    frame.to_parquet(tmp_path / "log.parquet")
    source, passes = tfctr.io.Parquet(tmp_path / "log.parquet"), []
    read = tfctr.io.Source.read

    def counted(self, columns, *args, **kwargs):
        passes.append(columns)
        return read(self, columns, *args, **kwargs)

    monkeypatch.setattr(tfctr.io.Source, "read", counted)
    tfctr.evaluate(models[0], source, group="site", by="device")
    tfctr.compare(*models, source)
    assert len(passes) == 2


def test_rows_keep_their_labels_across_blocks(models, frame):
    parts = [frame[:700], frame[700:1100], frame[1100:1101], frame[1101:]]
    assert tfctr.evaluate(models[0], parts).auc == pytest.approx(
        tfctr.evaluate(models[0], frame).auc
    )
