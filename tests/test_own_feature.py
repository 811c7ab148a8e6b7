"""A user's kind of feature, in a user's model, goes the whole way."""

import pathlib

import keras
import numpy as np
import pytest

import tfctr
from tests import own_feature, own_model
from tests.helpers import encode
from tests.own_feature import Magnitude


def day(seed, sites):
    rng = np.random.default_rng(seed)
    views = np.where(rng.random(2048) < 0.1, np.nan, 10 ** rng.uniform(0, 4, 2048))
    clicks = rng.random(2048) < np.where(views > 100, 0.8, 0.2)
    return {"views": views, "site": rng.choice(list(sites), 2048), "click": clicks}


def test_it_trains_saves_reloads_grows_exports_and_ranks(tmp_path):
    monday, tuesday = day(0, "ab"), day(1, "bc")
    spec = tfctr.FeatureSpec.infer(monday, "click", overrides=[Magnitude("views", base=10)])
    assert "digits in base 10" in str(spec)
    rows = {"views": [None, 0, 50, 500, 1e9], "site": ["a"] * 5}
    assert encode(spec, rows)["ids"][:, 0].tolist() == [0, 1, 2, 3, 4]

    model = own_model.NFM(spec, learning_rate=0.05, batch_norm=False)
    model.fit(spec.dataset(monday, shuffle=True), epochs=3, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert (loaded.spec.features, str(loaded.spec)) == (spec.features, str(spec))
    grown = tfctr.grow(loaded, loaded.spec.extended(tuesday))
    assert grown.spec.num_embeddings == spec.num_embeddings + 1

    scorer = tfctr.serving.load(tfctr.export(grown, tmp_path / "export", candidates=["views"]))
    scores = model(encode(spec, rows)).numpy()[:, 0]
    assert scores[3] > 0.6 > 0.4 > scores[2]
    np.testing.assert_allclose(scorer.predict(rows), scores, atol=1e-5)
    np.testing.assert_allclose(scorer.rank({"site": "a"}, rows), scores, atol=1e-5)


@pytest.mark.parametrize("module", [own_feature, own_model])
def test_each_is_short_and_uses_public_names(module):
    text = pathlib.Path(module.__file__).read_text()
    assert len(text.splitlines()) < 60
    assert "._" not in text


def test_a_spec_with_an_undefined_kind_says_what_to_import():
    text = tfctr.FeatureSpec([Magnitude("views")]).to_json().replace("Magnitude", "Absent")
    with pytest.raises(ValueError, match=r"'views' is of the kind 'Custom>Absent'. Import"):
        tfctr.FeatureSpec.from_json(text)
