"""From yesterday's model and today's log to today's model."""

import functools
import os

import keras
import numpy as np

from tfctr._utils import _checks, _hashing
from tfctr.data._split import TimeColumn, by_chance
from tfctr.features import FeatureSpec
from tfctr.io import Source
from tfctr.io._blank_rows import without_blank_rows
from tfctr.io._filtered import Filtered
from tfctr.io._open import SourceLike, open_repeatable, open_source
from tfctr.io._row_facts import KEY
from tfctr.io._source import Block
from tfctr.layers import Counts
from tfctr.layers._spec_layer import find_spec
from tfctr.models._counting import counts_of
from tfctr.models._model import Model
from tfctr.training._family import Family, build_network
from tfctr.training._grow import grow
from tfctr.training._held_out import HeldOut
from tfctr.training._recipe import Recipe


def retrain(
    model: keras.Model,
    source: SourceLike,
    *,
    replay: SourceLike = None,
    forget_after: int | None = 30,
    valid: SourceLike = None,
    time: str | TimeColumn | None = None,
    group: str | None = None,
    fraction: float = 0.1,
    epochs: int = 1,
    batch_size: int | None = None,
    negative_rate: float = 1.0,
    backup: str | os.PathLike[str] | None = None,
    seed: int = 0,
    verbose: int | str = "auto",
) -> Model:
    """Returns a new model that has also learnt from later rows, and keeps what it knew.

    It adds the new values as `tfctr.grow` does, and makes one pass over the rows. A tenth of them
    comes last, after it has served for the `report`. Keywords that are not listed here are those
    of `tfctr.train`.

    Args:
        model: A trained model, which stays as it is.
        source: The rows that it has not learnt from yet.
        replay: Older rows. A sample of them, up to as many as the new rows, is mixed in.
        forget_after: A new value may take the embedding of one that has been absent from this many
            retrainings in a row. With None, no value ever leaves.
        epochs: The most passes. With more than one, the held-out rows decide how many.

    Examples:
        >>> days = [tfctr.datasets.synthetic_clicks(1000, seed=day) for day in range(2)]
        >>> model = tfctr.train(days[0], "click", model="linear", members=1, epochs=1, verbose=0)
        >>> tfctr.retrain(model, days[1], replay=days[:1], verbose=0).spec.num_rows
        2000
    """
    recipe = Recipe(
        valid=valid, time=time, group=group, fraction=fraction, epochs=epochs,
        batch_size=batch_size, negative_rate=negative_rate, backup=backup, seed=seed,
        verbose=verbose,
    )  # fmt: skip
    old = find_spec(model)
    if not model.compiled:
        raise _checks.invalid("model", "compiled; do not load it with compile=False", model)
    source = open_repeatable(old.open(source))
    first, last = recipe.parts(source)
    if valid is None and not all(any(x.read_any(old.label_columns[:1])) for x in (first, last)):
        first, last = source, source  # Too few rows to split: they judge the model, then train it.
    spec = old.extended(source, forget_after=forget_after)
    recipe.say(f"{spec}")
    with recipe.seeded():
        make = functools.partial(build_network, functools.partial(grow, model), spec)
        family = Family(make, recipe.settings(spec)._replace(patience=1))
        held_out = HeldOut(spec, last, family.model, resumed=True)
        is_split = first is not last
        if not (replay is None or (isinstance(replay, list | tuple) and not replay)):
            sample = _sample(open_repeatable(old.open(replay)), spec, spec.num_rows - old.num_rows)
            first = open_source([first, _without_leaks(sample, spec, counts_of(family.model))])
        rows = recipe.batches(spec, first, batch_size)
        if is_split and epochs > 1:
            family.pilot(rows, held_out.batches)
        elif is_split:
            family.train_on(rows)
        report = held_out.report([held_out.scores(family.model)], [1.0])
        if valid is None:
            family.train_on(
                recipe.batches(spec, last, rows.batching.batch_size) if is_split else rows
            )
    recipe.delete_backup()
    family.model.report = report
    return family.model


def _sample(rows: Source, spec: FeatureSpec, size: int) -> Source:
    """Each day draws other rows."""
    rows = without_blank_rows(rows)
    share = size / sum(map(len, rows.read(spec.label_columns[:1])))
    is_drawn = functools.partial(by_chance, KEY, share, _hashing.salt(f"replay {spec.num_rows}"))
    return Filtered(rows, [KEY], is_drawn) if share < 1 else rows


def _without_leaks(rows: Source, spec: FeatureSpec, counts: list[Counts]) -> Source:
    """A row whose value has been evicted is in another fold now, and would read its own label."""
    if not (counts and any(getattr(field.statistics, "evicted", 0) for field in spec.fields)):
        return rows
    is_counted, read_labels = counts[0].recogniser(), spec.label_reader()

    def is_unchanged(block: Block) -> np.ndarray:
        labels = {name: y for name, (y, _) in read_labels(block).items()}
        return is_counted((spec.encoder.encode_block(block), labels))

    return Filtered(rows, [*spec.columns, *spec.label_columns], is_unchanged)
