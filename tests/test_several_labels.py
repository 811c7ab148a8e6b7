"""Exporting, judging and explaining models of several labels, of rates and of numbers."""

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import tfctr
from tests import cpp_loader
from tests.helpers import encode, randomize
from tfctr.serving import Client

RNG, ROWS = np.random.default_rng(0), 1500
LOG = pd.DataFrame({name: RNG.choice(list("abcdef"), ROWS) for name in ("user", "item", "slot")})
LOG["click"] = (RNG.random(ROWS) < 0.3).astype(int)
LOG["paid up"] = np.where(LOG["click"], RNG.random(ROWS) < 0.4, np.nan)
LOG["seconds"] = 20 * (LOG["item"] == "a") + RNG.normal(size=ROWS)
LOG["views"] = RNG.integers(1, 9, ROWS)
LOG["ctr"] = RNG.binomial(LOG["views"], 0.3) / LOG["views"]
LABELS = ["click", "paid up", tfctr.Regression("seconds"), tfctr.Rate("ctr")]
NAMES = ["click", "paid up", "seconds", "ctr"]
FEATURES = [tfctr.Categorical(name) for name in ("user", "item", "slot")]


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec(FEATURES, LABELS, "views").adapt(LOG)


def own_model(spec, seed=0):
    inputs = spec.inputs()
    x = keras.layers.Flatten()(tfctr.layers.FieldEmbedding(spec, 3)(inputs))
    x = tfctr.layers.CrossLayerV2()(x)
    model = keras.Model(
        inputs, {t.name: t.head()([keras.layers.Dense(1)(x)]) for t in spec.targets}
    )
    randomize(model, seed)
    return model


@pytest.fixture(scope="module")
def model(spec):
    return own_model(spec)


@pytest.fixture(scope="module")
def expected(model, spec):
    return {name: y.numpy()[:, 0] for name, y in model(encode(spec, LOG)).items()}


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    return tfctr.export(model, tmp_path_factory.mktemp("several"), candidates=["item"])


def assert_scores(scores, expected, rows=slice(None)):
    assert scores.keys() == expected.keys()
    for name in scores:
        np.testing.assert_allclose(scores[name], expected[name][rows], rtol=1e-4, atol=1e-5)


def test_each_signature_has_an_output_for_each_label(path, spec, expected):
    served, rows = cpp_loader.Model(path), cpp_loader.as_request(spec, LOG[:5])
    assert_scores(served.run("serving_default", rows), expected, slice(5))
    examples = tfctr.serving._requests.as_examples(rows)
    assert_scores(served.run("examples", {"examples": examples}), expected, slice(5))
    assert set(tfctr.serving.load(path).signatures) == {"serving_default", "examples", "rank"}


def test_scorer_and_client(path, expected):
    stand_in = pytest.importorskip("tests.stand_in", exc_type=ImportError)
    with stand_in.serve("m", f"{path}/..") as (rest, rpc):
        clients = [Client(f"http://127.0.0.1:{rest}", "m"), Client(f"grpc://127.0.0.1:{rpc}", "m")]
        for predictor in tfctr.serving.load(path), *clients:
            scores = predictor.predict(LOG)
            assert predictor.outputs == list(scores) == NAMES
            assert_scores(scores, expected)
            ranked = predictor.rank(LOG[:3], LOG[:3])
            assert_scores({name: x.diagonal() for name, x in ranked.items()}, expected, slice(3))


def test_xla(model, expected, tmp_path):
    path = tfctr.export(model, tmp_path, xla_batch_sizes=[16])
    assert_scores(tfctr.serving.load(path).predict(LOG[:20]), expected, slice(20))


def test_a_ready_model(spec, tmp_path):
    model = tfctr.models.DeepFM(spec, embedding_dim=2, hidden_units=[4])
    randomize(model)
    expected = {name: y.numpy()[:, 0] for name, y in model(encode(spec, LOG[:7])).items()}
    ranked = tfctr.serving.load(tfctr.export(model, tmp_path, candidates=["item"])).rank(
        LOG[:7], LOG[:7]
    )
    assert_scores({name: x.diagonal() for name, x in ranked.items()}, expected)
    assert list(tfctr.evaluate(model, LOG[:50])) == NAMES
    assert tfctr.explain.interactions(model, LOG[:50], label="seconds").method == "fm"


