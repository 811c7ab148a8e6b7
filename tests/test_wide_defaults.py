"""Defaults whose cost follows the width of the log."""

import numpy as np
import pytest
import tensorflow as tf

import tfctr
from tests.helpers import GENERAL_MODELS
from tfctr import models


def wide(fields):
    log = {f"c{i}": np.arange(8) % (2 + i % 3) for i in range(fields)}
    features = list(map(tfctr.Categorical, log))
    return tfctr.FeatureSpec(features, "y").adapt({**log, "y": np.arange(8) % 2})


def long_lists(length):
    items = ["|".join(map(str, range(length)))] * 8
    log = {"items": items, "site": list("abababab"), "y": np.arange(8) % 2}
    features = [tfctr.MultiValued("items", max_length=length), tfctr.Categorical("site")]
    return tfctr.FeatureSpec(features, "y").adapt(log)


def cost(model):
    """The weights outside the tables, and the largest tensor that is computed for one row."""
    row = {
        name: tf.TensorSpec([1, *t.shape[1:]], t.dtype) for name, t in model.spec.tensors.items()
    }
    graph = tf.function(model).get_concrete_function(row).graph
    shapes = [x.shape for op in graph.get_operations() for x in op.outputs]
    largest = max(shape.num_elements() or 0 for shape in shapes if shape.rank and shape[0] == 1)
    return np.array([sum(np.prod(w.shape) for w in model.weights if w.name != "table"), largest])


@pytest.fixture(scope="module", params=[wide, long_lists])
def specs(request):
    return request.param(120), request.param(960)


@pytest.mark.parametrize("name", GENERAL_MODELS)
def test_eight_times_the_width_costs_about_eight_times_as_much_at_most(name, specs):
    narrow, broad = (cost(getattr(models, name)(spec)) for spec in specs)
    assert (broad <= 9 * narrow).all()


def test_a_narrow_log_and_an_explicit_or_saved_none_keep_every_cross():
    narrow, broad = wide(50), wide(101)
    assert models.DCNv2.Options(narrow).projection_dim is None
    assert models.MemoNet.Options(narrow).hcnet.key_fields is None
    assert models.DCNv2.Options(broad).projection_dim == 64
    full = models.DCNv2(broad, projection_dim=None, embedding_dim=1)
    assert models.DCNv2.from_config(full.get_config()).get_layer("cross_0").projection_dim is None
    config = models.Poly2(broad).get_config()
    assert config.pop("num_key_slots") == 49
    assert len(models.Poly2.from_config(config).get_layer("pairs").pairs) == 101 * 100 // 2
