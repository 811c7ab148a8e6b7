import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tfctr.metrics import AUC


@pytest.mark.parametrize("offset", [-7.4, 0, 7.4])  # About 0.1%, 50% and 99.9% clicks.
@pytest.mark.parametrize("weighted", [False, True])
def test_auc_is_close_to_exact_at_any_click_rate(offset, weighted):
    rng = np.random.default_rng(0)
    p = 1 / (1 + np.exp(-rng.normal(offset, 1, 200_000)))
    y, w = rng.random(len(p)) < p, rng.exponential(size=len(p)) ** (3 * weighted)
    metric = AUC()
    for part in np.array_split(np.arange(len(p)), 3):
        metric.update_state(y[part, None], p[part, None], w[part] if weighted else None)
    assert float(metric.result()) == pytest.approx(roc_auc_score(y, p, sample_weight=w), abs=1e-4)


@pytest.mark.parametrize(
    ("y", "p", "auc"), [([0, 1], [0.0, 1.0], 1), ([0, 1], [0.3, 0.3], 0.5), ([1], [0.9], 0.5)]
)
def test_auc_at_the_edges(y, p, auc):
    assert float(AUC()(y, p)) == auc
