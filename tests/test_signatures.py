"""What each signature takes and refuses, in the C++ loader."""

import os

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfctr
from tests import cpp_loader, gpu_kernels
from tests.helpers import encode, every_kind, randomize
from tfctr.io import _cells
from tfctr.layers import HCNet
from tfctr.serving import _examples

LOG, FEATURES = every_kind()
CANDIDATES = ["history", "vector", "count"]


@pytest.fixture(scope="module")
def spec():
    return tfctr.FeatureSpec(FEATURES, "click").adapt(LOG)


@pytest.fixture(scope="module")
def rows(spec):
    return cpp_loader.as_request(spec, every_kind(12, seed=1)[0])


@pytest.fixture(scope="module")
def model(spec):
    model = tfctr.models.DCNv2(spec, embedding_dim=4, hidden_units=[8], hcnet=HCNet(5000))
    randomize(model, scale=0.12)
    return model


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    return tfctr.export(model, tmp_path_factory.mktemp("export"), candidates=CANDIDATES)


@pytest.fixture(scope="module")
def served(path):
    return cpp_loader.Model(path)


def scores_of(model, spec, rows):
    scores = model(encode(spec, rows)).numpy()[:, 0]
    assert scores.std() > 1e-3
    return scores


def test_a_column_may_have_a_second_axis_of_one(served, model, spec, rows):
    for names in rows, ["item", "price"]:
        request = {k: x[:, None] if k in names and x.ndim == 1 else x for k, x in rows.items()}
        np.testing.assert_allclose(served.score(request), scores_of(model, spec, rows), atol=1e-6)


def test_a_list_may_be_padded_to_a_fixed_width(served, rows):
    padded = [[*text.split("|"), *[""] * 4][:4] for text in rows["history"]]
    np.testing.assert_equal(served.score({**rows, "history": padded}), served.score(rows))


def test_no_rows_give_no_scores(served, rows):
    assert served.score({name: x[:0] for name, x in rows.items()}).shape == (0,)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        *(("item", shape) for shape in [(), (1,), (11,), (1, 12), (6, 2), (12, 2), (12, 1, 1)]),
        *(("price", shape) for shape in [(1,), (1, 12), (12, 0)]),
        *(("vector", shape) for shape in [(36,), (12, 1), (3, 12), (1, 3), (12, 3, 1)]),
        *(("history", shape) for shape in [(1,), (4, 3), (12, 1, 1)]),
        ("time", (1,)),
    ],
)
def test_any_other_shape_is_an_error(served, rows, name, shape):
    with pytest.raises(RuntimeError, match=r"Input \w+ must have the shape \[batch|\[0\] != "):
        served.score({**rows, name: np.resize(rows[name], shape)})


def test_an_unreadable_timestamp_is_an_error(served, rows):
    with pytest.raises(
        RuntimeError, match=r"time holds what is no timestamp, in the rows(?!.*soon)"
    ):
        served.score({**rows, "time": ["soon"] * 12})


def example(**values):
    result = tf.train.Example()
    for name, value in values.items():
        items = value if isinstance(value, list) else [value]
        kind = {str: "bytes_list", float: "float_list", int: "int64_list"}[type(items[0])]
        field = getattr(result.features.feature[name], kind)
        field.value.extend(x.encode() if isinstance(x, str) else x for x in items)
    return result.SerializeToString()


def test_examples_convert_types_and_fill_gaps(served, model, spec):
    examples = [
        example(ip=3, price=3, count=3, vector=[1, 2, 3], history=["a", "b"], time=1714571100),
        example(ip=3.0, price=3.0, count=3.0, vector=[1.0, 2.0, 3.0], history="a|b")
        + example(time="2024-05-01T13:45:00Z", extra="ignored"),
        example(ip="9", price=0.5)
        + example(ip="3", price="3", count="3", vector=["1", "2", "3"], history=["b", "", "a"])
        + example(time="1 May 2024 1:45 PM"),
        b"",
    ]
    given = {"ip": "3", "price": 3, "count": 3, "vector": [1, 2, 3], "history": "a|b", "item": None}
    table = {k: [v] * 3 + [None] for k, v in {**given, "time": "2024-05-01 13:45"}.items()}
    scores = served.score({"examples": examples}, "examples")
    np.testing.assert_allclose(scores, scores_of(model, spec, table), atol=1e-6)
    np.testing.assert_allclose(served.score({"examples": [b""]}, "examples"), scores[3], atol=1e-6)

    np.testing.assert_equal(served.score({"inputs": examples}, "regress"), scores)
    classified = served.run("classify", {"inputs": examples})
    np.testing.assert_allclose(classified["scores"], np.stack([1 - scores, scores], 1), atol=1e-6)
    assert classified["classes"].tolist() == [[b"0", b"1"]] * 4


