"""How crowded HCNet's codebook is."""

import dataclasses

import keras
import numpy as np

from tfctr._utils import _display
from tfctr.explain._probe import Probe, sample
from tfctr.io._open import SourceLike
from tfctr.layers import HCNet
from tfctr.layers._hash_codebook import as_keys

_MAX_LOOKUPS = 20_000_000


def codebook_usage(model: keras.Model, source: SourceLike) -> "CodebookUsage":
    """Counts how the pairs of values in a source share the codewords.

    Sharing some codewords is the design. Pairs that share all of theirs cannot be told apart, and
    the more pairs there are to a codeword, the noisier each one's memory. The model need not have
    been trained. Of a large source, a sample with 20 million pairs is counted.

    Args:
        model: A ready or functional model with one `HCNet`.
        source: Raw rows, best the training rows.

    Examples:
        >>> log = tfctr.datasets.synthetic_clicks(200)
        >>> model = tfctr.models.MemoNet(tfctr.FeatureSpec.infer(log, label="click"))
        >>> tfctr.explain.codebook_usage(model, log).rows
        200
    """
    probe = Probe(model)
    step = probe.only(HCNet)
    layer, rows, keys = step.operation, 0, []
    batches = sample(probe.spec, source, _MAX_LOOKUPS // len(layer.pairs), labels=False)
    for tensors in probe.inputs(step, batches):
        rows += len(tensors[0])
        keys.append(np.unique(layer.pairs.keys(as_keys(tensors[0]))))
    addresses = layer.codebook.addresses(np.unique(np.concatenate(keys))).numpy()
    load = np.bincount(addresses.ravel(), minlength=layer.num_codewords)
    joined = np.zeros(len(addresses), np.int64)
    for column in addresses.T:
        joined = joined * (layer.num_codewords | 1) + column
    twins = np.unique(joined, return_counts=True)[1]
    return CodebookUsage(
        rows=rows,
        pairs=len(addresses),
        codewords=layer.num_codewords,
        used=float(np.mean(load > 0)),
        pairs_per_codeword=float(load[load > 0].mean()),
        sharing_any=float(np.mean((load[addresses] > 1).any(axis=1))),
        sharing_all=float(twins[twins > 1].sum() / len(addresses)),
    )


@dataclasses.dataclass(frozen=True, repr=False)
class CodebookUsage(_display.PrintedAsTable):
    """What `codebook_usage` counted.

    Attributes:
        rows: The rows that were looked at.
        pairs: The distinct pairs of values in them.
        codewords: The size of the codebook.
        used: The share of the codewords that some pair addresses.
        pairs_per_codeword: The mean, over those.
        sharing_any: The share of the pairs that have a codeword in common with another.
        sharing_all: The share that have all of them in common with one other.
    """

    rows: int
    pairs: int
    codewords: int
    used: float
    pairs_per_codeword: float
    sharing_any: float
    sharing_all: float

    def _table(self) -> _display.Table:
        rows = [
            ["distinct pairs", f"{self.pairs:,}"],
            ["codewords", f"{self.codewords:,}"],
            ["codewords in use", f"{self.used:.1%}"],
            ["pairs to a used codeword", f"{self.pairs_per_codeword:,.1f}"],
            ["pairs that share a codeword", f"{self.sharing_any:.1%}"],
            ["pairs that share all with another", f"{self.sharing_all:.2%}"],
        ]
        return _display.Table(f"The codebook, on {self.rows:,} rows", ["", "count"], rows, [1])
