"""From a log to a trained model, in one call."""

import functools
import os
from collections.abc import Callable, Iterable

import keras

from tfctr import models
from tfctr._utils import _checks
from tfctr.data._split import TimeColumn
from tfctr.features import Feature, FeatureSpec, _labels
from tfctr.io._open import SourceLike, open_repeatable
from tfctr.models._histories import attendable
from tfctr.models._model import Model
from tfctr.training._family import build_network
from tfctr.training._recipe import SMALL_LOG, MemberKind, Recipe

MODELS = {name.lower(): getattr(models, name) for name in [*models.__all__, "CountNet", "GatedNet"]}

_LARGE_LOG = 1_000_000
_MAX_MEMBERS = 64


def train(
    source: SourceLike,
    label: _labels.Labels,
    *,
    exclude: Iterable[str] = (),
    overrides: Iterable[Feature] = (),
    weight: str | None = None,
    valid: SourceLike = None,
    time: str | TimeColumn | None = None,
    group: str | None = None,
    model: str | Callable[[FeatureSpec], keras.Model] | None = None,
    members: int | None = None,
    fraction: float = 0.1,
    epochs: int = 60,
    batch_size: int | None = None,
    negative_rate: float = 1.0,
    backup: str | os.PathLike[str] | None = None,
    seed: int = 0,
    verbose: int | str = "auto",
) -> Model:
    """Infers the features of a log, and trains a model on it, with nothing to tune.

    It holds some rows out, and trains a pilot network until their loss stops falling. Then it
    trains the model's networks on all the rows, for as many epochs, and averages them. It uses all
    the GPUs, and all the workers that `TF_CONFIG` names.

    Args:
        source: The rows.
        label: The column to predict, a target such as `tfctr.Rate("ctr")`, or a list of these.
        exclude: Columns not to use, such as those that leak the label.
        overrides: Features declared by hand, in place of the inferred ones.
        weight: A column of sample weights.
        valid: Rows to judge by, in place of holding some out. They are never learnt from.
        time: A column by which the latest rows are held out.
        group: A column, such as the user, whose values are held out whole.
        model: The name or class of a ready model, or a function from a spec to a compiled model.
            By default a `CountNet` or, on a log of under 120,000 rows, a mix with `GatedNet`s;
            `MMoE` for several labels, and otherwise `DIN` for a history.
        members: How many networks are averaged. By default six on such a log, three up to a million
            rows, and then one.
        fraction: The share of the rows that is held out.
        epochs: The most that any network is trained for.
        batch_size: As in `FeatureSpec.dataset`.
        negative_rate: As in `FeatureSpec.dataset`.
        backup: A folder from which the same call goes on after a crash.
        seed: Chooses the held-out rows, the first weights and the order of the rows.
        verbose: As in Keras. 0 prints nothing.

    Returns:
        A fitted model. Its `report` judges the pilots on the held-out rows or, given `valid`, the
        model itself on those. With several labels it is a dict by label.

    Examples:
        >>> log = tfctr.datasets.synthetic_clicks(2000)
        >>> model = tfctr.train(log, "click", model="linear", members=1, epochs=2, verbose=0)
        >>> model.predict(log[:3], verbose=0).shape, model.report.auc > 0.5
        ((3, 1), True)
    """
    recipe = Recipe(
        valid=valid, time=time, group=group, fraction=fraction, epochs=epochs,
        batch_size=batch_size, negative_rate=negative_rate, backup=backup, seed=seed,
        verbose=verbose,
    )  # fmt: skip
    members = _checks.optional_integer("members", members, maximum=_MAX_MEMBERS)
    if not (labels := _labels.declared(label)):
        raise _checks.invalid("label", "the column to predict", label)
    if isinstance(model, str):
        model = MODELS[_checks.choice("model", plain_name(model), MODELS)]
    elif not (model is None or callable(model)) or isinstance(model, keras.Model):
        raise _checks.invalid("model", "a name, a class, or a function of the spec", model)

    source = open_repeatable(source, _labels.name_of(labels[0]))
    parts = recipe.parts(source)
    spec = FeatureSpec.infer(
        source, labels, exclude=exclude, overrides=overrides, weight=weight, exact_keys=not model
    )
    with recipe.seeded():
        return recipe.run(spec, source, parts, _member_kinds(spec, model, members))


def plain_name(model: str) -> str:
    return model.lower().replace("-", "").replace("_", "")


def _member_kinds(
    spec: FeatureSpec, model: Callable | None, members: int | None
) -> list[MemberKind]:
    is_small = spec.num_rows < SMALL_LOG
    members = members or (6 if is_small else 3 if spec.num_rows < _LARGE_LOG else 1)
    if not model and (len(spec.targets) > 1 or attendable(spec)):
        model = models.MMoE if len(spec.targets) > 1 else models.DIN
    gated = 2 * members // 3 if is_small and not model else 0
    kinds = [(model or models.CountNet, members - gated), (models.GatedNet, gated)]
    return [
        MemberKind(functools.partial(build_network, kind, spec), count)
        for kind, count in kinds
        if count
    ]
