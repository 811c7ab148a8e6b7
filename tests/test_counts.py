"""Counts against a plain tally, and the ways in which a label could reach its own row."""

import keras
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfctr
from tests.helpers import encode
from tfctr._utils import _bloom
from tfctr.layers import BucketRanks, Counts
from tfctr.layers._count_table import Entries, Tally

COMBINATIONS = [["user"], ["item"], ["user", "item"]]


def day(rows=3000, seed=0, users=40):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(
        {"user": rng.integers(users, size=rows), "item": rng.integers(9, size=rows)}
    ).assign(noise=rng.integers(10**6, size=rows), w=rng.uniform(0.5, 3, rows))
    return log.assign(click=rng.random(rows) < (1 + log.user % 4) / 6, time=rng.gamma(2, 9, rows))


def spec_of(log, label="click", weight=None):
    features = [
        *map(tfctr.Categorical, ["user", "item"]),
        tfctr.Categorical("noise", hash_buckets=999),
    ]
    return tfctr.FeatureSpec(features, label, weight).adapt(log)


def counted(spec, *logs, **options):
    layer = Counts(spec, COMBINATIONS, **options)
    for log in logs:
        layer.update(spec.dataset(log))
    return layer


def read(layer, log, training=False):
    """`[rows, combinations, 2, labels]`: the rate, and then the count."""
    x = layer(encode(layer.spec, log), training=training).numpy()
    return x.reshape(len(log), len(layer.combinations), 2, -1)


def test_it_is_the_formula_on_weighted_sums_for_each_label():
    log, new = day(), day(50, seed=1, users=50)
    spec = spec_of(log, ["click", tfctr.Regression("time")], "w")
    layer, w = counted(spec, log, smoothing=3), log.w / log.w.mean()
    x = read(layer, new)
    p, mean = (np.average(log[name], weights=w) for name in ("click", "time"))
    z = (log.time - mean) / np.sqrt(np.average((log.time - mean) ** 2, weights=w))
    for k, fields in enumerate(COMBINATIONS):
        same = (new[fields].to_numpy()[:, None] == log[fields].to_numpy()).all(axis=2)
        same = same * 7 / 8
        n = same @ w
        rate = (same @ (w * log.click) + 3 * p) / (n + 3)
        expected = np.log(rate / (1 - rate)) - np.log(p / (1 - p)), same @ (w * z) / (n + 3)
        np.testing.assert_allclose(x[:, k, 0].T, expected, atol=1e-4)
        floor = layer.floors.numpy()[k, 0]
        assert np.ptp(x[:, k, 1, 0] - np.maximum(np.log1p(n), floor) / 2) < 1e-4


def test_a_new_value_among_frequent_ones_is_no_outlier():
    log = day(20_000)
    layer = counted(spec_of(log), log)
    new, known = read(layer, log[:9].assign(item=99)), read(layer, log, training=True)
    assert not new[:, 1:, 0].any()
    assert (new[:, :, 1] > known[:, :, 1].min(axis=0) - 0.06).all()


def test_a_count_is_centred_in_training_and_in_scoring():
    log = day(20_000)
    layer = counted(spec_of(log), log)
    training, scoring = (read(layer, log, mode)[:, :, 1, 0] for mode in (True, False))
    np.testing.assert_allclose(training.mean(axis=0), 0, atol=2e-3)
    np.testing.assert_allclose((scoring - training)[:, 0].mean(), 0, atol=0.01)


def test_rows_with_many_copies_are_scored_on_what_they_were_trained_on():
    log = day(20_000).assign(noise=lambda rows: rows.noise % 2)
    layer = counted(spec_of(log), log)
    np.testing.assert_allclose(read(layer, log)[:, 2], read(layer, log, True)[:, 2], atol=1e-5)


@settings(max_examples=6)
@given(st.integers(0, 999), st.sampled_from([200, 10**6]))
def test_a_label_never_reaches_its_row_or_its_copies(row, max_keys):
    """Not when rows are replayed beside new ones, after its rare user has entered the spec."""
    monday = pd.concat([day(1000, users=1500)] * 2).iloc[:1500].reset_index(drop=True)
    tuesday = pd.concat([day(1000, seed=1, users=1500), monday.iloc[[row] * 3].assign(item=99)])
    old, seen = spec_of(monday), []
    new = old.extended(tuesday)
    for click in False, True:
        flipped = monday.assign(click=monday.click.mask(monday.index % 1000 == row, click))
        counted(old, flipped, max_keys=max_keys).save_own_variables(store := {})
        layer = Counts(new, COMBINATIONS, max_keys=max_keys)
        layer.build()
        layer.load_own_variables(store)
        layer.update(new.dataset([flipped, tuesday]))
        seen.append(read(layer, monday[row : row + 1], training=True))
    np.testing.assert_allclose(*seen, atol=1e-5)


