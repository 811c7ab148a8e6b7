"""The keywords that several models share, with the rules for their defaults.

The constants were chosen on the validation rows of the sets in `docs/benchmarks.md`.
"""

import math
from typing import Any

from tfctr._utils import _checks
from tfctr.features import Field
from tfctr.features._spec import FeatureSpec
from tfctr.layers import Counts, HCNet, _count_plan
from tfctr.layers._mlp import checked_units
from tfctr.models._options import Option, Options, one_of

_SMALL_LOG = 20_000
_FEW_VALUES = 50
WIDE = 50  # Fields. Past this, defaults keep the cost of a row linear in their number.


def num_pairs(spec: FeatureSpec) -> int:
    return math.comb(len(spec.fields), 2)


def pair_table_size(spec: FeatureSpec, limit: int) -> int:
    """A power of two with room for every pair in the log, up to a limit."""
    return min(1 << (spec.num_rows * num_pairs(spec)).bit_length(), limit)


def key_count(size: int, limit: int) -> int:
    """How many of `size` things to pair with all, for about as many pairs as `limit` have."""
    return max(2, math.comb(limit, 2) // size)


def by_values(spec: FeatureSpec) -> list[Field]:
    """The fields, those with the most values first. Their pairs have the most to remember."""
    return sorted(spec.fields, key=lambda field: -field.num_values)


def _embedding_dim(options: Options) -> int:
    fields = len(options.spec.fields)
    return 16 if fields <= 250 else 8 if fields <= 1000 else 4


def short_path_l2(options: "DeepOptions") -> float:
    """`dense_l2` for a model with a short path from the embeddings to the logit.

    Penalties on all factors of a product make zero a minimum, where a weak signal gets stuck. So
    other models have none, and this one shrinks with the evidence. Counts are such a path too.
    """
    if options.counts:
        return options.penalty(sparse=3, otherwise=3)
    spec, target = options.spec, options.targets[0]
    variance = target.statistics.spread**2 if target.statistics and target.is_probability else 0.25
    evidence = spec.num_rows * variance * len(spec.fields)
    return options.penalty(sparse=min(10, evidence / 7000), otherwise=0)


class LinearOptions(Options):
    """The keyword of `Parts.linear`."""

    linear_l2 = Option(
        "The penalty on the first-order weights.",
        check=_checks.number,
        rule=lambda o: o.penalty(sparse=4, otherwise=1),
    )


def _hcnet(name: str, value: Any) -> HCNet | None:
    if value is not None and not isinstance(value, HCNet):
        raise _checks.invalid(name, "a tfctr.layers.HCNet", value)
    return value


def _count_options(options: "EmbeddingOptions") -> dict[str, Any]:
    if not options.counts:
        return {}
    combinations = _count_plan.combinations(options.spec, options.is_sparse)
    return {"combinations": combinations, "smoothing": 10.0 if options.is_sparse else 1.0}


def can_count(options: Options) -> bool:
    return bool(options.spec.targets and _count_plan.combinations(options.spec))


class EmbeddingOptions(Options):
    """The keywords of `Parts.slots`, `Parts.fields` and `Parts.memory`."""

    embedding_dim = Option("The width of the embeddings.", None, _checks.integer, _embedding_dim)
    hcnet = Option("A memory of pairs. The model builds its own copy of the layer.", None, _hcnet)
    counts = Option(
        "Whether it also reads the click rates and counts of values and of their combinations. "
        "False gives the model as it was published.",
        check=one_of(False, True),
        rule=lambda o: False,
        if_not_saved=False,
    )
    count_options = Option(
        "Keywords for its `Counts`.", None, lambda name, value: dict(value), _count_options
    )
    embedding_l2 = Option(
        "The penalty on the whole embedding table.",
        check=_checks.number,
        rule=lambda o: o.penalty(sparse=100, otherwise=4),
    )
    dense_l2 = Option("The penalty on every other matrix.", None, _checks.number, lambda o: 0)

    def __init__(self, spec: FeatureSpec, **given: Any) -> None:
        self.shared_counts = given["counts"] if isinstance(given.get("counts"), Counts) else None
        super().__init__(spec, **{**given, **({"counts": True} if self.shared_counts else {})})
        if self.hcnet is not None:
            vars(self)["hcnet"] = self._own_copy(self.hcnet)

    def _own_copy(self, hcnet: HCNet) -> HCNet:
        """A new layer with the same settings, and positions for the names of its key fields."""
        config, names = hcnet.get_config(), self.spec.field_names
        if fields := config["key_fields"]:
            if any(isinstance(field, str) and field not in names for field in fields):
                raise _checks.invalid("key_fields", f"among the fields {names}", fields)
            config["key_fields"] = [names.index(f) if f in names else f for f in fields]
        return type(hcnet).from_config({**config, "name": "hcnet", "dtype": self.policy})


def _deep_learning_rate(options: "DeepOptions") -> float:
    if options.counts:
        return 2e-3
    # A small log comes in small batches, whose normalised steps are noisy enough to stop early.
    noisy = options.batch_norm and options.spec.num_rows < _SMALL_LOG
    return 4e-4 if noisy or options.is_sparse else 1e-3


def _deep_embedding_l2(options: "DeepOptions") -> float:
    if options.counts:
        return options.penalty(sparse=50, otherwise=50)
    return options.penalty(sparse=200, otherwise=200 if options.batch_norm else 100)


class DeepOptions(EmbeddingOptions):
    """The keywords of `Parts.x0` and `Parts.mlp`, and those of the embeddings."""

    hidden_units = Option(
        "The widths of the MLP's layers.", None, checked_units, lambda o: (256, 256)
    )
    activation = Option("Their activation.", "relu")
    batch_norm = Option(
        "Whether each is normalised before its activation.",
        check=one_of(False, True),
        # It lets a network find crosses under a strong penalty on its embeddings.
        rule=lambda o: not (o.is_sparse or o.counts),
    )
    dropout = Option(
        "The rate of dropout after each.",
        check=lambda name, value: _checks.number(name, value, below=1),
        rule=lambda o: 0.2 if o.batch_norm else 0.0,
    )
    embed_dense = Option(
        "If False, continuous numbers and vectors enter `x_0` as they are.",
        True,
        one_of(False, True),
    )
    # Where every field has few values, embeddings learn all that counts could tell, and better.
    counts = EmbeddingOptions.counts.with_rule(
        lambda o: can_count(o) and max(map(_count_plan.values_of, o.spec.fields)) > _FEW_VALUES
    )
    embedding_l2 = EmbeddingOptions.embedding_l2.with_rule(_deep_embedding_l2)
    dense_l2 = EmbeddingOptions.dense_l2.with_rule(
        lambda o: o.penalty(sparse=3, otherwise=3) * o.counts
    )
    learning_rate = Options.learning_rate.with_rule(_deep_learning_rate)
