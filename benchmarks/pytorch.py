"""DCN-V2 as an expert would tune it in PyTorch: one sparse table, fused Adam and bfloat16."""

import itertools
import statistics
import time
from collections.abc import Callable

import numpy as np

from benchmarks import workload

_RATE = 1e-6  # So that it does not fit these few batches. A step's arithmetic is the same.


def dcn_v2_step(bfloat16: bool = True) -> Callable[[], float]:
    import torch  # Only this contender's process pays for it.
    from torch import nn

    sizes, rows = workload.SIZES, workload.STEP_ROWS
    ids = np.stack(list(workload.ids(rows).values()), axis=1) + np.cumsum([0, *sizes[:-1]])
    xs = torch.from_numpy(ids).split(workload.BATCH)
    ys = torch.from_numpy(workload.labels(rows)).float().split(workload.BATCH)

    width = len(sizes) * workload.WIDTH
    table = nn.Embedding(sum(sizes), workload.WIDTH, sparse=True)
    nn.init.normal_(table.weight, std=0.01)
    crosses = nn.ModuleList(nn.Linear(width, width) for _ in range(workload.CROSS_LAYERS))
    deep = nn.Sequential()
    for inputs, units in itertools.pairwise([width, *workload.DEEP]):
        deep.extend([nn.Linear(inputs, units), nn.ReLU()])
    head = nn.Linear(width + workload.DEEP[-1], 1)
    optimizers = (
        torch.optim.SparseAdam(table.parameters(), _RATE),
        torch.optim.Adam(nn.ModuleList([crosses, deep, head]).parameters(), _RATE, fused=True),
    )

    def step(batch: torch.Tensor, labels: torch.Tensor) -> float:
        start = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            x = x0 = table(batch).flatten(1).to(torch.bfloat16 if bfloat16 else torch.float32)
            for cross in crosses:
                x = torch.addcmul(x, x0, cross(x))
            logits = head(torch.cat([x, deep(x0)], dim=1))
        nn.functional.binary_cross_entropy_with_logits(logits[:, 0].float(), labels).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return time.perf_counter() - start

    def median_step() -> float:
        return statistics.median(map(step, xs, ys))

    median_step()
    return median_step
