"""Learns what features and labels need to know, in one pass over a source."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

from tfctr._utils import _parallel
from tfctr.features._declaration import compared_fields, from_json
from tfctr.features._labels import Label, LabelLearner, name_of
from tfctr.features.kinds._feature import Feature
from tfctr.features.kinds._learner import State
from tfctr.features.targets._target import LabelStatistics
from tfctr.io import Source
from tfctr.io._blank_rows import read_rows
from tfctr.io._source import Block


class Adapted(NamedTuple):
    """What was learnt from so many rows, by column."""

    rows: int
    states: dict[str, State]
    labels: dict[str, LabelStatistics | None]

    def get_config(self, features: Sequence[Feature]) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "labels": {name: compared_fields(label) for name, label in self.labels.items()},
            "states": {f.name: vars(self.states[f.name]) for f in features},
        }

    @classmethod
    def from_config(cls, features: Sequence[Feature], config: dict[str, Any]) -> Self:
        states = {f.name: from_json(f.state_type, config["states"][f.name]) for f in features}
        labels = {name: from_json(LabelStatistics, x) for name, x in config["labels"].items()}
        return cls(config["rows"], states, labels)


def learn(
    source: Source, features: Sequence[Feature], labels: Sequence[Label], weight: str | None
) -> Adapted:
    owners = {f.name: f.learner(None) for f in features if f.owner == f.name}
    sharers = {f.name: f.learner(owners[f.owner]) for f in features if f.owner != f.name}
    learners, label_learner, rows = owners | sharers, LabelLearner(labels, weight), 0

    def blocks() -> Iterator[Block]:
        nonlocal rows
        names = [*map(name_of, labels)]
        columns = [*learners, *names, *filter(None, [weight])]
        for block in read_rows(source, columns, next(iter(names), None)):
            rows += len(block)
            label_learner.add(block)
            yield block

    def look(block: Block) -> list[Any]:
        return [learner.look(block) for learner in learners.values()]

    for summaries in _parallel.ordered_map(look, blocks()):
        for learner, summary in zip(learners.values(), summaries, strict=True):
            learner.add(summary)
    states = [*_parallel.ordered_map(lambda learner: learner.state(), owners.values())]
    states += [learner.state() for learner in sharers.values()]
    return Adapted(rows, dict(zip(learners, states, strict=True)), label_learner.statistics())


def extend(features: Sequence[Feature], old: Adapted, new: Adapted, free_row: int) -> Adapted:
    """Gives new values the rows from `free_row` on. All that encodes a known value stays."""
    states = {}
    for f in features:
        states[f.name] = f.extended(old.states[f.name], new.states[f.name], free_row)
        added = (rows for layout in f.layout(states[f.name]) for rows in layout.added_rows)
        free_row = max([free_row, *(rows.stop for rows in added)])
    # A model's output starts from the labels' statistics, so they stay too.
    return Adapted(old.rows + new.rows, states, old.labels)
