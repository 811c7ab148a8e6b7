"""placeholder"""

from tfctr.layers import HCNet


def pairs(o):
    f = len(o.spec.fields)
    return f * (f - 1) // 2


RULES = {
    "embedding_dim": lambda m, o: 16,
    "hidden_units": lambda m, o: (256, 256),
    "batch_norm": lambda m, o: False,
    "dropout": lambda m, o: 0.0,
    "num_pair_weights": lambda m, o: 200000,
    "linear_l2": lambda m, o: 3 / o.spec.num_rows,
    "pair_l2": lambda m, o: 10 / o.spec.num_rows,
    "embedding_l2": lambda m, o: 100 / o.spec.num_rows,
    "learning_rate": lambda m, o: 1e-3,
    "hcnet": lambda m, o: (
        HCNet(2**17, l2=4 * pairs(o) / o.spec.num_rows) if m == "MemoNet" else None
    ),
}
