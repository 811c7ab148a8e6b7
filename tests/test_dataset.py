"""Batching, shuffling, labels and weights."""

import concurrent.futures
import dataclasses
import threading

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfctr
from tests.helpers import encode, encode_rows, labels_of
from tfctr.data import _records, _rows
from tfctr.data._shards import Worker
from tfctr.io import DataError, _progress, _source


@pytest.fixture(scope="module", autouse=True)
def _small_windows():
    """Makes a few thousand rows span several windows, and spill to disk."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_records, "MEMORY_BYTES", 1000)
        patch.setattr(_records, "_WINDOW_BYTES", 60_000)
        yield


def numbered(rows, **options):
    """A dataset whose labels are the numbers of its rows."""
    log = {"x": np.zeros(rows), "row": np.arange(rows) + 2}
    return tfctr.FeatureSpec([tfctr.Numeric("x")], "row").adapt(log).dataset(log, **options)


@given(st.integers(1, 9000), st.integers(50, 3000), st.booleans())
def test_every_row_comes_once(rows, batch_size, shuffle):
    dataset = numbered(rows, batch_size=batch_size, shuffle=shuffle)
    sizes = [len(y) for _, y in dataset]
    assert len(dataset) == len(sizes)
    assert set(sizes[:-1]) <= {batch_size}
    order = labels_of(dataset)
    np.testing.assert_equal(np.sort(order) if shuffle else order, np.arange(rows) + 2)


def test_shuffling_mixes_a_sorted_file_in_every_batch():
    for _, rows in numbered(40_000, batch_size=500, shuffle=True):
        deciles = np.histogram(rows, 10, (0, 40_002))[0]
        assert deciles.min() > 20


def test_a_seed_fixes_the_order_of_each_epoch():
    first, again, other = (numbered(5000, shuffle=True, seed=seed) for seed in (0, 0, 1))
    epochs = labels_of(first), labels_of(first)
    assert not np.array_equal(*epochs)
    np.testing.assert_equal((labels_of(again), labels_of(again)), epochs)
    assert not np.array_equal(labels_of(other), epochs[0])


def test_structure_of_batches():
    log = {"x": ["a", "b"], "y": [1, 0], "w": [0.5, 2]}
    spec = tfctr.FeatureSpec.infer(log, label="y", weight="w")
    ((x, y, w),) = spec.dataset(log)
    assert x.keys() == spec.inputs().keys()
    assert (y.numpy().tolist(), w.numpy().tolist()) == ([[1], [0]], pytest.approx([0.4, 1.6]))
    assert spec.label_statistics.mean == pytest.approx(0.2)
    for unlabelled in spec.dataset({"x": ["a"]}), spec.dataset(log, labels=False):
        assert unlabelled.element_spec.keys() == x.keys()

    with pytest.raises(DataError, match="no column 'y'"):
        spec.dataset({"x": ["a"]}, shuffle=True)
    with pytest.raises(DataError, match="row 2: column 'w' holds -1"):
        spec.dataset({**log, "w": [1, -1]})


def test_past_the_cache_every_row_still_comes_once_and_mixed(monkeypatch):
    monkeypatch.setattr(_rows, "MEMORY_BYTES", 0)
    for shuffle in False, True:
        dataset = numbered(6000, batch_size=500, shuffle=shuffle, max_cache_bytes=40_000)
        order = labels_of(dataset)
        np.testing.assert_equal(np.sort(order) if shuffle else order, np.arange(6000) + 2)
    assert np.histogram(order[:500], 5, (0, 6002))[0].min() > 50


def test_a_changed_file_is_noticed(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("x,y\na,1\nb,0\n")
    dataset = tfctr.FeatureSpec.infer(path, "y").dataset(path, batch_size=4)
    path.write_text("y,x\n0,a\n0,b\n1,c\n")
    assert labels_of(dataset).tolist() == [0, 0, 1]
    path.unlink()
    assert labels_of(dataset).tolist() == [0, 0, 1]
    path.write_text("x,y\n" + "a,1\n" * 9)
    with pytest.raises(tf.errors.OpError, match=r"log\.csv has been replaced"):
        labels_of(dataset)


def test_down_sampling_keeps_probabilities_true(tmp_path):
    rng = np.random.default_rng(0)
    log = {"x": rng.choice(["a", "b"], 200_000)}
    log["y"] = rng.random(200_000) < np.where(log["x"] == "a", 0.01, 0.05)
    spec = tfctr.FeatureSpec.infer(log, "y")
    batches = spec.dataset(log, 1024, shuffle=True, negative_rate=0.1)
    labels = labels_of(batches)
    assert (labels.sum(), len(labels)) == (log["y"].sum(), pytest.approx(25_400, rel=0.03))
    model = tfctr.models.Linear(spec)
    model.fit(batches, epochs=10, verbose=0)
    scores = tfctr.serving.load(tfctr.export(model, tmp_path)).predict({"x": ["a", "b"]})
    np.testing.assert_allclose(scores, [0.01, 0.05], rtol=0.15)
    with pytest.raises(ValueError, match="1 without a binary label"):
        spec.dataset(log, labels=False, negative_rate=0.1)


def test_a_long_pass_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(_progress, "_SECONDS", 0)
    numbered(10)
    assert "Reading The table: 10 rows" in capsys.readouterr().err


def test_the_negatives_follow_the_seed():
    log = {"x": np.arange(400), "y": np.arange(400) % 10 == 0}
    spec = tfctr.FeatureSpec([tfctr.Categorical("x", min_count=1)], "y").adapt(log)

    def kept(seed=None):
        return (
            next(iter(spec.dataset(log, seed=seed, negative_rate=0.5)))[0]["ids"].numpy().tolist()
        )

    assert kept(1) == kept(1) != kept(2)
    drawn = [[keras.utils.set_random_seed(seed), kept()] for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]


@pytest.mark.parametrize("cached", [True, False])
@pytest.mark.parametrize("shuffle", [True, False])
def test_rows_that_are_appended_wait_for_the_next_dataset(tmp_path, monkeypatch, cached, shuffle):
    monkeypatch.setattr(_rows, "MEMORY_BYTES", 0)
    (path := tmp_path / "log.csv").write_text("x,y\n" + "".join(f"a,{i}\n" for i in range(300)))
    spec = tfctr.FeatureSpec([tfctr.Categorical("x")], "y").adapt(path)
    dataset = spec.dataset(path, 64, shuffle=shuffle, max_cache_bytes=None if cached else 4000)
    for more in "b,-5\n" * 100, "half a ro" * cached:
        with path.open("a") as file:
            file.write(more)
        assert sorted(labels_of(dataset)) == list(range(300))


@pytest.mark.parametrize("files", [1, 2])
def test_workers_share_a_transformed_dataset_and_the_scale_of_its_weights(files):
    log = {"x": np.zeros(100), "row": np.arange(100) + 2, "w": np.repeat([1.0, 3.0], 50)}
    spec = tfctr.FeatureSpec([tfctr.Numeric("x")], "row", "w").adapt(log)
    parts = [{k: x[rows] for k, x in log.items()} for rows in np.split(np.arange(100), files)]
    dataset = spec.dataset(parts, 20).map(lambda x, y, w: (x, -y, w)).prefetch(1)
    posted, barrier = {}, threading.Barrier(2, timeout=60)

    def work(number):
        def gather(x):
            posted[number] = x
            barrier.wait()
            return [np.stack([posted[0], posted[1]]), barrier.wait()][0]

        batches, steps, _ = dataset.for_worker(Worker(number, 2, 1, gather))
        assert steps == len(batches) == 5
        return {int(y): float(w) for _, [y], w in batches.unbatch().as_numpy_iterator()}

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        first, second = pool.map(work, range(2))
    assert len(first) == len(second) == 50
    assert first | second == dict(zip(-log["row"], log["w"] / 2, strict=True))


def test_wide_rows_are_encoded_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(_source, "MAX_SLOTS_AT_ONCE", 7000)
    log = {"x": ["a|b"] * 50, "row": np.arange(50) + 2}
    spec = tfctr.FeatureSpec([tfctr.MultiValued("x", max_length=1000)], "row").adapt(log)
    sizes, usual = [], spec.encoder.encode_block
    spec.encoder.encode_block = lambda block: [sizes.append(len(block)), usual(block)][1]
    np.testing.assert_equal(labels_of(spec.dataset(log)), log["row"])
    assert max(sizes) == 7


@given(st.integers(1, 9000), st.integers(50, 3000))
def test_a_filled_epoch_has_whole_batches_and_every_row(rows, batch_size):
    dataset = numbered(rows, batch_size=batch_size, shuffle=True).filled()
    batches = [y.numpy()[:, 0] for _, y in dataset]
    assert list(map(len, batches)) == [min(rows, batch_size)] * len(dataset)
    order = np.concatenate(batches)
    np.testing.assert_equal(np.sort(order[:rows]), np.arange(rows) + 2)
    np.testing.assert_equal(order[rows:], order[: len(order) - rows])


@given(st.integers(0, 99))
def test_rows_that_are_kept_as_ids_come_back_whole(seed):
    def day(words, seed):
        rng = np.random.default_rng(seed)
        log = {name: rng.choice(["", "7.0", " 7", "é", "e\u0301", *words], 40) for name in "abc"}
        price = np.where(rng.random(40) < 0.2, np.nan, rng.normal(size=40))
        return {
            **log,
            "price": price,
            "time": rng.choice(["", "2024-05-01 13:45", "2025-01-03"], 40),
        }

    features = [
        tfctr.Categorical("a"),
        tfctr.Numeric("price", buckets=3),
        tfctr.Categorical("b", share="a"),
        tfctr.Timestamp("time"),
        tfctr.Categorical("c", min_count=99),
    ]
    spec = tfctr.FeatureSpec(features).adapt(day("xy", seed)).extended(day("yz", seed + 1))
    later = day("xyzw", seed + 2)
    assert spec.dataset(later).rows.dtype.itemsize == 4 * len(spec.fields)
    batch = encode(spec, later)
    for name, expected in encode_rows(spec, later).items():
        np.testing.assert_array_equal(batch[name], expected, strict=True)


def test_a_subclass_keeps_the_values_that_it_encodes():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Halved(tfctr.Numeric):
        @classmethod
        def encode_all(cls, *arguments):
            encoded = super().encode_all(*arguments)
            return encoded._replace(values=encoded.values / 2)

    log = {"x": [1.0, 2.0]}
    assert (
        encode(tfctr.FeatureSpec([Halved("x")]).adapt(log), log)["values"].tolist() == [[0.5]] * 2
    )
