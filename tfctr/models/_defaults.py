"""The rules that fill in the keywords left at None. They read the spec and nothing else.

Two things decide most of them:

- A penalty is a prior, which the rows outweigh as they grow in number. So it is divided by their
  count, and for regression it is in the units of the squared label.
- In a *sparse* log, most values occur a few times. Little but first-order effects can be learnt
  there, and a network must be held close to them. Elsewhere, crosses pay, and batch normalisation
  lets a network find them under a strong penalty on its embeddings.

The constants were chosen on the validation rows of the sets in `docs/benchmarks.md`.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tfctr.layers import HCNet

if TYPE_CHECKING:
    from tfctr.models._options import Options

_SPARSE_ROWS_PER_VALUE = 15
_SMALL_LOG, _LARGE_LOG = 20_000, 2_000_000
_SHALLOW = ("Linear", "Poly2", "FM")


def _is_sparse(options: "Options") -> bool:
    spec = options.spec
    values = sum(min(field.num_values, field.statistics.distinct + 1) for field in spec.fields)
    return spec.num_rows < _SPARSE_ROWS_PER_VALUE * values


def _penalty(options: "Options", *, sparse: float, otherwise: float) -> float:
    label = options.spec.label_statistics
    unit = label.spread**2 if label and options.task == "regression" else 1.0
    return unit * (sparse if _is_sparse(options) else otherwise) / options.spec.num_rows


def _num_pairs(options: "Options") -> int:
    return math.comb(len(options.spec.fields), 2)


def _table_size(options: "Options", limit: int) -> int:
    """A power of two with room for every pair in the log, up to a limit."""
    return min(1 << (options.spec.num_rows * _num_pairs(options)).bit_length(), limit)


def _batch_norm(model: str, options: "Options") -> bool:
    # Normalised, MemoNet picks a pair up more slowly, and its codebook regularises it already.
    return model != "MemoNet" and not _is_sparse(options)


def _embedding_l2(model: str, options: "Options") -> float:
    if model == "FM":
        return _penalty(options, sparse=100, otherwise=4)
    return _penalty(options, sparse=200, otherwise=200 if options.batch_norm else 100)


def _dense_l2(model: str, options: "Options") -> float:
    """Penalties on all factors of a product make zero a minimum, where a weak signal gets stuck.

    So this one needs a short path from the embeddings to the logit, and shrinks with the evidence.
    """
    spec, label = options.spec, options.spec.label_statistics
    if model != "DeepFM" and getattr(options, "structure", None) != "parallel":
        return 0.0
    variance = label.spread**2 if label and options.task == "binary" else 0.25
    evidence = spec.num_rows * variance * len(spec.fields)
    return _penalty(options, sparse=min(10, evidence / 7000), otherwise=0)


def _learning_rate(model: str, options: "Options") -> float:
    if model not in _SHALLOW:
        # A small log comes in small batches, whose normalised steps are noisy enough to stop early.
        noisy = options.batch_norm and options.spec.num_rows < _SMALL_LOG
        return 4e-4 if noisy or _is_sparse(options) else 1e-3
    if _is_sparse(options):
        return 3e-3 if model == "Linear" else 1e-3
    return 1e-2


def _hcnet(model: str, options: "Options") -> HCNet | None:
    if model != "MemoNet":
        return None
    rows, pairs = options.spec.num_rows, _num_pairs(options)
    if not pairs:
        raise ValueError(
            f"MemoNet needs at least two fields, and the spec has {options.spec.field_names}. For "
            "a libFM file, name its fields: tfctr.io.LibFM(path, fields=[...])."
        )
    l2 = _penalty(options, sparse=12 * pairs, otherwise=4 * pairs)
    if rows > _LARGE_LOG:
        return HCNet(2**20, 8, l2=l2)
    # A log of this size is passed over many times, and must not be learnt by heart. This codebook
    # is the largest whose penalty is exact, which makes it forget a pair that does not come back.
    floor = _penalty(options, sparse=1.5e-3 * rows, otherwise=1.5e-3 * rows)
    return HCNet(_table_size(options, 2**19), 4, l2=max(l2, floor))


RULES: dict[str, Callable[[str, "Options"], Any]] = {
    "embedding_dim": lambda model, options: 16,
    "hidden_units": lambda model, options: (256, 256),
    "batch_norm": _batch_norm,
    "dropout": lambda model, options: 0.2 if options.batch_norm else 0.0,
    "num_pair_weights": lambda model, options: _table_size(options, 2**21),
    "linear_l2": lambda model, options: _penalty(options, sparse=4, otherwise=1),
    "pair_l2": lambda model, options: _penalty(options, sparse=50, otherwise=5),
    "embedding_l2": _embedding_l2,
    "dense_l2": _dense_l2,
    "learning_rate": _learning_rate,
    "hcnet": _hcnet,
}