@pytest.mark.parametrize("values", [{"item": ["a", "b"]}, {"vector": [1.0]}, {"count": [1, 2]}])
def test_an_example_with_too_many_or_few_values_is_an_error(served, values):
    with pytest.raises(RuntimeError, match=f"An example must have.*{next(iter(values))}"):
        served.score({"examples": [example(**values)]}, "examples")


def test_floats_are_the_categories_that_they_are_in_a_file():
    rng = np.random.default_rng(0)
    scattered = rng.normal(size=3000) * 10.0 ** rng.integers(-12, 24, 3000)
    rounded = [round(x, k % 8) for k, x in enumerate(rng.normal(0, 100, 3000))]
    edges = [51.50735, 1e-4, 1e-5, -1e-6, 1e-7, 1048576.25, 2**63, np.inf, -np.inf, np.nan, -0.0]
    numbers = np.float32([*edges, *scattered, *rounded, *2.0 ** np.arange(-80, 80)])
    spec = tfctr.FeatureSpec([tfctr.Categorical("x")]).adapt({"x": ["a"]})
    (block,) = spec.open({"x": numbers}).read(["x"])
    parsed = _examples.parse(spec.fields, [example(x=float(x)) for x in numbers])["x"]
    assert [x.decode() for x in parsed.numpy()] == _cells.read_text(block, "x").to_pylist()


def test_booleans_and_gaps_in_examples_score_as_in_a_file(tmp_path):
    table = {
        "flag": [True, False] * 2,
        "flags": [[True], [False, True]] * 2,
        "id": [1, 0] * 2,
        "lat": np.float32([51.50735, 1e-5] * 2),
        "n": ["NA", "2", " null", "3"],
    }
    kinds = (
        tfctr.Categorical,
        tfctr.MultiValued,
        tfctr.Categorical,
        tfctr.Categorical,
        tfctr.Numeric,
    )
    spec = tfctr.FeatureSpec([kind(name) for kind, name in zip(kinds, table, strict=True)])
    model = tfctr.models.Linear(spec.adapt(table))
    randomize(model)
    examples = [
        example(flag=1, flags=1, id=1, lat=51.50735, n="NA"),
        example(flag=0, flags=[0, 1], id=0, lat=1e-5, n=2),
    ]
    path = tfctr.export(model, tmp_path)
    scores = cpp_loader.Model(path).score({"examples": examples}, "examples")
    np.testing.assert_allclose(scores, scores_of(model, spec, table)[:2], atol=1e-6)
    assert cpp_loader.ops(path) <= cpp_loader.ALLOWED_OPS


def test_parsing_examples_is_linear_in_the_columns():
    def numbers_computed(width):
        row = {f"x{i}": ["a"] for i in range(width)}
        spec = tfctr.FeatureSpec(map(tfctr.Categorical, row)).adapt(row)

        @tf.function(autograph=False)
        def count(examples):
            _examples.parse(spec.fields, examples)
            ops = examples.graph.get_operations()
            return tf.add_n([tf.size(y) for op in ops for y in op.outputs])

        return int(count(tf.constant([example(**row)] * 8)))

    assert numbers_computed(200) < 10.5 * numbers_computed(20)


def as_ranking(rows, candidates):
    """Three contexts with four candidates each, and the same as twelve plain rows."""
    ranking = {
        k: x.reshape(3, 4, *x.shape[1:]) if k in candidates else x[:3] for k, x in rows.items()
    }
    return ranking, {k: x if k in candidates else x[:3].repeat(4, axis=0) for k, x in rows.items()}


def test_rank_equals_tiled_rows(served, rows):
    ranking, tiled = as_ranking(rows, CANDIDATES)
    expected = served.score(tiled).reshape(3, 4)
    np.testing.assert_allclose(served.score(ranking, "rank"), expected, atol=1e-6)
    for name, wrong in {"count": ranking["count"][:, :1], "item": rows["item"]}.items():
        with pytest.raises(RuntimeError, match=r"must have the shape \[batch"):
            served.score({**ranking, name: wrong}, "rank")


def own_model(spec):
    inputs = spec.inputs()
    fields = tfctr.layers.FieldEmbedding(spec, 3)(inputs)
    memory = HCNet(99, use_bias=False)(inputs["keys"], fields)
    x = keras.layers.Flatten()(keras.layers.Concatenate(axis=1)([memory, fields]))
    x = keras.layers.Dense(5, "tanh")(x) * 2
    return keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(keras.layers.Dropout(0.5)(x)))


