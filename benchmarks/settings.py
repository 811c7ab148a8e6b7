"""What `benchmarks.accuracy` runs. Every setting was chosen on validation rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Trial(NamedTuple):
    data: str
    model: str
    options: Mapping[str, Any] = {}
    hcnet: Mapping[str, Any] | None = None
    batch_size: int | None = None
    epochs: int = 40
    plateau: int | None = None  # The patience before the rate is cut; None is plain early stopping.
    ranking: str | None = None  # "feature number" or "attention", to keep only key fields.
    num_key_fields: int = 2
    seeds: Sequence[int] = (0, 1, 2)


_FRAPPE = {"embedding_dim": 10, "batch_norm": True, "dropout": 0.2, "embedding_l2": 0.025}
_FRAPPE_FM = {"embedding_l2": 1.5e-5, "linear_l2": 5e-6, "learning_rate": 0.01}
_MEMORY = {"num_codewords": 2**18, "codeword_dim": 8, "l2": 0.7}


def _frappe(model: str, options: Mapping[str, Any] = _FRAPPE, **settings: Any) -> Trial:
    return Trial("frappe", model, options, batch_size=4096, plateau=1, **settings)


def _ablation(ranking: str | None = None, **hcnet: Any) -> Trial:
    """The MemoNet without counts on Frappe, with one change."""
    default = {"num_codewords": 2**19, "codeword_dim": 4, "l2": 1.5e-3}
    return Trial("frappe", "MemoNet", hcnet={**default, **hcnet}, ranking=ranking, seeds=[0])


TRIALS: dict[str, Trial] = {
    "planted best possible": Trial("planted", "best possible"),
    "planted MemoNet": Trial("planted", "MemoNet", epochs=1),
    "tuned frappe FM": _frappe("FM", _FRAPPE_FM),
    **{f"tuned frappe {model}": _frappe(model) for model in ("DNN", "DCN", "DCNv2")},
    "tuned frappe MemoNet": _frappe("MemoNet", hcnet=_MEMORY),
    "tuned ml1m DCNv2": Trial("ml1m", "DCNv2", {"embedding_l2": 1e-3}, batch_size=4096, plateau=1),
    "ablation no HCNet": Trial("frappe", "DNN", {"batch_norm": False}, seeds=[0]),
    "ablation none": _ablation(),
    "ablation attentive": _ablation(restore="attentive"),
    **{f"ablation {count} hashes": _ablation(num_hashes=count) for count in (1, 3, 4)},
    **{f"ablation 2^{bits} codewords": _ablation(num_codewords=2**bits) for bits in (12, 16)},
    **{f"ablation by {ranking}": _ablation(ranking) for ranking in ("feature number", "attention")},
}