def test_the_last_bits_of_a_computed_value_change_neither_a_fold_nor_an_identity():
    """An optimized graph, or another processor, rounds `1 / n` and `asinh` differently."""
    log = day(500).assign(tags=lambda x: ["a|" * (1 + n % 7) for n in x.noise])
    features = [tfctr.MultiValued("tags"), tfctr.Numeric("time", continuous=True)]
    spec = tfctr.FeatureSpec([tfctr.Categorical("user"), *features], "click").adapt(log)
    layer, (x, y) = Counts(spec, [["user"]]), next(iter(spec.dataset(log, 500)))
    layer.update([(x, y)])
    for factor in 1 - 2e-7, 1 + 2e-7:
        other = {**x, "values": x["values"] * factor}
        np.testing.assert_array_equal(layer(other, training=True), layer(x, training=True))
        assert layer.update([(other, y)]) == 0


def test_no_row_is_counted_twice():
    monday, tuesday = day(), day(seed=1)
    spec = spec_of(monday)
    layer, once = counted(spec, monday[:1000]), counted(spec, [monday, tuesday])
    replays = monday.sample(frac=1), monday, [tuesday, monday[500:]]
    assert [layer.update(spec.dataset(rows)) for rows in replays] == [2000, 0, 3000]
    np.testing.assert_allclose(read(layer, monday), read(once, monday), atol=1e-5)


@pytest.mark.parametrize("how", ["negatives", "arrays", "endless", "class weights", "raw"])
def test_fit_counts_every_row_once_however_it_gets_them(how):
    log = day(1000)
    spec = spec_of(log)
    inputs, layer = spec.inputs(), Counts(spec, COMBINATIONS)
    model = tfctr.Model(inputs, keras.layers.Dense(1, "sigmoid")(layer(inputs)))
    model.compile("sgd", "binary_crossentropy")
    for seed in range(2):
        x, options = {
            "negatives": (spec.dataset(log, negative_rate=0.3, seed=seed), {}),
            "arrays": (encode(spec, log), {"y": log.click.to_numpy(), "batch_size": 500}),
            "endless": (spec.dataset(log, 400).repeat(), {"steps_per_epoch": 7}),
            "class weights": (spec.dataset(log), {"class_weight": {0: 1, 1: 9}}),
            "raw": (log, {}),
        }[how]
        model.fit(x, verbose=0, **options)
    np.testing.assert_allclose(read(layer, log), read(counted(spec, log), log), atol=1e-5)


