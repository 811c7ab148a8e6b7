"""placeholder"""

from tfctr.layers import HCNet

RULES = {
    "embedding_dim": lambda m, o: 16,
    "hidden_units": lambda m, o: (256, 256),
    "dropout": lambda m, o: 0.2,
    "num_pair_weights": lambda m, o: 200000,
    "linear_l2": lambda m, o: 1 / o.spec.num_rows,
    "pair_l2": lambda m, o: 10 / o.spec.num_rows,
    "embedding_l2": lambda m, o: 10 / o.spec.num_rows,
    "learning_rate": lambda m, o: 1e-3,
    "hcnet": lambda m, o: HCNet(100000) if m == "MemoNet" else None,
}
