"""DIN and BST, and a model of one's own on a sequence, from a raw log to an export."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import roc_auc_score

import tfctr
from tests import cpp_loader
from tests.helpers import encode, randomize
from tests.test_sharing import work
from tfctr import Categorical, FeatureSpec, Sequence, layers, models
from tfctr.serving import _rank
from tfctr.training._recipe import Recipe

RNG = np.random.default_rng(0)
PASTS = [RNG.choice(list("abcdef"), n) for n in RNG.integers(1, 5, size=1024)]
LOG = {"item": RNG.choice(list("abcdef"), 1024), "history": list(map("|".join, PASTS))}
LOG["item"][::2] = [past[-1] for past in PASTS[::2]]
LOG["click"] = np.array([past[-1] for past in PASTS]) == LOG["item"]
LOG["kind"] = np.char.upper(LOG["item"])
LOG["kinds"] = [history.upper() for history in LOG["history"]]
SHARES = {"history": "item", "kinds": "kind"}
SMALL = {"hidden_units": [16], "embedding_dim": 8, "counts": False, "batch_norm": False}


@pytest.fixture(scope="module")
def spec():
    sequences = [Sequence(name, share=owner, max_length=4) for name, owner in SHARES.items()]
    return FeatureSpec([*map(Categorical, SHARES.values()), *sequences], "click").adapt(LOG)


@pytest.mark.parametrize("kind", [models.DIN, models.BST])
def test_it_learns_what_only_the_order_tells(kind, spec):
    model = kind(spec, learning_rate=0.03, embedding_l2=0, **SMALL)
    model.compile(jit_compile=False)
    batch = encode(spec, LOG)
    model.fit(batch, LOG["click"] * 1.0, batch_size=64, epochs=8, verbose=0)
    repeated = np.array([item in past[:-1] for item, past in zip(LOG["item"], PASTS, strict=True)])
    assert roc_auc_score(LOG["click"][repeated], model(batch).numpy()[repeated]) > 0.95


def own(spec, **_):
    inputs, embedding = spec.inputs(), layers.FieldEmbedding(spec, 8, pool=False)
    slots = embedding(inputs)
    items, mask = embedding.sequence(slots, inputs, "history")
    interest = layers.TargetAttention([4, 3])(embedding.field(slots, "item"), items, mask)
    return tfctr.Model(inputs, keras.layers.Dense(1, "sigmoid")(interest))


@pytest.mark.parametrize(
    ("build", "most"),
    [(models.DIN, 0.95), (own, 0.99), (lambda spec, **o: models.BST(spec, num_blocks=2, **o), 1)],
)
def test_rank_scores_as_tiled_rows_do_with_less_work(build, most, spec):
    model = build(spec, **SMALL)
    randomize(model, scale=0.3)
    tiled = {k: np.repeat(x[:2], 30) if k in SHARES else x[:60] for k, x in LOG.items()}
    batch, n = encode(spec, tiled), tf.constant(30)
    expected, whole, _ = work(lambda x: model(x, training=False), batch)
    scores, shared, _ = work(lambda x: _rank.run(model, spec, ["item", "kind"], x, n), batch)
    assert expected.std() > 1e-4
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    assert shared <= most * whole


def test_a_model_of_ones_own_saves_grows_and_serves_padded_and_empty_histories(spec, tmp_path):
    model = own(spec)
    randomize(model)
    rows = {"item": list("abc"), "kind": list("ABC"), "history": ["", "b|a", "a|b|c|d|e"]}
    rows["kinds"] = ["", "B|", "A|B|C|D|E"]
    expected = model(encode(spec, rows))[:, 0]
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    grown = tfctr.grow(model, spec.extended({**rows, "history": ["new|new"] * 3}))
    assert grown.get_weights()[0].shape[0] == spec.num_embeddings + 1
    path = tfctr.export(grown, tmp_path / "export", candidates=["item", "kind"])
    padded = {name: [(x.split("|") + [""] * 7)[:7] for x in rows[name]] for name in SHARES}
    np.testing.assert_allclose(cpp_loader.Model(path).score(rows | padded), expected, atol=1e-6)
    assert cpp_loader.ops(path) - cpp_loader.ALLOWED_OPS == set()


@pytest.mark.parametrize("kind", [models.DIN, models.BST])
def test_a_spec_without_a_candidates_history_is_explained(kind):
    spec = FeatureSpec([Categorical("item"), Sequence("history")], "click").adapt(LOG)
    with pytest.raises(ValueError, match=r"tfctr.Sequence\('history', share='item_id'\)"):
        kind(spec)


@pytest.mark.parametrize(
    ("labels", "exclude", "kind"),
    [("click", [], models.DIN), (["click", "other"], ["history", "kinds"], models.MMoE)],
)
def test_train_chooses_by_what_the_log_has(labels, exclude, kind, monkeypatch):
    monkeypatch.setattr(Recipe, "run", lambda self, spec, source, parts, makes: makes)
    log = {**LOG, "other": ~LOG["click"]}
    makes = tfctr.train(log, labels, exclude=[*exclude, *["other"] * (labels == "click")])
    assert type(makes[0].build()) is kind
