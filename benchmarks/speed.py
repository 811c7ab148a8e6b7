"""Races tfctr against its baselines: `python -m benchmarks.speed [NAME ...]`."""

import argparse
import re
from functools import partial

from benchmarks import baselines, ours, pipelines, pytorch, steps
from benchmarks.race import Contender, race, unpooled


def _step_race(name: str, scale: int = 1, **options: bool) -> dict[str, Contender]:
    baseline = partial(steps.of_baseline, getattr(baselines, name), scale=scale, **options)
    own = partial(steps.of_tfctr, getattr(ours, name), scale, **options)
    return {
        "tfctr": own,
        "tfctr, float32": partial(own, bfloat16=False),
        "stock, XLA": unpooled(partial(baseline, xla=True)),
        "stock": unpooled(partial(baseline, xla=False)),
        "stock, bfloat16": unpooled(partial(baseline, xla=False, policy="mixed_bfloat16")),
        "stock, XLA, pooled": partial(baseline, xla=True),
    }


def _pipeline_race(job: str, *args: int | str) -> dict[str, Contender]:
    own, stock = (partial(getattr(pipelines, f"{job}_{x}"), *args) for x in ("tfctr", "stock"))
    return {"tfctr": own, "stock": unpooled(stock)}


_memonet = partial(steps.of_tfctr, ours.memonet)
_literal = partial(steps.of_baseline, baselines.memonet, xla=False)  # XLA has no string ops.

# The first contender of each race is the one that the others are compared with.
RACES: dict[str, dict[str, Contender]] = {
    "dcn-v2-step": {
        **_step_race("dcn_v2"),
        "tfctr, with counts": partial(steps.of_tfctr, ours.dcn_v2, counts=True),
        "PyTorch": partial(pytorch.dcn_v2_step, bfloat16=False),
        "PyTorch, bfloat16": pytorch.dcn_v2_step,
    },
    "dcn-v2-step-10m": _step_race("dcn_v2", scale=10),
    "fm-step": _step_race("fm"),
    "deepfm-step": _step_race("fm", deep=True),
    "memonet-step": {
        "tfctr": _memonet,
        "tfctr, float32": partial(_memonet, bfloat16=False),
        "literal": unpooled(_literal),
        "literal, bfloat16": unpooled(partial(_literal, policy="mixed_bfloat16")),
        "literal, pooled": _literal,
    },
    "memonet-step-variants": {
        "tfctr": _memonet,
        "tfctr, functional": partial(steps.of_tfctr, ours.functional_memonet),
        "tfctr, 4 key fields": partial(_memonet, key_fields=[15, 16, 24, 28]),
    },
    "memonet-step-attentive": {
        "tfctr": partial(_memonet, restore="attentive"),
        "literal": unpooled(partial(_literal, attentive=True)),
    },
    "memonet-step-10m": {
        "tfctr": partial(_memonet, num_codewords=10_000_000),
        "literal": unpooled(partial(_literal, codewords=10_000_000)),
        "literal, pooled": partial(_literal, codewords=10_000_000),
    },
    "adapt": _pipeline_race("adapt", 100_000),
    "read": _pipeline_race("read", 200_000),
    "train-3-epochs": {
        **_pipeline_race("train", 1_000_000),
        "stock, XLA": unpooled(partial(pipelines.train_stock, 1_000_000, xla=True)),
    },
    "serve-dcn-v2-1": _pipeline_race("serve", "dcn_v2", 1),
    "serve-memonet-1": _pipeline_race("serve", "memonet", 1),
    "serve-memonet-512": _pipeline_race("serve", "memonet", 512),
    **{
        f"rank-{name.replace('_', '-')}": {
            "rank": partial(pipelines.rank, name, tiled=False),
            "tiled rows": partial(pipelines.rank, name, tiled=True),
        }
        for name in ("dcn_v2", "memonet")
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(RACES)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--without", metavar="PATTERN", help="contenders to leave out, by name")
    args = parser.parse_args()
    print("| Race | Contender | ms | Ratio | Peak MB |\n| --- | --- | --- | --- | --- |")
    for name in args.names or RACES:
        chosen = {k: x for k, x in RACES[name].items() if not re.search(args.without or "$^", k)}
        results = race(chosen, args.rounds)
        first = next(iter(results.values())).seconds
        for contender, (seconds, peak) in results.items():
            figures = f"{seconds * 1000:,.2f} | {seconds / first:.2f} | {peak:,.0f}"
            print(f"| {name} | {contender} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