@pytest.mark.parametrize(
    "build",
    [
        lambda spec: tfctr.models.MemoNet(
            spec, hidden_units=[8], hcnet=HCNet(99, restore="attentive", key_fields=[1, 4])
        ),
        lambda spec: tfctr.models.DCNv2(
            spec, hidden_units=[8], projection_dim=2, num_experts=2, embed_dense=False
        ),
        own_model,
    ],
    ids=["attentive key fields", "mixture", "functional"],
)
def test_rank_in_other_models(build, spec, rows, tmp_path):
    model, candidates = build(spec), ["item", "time", "price"]
    randomize(model, scale=0.15)
    path = tfctr.export(model, tmp_path, candidates=candidates)
    ranking, tiled = as_ranking(rows, candidates)
    scores = cpp_loader.Model(path).score(ranking, "rank")
    np.testing.assert_allclose(scores.ravel(), scores_of(model, spec, tiled), atol=1e-5)
    assert not gpu_kernels.off_the_device(path)


def test_ops_are_pinned_and_run_on_a_gpu(path):
    assert not cpp_loader.ops(path) - cpp_loader.ALLOWED_OPS
    assert not gpu_kernels.off_the_device(path)


@pytest.mark.skipif(
    "TFCTR_OLD_RUNTIME" not in os.environ,
    reason="set TFCTR_OLD_RUNTIME to the libtensorflow_cc.so.2 of an older TensorFlow",
)
def test_an_older_runtime_agrees(path, served, rows):
    old = cpp_loader.Model(path, library=os.environ["TFCTR_OLD_RUNTIME"])
    examples = {"examples": [example(ip=3, price=2.5, history=["a", "b"])]}
    ranking = as_ranking(rows, CANDIDATES)[0]
    for signature, request in {
        "serving_default": rows,
        "examples": examples,
        "rank": ranking,
    }.items():
        expected = served.score(request, signature)
        np.testing.assert_allclose(old.score(request, signature), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "error", "shrinks"), [("float16", 1e-4, 1.6), ("int8", 2e-3, 2.3)]
)
def test_smaller_tables(model, spec, rows, path, tmp_path, dtype, error, shrinks):
    small = tfctr.export(model, tmp_path, table_dtype=dtype)
    scores = cpp_loader.Model(small).score(rows)
    np.testing.assert_allclose(scores, scores_of(model, spec, rows), atol=error)
    assert not gpu_kernels.off_the_device(small)
    assert not cpp_loader.ops(small) - cpp_loader.ALLOWED_OPS

    weights = model.count_params() * 4
    tables = sum(np.prod(w.shape) * 4 for w in model.weights if w.name == "table")
    sizes = [os.path.getsize(f"{p}/variables/variables.data-00000-of-00001") for p in (path, small)]
    assert weights > tables > shrinks * (tables - (sizes[0] - sizes[1]))


def test_xla_pads_to_its_sizes_and_needs_the_flag(model, spec, rows, tmp_path):
    path = tfctr.export(model, tmp_path, xla_batch_sizes=[5, 2])
    expected, served = scores_of(model, spec, rows), cpp_loader.Model(path, xla=True)
    for count in 1, 12:
        scores = served.score({name: x[:count] for name, x in rows.items()})
        np.testing.assert_allclose(scores, expected[:count], atol=1e-5)
    with pytest.raises(RuntimeError, match="XLA compilation disabled"):
        cpp_loader.Model(path).score(rows)


def test_products_are_kept_apart_from_their_biases(spec, rows, tmp_path):
    model = tfctr.models.DNN(spec, hidden_units=(6, 5), batch_norm=False)
    randomize(model, scale=0.3)
    folder = tfctr.export(model, tmp_path)
    functions = cpp_loader.meta_graph(folder).graph_def.library.function
    assert sum(node.name.endswith("/unfused") for f in functions for node in f.node_def) == 3
    assert cpp_loader.ops(folder) <= cpp_loader.ALLOWED_OPS

    expected = scores_of(model, spec, rows)
    np.testing.assert_allclose(cpp_loader.Model(folder).score(rows), expected, atol=1e-6)
    request = {name: tf.constant(x) for name, x in rows.items()}
    reply = tf.saved_model.load(folder).signatures["serving_default"](**request)
    np.testing.assert_allclose(reply["probability"], expected, atol=1e-6)
