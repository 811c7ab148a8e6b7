"""A training step of torch-rechub's DIN and MMoE, on one thread: `python -m benchmarks.rechub`."""

import statistics
import time
from typing import Any

SIZES = [7500, 6500, 50, 25_000, 15, 32, 32, 32, 8, 8]  # The first field is the candidate.
WIDTH, LENGTH, BATCH = 16, 50, 1024
DIN_UNITS, ATTENTION_UNITS, EXPERT_UNITS, TOWER_UNITS = [128], [16], [64], [32]


def step(name: str) -> str:
    import torch
    from torch_rechub.basic.features import SequenceFeature, SparseFeature
    from torch_rechub.models.multi_task import MMOE
    from torch_rechub.models.ranking import DIN

    torch.set_num_threads(1)
    fields = [SparseFeature(f"f{i}", size, WIDTH) for i, size in enumerate(SIZES)]
    x = {field.name: torch.randint(field.vocab_size, [BATCH]) for field in fields}
    model: Any
    if name == "DIN":
        history = SequenceFeature("history", SIZES[0], WIDTH, "concat", shared_with="f0")
        x["history"] = torch.randint(SIZES[0], [BATCH, LENGTH])
        attention = {"dims": ATTENTION_UNITS, "activation": "relu", "use_softmax": True}
        model = DIN(fields[1:], [history], fields[:1], {"dims": DIN_UNITS}, attention)
    else:
        towers = [{"dims": TOWER_UNITS}] * 3
        model = MMOE(fields, ["classification"] * 3, 4, {"dims": EXPERT_UNITS}, towers)
    y, optimizer, times = (
        torch.rand_like(model(x)).round(),
        torch.optim.Adam(model.parameters()),
        [],
    )
    for _ in range(40):
        start = time.process_time()
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy(model(x), y).backward()
        optimizer.step()
        times.append(time.process_time() - start)
    return f"{1000 * statistics.median(times):.1f} ms"


if __name__ == "__main__":
    for model_name in "DIN", "MMoE":
        print(f"step {model_name}, torch-rechub: {step(model_name)}")
