"""Against the real TensorFlow Recommenders, in a process that has Keras 2 switched on."""

import importlib.util
import os

import pytest

from tests.helpers import python

SCRIPT = """
import sys

import keras, numpy as np, tensorflow as tf, tensorflow_recommenders as tfrs, tf_keras
from sklearn.metrics import log_loss, roc_auc_score

import tfctr
from tests.helpers import encode, every_kind, randomize
from tfctr.integrations.tfrs import RankingModel

keras.utils.set_random_seed(0)
x0, x = np.random.default_rng(0).normal(size=(2, 4, 6)).astype("float32")
for rank in None, 2:
    theirs = tfrs.layers.dcn.Cross(rank, bias_initializer="random_normal")
    ours = tfctr.layers.CrossLayerV2(rank)
    expected, _ = theirs(x0, x), ours(x0, x)
    ours.set_weights(theirs.get_weights())
    np.testing.assert_allclose(ours(x0, x), expected, atol=1e-6)

log, features = every_kind(2048)
log["w"] = 1 + 3 * log["click"] * (log["ip"] % 2)
spec = tfctr.FeatureSpec(features, "click", "w").adapt(log)
for name, options in ("MemoNet", {"batch_norm": True, "dropout": 0.1}), ("DeepFM", {}):
    model = getattr(tfctr.models, name)(spec, hidden_units=[8], **options)
    ranking = RankingModel(model)
    ranking.compile(tf_keras.optimizers.Adam(0.01))
    history = ranking.fit(spec.dataset(log, 128, shuffle=True), epochs=2, verbose=0).history
    assert history["regularization_loss"][-1] > 0

    scores = tfctr.serving.load(tfctr.export(model, sys.argv[1])).predict(log)
    assert roc_auc_score(log["click"], scores) > 0.8
    loss = ranking.evaluate(spec.dataset(log, 2048), return_dict=True, verbose=0)["loss"]
    weighted = log_loss(log["click"], scores, sample_weight=log["w"])
    np.testing.assert_allclose(loss, weighted, rtol=1e-3)
print("done")
"""


@pytest.mark.skipif(
    not importlib.util.find_spec("tensorflow_recommenders"), reason="needs tfctr[tfrs]"
)
def test_models_train_under_tfrs_and_cross_weights_carry_over(tmp_path):
    assert python(SCRIPT, tmp_path, env={**os.environ, "TF_USE_LEGACY_KERAS": "1"}) == "done\n"