def test_outputs_must_say_which_label_they_are(spec, tmp_path):
    inputs = spec.inputs()
    x = tfctr.layers.LinearTerm(spec)(inputs)
    outputs = [keras.layers.Activation("sigmoid", name=name)(x) for name in ("ctr", "click", "x")]
    assert list(tfctr.evaluate(keras.Model(inputs, outputs[:2]), LOG[:50])) == ["click", "ctr"]
    for unnamed in outputs, outputs[2], {"like": outputs[0]}:
        with pytest.raises(ValueError, match=r"a dict of \[batch, 1\] by label"):
            tfctr.export(keras.Model(inputs, unnamed), tmp_path)


def test_a_report_for_each_label(model, expected):
    reports, w = tfctr.evaluate(model, LOG, by="slot"), LOG["views"]
    known = LOG["click"] == 1
    paid = LOG["paid up"][known], expected["paid up"][known]
    assert (reports["click"].rows, reports["paid up"].rows) == (ROWS, known.sum())
    assert reports["paid up"].auc == pytest.approx(
        metrics.roc_auc_score(*paid, sample_weight=w[known])
    )
    assert sum(part.rows for part in reports["paid up"].slices.values()) == known.sum()

    impressions = np.repeat([1, 0], ROWS), np.tile(expected["ctr"], 2).astype(float)
    counts = np.concatenate([w * LOG["ctr"], w * (1 - LOG["ctr"])])
    assert (reports["ctr"].auc, reports["ctr"].log_loss) == pytest.approx(
        [f(*impressions, sample_weight=counts) for f in (metrics.roc_auc_score, metrics.log_loss)],
        abs=1e-4,  # Rounding breaks some ties.
    )

    seconds = reports["seconds"]
    figures = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    assert (seconds.rmse, seconds.mae, seconds.r2) == pytest.approx(
        [f(LOG["seconds"], expected["seconds"], sample_weight=w) for f in figures], rel=1e-5
    )
    assert seconds.auc is None
    assert "RMSE" in seconds._repr_html_()
    assert tfctr.evaluate(model, LOG[~known], by="slot")["paid up"].rows == 0


def test_comparisons_pair_labels_by_name(model, spec):
    other, reports = own_model(spec, seed=1), tfctr.evaluate(model, LOG)
    results = tfctr.compare(model, other, LOG)
    assert list(results) == NAMES
    assert results["ctr"].auc.first == reports["ctr"].auc
    rmse = results["seconds"].rmse
    assert rmse.low < rmse.second - reports["seconds"].rmse < rmse.high
    assert "RMSE" in repr(results["seconds"])

    alone = tfctr.models.Linear(tfctr.FeatureSpec(FEATURES[:1], "click").adapt(LOG))
    assert list(tfctr.compare(model, alone, LOG)) == ["click"]
    numbers = tfctr.FeatureSpec(FEATURES, tfctr.Regression("seconds")).adapt(LOG)
    with pytest.raises(ValueError, match="do not predict the same thing"):
        tfctr.compare(alone, tfctr.models.Linear(numbers, task="regression"), LOG)


def test_an_export_is_judged_as_its_model_is(model, path):
    export = tfctr.serving.load(path)
    ours, theirs = (tfctr.evaluate(x, LOG) for x in (model, export))
    for name in NAMES:
        figures = [(r[name].rows, r[name].log_loss or r[name].rmse) for r in (ours, theirs)]
        assert figures[0] == pytest.approx(figures[1], rel=1e-5)
    assert tfctr.compare(export, model, LOG)["ctr"].auc.difference == pytest.approx(0, abs=1e-4)
    with pytest.raises(ValueError, match=r"must be a keras\.Model, what tfctr\.serving\.load"):
        tfctr.evaluate(path, LOG)
    with pytest.raises(ValueError, match=r"must be a keras\.Model with a layer that holds"):
        tfctr.explain.permutation_importance(export, LOG)


def test_a_regression_model_is_judged_by_its_errors():
    spec = tfctr.FeatureSpec(FEATURES, "seconds").adapt(LOG)
    report = tfctr.evaluate(tfctr.models.Linear(spec, task="regression"), LOG)
    assert (report.rmse, report.r2) == pytest.approx((LOG["seconds"].std(ddof=0), 0), abs=1e-4)


def test_explanations(model):
    found = tfctr.explain.permutation_importance(model, LOG)
    assert list(found) == NAMES
    assert set(found["paid up"].auc) == set(found["seconds"].rmse) == {"user", "item", "slot"}
    assert "RMSE" in repr(found["seconds"])
    assert len(tfctr.explain.interactions(model, LOG).top(3)) == 3