def test_negatives_that_were_sampled_for_a_click_do_not_give_it_away():
    log = day(4000).assign(user=np.arange(4000) // 2, click=np.arange(4000) % 2 == 0)
    log["item"] = np.where(log.click, log.item // 2, log.item)
    x = read(counted(spec_of(log), log), log, training=True)[:, :, 0, 0]
    assert not x[:, 0].any()
    assert np.corrcoef(x[:, 1], log.click)[0, 1] > 0.3


def test_a_full_table_keeps_the_frequent_keys():
    log = day(6000, users=3000)
    spec = spec_of(log)
    small, large = (read(counted(spec, log, max_keys=size), log) for size in (800, 10**6))
    np.testing.assert_allclose(small[:, 1], large[:, 1], atol=1e-5)
    assert np.mean(small[:, 0, 0] == 0) > 0.5 > np.mean(large[:, 0, 0] == 0)


def test_workers_end_with_the_counts_of_all_the_rows():
    log = day()
    spec, sent = spec_of(log), []
    Counts(spec, COMBINATIONS).update(
        spec.dataset(log[:1000]), gather=lambda x: sent.append(x) or [x]
    )
    layer = Counts(spec, COMBINATIONS)
    layer.update(spec.dataset(log[1000:]), gather=lambda x: [sent.pop(0), x])
    np.testing.assert_allclose(read(layer, log), read(counted(spec, log), log), atol=1e-5)
    assert layer.update(spec.dataset(log)) == 0


@pytest.mark.parametrize("shape", ["repeats", "sorted", "few rows"])
def test_random_labels_stay_random_and_calibrated(shape):
    def log(rows, seed):
        rng, step = np.random.default_rng(seed), np.arange(rows)
        sizes = (6, 5, 2) if shape == "few rows" else (3000, 200, 30)
        columns = {f"f{i}": (size ** rng.random(rows)).astype(int) for i, size in enumerate(sizes)}
        columns["f2"] = step * 30 // rows if shape == "sorted" else columns["f2"]
        return pd.DataFrame({**columns, "y": rng.random(rows) < 0.2})

    rows = log(12_000, 0)
    rows = pd.concat([rows, rows[:3000]]) if shape == "repeats" else rows
    spec = tfctr.FeatureSpec(map(tfctr.Categorical, ["f0", "f1", "f2"]), "y").adapt(rows)
    model = tfctr.models.DNN(spec, counts=True, hidden_units=[16])
    for _ in range(2):
        model.fit(rows, verbose=0)
    report = tfctr.evaluate(model, log(20_000, 1))
    assert report.auc == pytest.approx(0.5, abs=0.015)
    assert report.calibration == pytest.approx(1, abs=0.06)
    assert report.normalized_entropy < 1.015


def test_counts_are_saved_grown_exported_and_brought_up_to_date(tmp_path):
    monday, tuesday = day(users=200), day(seed=1, users=300)
    model = tfctr.models.DNN(spec_of(monday), hidden_units=[8])
    model.fit(monday, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    grown = tfctr.grow(loaded, loaded.spec.extended(tuesday))
    scores = model(encode(model.spec, monday))[:, 0]
    np.testing.assert_allclose(grown(encode(grown.spec, monday))[:, 0], scores, atol=1e-6)

    newcomers = tuesday[tuesday.user >= 200]
    user = grown.get_layer("counts").combinations.index(["user"])
    assert not read(grown.get_layer("counts"), newcomers)[:, user, 0].any()
    grown.fit(tuesday, verbose=0)
    assert read(grown.get_layer("counts"), newcomers)[:, user, 0].all()
    path = tfctr.export(grown, tmp_path / "export", candidates=["item"])
    expected = grown(encode(grown.spec, newcomers))[:, 0]
    np.testing.assert_allclose(tfctr.serving.load(path).predict(newcomers), expected, atol=1e-5)


def test_exact_keys_tell_unseen_values_apart():
    log = {"x": ["a", "a", "b", "c"]}
    plain, exact = (encode(tfctr.FeatureSpec.infer(log, exact_keys=k), log) for k in (False, True))
    np.testing.assert_equal(exact["ids"], plain["ids"])
    assert [len(np.unique(batch["keys"])) for batch in (plain, exact)] == [2, 3]


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1), st.sampled_from([4, 64, 1024]))
def test_the_filter_of_rows_never_forgets(keys, length):
    words, keys = np.zeros(64, np.int64), np.array(keys)
    _bloom.add(words, keys)
    assert _bloom.holds(_bloom.resized(words, length), keys).all()
    assert _bloom.holds(words, np.arange(1000) + 7777).mean() < 0.05


def test_bucket_ranks():
    log = {"a": [1, 2, 3, 4, None], "site": list("abcde"), "b": [9, 9, 7, 7, 7]}
    features = [tfctr.Numeric("a"), tfctr.Categorical("site"), tfctr.Numeric("b")]
    spec = tfctr.FeatureSpec(features).adapt(log)
    expected = np.array([[-3, -1, 1, 3, 0], [2, 2, -2, -2, -2]]).T / 8 * np.sqrt(12)
    np.testing.assert_allclose(BucketRanks(spec)(encode(spec, log)), expected, atol=1e-6)


@given(st.integers(1, 400), st.integers(0, 99))
def test_a_full_tally_keeps_the_heaviest_entries_of_any_combination(capacity, seed):
    rng = np.random.default_rng(seed)
    keys = rng.choice(rng.integers(-(2**52), 2**52, 100) << 11, 900) + rng.integers(1, 4, 900)
    entries = Entries(keys, rng.random((900, 2, 2), np.float32))
    tally = Tally(capacity, entries.take(np.arange(300)).by_combination(4))
    tally.add(entries.take(np.arange(300, 900)).by_combination(4))

    totals = pd.DataFrame(entries.sums.reshape(-1, 4)).groupby(keys).sum()
    heaviest = totals.loc[totals[[0, 2]].max(axis=1).nlargest(capacity).index].sort_index()
    kept = tally.entries()
    kept = kept.take(np.argsort(kept.keys))
    np.testing.assert_equal(kept.keys, heaviest.index)
    np.testing.assert_allclose(kept.sums.reshape(-1, 4), heaviest, rtol=1e-5)
