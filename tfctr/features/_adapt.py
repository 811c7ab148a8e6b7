"""Learns what features and labels need to know, in one pass over a source."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from tfctr._utils import _parallel
from tfctr._utils._sketches import Sample
from tfctr.features._declaration import compared_fields, from_json
from tfctr.features._encoder import Encoder
from tfctr.features._labels import Label, LabelLearner, name_of
from tfctr.features._profile import Histogram, Profile, row_hashes
from tfctr.features.kinds._feature import Feature
from tfctr.features.kinds._field import Field
from tfctr.features.kinds._learner import Extension, Learner, State, as_arrow, from_arrow
from tfctr.features.targets._target import LabelStatistics
from tfctr.io import Source, _text
from tfctr.io._blank_rows import read_rows
from tfctr.io._source import MAX_SLOTS_AT_ONCE, Block

_SAMPLE_ROWS = 8192
_RECENT_PERIODS = 7
_WITNESSES = 64


class Adapted(NamedTuple):
    """What was learnt from so many rows.

    Attributes:
        states: By column.
        labels: By column.
        histograms: By field, for the first training and the latest extensions.
        witnesses: 32-bit hashes of a few rows of each of those periods. A log that has none of
            them shares few rows with training.
        sample: Raw rows of the latest period, until `profiled` has made histograms of them.
    """

    rows: int
    states: dict[str, State]
    labels: dict[str, LabelStatistics | None]
    histograms: Mapping[str, Sequence[Histogram]]
    witnesses: Sequence[int] = ()
    sample: pa.Table | None = None

    def profiled(self, fields: Sequence[Field], encoder: Encoder) -> Self:
        """Encodes the sample. That waits until it is needed, to keep adapting quick."""
        if self.sample is None:
            return self
        every = -(-len(self.sample) * fields[-1].slots.stop // MAX_SLOTS_AT_ONCE)
        sample = self.sample.take(np.arange(0, len(self.sample), every))
        cells = {f.feature.name: from_arrow(sample[f.feature.name]) for f in fields}
        batch = {k: x.numpy() for k, x in encoder(_text.to_tensors(cells)).items()}
        histograms = {}
        for field in fields:
            truncated = float(field.feature.too_long(cells[field.feature.name]).mean())
            latest = Profile.of(field, self.rows, ()).histogram(batch, truncated)
            first, *later = *self.histograms.get(field.name, ()), latest
            histograms[field.name] = first, *later[-_RECENT_PERIODS:]
        known = [
            *self.witnesses,
            *np.resize(np.unique(row_hashes(cells) >> 32), _WITNESSES).tolist(),
        ]
        del known[_WITNESSES : -_WITNESSES * _RECENT_PERIODS]
        return self._replace(histograms=histograms, witnesses=known, sample=None)

    def get_config(self, features: Sequence[Feature]) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "labels": {name: compared_fields(label) for name, label in self.labels.items()},
            "states": {f.name: vars(self.states[f.name]) for f in features},
            "histograms": self.histograms,
            "witnesses": self.witnesses,
        }

    @classmethod
    def from_config(cls, features: Sequence[Feature], config: dict[str, Any]) -> Self:
        states = {f.name: from_json(f.state_type, config["states"][f.name]) for f in features}
        labels = {name: from_json(LabelStatistics, x) for name, x in config["labels"].items()}
        histograms = {k: [Histogram(*h) for h in x] for k, x in config["histograms"].items()}
        return cls(config["rows"], states, labels, histograms, config["witnesses"])


def learn(
    source: Source, features: Sequence[Feature], labels: Sequence[Label], weight: str | None
) -> Adapted:
    seen = _Pass(source, features, labels, weight)
    states = [*_parallel.ordered_map(lambda learner: learner.state(), seen.owners.values())]
    states += [learner.state() for learner in seen.sharers.values()]
    by_name = dict(zip(seen.owners | seen.sharers, states, strict=True))
    return Adapted(seen.rows, by_name, seen.labels.statistics(), {}, (), seen.sample.rows())


def extend(
    source: Source, features: Sequence[Feature], old: Adapted, extension: Extension
) -> Adapted:
    """Adds a source's rows. All that encodes a known value stays, unless it is long gone."""
    seen, by_name, states = _Pass(source, features, (), None), {f.name: f for f in features}, {}
    for name, learner in (seen.owners | seen.sharers).items():
        states[name] = learner.extended(old.states[name], extension)
        added = (rows for x in by_name[name].layout(states[name]) for rows in x.added_rows)
        extension = extension._replace(free_row=max([extension.free_row, *(r.stop for r in added)]))
    # A model's output starts from the labels' statistics, so they stay too.
    return old._replace(rows=old.rows + seen.rows, states=states, sample=seen.sample.rows())


class _Pass:
    """Shows every row of a source to each column's learner."""

    def __init__(
        self,
        source: Source,
        features: Sequence[Feature],
        labels: Sequence[Label],
        weight: str | None,
    ) -> None:
        self.owners = {f.name: f.learner(None) for f in features if f.owner == f.name}
        self.sharers: dict[str, Learner] = {
            f.name: f.learner(self.owners[f.owner]) for f in features if f.owner != f.name
        }
        self.labels, self.rows = LabelLearner(labels, weight), 0
        width = sum(feature.raw.size or 1 for feature in features)
        self.sample = Sample(min(_SAMPLE_ROWS, -(-MAX_SLOTS_AT_ONCE // width)))
        learners, names = self.owners | self.sharers, [*map(name_of, labels)]

        def blocks() -> Iterator[tuple[Block, Block]]:
            columns = [*learners, *names, *filter(None, [weight])]
            for block in read_rows(source, columns, next(iter(names), None)):
                self.rows += len(block)
                self.labels.add(block)
                yield block, block.filter(self.sample.choose(len(block)))

        def look(blocks: tuple[Block, Block]) -> tuple[list[Any], pa.Table | None]:
            block, chosen = blocks
            summaries = [learner.look(block) for learner in learners.values()]
            cells = {f.name: as_arrow(f.read(chosen)) for f in features if len(chosen)}
            return summaries, pa.table(cells)

        for summaries, chosen in _parallel.ordered_map(look, blocks()):
            for learner, summary in zip(learners.values(), summaries, strict=True):
                learner.add(summary)
            self.sample.add_chosen(chosen)
