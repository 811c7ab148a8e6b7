"""The kind `Sequence`: its encoding, its inference, and what it must not give away."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfctr
from tests.helpers import encode
from tfctr import Categorical, FeatureSpec, MultiValued, Sequence

LOG = {
    "item": list("abcabc"),
    "kind": list("xyzxyz"),
    "items": ["", "a", "a|b", "a|b|c", "b|c", "c"],
    "kinds": ["", "x", "x|", "x|y|z", "|z", "z"],
    "bought": ["a", "a", "", "", "a|b", "c"],
}


@pytest.fixture(scope="module")
def spec():
    shares = {"items": "item", "kinds": "kind", "bought": "item"}
    sequences = [Sequence(name, share=owner, max_length=3) for name, owner in shares.items()]
    return FeatureSpec([Categorical("item"), Categorical("kind"), *sequences]).adapt(LOG)


def spelt(spec, **cells):
    """Each given sequence of one row as its slots hold it, with `_` for missing and `?` unseen."""
    ids = spec.encode({name: tf.constant([cells.get(name, "")]) for name in LOG})["ids"].numpy()[0]
    return [
        "".join(["_", "?", *f.layout.vocabulary][i - f.rows.start] for i in ids[f.slots])
        for f in spec.fields
        if f.name in cells
    ]


@given(st.lists(st.sampled_from(["a", "b", "c", "new", ""]), max_size=7), st.integers(0, 4))
def test_it_keeps_the_newest_items_their_order_and_blanks_whatever_the_padding(spec, items, pads):
    expected = "".join({"": "_", "new": "?"}.get(x, x) for x in items).rstrip("_").rjust(3, "_")
    assert spelt(spec, items="|".join(items + [""] * pads)) == [expected[-3:]]


def test_a_list_column_reads_as_its_text_does(spec):
    lists = {**LOG, "kinds": [[x or None for x in cell.split("|")] for cell in LOG["kinds"]]}
    np.testing.assert_equal(encode(spec, lists), encode(spec, LOG))


def test_parallel_sequences_stay_aligned_and_others_do_not_move_each_other(spec):
    assert spelt(spec, items="a|b|c|a", kinds="x||z|") == ["bca", "_z_"]
    padded = {"items": "a|b|||", "kinds": "x||||", "bought": "c||||"}
    assert spelt(spec, **padded) == ["_ab", "_x_", "__c"]
    for copy in FeatureSpec.from_json(spec.to_json()), spec.extended(pd.DataFrame(LOG)[:2]):
        assert spelt(copy, **padded) == ["_ab", "_x_", "__c"]


def test_pooled_it_is_the_mean_of_its_items_and_by_name_it_is_the_items(spec):
    batch = encode(spec, {**LOG, "items": ["", "a", "a||b", "c|a|b|c", "b|c", "c"]})
    embedding = tfctr.layers.FieldEmbedding(spec, 2, pool=False)
    slots = embedding(batch)
    missing, _, a, b, c = embedding.table.numpy()[:5]
    pooled = embedding.field(slots, "items")
    np.testing.assert_allclose(pooled[:4], [missing, a, (a + b) / 2, (a + b + c) / 3], atol=1e-7)
    np.testing.assert_allclose(embedding.pooled(slots)[:, 2], pooled, atol=1e-7)
    items, mask = embedding.sequence(slots, batch, "items")
    np.testing.assert_equal(mask[:3].numpy(), [[0, 0, 0], [0, 0, 1], [1, 0, 1]])
    np.testing.assert_allclose(items[2], [a, 0 * a, b], atol=1e-7)
    assert not items[0].numpy().any()
    with pytest.raises(ValueError, match=r"a tfctr.Sequence of the spec: \['items'"):
        embedding.sequence(slots, batch, "item")
    with pytest.raises(ValueError, match="`pool` must be False"):
        tfctr.layers.FieldEmbedding(spec, 2).sequence(slots, batch, "items")


def test_a_rare_candidate_is_unseen_whether_or_not_it_was_clicked():
    log = {
        "item": ["clicked", "ignored", "common", "common"],
        "history": ["old", "old|clicked", "old|clicked", "old|clicked|common"],
    }
    spec = FeatureSpec([Categorical("item"), Sequence("history", share="item")]).adapt(log)
    assert set(spec.fields[0].layout.vocabulary) == {"common", "old"}


def test_counts_leave_sequences_out(spec):
    labelled = FeatureSpec(spec.features, "y").adapt({**LOG, "y": [0, 1] * 3})
    counted = tfctr.layers.Counts(labelled).combinations
    assert {name for own in counted for name in own} == {"item", "kind"}


def shop(spell):
    """Users and items are numbered alike, and the tags' numbers occur among both."""
    rng = np.random.default_rng(0)

    def lists(values):
        return [list(map(spell, rng.integers(values, size=n))) for n in rng.integers(6, size=900)]

    log = {name: list(map(spell, rng.integers(200, size=900))) for name in ("user", "shown")}
    return pd.DataFrame({**log, "past": lists(200), "y": rng.integers(2, size=900)}), lists


@pytest.mark.parametrize("spell", [int, "p{}".format])
@pytest.mark.parametrize("as_text", [False, True])
def test_infer_recognises_a_list_of_another_columns_values(spell, as_text):
    log, lists = shop(spell)
    log["tags"] = [[int(str(x).lstrip("p")) for x in tags] for tags in lists(20)]
    for name in ("past", "tags") * as_text:
        log[name] = ["|".join(map(str, items)) for items in log[name]]
    _, shown, past, tags = FeatureSpec.infer(log, "y").features
    assert (shown, past) == (Categorical("shown"), Sequence("past", share="shown", max_length=5))
    assert type(tags) is MultiValued


@pytest.mark.parametrize("spell", [str, lambda items: " ".join([*items, *"00000"][:5])])
def test_a_printed_or_padded_history_reads_as_a_list_does(spell):
    log = shop("p{}".format)[0]
    text = log.assign(past=list(map(spell, log["past"])))
    batches = [encode(FeatureSpec.infer(rows, "y"), rows)["ids"] for rows in (log, text)]
    np.testing.assert_equal(*batches)


def test_a_shared_column_is_a_category_though_it_looks_like_a_quantity():
    log = shop(int)[0].rename(columns={"shown": "num_views"})
    spec = FeatureSpec.infer(log, "y", overrides=[Sequence("past", share="num_views")])
    assert spec.features[1] == Categorical("num_views")
